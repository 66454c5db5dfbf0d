"""Plots of neurons: one histogram, or a model's scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ..._utils import Matrix, to_numpy
from ...results import Profile, evidence_of
from ...scorers import DirichletScorer, DPMIScorer
from ._axes import Scores, jitter, labelled_axes, score_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_BINS = 60  # in a neuron's histogram
N_CURVE_POINTS = 400  # on a level's curve: enough for a narrow level to look smooth
# A histogram reaches this many deviations beyond its levels. Values that lie further out would
# squeeze all the others into one bin.
REACH = 8


def plot_neuron(
    source: Profile | Matrix,
    neuron: str | None = None,
    *,
    scorer: DirichletScorer | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a neuron's histogram with its levels. Those too light to count are dotted.

    Parameters
    ----------
    source : Profile, DataFrame with neurons as rows, or array of shape (n_observations,)
        Where the activations are.
    neuron : str, default=None
        Its label, in a profile or a frame.
    scorer : scorer, default=None
        Fits activations; by default :class:`~skdpmi.DPMIScorer`. A profile has its own fit.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_neuron
    >>> len(plot_neuron([0, 0.1, 5, 5.1] * 100).lines)
    2
    """
    if isinstance(source, Profile):
        histogram = _stored_histogram(source, str(neuron))
    else:
        activations = source
        if neuron is not None:
            activations = pd.DataFrame(source).loc[neuron]
        histogram = _fitted_histogram(to_numpy(activations), scorer or DPMIScorer())
    counts, edges, levels = histogram

    ax = labelled_axes(ax, xlabel="activation", ylabel="density")
    total = counts.sum() or 1  # a neuron that is never active has no values to count
    ax.stairs(counts / total / np.diff(edges), edges, fill=True, color="0.8")

    grid = np.linspace(edges[0], edges[-1], N_CURVE_POINTS)
    for level in levels[levels["deviation"] > 0].itertuples():
        density = level.weight * stats.norm.pdf(grid, level.mean, level.deviation)
        style = "-" if level.active else ":"
        ax.plot(grid, density, style, label=f"{level.weight:.0%}")
    if ax.lines:
        ax.legend(title="weight")
    ax.set_title(neuron or "", parse_math=False)
    return ax


class _Histogram(NamedTuple):
    """Holds one neuron's histogram, and the levels that were fitted to it."""

    counts: np.ndarray  # (N_BINS,)
    edges: np.ndarray  # (N_BINS + 1,)
    levels: pd.DataFrame  # a row for each, with its weight, mean, deviation and whether it counts


def _stored_histogram(profile: Profile, neuron: str) -> _Histogram:
    """Return the histogram and the levels that a profile holds of a neuron.

    ``neuron`` is a label or ``<layer>:<index>``. The result has the bins' ``counts`` (N_BINS,) and
    ``edges`` (N_BINS + 1,), and a table of ``levels`` with each Gaussian's ``weight``, ``mean`` and
    ``deviation``, and whether it is ``active``, which is heavy enough to count.
    """
    evidence = evidence_of(profile)
    row = evidence.row(neuron)
    sketch = evidence.mixtures.fitted_values(np.array([row]))
    counts, lows, highs = sketch.histograms(N_BINS)
    edges = np.linspace(lows[0], highs[0], N_BINS + 1)
    return _Histogram(counts[0], edges, evidence.mixtures.components_of(row))


def _fitted_histogram(values: np.ndarray, scorer: DirichletScorer) -> _Histogram:
    """Fit levels to one neuron's ``values`` (n_observations,), and return them with a histogram.

    The result has the ``counts`` (N_BINS,) and ``edges`` (N_BINS + 1,) of the values that
    ``scorer`` fits, without far outliers, and a table of ``levels`` with each Gaussian's
    ``weight``, ``mean`` and ``deviation``, and whether it is ``active``, which is heavy enough to
    count.
    """
    if values.ndim != 1:
        raise ValueError(f"Expected one neuron's values; got the shape {values.shape}.")
    levels = scorer.mixtures(values[None])

    # The histogram holds only the values that the scorer fitted.
    if scorer.observations == "active":
        values = values[values > scorer.activity_threshold]
    if scorer.top_k:
        values = np.sort(values)[-scorer.top_k :]

    reach = REACH * levels["deviation"]
    low = (levels["mean"] - reach).min()
    high = (levels["mean"] + reach).max()
    counts, edges = np.histogram(values[(values >= low) & (values <= high)], N_BINS)
    return _Histogram(counts, edges, levels)


