"""The one driver of the concept engine. A profile feeds it batches, and a scorer an array.

A layer goes through ``update`` with the leading passages, through ``settle``, through ``update``
with all other passages, and through ``finish``. The batches of either stage may come in any order,
or go to several workers whose states are joined by ``merge``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar, cast

import numpy as np
from joblib import delayed

from .._utils import Array, NumberedRows, like, threads, to_numpy
from ._embedding._embed import Embedding, views_of
from ._fitted import Fitted, fitted_for
from ._gathered import End, Gathered
from ._listing import Listed, list_concepts
from ._peak._ends import Ends
from ._peak._inputs import Candidates, PeakInputs
from ._peak._judge import Judge
from ._peak._selection import Selection
from ._range._firings import EarlyFirings, Firings
from ._range._inputs import RangeInputs
from ._records._passages import Passages

# Random directions are judged as the neurons of a site with this number.
RANDOM_DIRECTIONS = -1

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
    has_range: bool = True  # their concepts are wanted, and not only their verdicts


class ConceptBatch(NamedTuple):
    """Some whole passages, as one layer saw them. Tensors stay on their device where they can."""

    observations: np.ndarray
    # (n_observations, n_units): what describes them, or None if another batch brings that.
    units: Array | None
    sites: Mapping[int, SiteValues]  # by any number from 0 that tells the sites apart


@dataclass(frozen=True)
class LayerConcepts:
    """What a fitter has found in one layer."""

    sites: Mapping[int, Ends]  # the peaks, with their verdicts
    listed: Mapping[int, Listed]  # all concepts, of the sites whose range was read
    by_chance: Ends  # the layer's random directions
    embedding: Embedding
    cell_centres: np.ndarray  # (n_cells, n_dimensions), in bytes; empty if no range was read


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

        is_spaced = self.selection.is_spaced(batch.observations)
        if gathered.embedding is not None:
            units = batch.units if is_spaced.all() else batch.units[like(is_spaced, batch.units)]
            gathered = self._with_directions(gathered, units, batch.observations[is_spaced])

        numbers = self.selection.numbers(batch.observations)
        is_needed = np.isin(numbers, gathered.held()) | gathered.keeps_all_inputs
        if gathered.firings:
            is_needed |= self.selection.in_range(batch.observations)
        if gathered.embedding is None:
            is_needed |= is_spaced  # for the embedding, and for the random directions after it
        rows = np.flatnonzero(is_needed)
        views = views_of(to_numpy(batch.units), rows, self.selection.passages)
        if gathered.embedding is not None:
            views = gathered.embedding.codes(views)
        return gathered.with_inputs(NumberedRows.holding(numbers[rows], views))

    def merge(self, first: State, second: Gathered) -> State:
        """Return the state after the batches of two states at the same stage."""
        return first.merge(second)

    def settle(self, gathered: State) -> State:
        """Return the state with its embedding and thresholds, after the leading passages.

        ``gathered`` has seen those passages. The embedding is fitted on them, and the inputs that
        were kept become its codes. A threshold is the value above which a neuron counts as strong.
        What is settled already stays so, and a state without inputs gets no embedding.
        """
        firings = dict(gathered.firings)
        for end, seen in gathered.firings.items():
            if isinstance(seen, EarlyFirings):
                firings[end] = seen.settled(self.selection, self.recipe.activity_threshold)
        gathered = replace(gathered, firings=firings)
        if gathered.embedding is not None or gathered.inputs is None:
            return gathered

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
        return gathered.with_inputs(NumberedRows.holding(numbers, embedding.codes(views)))

    def finish(self, gathered: Gathered, n_jobs: int | None = 1) -> LayerConcepts:
        """Return every site's verdicts and concepts, once the state has seen all passages.

        ``n_jobs`` is the number of threads. By the site's number, the result has the judged peaks
        as ``sites``, and all concepts as ``listed`` where the range was read. It also has the
        judged random directions as ``by_chance``, the layer's ``embedding``, and its
        ``cell_centres``, (n_cells, n_dimensions), which are empty if no range was read.
        """
        judge = self.judge(gathered)
        sites = list(dict.fromkeys(end.site for end in gathered.candidates))
        tasks = [delayed(Ends.of)(self.peak_inputs(gathered, site), judge) for site in sites]
        ends_by_site = dict(zip(sites, threads(n_jobs)(tasks)))
        by_chance = ends_by_site.pop(RANDOM_DIRECTIONS)
        if not gathered.firings:
            no_cells = judge.codes[:0, 0]
            return LayerConcepts(ends_by_site, {}, by_chance, judge.embedding, no_cells)

        inputs = gathered.range_inputs or self.range_inputs(judge)
        firings: dict[int, dict[int, Firings]] = {}
        for end, seen in gathered.firings.items():
            firings.setdefault(end.site, {})[end.sign] = cast(Firings, seen)
        tasks = [
            delayed(list_concepts)(ends_by_site[site], by_sign, inputs, judge)
            for site, by_sign in firings.items()
        ]
        listed = dict(zip(firings, threads(n_jobs)(tasks)))
        return LayerConcepts(ends_by_site, listed, by_chance, judge.embedding, inputs.centres)

    def range_inputs(self, judge: Judge) -> RangeInputs:
        """Return the inputs of the range, which are among those of ``judge``, cut into cells.

        They are the observations on which neurons' strong inputs are counted, in the order of their
        numbers, each with its embedding, document, fold and cell.
        """
        rows = np.flatnonzero(self.selection.in_range(judge.observations))
        rows = rows[np.argsort(self.selection.numbers(judge.observations[rows]))]
        return RangeInputs.of(judge.observations[rows], judge.codes[rows, 0], self.selection)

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

    def peak_inputs(self, gathered: Gathered, site: int) -> dict[int, PeakInputs]:
        """Return the peaks of one site's neurons, by the sign of each end, which is 1 or -1.

        ``site`` is its number in the batches, or ``RANDOM_DIRECTIONS``. An end has the indices of
        its ``observations``, (n_neurons, n_inputs), strongest first and padded with -1, and their
        ``values``, which are negated at a negative end.
        """
        # A random direction has no value below which it is silent.
        threshold = -np.inf if site == RANDOM_DIRECTIONS else self.recipe.activity_threshold
        by_sign = {}
        for end, candidates in gathered.candidates.items():
            if end.site == site:
                by_sign[end.sign] = candidates.peaks(self.selection, threshold)
        return by_sign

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
        indices in the corpus.
        """
        values = units @ like(_embedding_of(gathered).directions, units)
        site_values = SiteValues(values, has_range=False)
        return self._offered(gathered, RANDOM_DIRECTIONS, site_values, observations)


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
