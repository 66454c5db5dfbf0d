"""Plots of neurons: one histogram, or a model's scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from .._utils import Matrix, to_numpy
from ..results import Profile, evidence_of
from ..scorers import DirichletScorer, DPMIScorer
from ._axes import Scores, labelled_axes, score_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_BINS = 60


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
        counts, edges, components = _stored_histogram(source, str(neuron))
    else:
        values = to_numpy(source if neuron is None else pd.DataFrame(source).loc[neuron])
        counts, edges, components = _fitted_histogram(values, scorer or DPMIScorer())
    ax = labelled_axes(ax, "activation", "density")
    ax.stairs(counts / (counts.sum() or 1) / np.diff(edges), edges, fill=True, color="0.8")
    grid = np.linspace(edges[0], edges[-1], 400)
    for part in components[components["deviation"] > 0].itertuples():
        density = part.weight * stats.norm.pdf(grid, part.mean, part.deviation)
        ax.plot(grid, density, "-" if part.active else ":", label=f"{part.weight:.0%}")
    if ax.lines:
        ax.legend(title="weight")
    ax.set_title(neuron or "", parse_math=False)
    return ax


class _Histogram(NamedTuple):
    counts: np.ndarray
    edges: np.ndarray
    components: pd.DataFrame


def _stored_histogram(profile: Profile, neuron: str) -> _Histogram:
    evidence = evidence_of(profile)
    row = evidence.row(neuron)
    counts, low, high = evidence.mixtures.fitted_values(np.array([row])).histograms(N_BINS)
    edges = np.linspace(low[0], high[0], N_BINS + 1)
    return _Histogram(counts[0], edges, evidence.mixtures.components_of(row))


def _fitted_histogram(values: np.ndarray, scorer: DirichletScorer) -> _Histogram:
    if values.ndim != 1:
        raise ValueError(f"Expected one neuron's values; got the shape {values.shape}.")
    components = scorer.mixtures(values[None])
    if scorer.observations == "active":
        values = values[values > scorer.activity_threshold]
    if scorer.top_k:
        values = np.sort(values)[-scorer.top_k :]
    # Far outliers would squeeze everything else into one bin.
    reach = 8 * components["deviation"]
    low, high = (components["mean"] - reach).min(), (components["mean"] + reach).max()
    counts, edges = np.histogram(values[(values >= low) & (values <= high)], N_BINS)
    return _Histogram(counts, edges, components)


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
    ax = labelled_axes(ax, "levels", "separation (bits)")
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(table))
    ax.scatter(table["n_components"] + jitter, table["separation"], s=8, alpha=0.4, linewidths=0)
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
        The column.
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
    low, median, high = (by_layer.quantile(share) for share in (0.25, 0.5, 0.75))
    ax = labelled_axes(ax, "layer", score)
    (line,) = ax.plot(median.index, median.to_numpy(), "o-", label=label)
    ax.fill_between(median.index, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.locator_params("x", integer=True)
    if label:
        ax.legend()
    return ax


def plot_models(
    models: Mapping[str, Scores], *, score: str = "dpmi", ax: Axes | None = None
) -> Axes:
    """Plot a score's distribution in each model. Compare only models of one site and one N.

    Parameters
    ----------
    models : dict of Profile or DataFrame
        By name.
    score : str, default="dpmi"
        The column.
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
    columns = [score_table(scores, score)[score] for scores in models.values()]
    ax = labelled_axes(ax, "", score)
    ax.boxplot(columns, tick_labels=list(models), showfliers=False, showmeans=True)
    return ax


def plot_volcano(scores: Scores, *, score: str = "dpmi", ax: Axes | None = None) -> Axes:
    """Plot each neuron's p-value against its score.

    Parameters
    ----------
    scores : Profile or DataFrame
        With the score, and ``p_value`` and ``significant`` as from :func:`~skdpmi.mixture_test`.
    score : str, default="dpmi"
        The column.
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
    ax = labelled_axes(ax, score, r"$-\log_{10} p$")
    for called, own in table.groupby("significant"):
        colour, label = ("C3", "not Gaussian") if called else ("0.5", "may be Gaussian")
        heights = -np.log10(own["p_value"])
        ax.scatter(own[score], heights, s=8, alpha=0.5, linewidths=0, color=colour, label=label)
    ax.legend()
    return ax
