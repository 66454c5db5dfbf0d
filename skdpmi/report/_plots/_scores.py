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

# A parameter whose greatest value is over this many times its least gets a logarithmic axis.
WIDE_RANGE = 20
# Beyond this correlation a cell is so dark that its figure must be white.
DARK_CELL = 0.6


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
    candidates = search.cv_results_["params"]
    parameter = parameter or next(iter(candidates[0]))
    if not all(parameter in candidate for candidate in candidates):
        raise ValueError(f"The search varies {list(candidates[0])}; got {parameter!r}.")

    values = [candidate[parameter] for candidate in candidates]
    is_numeric = all(isinstance(value, Real) for value in values)
    if not is_numeric:
        values = [str(value) for value in values]
    results = pd.DataFrame(search.cv_results_)
    results["value"] = values
    results["others"] = [_other_settings(candidate, parameter) for candidate in candidates]
    results = results.sort_values("value", kind="stable")

    ax = labelled_axes(ax, xlabel=parameter, ylabel="score on held-out folds")
    for label, line in results.groupby("others"):
        ax.errorbar(
            line["value"],
            line["mean_test_score"],
            yerr=line["std_test_score"],
            fmt="o-",
            capsize=3,
            label=label,
        )
    if is_numeric and 0 < WIDE_RANGE * min(values) < max(values):
        ax.set_xscale("log")
    if results["others"].any():
        ax.legend()
    return ax


def _other_settings(candidate: dict[str, object], parameter: str) -> str:
    """Return a candidate's settings other than ``parameter``, as in ``"alpha=1, tol=0.1"``."""
    return ", ".join(f"{name}={value}" for name, value in candidate.items() if name != parameter)


def plot_truth(scores: Scores, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a score's distribution at each true count.

    Parameters
    ----------
    scores : array of shape (n_neurons,)
        One score. Neurons for which it is NaN are left out.
    y : array of shape (n_neurons,)
        Each neuron's true number of concepts.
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
    by_count = pd.Series(np.asarray(scores)).groupby(np.asarray(y))
    counts = []
    groups = []
    for count, group in by_count:
        counts.append(count)
        groups.append(group.dropna())  # one NaN would leave the whole box empty

    name = getattr(scores, "name", None)  # a column of a table has one
    ax = labelled_axes(ax, xlabel="true count", ylabel=name or "score")
    ax.boxplot(groups, positions=counts, flierprops={"markersize": 2})
    return ax


def plot_roc(scores: Scores, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot each score's ROC curve for telling polysemantic neurons from the rest.

    Parameters
    ----------
    scores : DataFrame or dict of arrays
        One column for each score. Its curve is that of the neurons for which it is not NaN.
    y : array of shape (n_neurons,)
        Each neuron's true number of concepts, of which those above 1 are positive; or booleans.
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
    is_positive = truth if truth.dtype == bool else truth > 1
    if not _has_both_classes(is_positive):
        raise ValueError("A ROC curve needs both polysemantic neurons and others.")

    ax = labelled_axes(ax, xlabel="false positive rate", ylabel="true positive rate")
    for name, column in score_table(scores).select_dtypes("number").items():
        has_score = column.notna().to_numpy()
        labels = is_positive[has_score]
        values = column[has_score]
        if not _has_both_classes(labels):
            ax.plot([], [], label=f"{name} (too few scores)")
            continue
        false_rates, true_rates, _ = roc_curve(labels, values)
        area = roc_auc_score(labels, values)
        ax.plot(false_rates, true_rates, label=f"{name} ({area:.2f})")
    ax.axline((0, 0), slope=1, color="0.6", linestyle=":")
    ax.legend(title="AUROC")
    return ax


def _has_both_classes(is_positive: np.ndarray) -> bool:
    """Return whether an array of booleans holds both a true and a false one."""
    return bool(is_positive.any() and not is_positive.all())


def plot_correlation(scores: Scores, *, ax: Axes | None = None) -> Axes:
    """Plot Spearman's rho between every two scores.

    Parameters
    ----------
    scores : Profile, DataFrame or dict of arrays
        Its numeric columns are used. Each pair is compared on the neurons that have both scores.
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
    ax = labelled_axes(ax)
    image = ax.imshow(matrix, vmin=-1, vmax=1, cmap="RdBu_r")
    ax.figure.colorbar(image, ax=ax, label="rho")
    ax.set_xticks(range(len(matrix)), matrix.columns, rotation=45, ha="right")
    ax.set_yticks(range(len(matrix)), matrix.index)
    for (row, column), rho in np.ndenumerate(matrix):
        if np.isnan(rho):  # one of the two scores is constant, or no neuron has it
            continue
        colour = "white" if abs(rho) > DARK_CELL else "black"
        ax.text(column, row, f"{rho:.2f}", ha="center", va="center", color=colour, size="small")
    return ax
