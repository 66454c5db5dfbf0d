"""A verdict for each neuron: one concept, several, or none."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from ..._utils import (
    INPUT,
    Array,
    Columns,
    Matrix,
    Neurons,
    Seed,
    Sparse,
    check_choice,
    check_integer,
    check_real,
    concatenate,
)
from ...concepts import (
    MAX_UNITS,
    RARE,
    ConceptFitter,
    Ends,
    LayerConcepts,
    Recipe,
    background_of,
    unit_rows,
)
from .._base import count_unusual
from .._frames import (
    brings_layers,
    check_is_whole,
    ends_of_sites,
    has_two_ends,
    inputs_of,
    layers_of_sites,
    site_of_label,
)
from ._comparing import ComparingScorer
from ._concept_inputs import inputs_table
from ._context import MAX_TOP_K
from ._layer import EmbeddedLayer, runs_of
from ._observations import Arranged, arranged

# What ``score_samples`` gives a neuron without a score, so that it leads neither end of a list.
RARE_SCORE = 0.5


class ConceptScorer(ComparingScorer):
    """Whether a neuron responds to one concept, to several, or to none, and how mixed it is.

    A *concept* is something that a reader can name, and that a neuron's strong inputs from several
    documents share. Each passage or image gives a neuron one input, and the strongest 3% of those
    are its *peak*. The score, ``polysemanticity``, is the chance that a reader does not put two
    inputs of the peak in one concept. A neuron with no concept there scores high too, so read the
    ``verdict`` with it. Both were fitted to model-labelled readings of neurons.

    The peak is little of what a neuron does. Its *range* is the top 3% of all inputs, and has
    concepts too, which are tested on documents that did not define them.

    Parameters
    ----------
    top_k : int, default=100
        The most inputs of a peak to compare, up to 2,000. Beyond that they are a random sample.
    n_components : int, default=256
        Dimensions of the embedding: at most 1,024, and a tenth of the observations.
    min_documents : int, default=3
        The documents that a concept must be found in. Copies of a document count once.
    activity_threshold : float, default=0.0
        An observation at or below this does not fire a neuron.
    ends : {"auto", "positive", "both"}, default="auto"
        Whether a neuron's lowest values are judged as well as its highest. With ``"auto"`` they
        are if ``X`` is an extractor's frame of a site that takes both signs, such as a gated
        ``mlp_post`` or the residual stream.
    random_state : int, RandomState or None, default=0
        Seeds the random directions. Of the scores, only ``random_quantile`` depends on it.
    n_jobs : int, default=None
        Threads, or workers of the active joblib back end. ``-1`` uses every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    embeddings_ : ndarray of shape (n_observations, n_dimensions)
        The observations seen in ``fit``, whitened and at unit length. Of a frame with several
        layers, this and the random directions are those of its first row's layer.
    n_documents_ : int
        The distinct documents among the observations.
    random_directions_ : DataFrame
        The ``polysemanticity``, ``verdict`` and ``confidence`` of 200 random directions
        among the standardised units. They show what this layer gives by chance.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import ConceptScorer
    >>> rng = np.random.default_rng(0)
    >>> topics, chance = np.arange(4000) % 40, rng.random(4000)
    >>> C = rng.normal(size=(200, 40))[:, topics] + rng.normal(size=(200, 4000))
    >>> X = np.array([topics < 1, topics < 3, chance < 0.05, chance < 0.001])
    >>> scorer = ConceptScorer().fit(C, documents=np.arange(4000) // 50)
    >>> scorer.describe(X * rng.uniform(1, 2, 4000))[["verdict", "n_concepts"]]
            verdict  n_concepts
    neuron
    0           one           1
    1       several           3
    2       diffuse           0
    3          rare           0
    """

    _name = "polysemanticity"

    def __init__(
        self,
        *,
        top_k: int = 100,
        n_components: int = 256,
        min_documents: int = 3,
        activity_threshold: float = 0.0,
        ends: str = "auto",
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters, which the class documents.

        ``top_k`` limits the inputs of a peak, ``n_components`` the embedding's dimensions, and a
        concept must be found in ``min_documents``. A neuron fires above ``activity_threshold``, and
        ``ends`` says whether its lowest values are judged too.
        """
        super().__init__(n_jobs=n_jobs, verbose=verbose)
        self.top_k = top_k
        self.n_components = n_components
        self.min_documents = min_documents
        self.activity_threshold = activity_threshold
        self.ends = ends
        self.random_state = random_state

    def fit(
        self,
        X: Matrix,
        y: ArrayLike | None = None,
        *,
        documents: ArrayLike | None = None,
        context: Matrix | None = None,
    ) -> Self:
        """Embed the observations.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_units, n_observations)
            What describes each observation: the layer's input, or else the layer itself or outside
            embeddings. An extractor's frame brings the input of each of its layers, and those are
            used, as in a profile. A frame that has lost them, as in a Parquet file, is refused.
        y : None
            Ignored.
        documents : array of shape (n_observations,), default=None
            The document or image of each observation. An extractor's frame brings its own.
            Otherwise each observation is its own document. Every 128 observations of a document
            are one passage.
        context : matrix of shape (n_other_units, n_observations), default=None
            Describes the observations in place of ``X``. A search hands each fold a few rows of
            ``X``, so give it the whole layer here, as in ``search.fit(X, y, context=layer)``.
        """
        recipe = recipe_of(self)
        units = self._describing_units(X, context)
        if context is None:
            check_is_whole(X)
        describing = X if context is None else context
        labelled = describing if inputs_of(describing) or not hasattr(X, "iloc") else X
        observations = arranged(documents, labelled, units)

        fitter = ConceptFitter.of(observations.passages, recipe)
        self._fit_layers(fitter, describing, units, observations)
        self._order = observations.order
        self._two_ends = ends_of_sites(describing) | ends_of_sites(X)
        self._surroundings = None
        if observations.inputs is not None:
            self._surroundings = observations.inputs.surroundings.take(observations.known_as)

        first = self._layers[self._first_layer]
        codes = fitter.judge(first.gathered).codes[np.argsort(observations.order), 0]
        self.embeddings_ = unit_rows(codes.astype(np.float32))
        self.n_documents_ = observations.passages.n_documents()
        by_chance = fitter.finish(first.gathered).by_chance
        self.random_directions_ = pd.DataFrame(by_chance.verdict_columns())
        self._record_observations(X)
        return self

    def _fit_layers(
        self, fitter: ConceptFitter, frame: Matrix, units: Array | Sparse, observations: Arranged
    ) -> None:
        """Embed the input of each layer that an extractor's ``frame`` brings, or else ``units``.

        ``units`` has the shape (n_units, n_observations). ``observations`` has the order of the
        columns by passage, and what an extractor's frame brought, and ``fitter`` is made for those
        passages. The layers are stored on the scorer, with the one that describes each site and
        block.
        """
        self._layer_of_site: dict[str, int] = {}
        self._layer_of_block: dict[int, int] = {}
        self._first_layer = 0
        inputs = observations.inputs
        if inputs is None or not (isinstance(frame, pd.DataFrame) and brings_layers(frame)):
            self._layers = [EmbeddedLayer.fit(fitter, units, observations.order)]
            return

        # All of them, since a fold of a search may have no row of a layer that it is to score.
        columns = observations.known_as
        self._layers = [EmbeddedLayer.fit(fitter, of_layer, columns) for of_layer in inputs.units]
        self._layer_of_site = inputs.units_of_site
        self._first_layer = inputs.units_of_site[site_of_label(frame.index[0])]
        for site, block in layers_of_sites(frame).items():
            self._layer_of_block.setdefault(block, inputs.units_of_site[site])

    def score_samples(self, X: Matrix) -> np.ndarray:
        """Return each neuron's ``polysemanticity``.

        A ``rare`` neuron has no score, but scikit-learn needs a finite one. It gets 0.5, which
        leads neither end of a ranking, or 0 if it is constant, as in every scorer. Use
        :meth:`describe` for a mean, and :class:`NeuronSelector` to choose neurons.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        ndarray of shape (n_neurons,)
        """
        neurons = self._check_observations(X)
        scores = self._peak_columns(X, neurons)["polysemanticity"]
        for row in np.flatnonzero(np.isnan(scores)):
            is_constant = count_unusual(neurons.take(slice(row, row + 1)))[0] == 0
            scores[row] = 0 if is_constant else RARE_SCORE
        return scores

    def describe(self, X: Matrix) -> pd.DataFrame:
        """Judge each neuron.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        DataFrame
            One row per neuron, with these columns.

            - ``polysemanticity``, and ``polysemanticity_error``: its standard error, from leaving
              out one document at a time. Both are NaN for a rare neuron, which has no score.
            - ``verdict``: ``one`` or ``several`` if that many concepts hold most of its
              peak, ``diffuse`` if none do, and ``rare`` if it fires too seldom to say.
            - ``confidence``: the chance that a reading gives the same verdict, at this sample's
              size; NaN if it is rare.
            - ``n_concepts``: those of its peak, which is 0 for a diffuse or a rare neuron.
            - ``end``: whether these describe its ``positive`` or its ``negative`` values. Of two
              ends, it is the one whose tenth strongest input lies further from 0.
            - ``coverage``: the share of its peak that lies in a concept of the peak or, if it is
              diffuse, in any small group.
            - ``random_quantile``: the share of random directions that score lower.
            - ``explained``: of all inputs on which it is strong, which are its top 3%, the share
              that lies in one of its concepts, on documents that did not define those.
            - ``spread``: how unlike one another all those inputs are, from 0 to 1.
            - Where two ends are judged, ``other_polysemanticity``, ``other_confidence``,
              ``other_verdict``, ``other_n_concepts``, ``other_explained`` and ``other_spread``.
        """
        neurons = self._check_observations(X)
        layers = self._judge(X, neurons, has_range=True)
        has_other_end = any(ends.n_ends > 1 for ends in _blocks_of(layers))
        by_block = []
        for layer in layers:
            for site, ends in layer.sites.items():
                columns = ends.columns(layer.by_chance, with_other_end=has_other_end)
                by_block.append(columns | layer.listed[site].columns(with_other_end=has_other_end))
        return pd.DataFrame(concatenate(by_block), neurons.labels)

    def concepts(self, X: Matrix) -> pd.DataFrame:
        """List the inputs of each neuron's peak, and examples of its other concepts.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        DataFrame
            One row per neuron and input: the ``input`` (a column of ``X``), its ``activation``,
            its ``weight`` in the score, its ``end`` and its ``concept``, or -1 for none. The peak's
            inputs come first, strongest first at each end. Examples from all over each concept
            follow, with a weight of 0. A row also has its concept's ``peak``, ``range_share`` and
            ``precision``, as :meth:`Profile.concepts` documents them, and after a fit on an
            extractor's frame its ``description``.
        """
        neurons = self._check_observations(X)
        layers = self._judge(X, neurons, has_range=True)
        listed = [of_site for layer in layers for of_site in layer.listed.values()]
        background = background_of(self._layers[0].fitter.selection)  # all layers share it
        table = inputs_table(_blocks_of(layers), listed, self._surroundings, background)
        rows = table.pop("row")
        columns = self._order[table[INPUT]]
        table[INPUT] = X.columns[columns] if isinstance(X, pd.DataFrame) else columns
        table["activation"] = neurons.at(rows, columns)  # the engine rounds them to float32
        return pd.DataFrame(table, neurons.labels[rows])

    def _peak_columns(self, X: Matrix, neurons: Neurons) -> Columns:
        """Return the ``neurons``' scores and verdicts, without the work of reading their range.

        ``neurons`` is the checked form of ``X``, which has a row for each. The result has
        ``polysemanticity``, ``verdict`` and ``confidence``, each (n_neurons,). Both numbers are NaN
        for a rare neuron.
        """
        blocks = _blocks_of(self._judge(X, neurons, has_range=False))
        return concatenate(ends.verdict_columns() for ends in blocks)

    def _is_rare(self, X: Matrix) -> np.ndarray:
        """Return a mask of the neurons of ``X`` whose verdict is ``rare``."""
        return self._peak_columns(X, self._check_observations(X))["verdict"] == RARE

    def _judge(self, X: Matrix, neurons: Neurons, *, has_range: bool) -> list[LayerConcepts]:
        """Return the concepts of each run of neighbouring ``neurons`` that share a layer.

        ``neurons`` is the checked form of ``X``, whose note may name their sites. A run has its
        judged peaks as ``sites``, in blocks that go by their first row, and its layer's random
        directions as ``by_chance``. Only with ``has_range`` are the concepts of all strong inputs
        found, as ``listed``.
        """
        layer_of_row = self._layers_of(X, neurons.labels)
        two_ends = has_two_ends(self.ends, X, neurons.labels, self._two_ends)
        title = self._name if self.verbose else None
        found = []
        for rows in runs_of(layer_of_row):
            layer = self._layers[layer_of_row[rows.start]]
            concepts = layer.judge(
                neurons,
                two_ends,
                rows=rows,
                order=self._order,
                n_jobs=self.n_jobs,
                has_range=has_range,
                title=title,
            )
            found.append(concepts)
        return found

    def _layers_of(self, X: Matrix, labels: pd.Index) -> np.ndarray:
        """Return, for each neuron's label, the index of the fitted layer that describes it.

        ``X`` is the frame that ``labels`` come from, whose note may name further sites of those
        layers. The result has the shape (n_neurons,). Of several layers, a neuron in none is
        refused.
        """
        if len(self._layers) == 1:
            return np.zeros(len(labels), int)
        layer_of_site = dict(self._layer_of_site)
        for site, block in layers_of_sites(X).items():
            if block in self._layer_of_block:
                layer_of_site.setdefault(site, self._layer_of_block[block])
        sites = [site_of_label(label) for label in labels]
        for label, site in zip(labels, sites):
            if site not in layer_of_site:
                raise ValueError(
                    f"This scorer was fitted on several layers, and the neuron {label!r} is of "
                    "none of them. Score an extractor's frame of those layers, or fit on one layer."
                )
        return np.array([layer_of_site[site] for site in sites])


def _blocks_of(layers: list[LayerConcepts]) -> list[Ends]:
    """Return the judged blocks of neurons of all ``layers``, in the order of their rows."""
    return [ends for layer in layers for ends in layer.sites.values()]


def recipe_of(scorer: ConceptScorer) -> Recipe:
    """Return a scorer's parameters, once they have been checked.

    They keep their names, but for ``seed``, which is an integer drawn from ``random_state``.
    ``ends`` is checked, and not returned.
    """
    check_integer("top_k", scorer.top_k, 10, MAX_TOP_K)
    check_integer("n_components", scorer.n_components, 1, MAX_UNITS)
    check_integer("min_documents", scorer.min_documents, 2)
    check_real("activity_threshold", scorer.activity_threshold)
    check_choice("ends", scorer.ends, ("auto", "positive", "both"))
    return Recipe(
        top_k=int(scorer.top_k),
        n_components=int(scorer.n_components),
        min_documents=int(scorer.min_documents),
        activity_threshold=float(scorer.activity_threshold),
        seed=int(check_random_state(scorer.random_state).randint(2**31)),
    )
