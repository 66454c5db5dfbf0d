"""One autoencoder for each group of neurons, on a shared budget of latents (Section 4.5)."""

from collections.abc import Sequence
from typing import Self, cast

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array, check_random_state

from .._utils import Matrix, Scorer, Seed, Sparse, check_integer, check_real
from ..scorers import score_columns
from ._base import LATENTS_PER_NEURON, BaseSAE
from ._topk import TopKSAE


class BudgetedSAE(BaseSAE):
    """Group neurons by a score, and split a fixed number of latents among the groups.

    The groups are of equal size, from the lowest scores to the highest, and each has its own
    :class:`TopKSAE`. Its rows are inputs. Neurons that fire too seldom for a score count as neither
    low nor high: they are spread evenly over the groups.

    Parameters
    ----------
    scorer : scorer or array of shape (n_neurons,), default=None
        Any neuron scorer, by default :class:`~skdpmi.DPMIScorer`; or the scores themselves, such
        as a profile's, with NaN for none. Ties fall at random, so equal scores give a random
        grouping.
    n_latents : int, default=None
        The whole budget. By default, four for each neuron.
    shares : sequence of float, default=(0.15, 0.2, 0.25, 0.4)
        Each group's part of the budget, in proportion. With too few neurons the last are unused.
    active_share : float, default=0.083
        Latents kept for each input, as a share of the group's neurons, whatever its budget.
    sae : TopKSAE, default=None
        Cloned for each group, with its ``n_latents``, ``k`` and ``random_state`` replaced.
    max_observations : int or None, default=20000
        The scorer sees a random sample of at most this many inputs.
    sparse_output : bool, default=False
        Return latents as a sparse array.
    n_jobs : int, default=None
        Groups trained at once.
    random_state : int, RandomState or None, default=0
        Seeds the sample, the ties and the training.

    Attributes
    ----------
    scores_ : ndarray of shape (n_neurons,)
        Each neuron's score; NaN if it has none.
    groups_ : ndarray of shape (n_neurons,)
        Each neuron's group, 0 for the lowest scores.
    saes_ : list of TopKSAE
        One for each group. Their latents follow one another in this order.

    Examples
    --------
    >>> import numpy as np
    >>> from skdpmi import KurtosisScorer
    >>> from skdpmi.sae import BudgetedSAE, TopKSAE
    >>> A = np.random.default_rng(0).normal(size=(300, 8))
    >>> budgeted = BudgetedSAE(KurtosisScorer(), n_latents=40, sae=TopKSAE(n_steps=20)).fit(A)
    >>> budgeted.describe(A)["n_latents"].tolist()
    [6, 8, 10, 16]
    """

    def __init__(
        self,
        scorer: Scorer | ArrayLike | None = None,
        *,
        n_latents: int | None = None,
        shares: Sequence[float] = (0.15, 0.2, 0.25, 0.4),
        active_share: float = 0.083,
        sae: TopKSAE | None = None,
        max_observations: int | None = 20_000,
        sparse_output: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        """Store the parameters of autoencoders that share a budget of ``n_latents``.

        ``scorer``, or an array of scores, sorts the neurons into groups of equal size. ``shares``
        are the groups' parts of the budget, from the lowest scores up. Each group gets a clone of
        ``sae``, which keeps ``active_share`` times as many latents for an input as the group has
        neurons. The scorer sees at most ``max_observations`` inputs. The class describes every
        parameter.
        """
        self.scorer = scorer
        self.n_latents = n_latents
        self.shares = shares
        self.active_share = active_share
        self.sae = sae
        self.max_observations = max_observations
        self.sparse_output = sparse_output
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Matrix, y: ArrayLike | None = None) -> Self:
        """Score and group the columns of ``X``, of shape (n_inputs, n_neurons), and train.

        ``y`` is ignored. Returns the autoencoder itself.
        """
        values = self._check(X, reset=True)
        check_real("active_share", self.active_share, 0)
        check_integer("max_observations", self.max_observations, 2, optional=True)
        n_inputs, n_neurons = values.shape
        budgets = self._budgets(n_neurons)
        rng = check_random_state(self.random_state)

        sample = np.sort(rng.permutation(n_inputs)[: self.max_observations])
        if self.scorer is not None and not hasattr(self.scorer, "score_samples"):
            self.scores_ = _checked_scores(self.scorer, n_neurons)
        else:
            # A frame stays one, for its labels and documents.
            sampled = X.iloc[sample] if isinstance(X, pd.DataFrame) else values[sample]
            _, self.scores_ = score_columns(cast("Scorer | None", self.scorer), sampled)
        self.groups_ = _equal_groups(self.scores_, len(budgets), rng)

        template = TopKSAE() if self.sae is None else self.sae
        saes = []
        for budget, group_size in zip(budgets, np.bincount(self.groups_)):
            k = max(1, int(self.active_share * group_size))
            sae = clone(template).set_params(n_latents=budget, k=k, random_state=rng.randint(2**31))
            saes.append(sae)
        tasks = (delayed(sae.fit)(self._columns(values, group)) for group, sae in enumerate(saes))
        self.saes_ = Parallel(self.n_jobs)(tasks)
        self._n_features_out = sum(budgets)
        return self

    def describe(self, X: Matrix) -> pd.DataFrame:
        """Return each group's size and budget and, on ``X``, its ``r2`` and ``dead_share``.

        ``X`` holds activations, of shape (n_inputs, n_neurons). The table has a row for each group,
        lowest scores first, and the size and the budget are ``n_neurons`` and ``n_latents``.
        """
        X = self._check(X)
        rows = []
        for group, sae in enumerate(self.saes_):
            activations = self._columns(X, group)
            rows.append(
                {
                    "n_neurons": activations.shape[1],
                    "n_latents": sae.n_latents,
                    "r2": sae.score(activations),
                    "dead_share": sae.dead_share(activations),
                }
            )
        return pd.DataFrame(rows).rename_axis("group")

    def _budgets(self, n_neurons: int) -> list[int]:
        """Return each group's number of latents. There are no more groups than ``n_neurons``."""
        shares = np.asarray(self.shares, float)
        is_sequence = shares.ndim == 1 and len(shares) > 0
        if not (is_sequence and np.isfinite(shares).all() and (shares > 0).all()):
            raise ValueError(f"shares must be a sequence of positive numbers; got {self.shares!r}.")
        check_integer("n_latents", self.n_latents, optional=True)

        shares = shares[:n_neurons]
        total = self.n_latents or LATENTS_PER_NEURON * n_neurons
        # Rounding the running total spends the budget exactly.
        running_total = np.rint(total * shares.cumsum() / shares.sum())
        budgets = np.diff(running_total, prepend=0).astype(int)
        if budgets.min() < 1:
            raise ValueError(f"n_latents={total} leaves a group without a latent: {budgets}.")
        return budgets.tolist()

    def _columns(self, X: np.ndarray, group: int) -> np.ndarray:
        """Return a copy of the columns of ``X`` that are the neurons of ``group``."""
        return X.compress(self.groups_ == group, axis=1)  # unlike indexing, it keeps rows together

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        """Return all groups' latents of ``X`` side by side, as (n_inputs, n_latents)."""
        parts = [sae._encode(self._columns(X, group)) for group, sae in enumerate(self.saes_)]
        return sparse.hstack(parts, format="csr")

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        """Return the activations, (n_inputs, n_neurons), that all groups' ``latents`` stand for."""
        decoded = np.empty((latents.shape[0], len(self.groups_)), latents.dtype)
        start = 0
        for group, sae in enumerate(self.saes_):
            stop = start + sae.n_latents
            decoded[:, self.groups_ == group] = sae._decode(latents[:, start:stop])
            start = stop
        return decoded


def _checked_scores(given: object, n_neurons: int) -> np.ndarray:
    """Return the scores that a user gave, as an array of shape (n_neurons,) that may hold NaN."""
    scores = check_array(given, ensure_2d=False, ensure_all_finite="allow-nan", input_name="scorer")
    if scores.shape != (n_neurons,):
        raise ValueError(f"Expected a score for each of {n_neurons} neurons; got {scores.shape}.")
    return scores


def _equal_groups(scores: np.ndarray, n_groups: int, rng: np.random.RandomState) -> np.ndarray:
    """Return each neuron's group, as (n_neurons,), from 0 for the lowest ``scores`` upwards.

    Ties fall at random. Neurons whose score is NaN are spread evenly over the groups.
    """
    tie_breakers = rng.rand(len(scores))
    has_score = ~np.isnan(scores)
    # Each kind of neuron is laid out evenly from 0 to 1, so that the two kinds interleave.
    places = np.empty(len(scores))
    for is_member in (has_score, ~has_score):
        ranks = np.lexsort((tie_breakers[is_member], scores[is_member])).argsort()
        places[is_member] = (ranks + 0.5) / len(ranks)
    return places.argsort(kind="stable").argsort() * n_groups // len(scores)
