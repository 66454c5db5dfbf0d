"""What an extractor notes on its frame, so that a scorer sees what a profile would."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._utils import Json, SiteRecord
from ._passages import Passages, Surroundings

FRAME_NOTE = "skdpmi"  # the note's key in a frame's ``attrs``


@dataclass(frozen=True)
class FrameInputs:
    """A frame's observations, in the extractor's order. This is the large part of a note."""

    labels: pd.Index
    passages: Passages
    surroundings: Surroundings
    # The input of each layer that was read, of shape (n_units, n_observations).
    units: list[np.ndarray]
    units_of_site: dict[str, int]  # by a site's label, its index into ``units``


class FrameNote(dict[str, Any]):
    """A few plain facts about a frame, and a reference to its ``inputs`` while it is in memory.

    pandas hands a frame's ``attrs`` on to all that is made from it, and writes them to files. So
    the facts are a dict, which is all that a file or a pickle gets, and copies share the inputs.
    """

    def __init__(self, facts: Mapping[str, Any], inputs: FrameInputs | None = None) -> None:
        """Hold the ``facts``: ``digest``, ``sites``, ``weights``, and the ``two_ended`` labels.

        ``inputs`` has the frame's observations and its layers' inputs, or is None where only the
        facts are known, as for a frame that was stored.
        """
        super().__init__(facts)
        self.inputs = inputs

    @property
    def digest(self) -> str:
        """A digest of the observations, which is the same for any model and site."""
        return self["digest"]

    @property
    def sites(self) -> list[SiteRecord]:
        """Where in the model the frame's neurons were read.

        Each site is a dict, with its ``label``, its module's ``path``, its ``layer`` and more.
        """
        return self["sites"]

    @property
    def weights(self) -> Json:
        """The signature of the model's weights."""
        return self["weights"]

    def has_two_ends(self) -> dict[str, bool]:
        """Return, by each site's label, whether its negative values count too."""
        return {site["label"]: site["label"] in self["two_ended"] for site in self.sites}

    def attach_to(self, frame: Any) -> None:
        """Put this note on a frame of pandas or polars."""
        frame.attrs = {FRAME_NOTE: self}

    def __eq__(self, other: object) -> bool:
        """Return whether both notes are of one model on the same observations.

        pandas drops ``attrs`` that differ when it joins frames. This keeps the first note, by
        which a scorer can tell that the other frames' sites lack their inputs.
        """
        if not isinstance(other, dict):
            return NotImplemented
        return (self.digest, self.weights) == (other.get("digest"), other.get("weights"))

    def __deepcopy__(self, memo: object) -> Self:
        """Return this very note, since pandas copies ``attrs`` in every operation."""
        return self

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        """Pickle the facts alone, as a plain dict."""
        return dict, (dict(self),)


def note_of(matrix: object) -> FrameNote | None:
    """Return the note on an extractor's frame, or None for any other matrix.

    The note of a frame that was stored and read again has no ``inputs``.
    """
    note = getattr(matrix, "attrs", {}).get(FRAME_NOTE)
    if note is None:
        return None
    return note if isinstance(note, FrameNote) else FrameNote(note)
