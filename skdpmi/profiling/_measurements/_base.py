"""What a measurement is given, and what it must give. ``doc/contributing.md`` has an example."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np
import pandas as pd
from joblib import delayed
from threadpoolctl import threadpool_limits

from ..._utils import Array, Json, threads
from ...extraction import Located, Places, Plan, Reader
from ...scorers import ConceptScorer, DirichletScorer
from .._layout import Layout
from ._parts import Part, Strongest

P = TypeVar("P", bound=Part)
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Setup:
    """What is settled before the model runs."""

    reader: Reader
    plan: Plan
    places: Places
    layout: Layout
    is_encoded: bool
    repeats: np.ndarray  # the observations that show again what another shows, ascending
    takes_both_signs: list[bool]  # for each site
    seed: int
    scorer: DirichletScorer
    concept_scorer: ConceptScorer
    halves: bool
    wanted: Collection[str]  # the names of the optional measurements to take
    device: str | None  # where torch does the arithmetic; None is numpy and numba
    n_jobs: int | None

    @property
    def inputs(self) -> np.ndarray:
        """The index of each observation's text, image or row."""
        return self.plan.inputs


def choose(n: int, size: int, seed: list[int]) -> np.ndarray:
    """At most ``size`` of ``range(n)``, at random and in ascending order."""
    return np.sort(np.random.default_rng(seed).choice(n, min(size, n), replace=False))


@dataclass(frozen=True)
class Batch:
    """What one step saw of a block of neurons, as the model left it, and on the model's device."""

    rows: Array  # (n_observations, the site's width)
    columns: slice  # the block's own
    observations: np.ndarray
    inputs: np.ndarray  # the index of each observation's text, image or row

    @property
    def values(self) -> Array:
        """A view of shape (n_neurons, n_observations)."""
        return self.rows[:, self.columns].T

    def strongest(self, earlier: Strongest | None, size: int, chosen: np.ndarray) -> Strongest:
        """Among the ``earlier`` ones, and the observations that a mask has ``chosen``."""
        top = earlier or Strongest.empty(self.columns.stop - self.columns.start, size)
        return top.offered(self.rows, np.where(chosen, self.observations, -1), self.columns.start)


@dataclass(frozen=True)
class LayerBatch:
    """What one step saw at a tap that describes inputs, and at the sites that it describes."""

    tap: int
    # The arrays have a row for each of ``numbers``. In images, that is every position.
    numbers: np.ndarray
    units: Array
    values: list[Array]  # of each site


@dataclass
class Findings:
    """What measurements add to a profile."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)  # of the scores
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    manifest: dict[str, Json] = field(default_factory=dict)
    # Observations whose passages or thumbnails the profile must hold; -1 is none.
    shown: list[np.ndarray] = field(default_factory=list)
    # Places to show that the plan does not observe. Their numbers go on from the plan's last.
    elsewhere: list[Located] = field(default_factory=list)

    def add(self, other: "Findings") -> None:
        self.columns |= other.columns
        self.arrays |= other.arrays
        self.tables |= other.tables
        self.manifest |= other.manifest
        self.shown += other.shown
        self.elsewhere += other.elsewhere


class PartKey(NamedTuple):
    measurement: str
    number: int  # of the block of neurons, or of the describing tap


class Measurement(Generic[P]):
    """One thing that a profile finds out. It travels to Dask's workers, so keep it small."""

    name: ClassVar[str]  # checkpoints hold its parts under this name
    part_type: type[P]
    # It keeps a part for each tap that describes inputs, and not for each block of neurons.
    reads_layers: ClassVar[bool] = False
    is_optional: ClassVar[bool] = False  # ``measurements=`` can leave it out
    is_usual: ClassVar[bool] = True  # it is taken when ``measurements=`` is not given
    # What ``finish`` takes of one ordinary core for each neuron. It only steers the progress bar.
    seconds: ClassVar[float] = 0.0

    def __init__(self, setup: Setup) -> None:
        pass

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        return not cls.is_optional or cls.name in setup.wanted

    def settings(self) -> dict[str, Json]:
        """The options that its parts depend on. A checkpoint with others is refused."""
        return {}

    def keep(self, batch: Batch) -> P | None:
        """What to keep of one step, if anything."""
        return None

    def add(self, earlier: P | None, batch: Batch) -> P | None:
        """The part with one more step. Override it where what was kept earlier saves work."""
        part = self.keep(batch)
        if earlier is None or part is None:
            return part or earlier
        return earlier.merge(part)

    def add_layer(self, earlier: P | None, batch: LayerBatch) -> P | None:
        """Likewise, if it ``reads_layers``."""
        return None

    def leading_observations(self) -> set[int]:
        """The first observations of any pieces that it must see before all others."""
        return set()

    def settle(self, parts: dict[int, P], n_jobs: int | None) -> dict[int, P]:
        """Its parts, once those pieces have run. A run that resumes later calls this again."""
        return parts

    def finish(self, run: "Finished") -> Findings:
        """Its columns and arrays, once every step has run."""
        return Findings()


@dataclass(frozen=True)
class Finished:
    """A pass that has ended, with what the measurements before this one have found."""

    setup: Setup
    findings: Findings
    _parts: Mapping[PartKey, Part]
    advance: Callable[[float], None]  # tells the progress bar of a share of this measurement

    def part(self, measurement: type[Measurement[P]], number: int) -> P:
        return cast(P, self._parts[PartKey(measurement.name, number)])

    def parts(self, measurement: type[Measurement[P]], site: int | None = None) -> list[P]:
        """One for each block of neurons, of one site or of all, in the order of the rows."""
        blocks = enumerate(self.setup.layout.blocks)
        return [self.part(measurement, n) for n, block in blocks if site in (None, block.site)]

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], share: float = 1.0
    ) -> list[Result]:
        """In threads, for a ``share`` of a measurement's work.

        Each product gets one thread, so that its rounding does not depend on ``n_jobs``.
        """
        n_jobs, results = 1 if self.setup.device else self.setup.n_jobs, []
        with threadpool_limits(1, "blas"):
            for result in threads(n_jobs, "generator")(map(delayed(work), items)):
                results.append(result)
                self.advance(share / len(items))
        return results
