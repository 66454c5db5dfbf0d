"""Jensen-Shannon divergence between pairs of Gaussians, in bits."""

import numpy as np

# The standard scores at which the quadrature looks. A Gaussian has 3e-12 of its mass beyond.
_GRID = np.linspace(-7, 7, 71)
_GRID_DENSITIES = np.exp(-(_GRID**2) / 2)
_GRID_WEIGHTS = _GRID_DENSITIES / _GRID_DENSITIES.sum()
# The log of a ratio of densities is clipped to this, so that the ratio and its inverse are finite.
_MAX_LOG_RATIO = 200
# Pairs times draws that Monte Carlo holds at a time, which bounds its memory.
_CHUNK_VALUES = 2**18


def jsd_quadrature(
    mean_a: np.ndarray, deviation_a: np.ndarray, mean_b: np.ndarray, deviation_b: np.ndarray
) -> np.ndarray:
    """Return the divergence of each pair, to better than 1e-4 at any ratio of deviations.

    A pair is two Gaussians, and its divergence is Jensen and Shannon's, in bits. All arrays have
    the shape (n_pairs,). With t = q / p, the divergence is 1 - E_p[log(1 + t) + t log(1 + 1 / t)] /
    log 4. Taking p as the narrower Gaussian leaves a smooth integrand, for which the trapezoid rule
    converges geometrically.
    """
    narrow = np.minimum(deviation_a, deviation_b)
    wide = np.maximum(deviation_a, deviation_b)
    t = _density_ratios(_GRID, distance=(mean_a - mean_b) / wide, width=narrow / wide)
    integrand = np.log1p(t) + t * np.log1p(1 / t)
    overlap = (integrand * _GRID_WEIGHTS).sum(axis=1)
    return _in_bits(overlap)


def jsd_monte_carlo(
    mean_a: np.ndarray,
    deviation_a: np.ndarray,
    mean_b: np.ndarray,
    deviation_b: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    """Return the divergence of each pair by Algorithm 1, as (n_pairs,) like the first four arrays.

    A pair is two Gaussians, and its divergence is Jensen and Shannon's, in bits. ``draws`` are
    standard normal, of shape (n_draws,). Each Gaussian of every pair gets half.
    """
    draws_a, draws_b = np.array_split(draws, 2)
    overlap = np.zeros(len(mean_a))
    n_at_once = max(1, _CHUNK_VALUES // len(draws))
    for start in range(0, len(overlap), n_at_once):
        pairs = slice(start, start + n_at_once)
        gap = mean_a[pairs] - mean_b[pairs]
        sigma_a = deviation_a[pairs]
        sigma_b = deviation_b[pairs]
        b_over_a = _density_ratios(draws_a, distance=gap / sigma_b, width=sigma_a / sigma_b)
        a_over_b = _density_ratios(draws_b, distance=-gap / sigma_a, width=sigma_b / sigma_a)
        overlap[pairs] = np.log1p(b_over_a).mean(axis=1) + np.log1p(a_over_b).mean(axis=1)
    return _in_bits(overlap)


def _density_ratios(z: np.ndarray, distance: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Return q / p for pairs of Gaussians at p's standard scores ``z``, as (n_pairs, len(z)).

    ``distance`` is p's mean less q's, and ``width`` is p's deviation. Both are in q's deviations,
    and have the shape (n_pairs,).
    """
    z_under_q = width[:, None] * z + distance[:, None]
    log_ratios = np.log(width[:, None]) + (z**2 - z_under_q**2) / 2
    return np.exp(log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def _in_bits(overlap: np.ndarray) -> np.ndarray:
    """Return the divergences, from 0 to 1, given E_p[log(1 + q / p)] + E_q[log(1 + p / q)]."""
    return (1 - overlap / np.log(4)).clip(0, 1)
