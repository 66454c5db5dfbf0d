"""Plots of a profile's verdicts, and of one neuron's concepts."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from ..results import CONCEPT_COLOURS, REST_COLOUR, VERDICT_COLOURS, Profile, evidence_of
from ._axes import labelled_axes
from ._text_view import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_verdicts(profile: Profile, *, ax: Axes | None = None) -> Axes:
    """Plot each verdict's share by layer with its 95% interval, and dotted for random directions.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import torch
    >>> from skdpmi import profile
    >>> from skdpmi.report import plot_verdicts
    >>> result = profile(torch.nn.Sequential(torch.nn.Linear(4, 8)), torch.randn(500, 4), site="0")
    >>> plot_verdicts(result).get_ylabel()
    'share of neurons'
    """
    evidence_of(profile).stored_concepts()  # refuses a profile without verdicts
    sites = profile.summary()
    ax, places = labelled_axes(ax, "layer", "share of neurons"), sites["layer"].to_numpy()
    if sites["layer"].duplicated().any():
        places = np.arange(len(sites))
        ax.set_xticks(places, sites.index, rotation=90, parse_math=False)
    else:
        ax.locator_params("x", integer=True)
    for verdict, colour in VERDICT_COLOURS.items():
        low, high = sites[f"{verdict}_low"], sites[f"{verdict}_high"]
        ax.plot(places, sites[verdict].to_numpy(), "o-", color=colour, label=verdict)
        ax.fill_between(places, low, high, color=colour, alpha=0.2, linewidth=0)
        ax.plot(places, sites[f"{verdict}_random"].to_numpy(), "x:", color=colour)
    ax.set_ylim(0, 1)
    ax.legend(title="dotted: random directions")
    return ax


def plot_concepts(profile: Profile, neuron: str, *, ax: Axes | None = None) -> Axes:
    """Plot the activations of a neuron's strong inputs, with a row for each concept.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    neuron : str
        Its label, or ``"<layer>:<index>"``.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import torch
    >>> from skdpmi import profile
    >>> from skdpmi.report import plot_concepts
    >>> result = profile(torch.nn.Sequential(torch.nn.Linear(4, 8)), torch.randn(500, 4), site="0")
    >>> plot_concepts(result, "0:3").get_xlabel()
    'activation'
    """
    evidence = evidence_of(profile)
    row, examples = evidence.row(neuron), evidence.stored_concepts().examples
    ax, names = labelled_axes(ax, "activation", ""), {}
    for own in evidence.concepts_of(row).itertuples():
        name = f"{own.Index} ({own.share:.0%}) {printable(own.description)}"
        names[own.Index] = textwrap.fill(name, 32, max_lines=3)
    names[-1] = "in no concept"
    for height, number in enumerate(names):
        is_member = (examples.concepts[row] == number) & (examples.observations[row] >= 0)
        values = examples.values[row, is_member]
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        colour = REST_COLOUR if number < 0 else CONCEPT_COLOURS[number % len(CONCEPT_COLOURS)]
        ax.scatter(values, height + jitter, color=colour, alpha=0.8, linewidths=0)
    ax.set_yticks(range(len(names)), list(names.values()), parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.set_title(f"{neuron}: {evidence.neurons['verdict'].iloc[row]}", parse_math=False)
    return ax