def plot_count_separation(scores: Scores, *, ax: Axes | None = None) -> Axes:
    """Plot DPMI's two factors against each other, with the counts jittered.

    Parameters
    ----------
    scores : Profile or DataFrame
        With ``n_components`` and ``separation``, as from :meth:`~skdpmi.DPMIScorer.describe`.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_count_separation
    >>> plot_count_separation({"n_components": [1, 2], "separation": [0, 0.9]}).get_ylabel()
    'separation (bits)'
    """
    table = score_table(scores, "n_components", "separation")
    ax = labelled_axes(ax, xlabel="levels", ylabel="separation (bits)")
    jittered_counts = table["n_components"] + jitter(len(table), reach=0.25)
    ax.scatter(jittered_counts, table["separation"], s=8, alpha=0.4, linewidths=0)
    ax.set_xticks(np.unique(table["n_components"]))
    return ax


def plot_depth(
    scores: Scores, *, score: str = "dpmi", label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a score's median and quartiles by layer. Call it again on the same axes to add a model.

    Parameters
    ----------
    scores : Profile or DataFrame
        With ``layer`` and the score.
    score : str, default="dpmi"
        The column. Neurons that have no such score are left out.
    label : str, default=None
        For the legend.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_depth
    >>> plot_depth({"layer": [0, 0, 1], "dpmi": [0, 0.2, 0.5]}).lines[0].get_ydata().tolist()
    [0.1, 0.5]
    """
    by_layer = score_table(scores, "layer", score).groupby("layer")[score]
    low = by_layer.quantile(0.25)
    median = by_layer.quantile(0.5)
    high = by_layer.quantile(0.75)

    ax = labelled_axes(ax, xlabel="layer", ylabel=score)
    (line,) = ax.plot(median.index, median.to_numpy(), "o-", label=label)
    ax.fill_between(median.index, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.locator_params("x", integer=True)
    if label:
        ax.legend()
    return ax


def plot_models(
    models: Mapping[str, Scores], *, score: str = "dpmi", ax: Axes | None = None
) -> Axes:
    """Plot a score's distribution in each model.

    Scores are comparable between models at the same kind of site, on equally many observations.

    Parameters
    ----------
    models : dict of Profile or DataFrame
        By name.
    score : str, default="dpmi"
        The column. Neurons that have no such score are left out.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_models
    >>> ax = plot_models({"small": {"dpmi": [0, 0.1]}, "large": {"dpmi": [0.2, 0.4]}})
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['small', 'large']
    """
    columns = []
    for scores in models.values():
        table = score_table(scores, score)
        columns.append(table[score].dropna())  # one NaN would leave the whole box empty
    ax = labelled_axes(ax, ylabel=score)
    ax.boxplot(columns, tick_labels=list(models), showfliers=False, showmeans=True)
    return ax


def plot_volcano(scores: Scores, *, score: str = "dpmi", ax: Axes | None = None) -> Axes:
    """Plot each neuron's p-value against its score.

    Parameters
    ----------
    scores : Profile or DataFrame
        With the score, and ``p_value`` and ``significant`` as from :func:`~skdpmi.mixture_test`.
    score : str, default="dpmi"
        The column. Neurons that have no such score are left out.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from skdpmi.report import plot_volcano
    >>> table = {"dpmi": [0, 0.5], "p_value": [0.4, 0.001], "significant": [False, True]}
    >>> len(plot_volcano(table).collections)
    2
    """
    table = score_table(scores, score, "p_value", "significant")
    ax = labelled_axes(ax, xlabel=score, ylabel=r"$-\log_{10} p$")
    for is_significant, neurons in table.groupby("significant"):
        if is_significant:
            colour, label = "C3", "not Gaussian"
        else:
            colour, label = "0.5", "may be Gaussian"
        heights = -np.log10(neurons["p_value"])
        ax.scatter(neurons[score], heights, s=8, alpha=0.5, linewidths=0, color=colour, label=label)
    ax.legend()
    return ax
