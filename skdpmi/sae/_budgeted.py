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
from ._base import BaseSAE
from ._topk import TopKSAE


class BudgetedSAE(BaseSAE):
    """Group neurons by a score, and split a fixed number of latents among the groups.

    The groups are of equal size, from the lowest scores to the highest, and each has its own
    :class:`TopKSAE`. Its rows are inputs.

    Parameters
    ----------
    scorer : scorer or array of shape (n_neurons,), default=None
        Any neuron scorer, by default :class:`~skdpmi.DPMIScorer`; or the scores themselves, such
        as a profile's. Ties fall at random, so equal scores give a random grouping.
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
        Each neuron's score.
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
        """Score and group the columns of ``X``, of shape (n_inputs, n_neurons), and train."""
        X = self._check(X, reset=True)
        check_real("active_share", self.active_share, 0)
        check_integer("max_observations", self.max_observations, 2, optional=True)
        budgets = self._budgets(X.shape[1])
        rng = check_random_state(self.random_state)
        self.scores_ = self._scores(X, rng.permutation(len(X))[: self.max_observations])
        ranks = np.lexsort((rng.rand(X.shape[1]), self.scores_)).argsort()
        self.groups_ = ranks * len(budgets) // len(ranks)
        template = TopKSAE() if self.sae is None else self.sae
        saes = [
            clone(template).set_params(
                n_latents=budget,
                k=max(1, int(self.active_share * size)),
                random_state=rng.randint(2**31),
            )
            for budget, size in zip(budgets, np.bincount(self.groups_))
        ]
        fits = (delayed(sae.fit)(self._columns(X, group)) for group, sae in enumerate(saes))
        self.saes_ = Parallel(self.n_jobs)(fits)
        self._n_features_out = sum(budgets)
        return self

    def describe(self, X: Matrix) -> pd.DataFrame:
        """Return each group's size and budget and, on ``X``, its ``r2`` and ``dead_share``."""
        X = self._check(X)
        parts = ((sae, self._columns(X, group)) for group, sae in enumerate(self.saes_))
        rows = [(A.shape[1], sae.n_latents, sae.score(A), sae.dead_share(A)) for sae, A in parts]
        columns = ["n_neurons", "n_latents", "r2", "dead_share"]
        return pd.DataFrame(rows, columns=columns).rename_axis("group")

    def _budgets(self, n_neurons: int) -> list[int]:
        shares = np.asarray(self.shares, float)
        if not (
            shares.ndim == 1 and len(shares) and (shares > 0).all() and np.isfinite(shares).all()
        ):
            raise ValueError(f"shares must be a sequence of positive numbers; got {self.shares!r}.")
        check_integer("n_latents", self.n_latents, optional=True)
        shares, total = shares[:n_neurons], self.n_latents or 4 * n_neurons
        # Rounding the running total spends the budget exactly.
        budgets = np.diff(np.rint(total * shares.cumsum() / shares.sum()), prepend=0).astype(int)
        if budgets.min() < 1:
            raise ValueError(f"n_latents={total} leaves a group without a latent: {budgets}.")
        return budgets.tolist()

    def _scores(self, X: np.ndarray, sample: np.ndarray) -> np.ndarray:
        if self.scorer is None or hasattr(self.scorer, "score_samples"):
            return score_columns(cast("Scorer | None", self.scorer), X[np.sort(sample)])[1]
        scores = check_array(self.scorer, ensure_2d=False, input_name="scorer")
        if scores.shape != X.shape[1:]:
            raise ValueError(
                f"Expected a score for each of {X.shape[1]} neurons; got {scores.shape}."
            )
        return scores

    def _columns(self, X: np.ndarray, group: int) -> np.ndarray:
        return X.compress(self.groups_ == group, axis=1)  # unlike indexing, it keeps rows together

    def _encode(self, X: np.ndarray) -> sparse.csr_array:
        parts = [sae._encode(self._columns(X, group)) for group, sae in enumerate(self.saes_)]
        return sparse.hstack(parts, format="csr")

    def _decode(self, latents: np.ndarray | Sparse) -> np.ndarray:
        decoded, start = np.empty((latents.shape[0], len(self.groups_)), latents.dtype), 0
        for group, sae in enumerate(self.saes_):
            decoded[:, self.groups_ == group] = sae._decode(
                latents[:, start : start + sae.n_latents]
            )
            start += sae.n_latents
        return decoded
