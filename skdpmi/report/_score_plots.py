"""Plots that judge scores: against a truth, against each other, and over a parameter."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV

from ._axes import Scores, labelled_axes, score_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_calibration(
    search: GridSearchCV, *, parameter: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a search's mean score, with its deviation over the folds.

    Parameters
    ----------
    search : GridSearchCV
        Fitted, with one scoring function.
    parameter : str, default=None
        The horizontal axis; by default the first. Each setting of the others gets a line.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skdpmi import DPMIScorer, spearman_scorer
    >>> from skdpmi.datasets import make_planted_neurons
    >>> from skdpmi.report import plot_calibration
    >>> search = GridSearchCV(DPMIScorer(), {"alpha": [0.1, 1, 10]}, scoring=spearman_scorer)
    >>> plot_calibration(search.fit(*make_planted_neurons(100, random_state=0))).get_xscale()
    'log'
    """
    if "mean_test_score" not in getattr(search, "cv_results_", {}):
        raise ValueError("Expected a fitted search with one scoring function.")
    results, candidates = pd.DataFrame(search.cv_results_), search.cv_results_["params"]
    parameter = parameter or next(iter(candidates[0]))
    if not all(parameter in candidate for candidate in candidates):
        raise ValueError(f"The search varies {list(candidates[0])}; got {parameter!r}.")
    values = [candidate[parameter] for candidate in candidates]
    numeric = all(isinstance(value, Real) for value in values)
    results["x"] = values if numeric else list(map(str, values))
    results["line"] = [
        ", ".join(f"{name}={value}" for name, value in candidate.items() if name != parameter)
        for candidate in candidates
    ]
    ax = labelled_axes(ax, parameter, "score on held-out folds")
    for label, line in results.sort_values("x", kind="stable").groupby("line"):
        ax.errorbar(
            line["x"],
            line["mean_test_score"],
            line["std_test_score"],
            fmt="o-",
            capsize=3,
            label=label,
        )
    if numeric and 0 < 20 * min(values) < max(values):
        ax.set_xscale("log")
    if results["line"].any():
        ax.legend()
    return ax


def plot_truth(scores: Scores, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a score's distribution at each true count.

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        One score.
    y : array of shape (n_neurons,)
        The true counts.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_truth
    >>> plot_truth([0, 0.1, 0.5, 0.6], [1, 1, 2, 2]).get_xticks().tolist()
    [1, 2]
    """
    counts, groups = zip(*pd.Series(np.asarray(scores)).groupby(np.asarray(y)))
    ax = labelled_axes(ax, "true count", getattr(scores, "name", None) or "score")
    ax.boxplot(groups, positions=counts, flierprops={"markersize": 2})
    return ax


def plot_roc(scores: Scores, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot each score's ROC curve for telling polysemantic neurons from the rest.

    Parameters
    ----------
    scores : DataFrame or dict of arrays
        One column for each score.
    y : array of shape (n_neurons,)
        The true counts, of which those above 1 are positive; or booleans.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_roc
    >>> plot_roc({"dpmi": [0, 0.1, 0.5, 0.6]}, [1, 1, 2, 2]).lines[0].get_label()
    'dpmi (1.00)'
    """
    truth = np.asarray(y)
    positive = truth if truth.dtype == bool else truth > 1
    if positive.all() or not positive.any():
        raise ValueError("A ROC curve needs both polysemantic neurons and others.")
    ax = labelled_axes(ax, "false positive rate", "true positive rate")
    for name, values in score_table(scores).select_dtypes("number").items():
        ax.plot(
            *roc_curve(positive, values)[:2],
            label=f"{name} ({roc_auc_score(positive, values):.2f})",
        )
    ax.axline((0, 0), slope=1, color="0.6", linestyle=":")
    ax.legend(title="AUROC")
    return ax


def plot_correlation(scores: Scores, *, ax: Axes | None = None) -> Axes:
    """Plot Spearman's rho between every two scores.

    Parameters
    ----------
    scores : Profile, DataFrame or dict of arrays
        Its numeric columns are used.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_correlation
    >>> [text.get_text() for text in plot_correlation({"a": [1, 2], "b": [2, 1]}).texts]
    ['1.00', '-1.00', '-1.00', '1.00']
    """
    matrix = score_table(scores).select_dtypes("number").corr("spearman")
    ax = labelled_axes(ax, "", "")
    ax.figure.colorbar(ax.imshow(matrix, vmin=-1, vmax=1, cmap="RdBu_r"), ax=ax, label="rho")
    ax.set_xticks(range(len(matrix)), matrix.columns, rotation=45, ha="right")
    ax.set_yticks(range(len(matrix)), matrix.index)
    for (row, column), rho in np.ndenumerate(matrix):
        colour = "white" if abs(rho) > 0.6 else "black"
        ax.text(column, row, f"{rho:.2f}", ha="center", va="center", color=colour, size="small")
    return ax
