"""What the fitter keeps of one layer's batches, in room that does not grow with the corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from .._utils import NumberedRows
from ._embedding._embed import Embedding
from ._peak._inputs import Candidates
from ._peak._top import Top
from ._range._firings import EarlyFirings, Firings, firings_from_arrays
from ._range._inputs import RangeInputs

# The inputs are counted whenever their store has grown by this factor. If it then exceeds those
# that are needed by this factor too, the others are dropped.
SLACK = 1.25


class End(NamedTuple):
    """One end of the neurons of one site."""

    site: int
    sign: int  # 1 for the highest values, and -1 for the lowest


@dataclass(frozen=True)
class Gathered:
    """The state of a ``ConceptFitter``. It never changes: each batch gives a new one."""

    candidates: Mapping[End, Candidates] = field(default_factory=dict)
    firings: Mapping[End, EarlyFirings | Firings] = field(default_factory=dict)
    # By their numbers, the views of the inputs that may be needed: as they are until the embedding
    # is fitted, and then as codes.
    inputs: NumberedRows | None = None
    embedding: Embedding | None = None
    range_inputs: RangeInputs | None = None  # once all inputs are there, and have been cut up
    keeps_all_inputs: bool = False  # for neurons that are still to come
    n_counted: int = 0  # the inputs that were in the store when they were last counted

    def blank(self) -> Self:
        """Return a state that has seen no batch, but has this one's embedding and thresholds."""
        firings = {}
        for end, seen in self.firings.items():
            if isinstance(seen, Firings):
                firings[end] = Firings(seen.limits)
        return type(self)(firings=firings, embedding=self.embedding)

    def on_host(self) -> Self:
        """Return the same state, with none of its arrays on a device."""
        candidates = {end: of_end.on_host() for end, of_end in self.candidates.items()}
        return replace(self, candidates=candidates)

    def merge(self, other: "Gathered") -> Self:
        """Return the state after the batches of both, which have one embedding or none."""
        candidates = dict(self.candidates)
        for end, theirs in other.candidates.items():
            candidates[end] = candidates[end].merge(theirs) if end in candidates else theirs
        firings = dict(self.firings)
        for end, seen in other.firings.items():
            # Both are at the same stage, and so of the same class.
            firings[end] = firings[end].merge(seen) if end in firings else seen  # type: ignore[arg-type]
        return replace(self, candidates=candidates, firings=firings).with_inputs(other.inputs)

    def with_inputs(self, inputs: NumberedRows | None) -> Self:
        """Return the state with more ``inputs``, and without those that are no longer needed.

        ``inputs`` has the views or the codes of some observations, by their numbers; None adds
        nothing. One is needed while it may be in a neuron's peak, or if the range is read on it.
        The others are dropped only from time to time, and never before the embedding is fitted.
        """
        if inputs is None:
            return self
        if self.inputs is not None:
            inputs = self.inputs.merge(inputs)
        needs_all = self.keeps_all_inputs or self.embedding is None
        if needs_all or len(inputs.numbers) <= SLACK * self.n_counted:
            return replace(self, inputs=inputs)

        is_needed = np.isin(inputs.numbers, self._range_numbers()) | self.holds(inputs.numbers)
        if len(is_needed) > SLACK * is_needed.sum():
            inputs = inputs.only(is_needed)
        return replace(self, inputs=inputs, n_counted=len(inputs.numbers))

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        """Return a mask of the ``numbers`` that are some neuron's candidates.

        A candidate may turn out to be in the neuron's peak. The numbers are observations as
        ``Selection.numbers`` counts them.
        """
        is_held = np.zeros(len(numbers), bool)
        for candidates in self.candidates.values():
            is_held |= candidates.holds(numbers)
        return is_held

    def _range_numbers(self) -> np.ndarray:
        """Return the numbers of the inputs on which firings have been recorded, in no order."""
        for seen in self.firings.values():
            if isinstance(seen, Firings) and seen.log is not None:
                return seen.log.numbers  # all ends have seen the same
        return np.empty(0, np.int64)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the state as named arrays, which ``from_arrays`` takes."""
        arrays = {"ends": np.array(list(self.candidates))}
        for number, (end, candidates) in enumerate(self.candidates.items()):
            arrays[f"{number}/sampled"] = candidates.sampled.keys
            arrays[f"{number}/others"] = candidates.others.keys
            arrays[f"{number}/lowest"] = candidates.lowest
            if end in self.firings:
                for name, array in self.firings[end].to_arrays().items():
                    arrays[f"{number}/firings/{name}"] = array
        if self.inputs is not None:
            arrays |= self.inputs.to_arrays()
        if self.embedding is not None:
            arrays |= self.embedding.to_arrays()
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the state that ``to_arrays`` gave."""
        candidates, firings = {}, {}
        for number, (site, sign) in enumerate(arrays["ends"].tolist()):
            candidates[End(site, sign)] = Candidates(
                sampled=Top(arrays[f"{number}/sampled"]),
                others=Top(arrays[f"{number}/others"]),
                lowest=arrays[f"{number}/lowest"],
            )
            prefix = f"{number}/firings/"
            names = [name for name in arrays if name.startswith(prefix)]
            if names:
                of_end = {name.removeprefix(prefix): arrays[name] for name in names}
                firings[End(site, sign)] = firings_from_arrays(of_end)
        inputs = NumberedRows.from_arrays(arrays) if "rows" in arrays else None
        embedding = Embedding.from_arrays(arrays) if "projection" in arrays else None
        return cls(candidates, firings, inputs, embedding)
