"""What a measurement is given, and what it must give. ``doc/contributing.md`` has an example."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd
from joblib import delayed
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from ..._utils import Array, Json, threads
from ...extraction import Located, Places, Plan, Reader
from ...scorers import ConceptScorer, DirichletScorer
from .._layout import Layout
from ._parts import Part

PartType = TypeVar("PartType", bound=Part)
Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Setup:
    """Holds what is settled before the model runs."""

    reader: Reader
    plan: Plan
    places: Places
    layout: Layout
    is_encoded: bool  # whether the neurons are an encoder's latents
    repeats: np.ndarray  # the observations that show again what another shows, ascending
    takes_both_signs: list[bool]  # for each site
    seed: int
    scorer: DirichletScorer
    scorer_was_given: bool  # or else it is the default
    concept_scorer: ConceptScorer
    halves: bool  # whether each half of the documents gets histograms too
    wanted: Collection[str]  # the names of the optional measurements to take
    n_jobs: int | None

    @property
    def inputs(self) -> np.ndarray:
        """Return the index of each observation's text, image or row, as (n_observations,)."""
        return self.plan.inputs

    def draw(self, size: int, *, among: int, stream: int) -> np.ndarray:
        """Return ``size`` distinct random numbers below ``among``, ascending, or all if fewer.

        Each use has a ``stream`` number, which makes its draws independent of the others'.
        """
        random = np.random.default_rng([self.seed, stream])
        return np.sort(random.choice(among, min(size, among), replace=False))


@dataclass(frozen=True)
class Batch:
    """Holds what one step saw of a block of neurons, on the device that does the arithmetic."""

    rows: Array  # (n_observations, the site's n_neurons)
    columns: slice  # of those rows, the block's
    observations: np.ndarray  # (n_observations,): their indices in the plan
    inputs: np.ndarray  # (n_observations,): the index of each one's text, image or row

    @property
    def values(self) -> Array:
        """Return the block's activations, as a view of shape (n_neurons, n_observations)."""
        return self.rows[:, self.columns].T


@dataclass(frozen=True)
class LayerBatch:
    """Holds what one step saw at a tap that describes inputs, and at the sites that it describes.

    The arrays have a row for each position that was read. In images, that is every position.
    """

    tap: int
    numbers: np.ndarray  # (n_rows,): unique in the whole pass
    units: Array  # (n_rows, n_units): the tap's activations
    values: list[Array]  # for each site, (n_rows, n_neurons)


@dataclass
class Findings:
    """Holds what measurements add to a profile, each under its name there."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)  # of the scores
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    manifest: dict[str, Json] = field(default_factory=dict)
    # Observations whose passages or thumbnails the profile must hold; -1 is none.
    shown: list[np.ndarray] = field(default_factory=list)
    # Places to show that the plan does not observe. Their numbers go on from the plan's last.
    elsewhere: list[Located] = field(default_factory=list)

    def add(self, other: Self) -> None:
        """Take in the ``other`` findings, which replace any of the same name."""
        self.columns |= other.columns
        self.arrays |= other.arrays
        self.tables |= other.tables
        self.manifest |= other.manifest
        self.shown += other.shown
        self.elsewhere += other.elsewhere


class PartKey(NamedTuple):
    """Names one part among all that a pass keeps."""

    measurement: str  # its name
    number: int  # of the block of neurons, or of the describing tap


class Measurement(Generic[PartType]):
    """Finds out one thing for a profile. It travels to Dask's workers, so keep it small."""

    name: ClassVar[str]  # checkpoints hold its parts under this name
    part_type: type[PartType]
    # It keeps a part for each tap that describes inputs, and not for each block of neurons.
    reads_layers: ClassVar[bool] = False
    is_optional: ClassVar[bool] = False  # ``measurements=`` can leave it out
    is_usual: ClassVar[bool] = True  # it is taken when ``measurements=`` is not given

    def __init__(self, setup: Setup) -> None:
        """Take from the setup what the steps need. The setup itself holds the corpus."""

    @classmethod
    def is_wanted(cls, setup: Setup) -> bool:
        """Return whether a run with this setup takes the measurement."""
        return not cls.is_optional or cls.name in setup.wanted

    def settings(self) -> dict[str, Json]:
        """Return the options that its parts depend on. A checkpoint with others is refused."""
        return {}

    def keep(self, batch: Batch) -> PartType | None:
        """Return the part for one step of one block of neurons, or None to keep nothing of it.

        ``batch.values`` holds the block's activations as (n_neurons, n_observations). A part is
        what the measurement keeps of them, and merges with those of other steps.
        """
        return None

    def add(self, earlier: PartType | None, batch: Batch) -> PartType | None:
        """Return a block's ``earlier`` part with one more step, or None while nothing is kept.

        ``earlier`` is what was kept of this block of neurons so far, if anything, and ``batch``
        holds the new step's activations. Override it, in place of ``keep``, where the earlier part
        saves work.
        """
        part = self.keep(batch)
        if earlier is None:
            return part
        if part is None:
            return earlier
        return earlier.merge(part)

    def add_layer(self, earlier: PartType | None, batch: LayerBatch) -> PartType | None:
        """Return a layer's ``earlier`` part with one more step, if it ``reads_layers``.

        ``earlier`` is what was kept of the layer so far, if anything. ``batch`` holds the step's
        inputs of the layer as ``units``, and its sites' activations as ``values``. None keeps
        nothing.
        """
        return None

    def leading_rounds(self) -> list[set[int]]:
        """Return sets of pieces that must run before all others. By default there are none.

        A piece is given by the index in the plan of its first observation. The smallest set runs
        first, and ``settle`` is called after each.
        """
        return []

    def settle(
        self, parts: dict[int, PartType], done: set[int], n_jobs: int | None
    ) -> dict[int, PartType]:
        """Return its parts, by block or tap, as they should be once the pieces ``done`` have run.

        A run that resumes calls this again, with parts that may be settled already.
        """
        return parts

    def finish(self, run: "Finished") -> Findings:
        """Return what it adds to the profile, once every step has run.

        ``run`` gives the kept parts, the setup, and the findings of earlier measurements. The
        result holds columns of the scores, arrays, tables and entries of the manifest; by default
        none.
        """
        return Findings()


@dataclass(frozen=True)
class Finished:
    """Gives one measurement the parts of a pass that has ended."""

    setup: Setup
    findings: Findings  # of the measurements before this one
    _parts: dict[PartKey, Part]
    _bar: tqdm  # of this measurement

    def part(self, measurement: type[Measurement[PartType]], number: int) -> PartType:
        """Return the part that a measurement kept for the block, or the tap, with this index.

        It is given only once, so that its memory is free as soon as it has been used.
        """
        return cast(PartType, self._parts.pop(PartKey(measurement.name, number)))

    def parts(self, measurement: type[Measurement[PartType]]) -> list[PartType]:
        """Return a measurement's part for each block, in the order of the neurons, only once."""
        n_blocks = len(self.setup.layout.blocks)
        return [self.part(measurement, number) for number in range(n_blocks)]

    def counted(self, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield the ``total`` items, and count each on the progress bar once it is dealt with."""
        self._bar.reset(total)
        for item in items:
            yield item
            self._bar.update()

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Return ``work(item)`` for each item, in order, in threads that may touch no device."""
        tasks = [delayed(work)(item) for item in items]
        # Each matrix product gets one thread, so that its rounding does not depend on n_jobs.
        with threadpool_limits(1, "blas"):
            results = threads(self.setup.n_jobs, return_as="generator")(tasks)
            return list(self.counted(results, len(items)))
