"""A verdict for each neuron: one concept, several, or none."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._utils import (
    INPUT,
    SITES,
    Columns,
    Matrix,
    Neurons,
    Seed,
    SiteRecord,
    check_choice,
    check_integer,
    check_neurons,
    check_real,
    concatenate,
)
from ..concepts import (
    END_NAMES,
    MAX_UNITS,
    RARE,
    Ends,
    background_of,
    descriptions_of,
    direction_columns,
    unit_rows,
)
from ._comparing import ComparingScorer, observed, same_observations
from ._context import MAX_TOP_K
from ._layer import EmbeddedLayer, Recipe, judge_rows
from ._observations import Arranged, arranged, has_two_ends, site_of_label


class ConceptScorer(ComparingScorer):
    """Whether a neuron responds to one concept, to several, or to none, and how mixed it is.

    A *concept* is something that a reader can name, and that a neuron's strong inputs from several
    documents share. Each passage or image gives a neuron one input, and the strongest 3% of those
    are its *strong inputs*. The score, ``polysemanticity``, is the chance that a reader does not
    put two of them in one concept. A neuron with no concept at all scores high too, so read the
    ``verdict`` with it. Both were fitted to model-labelled readings of neurons.

    Parameters
    ----------
    top_k : int, default=100
        The most strong inputs to compare, up to 2,000. Beyond that they are a random sample.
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
        Seeds the random directions. Only ``random_quantile`` depends on it.
    n_jobs : int, default=None
        Threads, or workers of the active joblib back end. ``-1`` uses every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    embeddings_ : ndarray of shape (n_observations, n_dimensions)
        The observations seen in ``fit``, whitened and at unit length.
    n_documents_ : int
        The distinct documents among the observations.
    random_directions_ : DataFrame
        The ``polysemanticity``, ``verdict``, ``clarity`` and ``confidence`` of 200 random
        directions among the standardised units. They show what this layer gives by chance.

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
        anchor: Matrix | None = None,
    ) -> Self:
        """Embed the observations.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_units, n_observations)
            What describes each observation: the layer's input, or else the layer itself or outside
            embeddings. An extractor's frame brings the input of each of its layers, and those are
            used, as in a profile.
        y : None
            Ignored.
        documents : array of shape (n_observations,), default=None
            The document or image of each observation. An extractor's frame brings its own.
            Otherwise each observation is its own document. Every 128 observations of a document
            are one passage.
        anchor : matrix of shape (n_anchor_units, n_observations), default=None
            Further units that describe the observations. They are checked, and change no result,
            since a second layer does not bring the score closer to the readings.
        """
        recipe, checked = recipe_of(self), check_neurons(X)
        units = checked.take(slice(None))
        if anchor is not None:
            _check_anchor(anchor, X, units.shape[1])
        observations = arranged(documents, X, units)
        by_site = _carried_units(X, observations)
        distinct = {id(own): own for own in by_site.values()}
        layers = {
            key: EmbeddedLayer.fit(own, observations, recipe) for key, own in distinct.items()
        }
        self._by_site = {label: layers[id(own)] for label, own in by_site.items()}
        self._by_layer = {
            record["layer"]: self._by_site[record["label"]]
            for record in _records(X)[::-1]
            if record["label"] in by_site
        }
        # For neurons of no known layer.
        is_single = len(layers) == 1
        self._layer = (
            layers.popitem()[1] if is_single else EmbeddedLayer.fit(units, observations, recipe)
        )
        self._surroundings = None
        if observations.carried is not None:
            self._surroundings = observations.carried.surroundings.take(observations.known_as)
        codes = self._layer.judge.codes[np.argsort(observations.order), 0]
        self.embeddings_ = unit_rows(codes.astype(np.float32))
        self.n_documents_ = observations.passages.n_documents()
        self.random_directions_ = pd.DataFrame(direction_columns(self._layer.by_chance))
        self._record_shape(X, checked)
        self._observations = observed(X)
        return self

    def score_samples(self, X: Matrix) -> np.ndarray:
        return self.describe(X)["polysemanticity"].to_numpy(copy=True)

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
              out one document at a time. Both are 0 for a rare neuron.
            - ``verdict``: ``one`` or ``several`` if that many concepts hold most of its strong
              inputs, ``diffuse`` if none do, and ``rare`` if it fires too seldom to say.
            - ``confidence``: the chance that a reading gives the same verdict; 0 if it is rare.
            - ``n_concepts``, which is 0 for a diffuse or a rare neuron.
            - ``end``: whether these describe its ``positive`` or its ``negative`` values. Of two
              ends, it is the one that reaches further.
            - ``clarity``, from 0 to 1: the coverage, times how much more alike two inputs of one
              concept are than those of two.
            - ``coverage``: the share of its strong inputs that lie in a concept or, if it is
              diffuse, in any small group.
            - ``random_quantile``: the share of random directions that score lower.
            - Where two ends are judged, ``other_polysemanticity``, ``other_confidence``,
              ``other_verdict`` and ``other_n_concepts``.
        """
        neurons = self._check_observations(X)
        blocks = self._judge(X, neurons)
        has_other = any(ends.signs.shape[1] > 1 for _, ends in blocks)
        columns = (ends.columns(own.by_chance, with_other_end=has_other) for own, ends in blocks)
        return pd.DataFrame(concatenate(columns), neurons.labels)

    def concepts(self, X: Matrix) -> pd.DataFrame:
        """List each neuron's strong inputs, by concept.

        Parameters
        ----------
        X : array, DataFrame, tensor or sparse matrix of shape (n_neurons, n_observations)
            One row per neuron, on the observations seen in ``fit``.

        Returns
        -------
        DataFrame
            One row per neuron and input, strongest first at each ``end``: the ``input`` (a column
            of ``X``), its ``activation``, its ``weight`` in the score, and its ``concept``.
            Concepts count from 0, largest first, and then through the other end; -1 is none.
            After a fit on an extractor's frame, there is also the concept's ``description``.
        """
        neurons = self._check_observations(X)
        blocks = self._judge(X, neurons)
        firsts = np.cumsum([0, *(len(ends.signs) for _, ends in blocks)])
        table = concatenate(_strong_inputs(ends, first) for (_, ends), first in zip(blocks, firsts))
        rows, inputs = table.pop("row"), self._layer.order[table[INPUT]]
        table["activation"] = neurons.at(rows, inputs)  # the engine rounds them to float32
        table[INPUT] = X.columns[inputs] if isinstance(X, pd.DataFrame) else inputs
        if self._surroundings is not None:
            members = np.concatenate([ends.members() for _, ends in blocks])
            names = descriptions_of(
                members, self._surroundings, background_of(len(self._layer.order))
            )
            counts = np.concatenate([ends.n_concepts().sum(axis=1) for _, ends in blocks])
            numbers = (counts.cumsum() - counts)[rows] + table["concept"]
            table["description"] = np.array([*names, ""], object)[
                np.where(table["concept"] < 0, -1, numbers)
            ]
        return pd.DataFrame(table, neurons.labels[rows])

    def _is_rare(self, X: Matrix) -> np.ndarray:
        return (self.describe(X)["verdict"] == RARE).to_numpy()

    def _judge(self, X: Matrix, neurons: Neurons) -> list[tuple[EmbeddedLayer, Ends]]:
        """For each block of neighbouring neurons."""
        by_site = {r["label"]: self._by_layer.get(r["layer"], self._layer) for r in _records(X)}
        by_site |= self._by_site
        layers = [by_site.get(site_of_label(label), self._layer) for label in neurons.labels]
        two_ends = has_two_ends(self.ends, X, neurons.labels)
        return judge_rows(
            layers, two_ends, neurons, self.n_jobs, self._name if self.verbose else None
        )


def _strong_inputs(ends: Ends, first_row: int) -> Columns:
    is_strong = ends.observations >= 0
    rows, sides, _ = np.nonzero(is_strong)
    return {
        "row": first_row + rows,
        INPUT: ends.observations[is_strong],
        "activation": ends.values[is_strong],
        "weight": 1 / is_strong.sum(axis=2)[rows, sides],
        "end": np.where(ends.signs[rows, sides] < 0, END_NAMES[-1], END_NAMES[1]),
        "concept": ends.concepts()[is_strong],
    }


def _records(X: Matrix) -> list[SiteRecord]:
    return X.attrs.get(SITES, []) if isinstance(X, pd.DataFrame) else []


def _carried_units(X: Matrix, observations: Arranged) -> dict[str, np.ndarray]:
    """By each site of an extractor's frame, the units that would describe it in a profile."""
    if not isinstance(X, pd.DataFrame):
        return {}
    sites = list(dict.fromkeys(map(site_of_label, X.index)))
    if not set(sites) <= {record["label"] for record in _records(X)}:
        return {}
    carried = {} if observations.carried is None else observations.carried.units
    found = {site: own for site in sites if (own := carried.get(site)) is not None}
    if len(found) < len(sites):
        warnings.warn(
            "This frame does not bring its layers' inputs, so its own rows describe the "
            "observations, and verdicts differ from a profile's. Extract fewer layers without a "
            "cache or, for an MLP, fit on its site='mlp_in'.",
            stacklevel=3,
        )
        return {}
    columns = observations.known_as[np.argsort(observations.order)]
    taken = {id(own): own[:, columns] for own in {id(own): own for own in found.values()}.values()}
    return {site: taken[id(own)] for site, own in found.items()}


def recipe_of(scorer: ConceptScorer) -> Recipe:
    """A scorer's checked parameters."""
    check_integer("top_k", scorer.top_k, 10, MAX_TOP_K)
    check_integer("n_components", scorer.n_components, 1, MAX_UNITS)
    check_integer("min_documents", scorer.min_documents, 2)
    check_real("activity_threshold", scorer.activity_threshold)
    check_choice("ends", scorer.ends, ("auto", "positive", "both"))
    return Recipe(
        int(scorer.top_k),
        int(scorer.n_components),
        int(scorer.min_documents),
        float(scorer.activity_threshold),
        int(check_random_state(scorer.random_state).randint(2**31)),
    )


def _check_anchor(anchor: Matrix, X: Matrix, n_observations: int) -> None:
    units = check_neurons(anchor).take(slice(None))
    if units.shape[1] != n_observations or not same_observations(observed(anchor), observed(X)):
        raise ValueError(
            f"anchor must have a column for each of X's {n_observations:,} observations, in order. "
            "Extract both from the same inputs, with the same sample."
        )
