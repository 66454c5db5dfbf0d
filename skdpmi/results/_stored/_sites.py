"""The sites of a profile, and the rows that their neurons take."""

from typing import NamedTuple

from ._contents import Manifest


class Site(NamedTuple):
    """Names one profiled tensor of the model. Its neurons are neighbouring rows of the profile."""

    path: str  # of its module
    capture: str  # the module's input or its output
    layer: int
    n_neurons: int

    @classmethod
    def read(cls, recorded: Manifest) -> "Site":
        """Return the site that one entry of a manifest's ``sites`` records.

        It has its module's ``path``, whether its input or output is the ``capture``, its ``layer``
        and ``n_neurons``.
        """
        return cls(**{name: recorded[name] for name in cls._fields})


def rows_of(sites: list[Site], site: int) -> slice:
    """Return the rows of the profile that hold the neurons of ``sites[site]``."""
    start = sum(earlier.n_neurons for earlier in sites[:site])
    return slice(start, start + sites[site].n_neurons)
