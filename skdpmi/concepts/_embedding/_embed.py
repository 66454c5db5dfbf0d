"""Describe each input by the layer's own input, whitened.

An input has one *view*. A position in an image has a second: the mean of its neighbourhood.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._utils import kernel, rounded
from .._records._passages import Passages
from ._whitener import Whitener, in_bytes

# Enough random directions to give a share to within about 0.07.
N_DIRECTIONS = 200
# The spread of random pairs is measured on all pairs of this many inputs.
N_PAIRED = 600
# A layer whose inputs are all alike would have no spread to divide by.
LEAST_SPREAD = 1e-3
# The bits that a profile keeps of the projection's mantissas. The codes are far coarser.
STORED_BITS = 11
# A neighbourhood's reach in cells, over the root of the grid's side.
NEIGHBOURHOOD = 0.8
# Equal inputs have a cosine of 1, which Fisher's transformation would take to infinity.
LARGEST_COSINE = 0.98


@dataclass(frozen=True)
class Embedding:
    """How one layer's inputs are compared."""

    whitener: Whitener
    scales: np.ndarray  # for each view, the spread of ``stretched`` cosines between random inputs
    directions: np.ndarray  # (n_units, N_DIRECTIONS): random, and judged as if they were neurons

    @classmethod
    def fit(cls, views: np.ndarray, n_components: int, power: float, seed: int) -> Self:
        """Return the embedding of ``views``, of shape (n_inputs, n_views, n_units).

        A view is the layer's input at one place, or its mean around there. The result has a
        ``whitener``, fitted on the first view, the spread of random pairs in each view as
        ``scales``, and random ``directions`` among the units, drawn by ``seed``. The whitener keeps
        at most ``n_components``, and divides each by its variance to the ``power``.
        """
        units = views[:, 0]
        whitener = Whitener.fit(units.T, n_components, power)
        whitener = replace(whitener, projection=rounded(whitener.projection, STORED_BITS))
        paired = views[np.unique(np.linspace(0, len(views) - 1, N_PAIRED).astype(int))]
        scales = [_spread(whitener.embed(paired[:, view].T)) for view in range(views.shape[1])]
        return cls(whitener, np.array(scales), _random_directions(units, seed))

    def codes(self, views: np.ndarray) -> np.ndarray:
        """Return ``views`` embedded and in bytes, of shape (n_inputs, n_views, n_dimensions).

        ``views`` has the shape (n_inputs, n_views, n_units). A code is an int8 vector in the
        whitened space, of which only the direction counts.
        """
        n_inputs, n_views, n_units = views.shape
        vectors = self.whitener.embed(views.reshape(-1, n_units).T)
        return in_bytes(vectors).reshape(n_inputs, n_views, vectors.shape[1])

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the embedding as named arrays, which ``from_arrays`` takes."""
        return self.whitener.to_arrays() | {"scales": self.scales, "directions": self.directions}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the embedding that ``to_arrays`` gave."""
        return cls(Whitener.from_arrays(arrays), arrays["scales"], arrays["directions"])


def _spread(vectors: np.ndarray) -> float:
    """Return the interquartile range of the stretched cosines between two of the unit vectors.

    ``vectors`` has the shape (n_inputs, n_dimensions). The result is at least ``LEAST_SPREAD``.
    """
    # A single vector has only itself to be paired with.
    pairs = np.triu_indices(len(vectors), min(1, len(vectors) - 1))
    cosines = (vectors @ vectors.T)[pairs]
    low, high = np.quantile(stretched(cosines), [0.25, 0.75])
    return max(high - low, LEAST_SPREAD)


def _random_directions(units: np.ndarray, seed: int) -> np.ndarray:
    """Return Gaussian weights of shape (n_units, N_DIRECTIONS) for the columns of ``units``.

    Every unit has the same say in a direction, however large its values are.
    """
    deviations = units.std(axis=0)
    weights = np.random.default_rng(seed).standard_normal((len(deviations), N_DIRECTIONS))
    divisors = np.where(deviations > 0, deviations, np.inf)
    return (weights / divisors[:, None]).astype(np.float32)


def stretched(cosines: np.ndarray) -> np.ndarray:
    """Return Fisher's transformation of ``cosines``. Equal inputs then stand out in any layer."""
    return np.arctanh(cosines.clip(-LARGEST_COSINE, LARGEST_COSINE))


def views_of(units: np.ndarray, rows: np.ndarray, passages: Passages) -> np.ndarray:
    """Return the views of some ``rows`` of ``units``, of shape (len(rows), n_views, n_units).

    ``units`` has a row for each position of some whole ``passages``, and ``rows`` are indices into
    it. The first view is the row itself. Images have a second, the mean of the position's
    neighbourhood; without a grid, it is the first again.
    """
    n_views = 2 if passages.are_images else 1
    views = np.repeat(units[rows, None], n_views, axis=1)
    if passages.grid is not None:
        height, width = passages.grid
        reach = max(2, round(NEIGHBOURHOOD * min(height, width) ** 0.5))
        _fill_neighbourhoods(np.ascontiguousarray(units), rows, height, width, reach, views)
    return views


@kernel
def _fill_neighbourhoods(
    units: np.ndarray, rows: np.ndarray, height: int, width: int, reach: int, views: np.ndarray
) -> None:
    """Set the second view of each of ``rows`` to the mean of the cells within ``reach`` of it.

    ``units`` has a row for each cell of whole images of ``height`` by ``width``, line by line, and
    ``rows`` are indices into it. ``views`` has the shape (len(rows), 2, n_units).
    """
    for place, row in enumerate(rows):
        y, x = divmod(row % (height * width), width)
        mean = views[place, 1]
        mean[:] = 0
        n_cells = 0
        for down in range(max(-y, -reach), min(height - y, reach + 1)):
            for right in range(max(-x, -reach), min(width - x, reach + 1)):
                neighbour = units[row + down * width + right]
                n_cells += 1
                for unit in range(len(mean)):
                    mean[unit] += neighbour[unit]
        for unit in range(len(mean)):
            mean[unit] /= n_cells
