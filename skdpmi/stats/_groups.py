"""How scores differ between groups of neurons, and with depth."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils import check_array, check_consistent_length


def _vectors(*arrays: ArrayLike) -> list[np.ndarray]:
    check_consistent_length(*arrays)
    return [
        check_array(array, ensure_2d=False, dtype=float, ensure_min_samples=3) for array in arrays
    ]


def compare_groups(scores: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    """Compare every pair of groups by a two-sided Mann-Whitney test and Cohen's d (Eq. 94).

    Neurons of one model are not independent, so these p-values overstate the evidence about
    models in general.

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        The scores.
    groups : array of shape (n_neurons,)
        Each neuron's group.

    Returns
    -------
    DataFrame
        One row per pair, indexed by ``first`` and ``second`` in order of appearance:
        ``mean_first``, ``mean_second``, ``cohens_d`` (positive if the first is higher), ``u``,
        ``p_value`` and ``p_bonferroni``.

    Examples
    --------
    >>> from skdpmi.stats import compare_groups
    >>> compare_groups([4, 5, 6, 1, 2, 3], list("aaabbb"))[["cohens_d", "p_value"]]
                  cohens_d  p_value
    first second
    a     b            3.0      0.1
    """
    check_consistent_length(scores, groups)
    grouped = pd.Series(*_vectors(scores)).groupby(np.asarray(groups), sort=False)
    if grouped.ngroups < 2 or grouped.size().min() < 2:
        raise ValueError("Expected two or more groups, each of two or more neurons.")
    rows = []
    for (first, a), (second, b) in combinations(grouped, 2):
        pooled = np.sqrt(np.average([a.var(), b.var()], weights=[len(a) - 1, len(b) - 1]))
        effect = (a.mean() - b.mean()) / (pooled or np.nan)
        rows.append((first, second, a.mean(), b.mean(), effect, *stats.mannwhitneyu(a, b)))
    columns = ["first", "second", "mean_first", "mean_second", "cohens_d", "u", "p_value"]
    table = pd.DataFrame(rows, columns=columns).set_index(["first", "second"])
    return table.assign(p_bonferroni=(table["p_value"] * len(table)).clip(upper=1))


def depth_trend(scores: ArrayLike, depths: ArrayLike) -> pd.Series:
    """Regress scores on depth (E.3).

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        The scores.
    depths : array of shape (n_neurons,)
        Each neuron's layer. The paper divides it by the number of layers.

    Returns
    -------
    Series
        The line's ``slope`` and ``r_squared``, and Spearman's ``rho`` with its ``p_value``.

    Examples
    --------
    >>> from skdpmi.stats import depth_trend
    >>> float(depth_trend([0.1, 0.2, 0.3, 0.4], [0, 1, 2, 3])["slope"].round(3))
    0.1
    """
    scores, depths = _vectors(scores, depths)
    if np.ptp(depths) == 0:
        raise ValueError("A trend needs neurons from two or more depths.")
    if np.ptp(scores) == 0:
        return pd.Series({"slope": 0.0, "r_squared": 0.0, "rho": 0.0, "p_value": 1.0})
    line, (rho, p_value) = stats.linregress(depths, scores), stats.spearmanr(depths, scores)
    return pd.Series(
        {"slope": line.slope, "r_squared": line.rvalue**2, "rho": rho, "p_value": p_value}
    )


def partial_spearman(x: ArrayLike, y: ArrayLike, control: ArrayLike) -> pd.Series:
    """The correlation of the ranks of ``x`` and ``y``, once those of ``control`` are regressed out.

    Parameters
    ----------
    x, y : array of shape (n_neurons,)
        Two scores.
    control : array of shape (n_neurons,) or (n_neurons, n_controls)
        What to control for.

    Returns
    -------
    Series
        ``rho`` and its two-sided ``p_value``; 0 and 1 if the control explains either fully.

    Examples
    --------
    >>> from skdpmi.stats import partial_spearman
    >>> partial_spearman([1, 2, 3, 4, 5], [2, 1, 4, 3, 5], control=[1, 2, 3, 4, 5]).tolist()
    [0.0, 1.0]
    """
    *pair, controls = (stats.rankdata(vector, axis=0) for vector in _vectors(x, y, control))
    ranks = np.column_stack(pair)
    design = np.column_stack([np.ones(len(ranks)), controls])
    coefficients, _, rank, _ = np.linalg.lstsq(design, ranks)
    residuals, freedom = ranks - design @ coefficients, len(ranks) - rank - 1
    if freedom < 1 or residuals.std(axis=0).min() < 1e-9 * len(ranks):
        return pd.Series({"rho": 0.0, "p_value": 1.0})
    rho = np.corrcoef(residuals.T)[0, 1]
    # The t test, in the form that is defined at |rho| = 1.
    return pd.Series({"rho": rho, "p_value": stats.beta.sf(rho**2, 0.5, freedom / 2)})
