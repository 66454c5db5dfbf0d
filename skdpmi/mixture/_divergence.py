"""Jensen-Shannon divergence between pairs of Gaussians, in bits."""

import numpy as np

_GRID = np.linspace(-7, 7, 71)
_GRID_WEIGHTS = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


def _log_ratio(z: np.ndarray, distance: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """log(q / p) at p's standard scores; ``distance`` and ``ratio`` are in q's deviations."""
    distance, ratio = distance[:, None], ratio[:, None]
    return (np.log(ratio) + (z**2 - (ratio * z + distance) ** 2) / 2).clip(-200, 200)


def jsd_quadrature(
    mean_a: np.ndarray, deviation_a: np.ndarray, mean_b: np.ndarray, deviation_b: np.ndarray
) -> np.ndarray:
    """The divergence of each pair, to better than 1e-4 at any ratio of deviations.

    With t = q / p, it is 1 - E_p[log(1 + t) + t log(1 + 1 / t)] / log 4. Taking p as the narrower
    Gaussian leaves a smooth integrand, for which the trapezoid rule converges geometrically.
    """
    narrow, wide = np.minimum(deviation_a, deviation_b), np.maximum(deviation_a, deviation_b)
    t = np.exp(_log_ratio(_GRID, (mean_a - mean_b) / wide, narrow / wide))
    overlap = ((np.log1p(t) + t * np.log1p(1 / t)) * _GRID_WEIGHTS).sum(axis=1)
    return (1 - overlap / np.log(4)).clip(0, 1)


def jsd_monte_carlo(
    mean_a: np.ndarray,
    deviation_a: np.ndarray,
    mean_b: np.ndarray,
    deviation_b: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """Algorithm 1, with half of the standard normal ``draws`` for each Gaussian of every pair."""
    a, b = (mean_a, deviation_a), (mean_b, deviation_b)
    overlap = np.zeros(len(mean_a))
    step = max(1, 2**18 // len(draws))
    for z, (own, other) in zip(np.array_split(draws, 2), [(a, b), (b, a)]):
        distance, ratio = (own[0] - other[0]) / other[1], own[1] / other[1]
        for start in range(0, len(overlap), step):
            pairs = slice(start, start + step)
            overlap[pairs] += np.log1p(np.exp(_log_ratio(z, distance[pairs], ratio[pairs]))).mean(1)
    return (1 - overlap / np.log(4)).clip(0, 1)
