"""The one driver of the concept engine. A profile feeds it batches, and a scorer an array.

A layer goes through ``update`` with the leading passages, through ``settle``, through ``update``
with all other passages, and through ``finish``. The batches of either stage may come in any order,
or go to several workers whose states are joined by ``merge``. Tensors leave parts of a state on
their device, and ``Gathered.on_host`` fetches those.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
from joblib import effective_n_jobs

from .._utils import Array, NumberedRows, like, to_numpy
from ._embedding._embed import Embedding, views_of
from ._finishing import RANDOM_DIRECTIONS, Finisher, LayerConcepts, SiteEvidence
from ._fitted import Fitted, fitted_for
from ._gathered import End, Gathered
from ._peak._inputs import Candidates
from ._peak._judge import Judge
from ._peak._selection import Selection
from ._range._firings import EarlyFirings, Firings
from ._range._inputs import RangeInputs
from ._range._ranges import with_range
from ._records._passages import Passages

State = TypeVar("State", bound=Gathered)


class Recipe(NamedTuple):
    """The checked parameters of a ``ConceptScorer``, which documents them."""

    top_k: int
    n_components: int
    min_documents: int
    activity_threshold: float
    seed: int


class SiteValues(NamedTuple):
    """Some neurons' activations in one batch."""

    values: Array  # (n_observations, n_neurons)
    has_two_ends: bool = False  # their lowest values are judged too
    has_range: bool = True  # their verdicts and concepts are wanted, and not only their scores


class ConceptBatch(NamedTuple):
    """Some whole passages, as one layer saw them. Tensors stay on their device where they can."""

    observations: np.ndarray
    # (n_observations, n_units): what describes them, or None if another batch brings that.
    units: Array | None
    sites: Mapping[int, SiteValues]  # by any number from 0 that tells the sites apart


