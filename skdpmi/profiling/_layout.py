"""Which neurons a profile holds, and in what order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils import NEURON, SiteRecord
from ..extraction import Choice
from ..results import Site

MAX_NEURONS = 4_000_000
BLOCK_NEURONS = 1024


class Block(NamedTuple):
    """Neighbouring neurons of one site, which one thread works on."""

    site: int
    columns: slice  # of the site
    rows: slice  # of the whole profile


@dataclass(frozen=True)
class Layout:
    sites: list[Site]
    blocks: list[Block]
    labels: pd.Index
    # For each site, the choice's tap whose units describe its inputs; empty if none was asked for.
    describing_taps: list[int]
    records: list[SiteRecord]  # of every tap; the first are those of the sites

    @classmethod
    def of(cls, choice: Choice, widths: list[int], suffix: str) -> "Layout":
        """``widths`` are those of the choice's first taps, after any encoding."""
        indices = [choice.neurons(site, width) for site, width in enumerate(widths)]
        sites = [
            Site(tap.site.label + suffix, tap.site.capture, int(tap.site.layer), len(own))
            for tap, own in zip(choice.taps, indices)
        ]
        blocks = _blocks(sites)
        labels = [f"{site.path}:{i}" for site, own in zip(sites, indices) for i in own]
        records = choice.records()
        index = pd.Index(labels, name=NEURON)
        return cls(sites, blocks, index, list(choice.describing), records)

    def described_sites(self) -> dict[int, list[int]]:
        """By each tap that describes inputs, the sites whose inputs it describes."""
        sites: dict[int, list[int]] = {}
        for site, tap in enumerate(self.describing_taps):
            sites.setdefault(tap, []).append(site)
        return sites

    def layers(self) -> np.ndarray:
        """Each neuron's layer."""
        return np.repeat([s.layer for s in self.sites], [s.n_neurons for s in self.sites])


def _blocks(sites: list[Site]) -> list[Block]:
    total = sum(site.n_neurons for site in sites)
    if total > MAX_NEURONS:
        raise ValueError(
            f"A profile holds at most {MAX_NEURONS:,} neurons; these sites have {total:,}. "
            "Profile fewer layers at a time, or set neurons_per_layer."
        )
    blocks, offset = [], 0
    for index, site in enumerate(sites):
        for start in range(0, site.n_neurons, BLOCK_NEURONS):
            stop = min(start + BLOCK_NEURONS, site.n_neurons)
            blocks.append(Block(index, slice(start, stop), slice(offset + start, offset + stop)))
        offset += site.n_neurons
    return blocks
