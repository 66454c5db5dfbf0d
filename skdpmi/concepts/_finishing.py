"""The fitter's last stage: judge each site of a layer and its controls, and list the concepts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from joblib import delayed

from .._utils import Columns, threads
from ._controls import Controls, control_columns, spliced_columns
from ._embedding._embed import Embedding
from ._listing import Listed, list_concepts
from ._peak._ends import Ends
from ._peak._inputs import PeakInputs
from ._peak._judge import Judge
from ._range._cells import Cells
from ._range._inputs import RangeInputs
from ._range._log import StrongInputs

# Random directions are judged as the neurons of a site with this number.
RANDOM_DIRECTIONS = -1


class SiteEvidence(NamedTuple):
    """What is known of one site's neurons, by the sign of each end, which is 1 or -1."""

    peaks: Mapping[int, PeakInputs]
    strong: Mapping[int, StrongInputs]  # empty if the range was not read


@dataclass(frozen=True)
class LayerConcepts:
    """What a fitter has found in one layer."""

    sites: Mapping[int, Ends]  # the peaks, with their verdicts
    listed: Mapping[int, Listed]  # all concepts, of the sites whose range was read
    controls: Mapping[int, Controls]  # of the same sites, if they were asked for
    by_chance: Ends  # the layer's random directions, at their positive end
    embedding: Embedding
    cells: Cells  # there are none if no range was read


class _Site(NamedTuple):
    """What has been found of one site."""

    ends: Ends
    listed: Listed | None = None
    spliced: Columns | None = None


@dataclass(frozen=True)
class Finisher:
    """Turns the evidence about one layer's sites into their verdicts and concepts."""

    # By a site's number. The evidence is too large to hold for all sites at once.
    evidence_of: Callable[[int], SiteEvidence]
    judge: Judge
    inputs: RangeInputs | None  # cut into cells; None if no neuron's range was read
    with_controls: bool

    def layer(self, sites: list[int], n_jobs: int) -> LayerConcepts:
        """Return what is found at the ``sites`` with these numbers, in ``n_jobs`` threads."""
        found = dict(zip(sites, threads(n_jobs)(delayed(self._site)(site) for site in sites)))
        peaks, strong = self.evidence_of(RANDOM_DIRECTIONS)
        directions = Ends.of(peaks, self.judge)

        controls = {}
        for site, (ends, _, spliced) in found.items():
            if spliced is not None and self.inputs is not None:
                # Choosing the farther of two ends favours a clear one, so chance gets that choice.
                alike = directions if ends.n_ends > 1 else directions.positive()
                random = control_columns(alike, strong, self.inputs, self.judge)
                controls[site] = Controls(random, spliced)

        no_codes = self.judge.codes[:0, 0]
        return LayerConcepts(
            sites={site: of_site.ends for site, of_site in found.items()},
            listed={site: listed for site, (_, listed, _) in found.items() if listed is not None},
            controls=controls,
            by_chance=directions.positive(),
            embedding=self.judge.embedding,
            cells=self.inputs.cells if self.inputs else Cells(no_codes, no_codes),
        )

    def _site(self, site: int) -> _Site:
        """Return the judged ends of one site, with its concepts if its range was read."""
        peaks, strong = self.evidence_of(site)
        ends = Ends.of(peaks, self.judge)
        if self.inputs is None or not strong:
            return _Site(ends)
        listed = list_concepts(ends, strong, self.inputs, self.judge)
        if not self.with_controls:
            return _Site(ends, listed)
        return _Site(ends, listed, spliced_columns(ends, strong, self.inputs, self.judge))