@dataclass(frozen=True)
class ConceptFitter:
    """Finds the concepts of a layer's neurons in a stream. Its state is a ``Gathered``."""

    selection: Selection
    recipe: Recipe
    fitted: Fitted

    @classmethod
    def of(cls, passages: Passages, recipe: Recipe) -> Self:
        """Return the fitter for any layer that sees these ``passages``.

        ``recipe`` has a ``ConceptScorer``'s checked parameters.
        """
        return cls(Selection.of(passages, recipe.top_k), recipe, fitted_for(passages.are_images))

    def with_leading(self, is_leading: np.ndarray) -> Self:
        """Return the fitter for a driver whose first stage has these passages, beside the basis.

        ``is_leading`` is a mask, (n_passages,), of those that come before ``settle``. The basis are
        the passages that the embedding is fitted on, which always do.
        """
        is_leading = is_leading | self.selection.in_basis
        return replace(self, selection=replace(self.selection, is_leading=is_leading))

    def update(self, gathered: State, batch: ConceptBatch) -> State:
        """Return the state after one more batch. ``Gathered()`` is the state before the first.

        ``batch`` has the indices of the ``observations`` of some whole passages, the ``units`` that
        describe them or None, and the activations of some ``sites`` there, all with a row for each
        observation. ``gathered`` stays as it is.
        """
        for site, site_values in batch.sites.items():
            gathered = self._offered(gathered, site, site_values, batch.observations)
        if batch.units is None:
            return gathered

        if gathered.embedding is not None:
            is_spaced = self.selection.is_spaced(batch.observations)
            units = batch.units if is_spaced.all() else batch.units[like(is_spaced, batch.units)]
            gathered = self._with_directions(gathered, units, batch.observations[is_spaced])
        return gathered.with_inputs(self._kept_inputs(gathered, batch.units, batch.observations))

    def merge(self, first: State, second: Gathered) -> State:
        """Return the state after the batches of two states at the same stage."""
        return first.merge(second)

    def settle(self, gathered: State) -> State:
        """Return the state with its embedding and thresholds, after the leading passages.

        ``gathered`` has seen those passages. The embedding is fitted on them, and the inputs that
        were kept become its codes. A threshold is the value above which a neuron counts as strong.
        What is settled already stays so, and a state without inputs gets no embedding.
        """
        if gathered.embedding is None and gathered.inputs is not None:
            gathered = self._with_embedding(gathered)
        firings = dict(gathered.firings)
        for end, seen in gathered.firings.items():
            if isinstance(seen, EarlyFirings):
                is_direction = end.site == RANDOM_DIRECTIONS
                firings[end] = seen.settled(self.selection, self._silence(is_direction))
        return replace(gathered, firings=firings)

    def finish(
        self, gathered: Gathered, n_jobs: int | None = 1, *, with_controls: bool = False
    ) -> LayerConcepts:
        """Return every site's verdicts and concepts, once the state has seen all passages.

        ``n_jobs`` is the number of threads. By the site's number, the result has the judged peaks
        as ``sites``, all concepts as ``listed`` where the range was read, and there on request the
        ``controls``. It also has the judged random directions as ``by_chance``, and the layer's
        ``embedding`` and ``cells``.
        """
        sites = list(dict.fromkeys(end.site for end in gathered.candidates))
        sites = [site for site in sites if site != RANDOM_DIRECTIONS]
        # The sites are judged side by side, and the threads that are left over share each site.
        n_threads = effective_n_jobs(n_jobs)
        n_at_once = max(1, min(n_threads, len(sites)))
        judge = replace(self.judge(gathered), n_jobs=n_threads // n_at_once)
        inputs = None
        if any(end.site != RANDOM_DIRECTIONS for end in gathered.firings):
            inputs = gathered.range_inputs or self.range_inputs(judge)
        evidence_of = partial(self.evidence, gathered)
        return Finisher(evidence_of, judge, inputs, with_controls).layer(sites, n_at_once)

    def range_inputs(self, judge: Judge) -> RangeInputs:
        """Return the inputs of the range, which are among those of ``judge``, cut into cells.

        They are the observations on which neurons' strong inputs are counted, in the order of their
        numbers, each with its embedding, document, fold and cell.
        """
        observations = self.selection.range_observations
        codes = judge.codes[judge.observations.searchsorted(observations), 0]
        return RangeInputs.of(observations, codes, self.selection)

    def judge(self, gathered: Gathered) -> Judge:
        """Return a judge that knows the codes of all inputs that the state has kept.

        A code is an input's embedding in bytes, so ``gathered`` must have been through ``settle``.
        The judge is called with neurons' peaks, and gives their verdicts and concepts.
        """
        numbers, codes = _inputs_of(gathered)
        observations = self.selection.observations(numbers)
        order = np.argsort(observations)
        passages = self.selection.passages
        return Judge(
            embedding=_embedding_of(gathered),
            fitted=self.fitted,
            observations=observations[order],
            codes=codes[order],
            documents=passages.documents[passages.of(observations[order])],
            min_documents=self.recipe.min_documents,
            fullness=self.selection.fullness,
        )

    def evidence(self, gathered: Gathered, site: int) -> SiteEvidence:
        """Return the peaks of one site's neurons, and where they are strong if that was read.

        ``site`` is its number in the batches, or ``RANDOM_DIRECTIONS``.
        """
        threshold = self._silence(is_direction=site == RANDOM_DIRECTIONS)
        peaks, strong = {}, {}
        for end, candidates in gathered.candidates.items():
            if end.site != site:
                continue
            peaks[end.sign] = candidates.peaks(self.selection, threshold)
            if end in gathered.firings:
                strong[end.sign] = cast(Firings, gathered.firings[end]).strong_inputs()
                observations = self.selection.range_observations
                peaks[end.sign] = with_range(peaks[end.sign], strong[end.sign], observations)
        return SiteEvidence(peaks, strong)

    def _silence(self, is_direction: bool) -> float:
        """Return the value at or below which a neuron is silent. A random direction has none."""
        return -np.inf if is_direction else self.recipe.activity_threshold

    def _with_embedding(self, gathered: State) -> State:
        """Return the state with an embedding that is fitted on its inputs, and those as codes."""
        numbers, views = _inputs_of(gathered)
        observations = self.selection.observations(numbers)
        embedding = Embedding.fit(
            views[self.selection.is_basis(observations)],
            n_components=self.recipe.n_components,
            power=self.fitted.whitening,
            seed=self.recipe.seed,
        )
        gathered = replace(gathered, embedding=embedding, inputs=None)
        is_spaced = self.selection.is_spaced(observations)
        gathered = self._with_directions(gathered, views[is_spaced, 0], observations[is_spaced])
        codes = NumberedRows.holding(numbers, embedding.codes(views))
        return replace(gathered, inputs=codes, n_counted=len(numbers))

    def _kept_inputs(
        self, gathered: Gathered, units: Array, observations: np.ndarray
    ) -> NumberedRows:
        """Return those of a batch's inputs that may be needed: as views, or once it can, as codes.

        ``units`` describes the ``observations``, and ``gathered`` has seen the neurons there.
        """
        selection, embedding = self.selection, gathered.embedding
        numbers = selection.numbers(observations)
        may_be_peak = gathered.holds(numbers) | gathered.keeps_all_inputs
        if embedding is None:
            # The embedding is fitted on the spaced ones, and the random directions see those.
            rows = np.flatnonzero(may_be_peak | selection.is_spaced(observations))
            views = views_of(units, rows, selection.passages)
            return NumberedRows.holding(numbers[rows], to_numpy(views))

        peak_rows = np.flatnonzero(may_be_peak)
        peak_codes = embedding.codes(views_of(units, peak_rows, selection.passages))
        # The range is read on the first view alone, so its rows end after that.
        range_rows = np.flatnonzero(selection.in_range(observations) & ~may_be_peak)
        range_codes = embedding.codes(units[like(range_rows, units), None])
        of_peaks = NumberedRows.holding(numbers[peak_rows], peak_codes)
        return of_peaks.merge(NumberedRows.holding(numbers[range_rows], range_codes))

    def _offered(
        self, gathered: State, site: int, site_values: SiteValues, observations: np.ndarray
    ) -> State:
        """Return the state once one site has seen these values.

        ``site`` is its number. ``site_values`` has its activations, (n_observations, n_neurons),
        and says whether the lowest count too and whether the range is read. ``observations`` are
        the rows' indices in the corpus.
        """
        values, has_two_ends, has_range = site_values
        selection, n_neurons = self.selection, values.shape[1]
        candidates, firings = dict(gathered.candidates), dict(gathered.firings)
        for sign in (1, -1) if has_two_ends else (1,):
            end = End(site, sign)
            earlier = candidates.get(end) or Candidates.empty(n_neurons, selection)
            candidates[end] = earlier.offered(values, observations, selection, sign)
            if has_range:
                seen = firings.get(end) or EarlyFirings.empty(n_neurons, selection)
                firings[end] = seen.offered(values, observations, selection, sign)
        return replace(gathered, candidates=candidates, firings=firings)

    def _with_directions(self, gathered: State, units: Array, observations: np.ndarray) -> State:
        """Return the state once the random directions have seen some inputs, as a site would.

        ``units``, (n_observations, n_units), describes the inputs, and ``observations`` are their
        indices in the corpus. The directions have two ends if any of the layer's sites has.
        """
        embedding = _embedding_of(gathered)
        values = units @ like(embedding.directions, units) - like(embedding.offsets, units)
        directions = SiteValues(values, any(end.sign < 0 for end in gathered.candidates))
        return self._offered(gathered, RANDOM_DIRECTIONS, directions, observations)


def _inputs_of(gathered: Gathered) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending numbers of the inputs that a state has kept, and their rows.

    The numbers are observations as ``Selection.numbers`` counts them. The rows have the shape
    (n_inputs, n_views, n_units) until the embedding is fitted, and are then its codes,
    (n_inputs, n_views, n_dimensions).
    """
    if gathered.inputs is None:
        raise RuntimeError("No batch has brought the units that describe the inputs.")
    return np.sort(gathered.inputs.numbers), gathered.inputs.rows()


def _embedding_of(gathered: Gathered) -> Embedding:
    """Return the embedding of a state that has been through ``ConceptFitter.settle``."""
    if gathered.embedding is None:
        raise RuntimeError("The embedding has not been fitted yet.")
    return gathered.embedding
