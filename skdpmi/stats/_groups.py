"""How scores differ between groups of neurons, and with depth."""

from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils import check_array, check_consistent_length

# A correlation or a comparison of fewer neurons means nothing.
_MIN_NEURONS = 3
# Residual ranks whose deviation is under this share of their number are only rounding.
_ROUNDING = 1e-9


def compare_groups(scores: ArrayLike, groups: ArrayLike) -> pd.DataFrame:
    """Compare every pair of groups by a two-sided Mann-Whitney test and Cohen's d (Eq. 94).

    Neurons of one model are not independent, so these p-values overstate the evidence about
    models in general.

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        The scores. A neuron without one (NaN) is left out.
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
    scores = _as_floats(scores)
    has_score = _complete_rows(scores)
    grouped = pd.Series(scores[has_score]).groupby(np.asarray(groups)[has_score], sort=False)
    if grouped.ngroups < 2 or grouped.size().min() < 2:
        raise ValueError("Expected two or more groups, each of two or more neurons with a score.")

    rows = []
    for (first, first_scores), (second, second_scores) in combinations(grouped, 2):
        test = stats.mannwhitneyu(first_scores, second_scores)
        rows.append(
            {
                "first": first,
                "second": second,
                "mean_first": first_scores.mean(),
                "mean_second": second_scores.mean(),
                "cohens_d": _cohens_d(first_scores, second_scores),
                "u": test.statistic,
                "p_value": test.pvalue,
            }
        )
    table = pd.DataFrame(rows).set_index(["first", "second"])
    table["p_bonferroni"] = (table["p_value"] * len(table)).clip(upper=1)
    return table


def depth_trend(scores: ArrayLike, depths: ArrayLike) -> pd.Series:
    """Regress scores on depth (E.3).

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        The scores. A neuron without one (NaN) is left out.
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
    scores = _as_floats(scores)
    depths = _as_floats(depths)
    is_complete = _complete_rows(scores, depths)
    scores = scores[is_complete]
    depths = depths[is_complete]
    if np.ptp(depths) == 0:
        raise ValueError("A trend needs neurons from two or more depths.")
    if np.ptp(scores) == 0:
        return pd.Series({"slope": 0.0, "r_squared": 0.0, "rho": 0.0, "p_value": 1.0})

    line = stats.linregress(depths, scores)
    rho, p_value = stats.spearmanr(depths, scores)
    return pd.Series(
        {"slope": line.slope, "r_squared": line.rvalue**2, "rho": rho, "p_value": p_value}
    )


def partial_spearman(x: ArrayLike, y: ArrayLike, control: ArrayLike) -> pd.Series:
    """Correlate the ranks of ``x`` and ``y``, once those of ``control`` are regressed out.

    Parameters
    ----------
    x, y : array of shape (n_neurons,)
        Two scores. A neuron that lacks either (NaN), or a control, is left out.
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
    x = _as_floats(x)
    y = _as_floats(y)
    control = _as_floats(control)
    is_complete = _complete_rows(x, y, control)
    ranks = stats.rankdata(np.column_stack([x, y])[is_complete], axis=0)
    control_ranks = stats.rankdata(control[is_complete], axis=0)
    n_neurons = len(ranks)

    design = np.column_stack([np.ones(n_neurons), control_ranks])
    coefficients, _, n_independent_columns, _ = np.linalg.lstsq(design, ranks)
    residuals = ranks - design @ coefficients
    degrees_of_freedom = n_neurons - n_independent_columns - 1
    is_explained = residuals.std(axis=0).min() < _ROUNDING * n_neurons
    if degrees_of_freedom < 1 or is_explained:
        return pd.Series({"rho": 0.0, "p_value": 1.0})

    rho = np.corrcoef(residuals.T)[0, 1]
    # The t test, in the form that is defined at |rho| = 1.
    p_value = stats.beta.sf(rho**2, 0.5, degrees_of_freedom / 2)
    return pd.Series({"rho": rho, "p_value": p_value})


def _as_floats(values: ArrayLike) -> np.ndarray:
    """Return ``values`` as a float array of one or two axes, which may hold NaN but no infinity."""
    return check_array(values, ensure_2d=False, dtype=float, ensure_all_finite="allow-nan")


def _complete_rows(*arrays: np.ndarray) -> np.ndarray:
    """Return a mask, (n_neurons,), of the rows without NaN in any of ``arrays``.

    Each array has a row for each neuron. Fewer than three such rows raise a ValueError.
    """
    check_consistent_length(*arrays)
    is_complete = ~np.isnan(np.column_stack(arrays)).any(axis=1)
    if is_complete.sum() < _MIN_NEURONS:
        raise ValueError(
            f"Expected {_MIN_NEURONS} or more neurons with a score; got {is_complete.sum()}."
        )
    return is_complete


def _cohens_d(first: pd.Series, second: pd.Series) -> float:
    """Return the difference of two samples' means in pooled deviations; NaN if neither varies."""
    variance = np.average([first.var(), second.var()], weights=[len(first) - 1, len(second) - 1])
    if variance == 0:
        return np.nan
    return (first.mean() - second.mean()) / np.sqrt(variance)
