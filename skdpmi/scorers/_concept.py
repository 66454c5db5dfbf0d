"""A verdict for each neuron: one concept, several, or none."""

from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from .._blocks import map_blocks, row_blocks
from .._typing import Matrix, Seed, Sparse
from .._validation import INPUT, Neurons, check_choice, check_integer, check_neurons, check_real
from ..concepts import (
    END_NAMES,
    MAX_UNITS,
    ConceptSpace,
    ConceptTable,
    Judgements,
    RandomDirections,
    Recipe,
    embed_anchors,
    judge_values,
    members_of,
    neuron_columns,
)
from ._comparing import ComparingScorer, observed, same_observations
from ._context import MAX_TOP_K
from ._observations import document_codes, has_two_ends, warn_if_few_documents


class ConceptScorer(ComparingScorer):
    """Whether a neuron responds to one concept, to several, or to none, and how mixed it is.

    A *concept* is a group of a neuron's strong inputs that are related to each other, that recurs
    across documents, and that is unrelated to the neuron's other groups. The score,
    ``polysemanticity``, lies in [0, 1]: it is one minus the mean relatedness of two strong inputs
    from different documents. It ranks the neurons of one layer. A neuron with no concept at all
    scores high too, so read the ``verdict`` with it.

    Parameters
    ----------
    top_k : int, default=200
        The strong inputs to compare: at most 2,000, and a tenth of the observations.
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
        The columns seen in ``fit``, whitened and at unit length.
    n_documents_ : int
        The distinct documents among the observations.
    random_directions_ : DataFrame
        The ``polysemanticity``, ``verdict`` and ``clarity`` of 200 random directions among the
        units seen in ``fit``. They show what this layer gives by chance.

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
        top_k: int = 200,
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
            What describes each observation: the layer's input (``site="mlp_in"``), the layer
            itself, or outside embeddings, transposed.
        y : None
            Ignored.
        documents : array of shape (n_observations,), default=None
            The document or image of each observation. An extractor's frame brings its own.
            Otherwise each observation is its own document.
        anchor : matrix of shape (n_anchor_units, n_observations), default=None
            The layer that best says what each observation is: for text the first ``mlp_in``,
            for images the last ``residual``. The score then agrees better with people's labels.
            Verdicts and concepts do not depend on it. :func:`profile` supplies it.
        """
        recipe = recipe_of(self)
        checked = check_neurons(X)
        units = checked.take(slice(None))
        codes = document_codes(documents, X, units.shape[1])
        anchors = None if anchor is None else _embedded_anchor(anchor, X, units.shape[1])
        self._space = ConceptSpace.fit(units, recipe, codes, anchors)
        self._directions = RandomDirections.judged(self._space, units, seed_of(self))
        warn_if_few_documents(self._space.documents)

        self.embeddings_ = self._space.embeddings
        self.n_documents_ = len(np.unique(self._space.documents))
        self.random_directions_ = pd.DataFrame(self._directions.columns())
        self._record_shape(X, checked)
        self._observations = observed(X)
        return self

    def score_samples(self, X: Matrix) -> np.ndarray:
        judgements = self._judge(X, self._check_observations(X), with_concepts=False)
        return judgements.ends[0].scores.polysemanticity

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
            - ``n_concepts``, which is 0 for a diffuse or a rare neuron.
            - ``end``: whether these describe its ``positive`` or its ``negative`` values. Of two
              ends, it is the one that reaches further.
            - ``clarity``: how plainly its concepts show, from 0 to 1. From 0.1 on they are clear.
            - ``coverage``: the share of its strong inputs that lie in a concept.
            - ``random_quantile``: the share of random directions that score lower.
            - Where two ends are judged, ``other_polysemanticity``, ``other_verdict`` and
              ``other_n_concepts``.
        """
        neurons = self._check_observations(X)
        columns = neuron_columns(self._judge(X, neurons), self._directions)
        return pd.DataFrame(columns, neurons.labels)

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
        """
        neurons = self._check_observations(X)
        members = members_of(self._judge(X, neurons))
        at = np.nonzero(members.weights)
        inputs = members.observations[at].astype(np.int64)
        table = {
            INPUT: X.columns[inputs] if isinstance(X, pd.DataFrame) else inputs,
            "activation": members.values[at],
            "weight": members.weights[at],
            "end": np.where(members.signs[at] < 0, END_NAMES[-1], END_NAMES[1]),
            "concept": members.concepts[at].astype(np.int64),
        }
        return pd.DataFrame(table, neurons.labels[at[0]])

    def _judge(self, X: Matrix, neurons: Neurons, *, with_concepts: bool = True) -> Judgements:
        two_ends = has_two_ends(self.ends, X, neurons.labels)
        blocks = self._gather(
            partial(judge_values, self._space, with_concepts=with_concepts),
            lambda rows: (neurons.take(rows), two_ends[rows] if two_ends.any() else None),
            neurons.values.shape,
        )
        return Judgements.join(blocks)


def fit_concepts(
    scorer: ConceptScorer,
    *,
    units: np.ndarray | Sparse,
    values: np.ndarray | Sparse,
    documents: np.ndarray | None,
    two_ends: np.ndarray,
    n_jobs: int | None,
) -> tuple[ConceptSpace, ConceptTable]:
    """The concepts that ``scorer`` would find. Both matrices have a column for each observation."""
    space = ConceptSpace.fit(units, recipe_of(scorer), documents)
    warn_if_few_documents(space.documents)
    with threadpool_limits(1, "blas"):  # the products are small, and n_jobs sets the threads
        blocks = map_blocks(
            partial(judge_values, space),
            lambda rows: (values[rows], two_ends[rows] if two_ends.any() else None),
            row_blocks(values.shape, n_jobs),
            n_jobs,
        )
    return space, ConceptTable.of(Judgements.join(blocks))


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
    )


def seed_of(scorer: ConceptScorer) -> int:
    return int(check_random_state(scorer.random_state).randint(2**31))


def _embedded_anchor(anchor: Matrix, X: Matrix, n_observations: int) -> np.ndarray:
    units = check_neurons(anchor).take(slice(None))
    if units.shape[1] != n_observations or not same_observations(observed(anchor), observed(X)):
        raise ValueError(
            f"anchor must have a column for each of X's {n_observations:,} observations, in order. "
            "Extract both from the same inputs, with the same sample."
        )
    return embed_anchors(units)
