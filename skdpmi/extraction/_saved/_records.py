"""The records of saved activations: as they lie in a file, and as scorers take them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class FileContents:
    """Holds an array as it lies in its file, and what else the file tells about it."""

    values: np.ndarray  # with two or more axes, in the file's orientation
    row_labels: pd.Index | None = None
    column_labels: pd.Index | None = None
    rows: str | None = None  # "inputs" or "neurons", if the file itself says what its rows are
    documents: np.ndarray | None = None  # (n_rows,), if the file names each row's document
    notes: tuple[str, ...] = ()  # what was decided in reading it, for the user
    is_bfloat16: bool = False  # numpy has no such type, so the values are its bits
    mask: np.ndarray | None = None  # an attention mask that was saved beside them


@dataclass(frozen=True)
class SavedActivations:
    """Holds the activations in a file, with one row for each neuron."""

    values: np.ndarray  # (n_neurons, n_observations); it may be mapped from a file
    neurons: pd.Index  # their labels
    documents: np.ndarray | None  # (n_observations,), or None if the file does not tell them
    description: str  # a sentence that says how the file was read
