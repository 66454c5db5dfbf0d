"""The sites of a profile, and the rows that their neurons take."""

from typing import NamedTuple


class Site(NamedTuple):
    """One profiled tensor of the model. Its neurons are neighbouring rows of the profile."""

    path: str
    capture: str
    layer: int
    n_neurons: int


def rows_of(sites: list[Site], site: int) -> slice:
    """The rows of the profile that hold one site's neurons."""
    start = sum(earlier.n_neurons for earlier in sites[:site])
    return slice(start, start + sites[site].n_neurons)
