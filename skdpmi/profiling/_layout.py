"""Which neurons a profile holds, and in what order."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .._utils import NEURON, SiteRecord
from ..extraction import Choice
from ..results import Site

# A profile keeps a few kilobytes of each neuron in memory, so more would hardly fit.
MAX_NEURONS = 4_000_000
# The neurons are cut into at least about this many blocks, for threads to share out.
N_BLOCKS = 8
# A block has room for at least so many neurons, which outweigh the cost of a task or of a launch on
# a GPU, and for at most so many, which bounds the arrays that its work needs.
MIN_BLOCK_NEURONS = 1024
MAX_BLOCK_NEURONS = 8192


class Block(NamedTuple):
    """Holds the place of some neighbouring neurons of one site, which one thread works on."""

    site: int  # its index
    columns: slice  # among the site's neurons


@dataclass(frozen=True)
class Layout:
    """Holds a profile's sites and neurons. A site's index is also that of the tap that reads it."""

    sites: list[Site]
    blocks: list[Block]  # together they cover all neurons, in the order of the labels
    labels: pd.Index  # of all neurons, site after site
    # For each site, the choice's tap whose units describe its inputs; empty if none was asked for.
    describing_taps: list[int]
    records: list[SiteRecord]  # of every tap; the first are those of the sites

    @classmethod
    def of(cls, choice: Choice, widths: list[int], suffix: str) -> Self:
        """Return the layout of the neurons that a choice keeps of its first taps.

        ``widths`` has the number of neurons at each of those taps, after any encoding. ``suffix``
        follows each site's path in the labels.

        The result holds the ``sites``, all neurons' ``labels``, and the ``blocks`` of neighbouring
        neurons that one thread works on.
        """
        kept = [choice.neurons(number, width) for number, width in enumerate(widths)]
        _check_size(sum(len(indices) for indices in kept))
        sites = []
        labels = []
        for tap, indices in zip(choice.taps, kept):
            path = tap.site.label + suffix
            sites.append(Site(path, tap.site.capture, int(tap.site.layer), len(indices)))
            labels += [f"{path}:{index}" for index in indices]
        block_size = int(np.clip(len(labels) // N_BLOCKS, MIN_BLOCK_NEURONS, MAX_BLOCK_NEURONS))
        return cls(
            sites=sites,
            blocks=blocks_of(sites, block_size),
            labels=pd.Index(labels, name=NEURON),
            describing_taps=list(choice.describing),
            records=choice.records(),
        )

    def described_sites(self) -> dict[int, list[int]]:
        """Return, by the index of each tap that describes inputs, the indices of its sites."""
        sites: dict[int, list[int]] = {}
        for site, tap in enumerate(self.describing_taps):
            sites.setdefault(tap, []).append(site)
        return sites

    def layers(self) -> np.ndarray:
        """Return each neuron's layer, of shape (n_neurons,)."""
        layers = [site.layer for site in self.sites]
        sizes = [site.n_neurons for site in self.sites]
        return np.repeat(layers, sizes)


def _check_size(n_neurons: int) -> None:
    """Refuse more neurons than a profile may hold."""
    if n_neurons > MAX_NEURONS:
        raise ValueError(
            f"A profile holds at most {MAX_NEURONS:,} neurons; these sites have {n_neurons:,}. "
            "Profile fewer layers at a time, or set neurons_per_layer."
        )


def blocks_of(sites: list[Site], size: int) -> list[Block]:
    """Return the sites' neurons in order, cut into blocks of at most ``size``.

    A block holds the index of its ``site``, and as ``columns`` a slice of that site's neurons.
    """
    blocks = []
    for number, site in enumerate(sites):
        for start in range(0, site.n_neurons, size):
            stop = min(start + size, site.n_neurons)
            blocks.append(Block(site=number, columns=slice(start, stop)))
    return blocks
