"""Read what an extractor's frame brings besides its numbers, and refuse one that has lost it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils import INPUT, NEURON, Matrix
from ..concepts import FrameInputs, note_of

# How an extractor labels a token or a position: the input's index, and the place within it.
_OBSERVATION_LABEL = re.compile(r"\d+:\d+")

_LOST_INPUTS = (
    "This frame has lost the inputs of its layers, by which a verdict compares observations. That "
    "happens when a frame is stored, joined with another or labelled anew. Take it straight from "
    "the extractor, whose cache_dir can keep it, or pass fit the activations at site='mlp_in' of "
    "the same observations as context=."
)


class Brought(NamedTuple):
    """What a frame knows of its observations, of which a user may have dropped some."""

    inputs: FrameInputs
    places: np.ndarray  # (n_observations,): the place of each of the frame's own among those


def site_of_label(neuron: object) -> str:
    """Return what stands before the index in a neuron's label."""
    return str(neuron).rpartition(":")[0]


def inputs_of(X: Matrix) -> Brought | None:
    """Return what an extractor's frame knows of its observations, or None if it knows nothing.

    The result's ``inputs`` are all the observations that were extracted, with their passages and
    their layers' inputs. ``places``, (n_observations,), has the index among those of each one that
    ``X`` still has.
    """
    note = note_of(X)
    if note is None or note.inputs is None:
        return None
    labels, known = _observation_labels(X), note.inputs.labels
    # After reset_index, numbers that look like the extractor's labels mean something else.
    if isinstance(labels, pd.RangeIndex) and not isinstance(known, pd.RangeIndex):
        return None
    if labels.equals(known):
        return Brought(note.inputs, np.arange(len(labels)))
    if not known.is_unique:
        return None
    places = known.get_indexer(labels)
    return Brought(note.inputs, places) if (places >= 0).all() else None


def brings_layers(X: Matrix) -> bool:
    """Return whether ``X`` is a frame of neurons that brings the input of each one's layer."""
    brought = inputs_of(X)
    if brought is None or not isinstance(X, pd.DataFrame):
        return False
    sites = {site_of_label(label) for label in X.index}
    return sites <= brought.inputs.units_of_site.keys()


def check_is_whole(X: Matrix) -> None:
    """Refuse a frame of neurons that comes from an extractor, and has lost its layers' inputs."""
    if _is_extracted(X) and not brings_layers(X):
        raise ValueError(_LOST_INPUTS)


def documents_in_labels(X: Matrix) -> np.ndarray | None:
    """Return each observation's input, if ``X`` has an extractor's labels, and None otherwise.

    A file keeps those labels. The result, (n_observations,), has the part of each before its colon,
    as a string: the index of the text or image.
    """
    if not isinstance(X, pd.DataFrame):
        return None
    labels = _observation_labels(X)
    if labels.name != INPUT or labels.inferred_type != "string":
        return None
    if not labels.str.fullmatch(_OBSERVATION_LABEL.pattern).all():
        return None
    return np.array([label.partition(":")[0] for label in labels])


def has_two_ends(
    ends: str, X: Matrix, labels: pd.Index, known: Mapping[str, bool] | None = None
) -> np.ndarray:
    """Return a mask of the neurons, which ``labels`` name, whose lowest values count too.

    ``ends`` is "both" for all, "positive" for none, or "auto" to go by each neuron's site, as the
    frame ``X`` notes it. ``known`` gives the answer for further sites, by their labels.
    """
    if ends != "auto":
        return np.full(len(labels), ends == "both")
    by_site = {**(known or {}), **ends_of_sites(X)}
    sites = [site_of_label(label) for label in labels]
    unknown = [site for site in sites if site and site not in by_site]
    if unknown and _is_extracted(X):
        raise ValueError(
            f"This frame no longer says whether the negative values of {unknown[0]} count. Take it "
            "straight from the extractor, or give the ConceptScorer ends='both' for a gated "
            "mlp_post or the residual stream, and ends='positive' for a plain MLP."
        )
    return np.array([by_site.get(site, False) for site in sites])


def ends_of_sites(X: Matrix) -> dict[str, bool]:
    """Return, by the label of each site that a frame names, whether it has two ends.

    A site has two ends if its negative values count too. A matrix without an extractor's note names
    no site.
    """
    note = note_of(X)
    return {} if note is None else note.has_two_ends()


def layers_of_sites(X: Matrix) -> dict[str, int]:
    """Return, by the label of each site that a frame names, its layer."""
    note = note_of(X)
    return {} if note is None else {site["label"]: site["layer"] for site in note.sites}


def as_pandas(A: Matrix) -> Matrix:
    """Return an extractor's polars frame as its pandas frame, and any other matrix as it is."""
    note = note_of(A)
    if note is None or note.inputs is None or isinstance(A, pd.DataFrame):
        return A
    neurons = pd.Index(getattr(A, "columns", []), name=NEURON)
    frame = pd.DataFrame(np.asarray(A), index=note.inputs.labels, columns=neurons)
    note.attach_to(frame)
    return frame


def _is_extracted(X: Matrix) -> bool:
    """Return whether ``X`` shows that it comes from an extractor."""
    return note_of(X) is not None or documents_in_labels(X) is not None


def _observation_labels(frame: pd.DataFrame) -> pd.Index:
    """Return the axis of a frame that runs over observations, whichever way the frame lies."""
    rows_are_inputs = frame.columns.name == NEURON or frame.index.name == INPUT
    return frame.index if rows_are_inputs else frame.columns
