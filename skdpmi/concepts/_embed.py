"""Step 2: describe each input by the layer's own input, whitened.

An input has one *view*. A position in an image has a second: the mean of its neighbourhood.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._utils import kernel, rounded
from ._observed import Passages
from ._whitener import Whitener, in_bytes

N_DIRECTIONS, N_PAIRED = 200, 600
STORED_BITS = 11  # of the projection, which a profile keeps. The codes are far coarser.
NEIGHBOURHOOD = 0.8  # its reach in cells, over the root of the grid's side


@dataclass(frozen=True)
class Embedding:
    whitener: Whitener
    scales: np.ndarray  # for each view, the spread of ``stretched`` cosines between random inputs
    directions: np.ndarray  # (n_units, N_DIRECTIONS): random, and judged as if they were neurons

    @classmethod
    def fit(cls, views: np.ndarray, n_components: int, power: float, seed: int) -> Self:
        """``views`` has the shape (n_inputs, n_views, n_units)."""
        whitener = Whitener.fit(views[:, 0].T, n_components, power)
        whitener = replace(whitener, projection=rounded(whitener.projection, STORED_BITS))
        spread = np.unique(np.linspace(0, len(views) - 1, N_PAIRED).astype(int))
        scales = []
        for view in views[spread].transpose(1, 2, 0):
            vectors = whitener.embed(view)
            cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), min(1, len(vectors) - 1))]
            low, high = np.quantile(stretched(cosines), [0.25, 0.75])
            scales.append(max(high - low, 1e-3))
        # Every unit has the same say in a direction, however large its values are.
        deviations = views[:, 0].std(axis=0)
        weights = np.random.default_rng(seed).standard_normal((len(deviations), N_DIRECTIONS))
        directions = weights / np.where(deviations > 0, deviations, np.inf)[:, None]
        return cls(whitener, np.array(scales), directions.astype(np.float32))

    def codes(self, views: np.ndarray) -> np.ndarray:
        """In bytes, of shape (n_inputs, n_views, n_dimensions)."""
        vectors = self.whitener.embed(views.reshape(-1, views.shape[2]).T)
        return in_bytes(vectors).reshape(*views.shape[:2], vectors.shape[1])


def stretched(cosines: np.ndarray) -> np.ndarray:
    """Fisher's transformation, after which equal inputs stand out even in a narrow layer."""
    return np.arctanh(cosines.clip(-0.98, 0.98))


def views_of(units: np.ndarray, rows: np.ndarray, passages: Passages) -> np.ndarray:
    """Of some ``rows`` of ``units``, which has a row for each position of some whole passages."""
    views = np.repeat(units[rows, None], 2 if passages.are_images else 1, axis=1)
    if passages.grid is not None:
        reach = max(2, round(NEIGHBOURHOOD * min(passages.grid) ** 0.5))
        height, width = passages.grid
        _neighbourhoods(np.ascontiguousarray(units), rows, height, width, reach, views)
    return views


@kernel
def _neighbourhoods(
    units: np.ndarray, rows: np.ndarray, height: int, width: int, reach: int, views: np.ndarray
) -> None:
    for i, row in enumerate(rows):
        y, x = divmod(row % (height * width), width)
        mean, count = views[i, 1], 0
        mean[:] = 0
        for down in range(max(-y, -reach), min(height - y, reach + 1)):
            for right in range(max(-x, -reach), min(width - x, reach + 1)):
                neighbour, count = units[row + down * width + right], count + 1
                for j in range(len(mean)):
                    mean[j] += neighbour[j]
        for j in range(len(mean)):
            mean[j] /= count
