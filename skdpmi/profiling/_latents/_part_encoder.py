"""A splitter as an encoder, so that its parts can be profiled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..._utils import Matrix, to_numpy
from ...extraction import Choice
from ...models import Site, site_of
from ...scorers import NeuronSplitter, Splitting, parts_of, splitting_of

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class PartEncoder:
    """A splitter as an encoder. It is given its ``taps``, side by side."""

    splitting: Splitting
    taps: list[int]
    width: int  # of them all
    columns: np.ndarray  # among those, the splitter's own

    @staticmethod
    def sites_of(splitter: NeuronSplitter) -> list[Site]:
        """Return the sites that a splitter reads; none if it takes the values that it is given."""
        splitting = splitting_of(splitter)
        if not (splitting.sites and splitting.columns):
            return []
        return [site_of(record) for record in splitting.sites]

    @classmethod
    def at(cls, splitter: NeuronSplitter, choice: Choice, site: int) -> PartEncoder:
        """Return the encoder for one site of a choice that reads all ``sites_of(splitter)``."""
        splitting, own = splitting_of(splitter), choice.sites[site]
        if not (splitting.sites and splitting.columns):  # it takes the site's own values
            width = choice.runner.tap(own).width
            if width != splitting.n_columns:
                raise ValueError(
                    f"The splitter takes {splitting.n_columns:,} columns, and {own.label} has "
                    f"{width:,}. Fit it on an extractor's frame, which records its sites."
                )
            return cls(splitting, [site], width, np.arange(width))

        labels = pd.Index(splitting.columns)
        split_labels = {label.rpartition(":")[0] for label in labels[splitter.parents_]}
        ports = [site_of(r).port for r in splitting.sites if r["label"] in split_labels]
        if ports != [own.port]:
            raise ValueError(
                f"The splitter is for neurons of {', '.join(sorted(split_labels))}, not for the "
                f"{own.capture} of {own.label}. Pass that site and its layer, or a splitter for "
                "each layer in a dict."
            )
        taps = [choice.index_of(site_of(record)) for record in splitting.sites]
        read = [f"{r['label']}:{i}" for r in splitting.sites for i in range(r["width"])]
        columns = pd.Index(read).get_indexer(labels)
        if (columns < 0).any():
            raise ValueError(f"The splitter's column {labels[columns.argmin()]} is at no site.")
        return cls(splitting, taps, len(read), columns)

    def __call__(self, activations: Tensor) -> Matrix:
        return parts_of(self.splitting, to_numpy(activations)[:, self.columns])
