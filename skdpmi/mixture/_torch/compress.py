"""Compression of sorted, weighted points on a device: see ``Sketch`` for the method."""

import torch
from torch import Tensor

from .._model import BITS_OF_ONE, LEAST_UNIT, SCALED_ROUNDING, TAIL_SHARE, TINY


def compress_rows(x: Tensor, w: Tensor, threshold: float, size: int) -> tuple[Tensor, Tensor]:
    """Return the points and the weights, each (n_rows, size), that stand for the sorted ``x``.

    The weights ``w`` have the shape of ``x``, or one row for all. No bin reaches across
    ``threshold``, and the unused points have weight 0.
    """
    x = x.contiguous()
    n_steps = size // 4  # two kinds of edge, and two points to a bin
    bins = torch.searchsorted(_edges(x, w, threshold, n_steps), x)
    return _gauss_points(x, w, bins, size)


def update_rows(
    points: Tensor, weights: Tensor, values: Tensor, threshold: float, size: int
) -> tuple[Tensor, Tensor]:
    """Return the points and the weights, each (n_rows, size), of sketches with ``values`` added.

    ``points``, which ascend, and ``weights`` are the old sketches. ``values`` has a row of new
    observations for each, in any order. The bins are those of ``_kernels.update``, and none reaches
    across ``threshold``.
    """
    x = torch.cat([points, values.double()], 1)
    w = torch.cat([weights, weights.new_ones(values.shape)], 1)

    shares = x.new_tensor([TAIL_SHARE, 0.25, 0.5, 0.75, 1 - TAIL_SHARE])
    quantiles = _quantiles(points, weights, shares)
    low, lower_quartile, centre, upper_quartile, high = quantiles.split(1, 1)
    whole_range = x.amax(1, keepdim=True) - x.amin(1, keepdim=True)
    span = (high - low).where(high > low, whole_range)
    unit = ((upper_quartile - lower_quartile) / 2).maximum(LEAST_UNIT * span).clamp(min=TINY)
    units = (x - centre) / unit

    # Like asinh: a float's bits are a piecewise linear logarithm.
    logarithms = (1 + units.abs()).float().view(torch.int32) - BITS_OF_ONE
    stretched = units.sign() * logarithms
    stretched -= stretched.amin(1, keepdim=True)
    n_even_bins = size // 2 - 1  # the threshold makes one more
    even_bins = (stretched * n_even_bins / (stretched.amax(1, keepdim=True) + 1)).long()
    bins = torch.where(x > threshold, even_bins + 1, even_bins)
    return _gauss_points(x, w, bins, size)


def _quantiles(x: Tensor, w: Tensor, shares: Tensor) -> Tensor:
    """Return the points of the sorted ``x`` at ``shares`` of the weight, as (n_rows, n_shares).

    ``x`` is (n_rows, n_points), and so are its weights ``w``, or one row for all.
    """
    cumulative = w.cumsum(1)
    index = torch.searchsorted(cumulative, shares * cumulative[:, -1:]).clamp(max=x.shape[1] - 1)
    return x.gather(1, index.expand(len(x), -1))


def _edges(x: Tensor, w: Tensor, threshold: float, n_steps: int) -> Tensor:
    """Return the sorted upper edges of all bins but the last, as (n_rows, 2 n_steps - 1).

    ``x`` has sorted rows, and ``w`` their weights. The edges cut each row into ``n_steps`` of equal
    weight, into as many even steps in asinh of the distance from the median, and at ``threshold``.
    """
    fractions = torch.arange(1, n_steps, dtype=x.dtype, device=x.device) / n_steps
    shares = torch.cat([x.new_tensor([0.5, TAIL_SHARE, 1 - TAIL_SHARE]), fractions])
    centre, low, high, mass_edges = _quantiles(x, w, shares).split([1, 1, 1, n_steps - 1], 1)

    lowest = x[:, :1]
    highest = x[:, -1:]
    span = (high - low).where(high > low, highest - lowest)
    unit = (span / 4).clamp(min=TINY)
    start = ((lowest - centre) / unit).asinh()
    stop = ((highest - centre) / unit).asinh()
    position_edges = centre + unit * (start + fractions * (stop - start)).sinh()

    edges = torch.cat([mass_edges, position_edges, torch.full_like(centre, threshold)], 1)
    return edges.sort(1).values


def _gauss_points(x: Tensor, w: Tensor, bins: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the points and weights, each (n_rows, size), that have each bin's moments 0 to 3.

    ``x`` is (n_rows, n_points), and ``w`` is its weights. ``bins`` has, for each of ``x``, the
    index of its bin among size / 2. The new points ascend, and the unused ones have weight 0.
    """
    zeros = x.new_zeros(len(x), size // 2)
    first = zeros.scatter_reduce(1, bins, x, "amin", include_self=False)
    last = zeros.scatter_reduce(1, bins, x, "amax", include_self=False)
    width = last - first
    # The moments are of the values scaled to lie from 0 to 1, where little cancels.
    u = (x - first.gather(1, bins)) / width.clamp(min=TINY).gather(1, bins)
    sums = [zeros.scatter_add(1, bins, w * u**power) for power in range(4)]
    mass = sums[0]
    divisor = mass.clamp(min=TINY)
    mean = sums[1] / divisor
    second = sums[2] / divisor
    third = sums[3] / divisor

    # The two-point Gauss rule; a bin without spread has one point.
    variance = second - mean**2
    is_single = variance < SCALED_ROUNDING
    lean = ((third - 3 * mean * variance - mean**3) / (2 * variance)).masked_fill(is_single, 0)
    reach = (lean**2 + variance).masked_fill(is_single, 0).sqrt()
    lower = (first + (mean + lean - reach).clamp(min=0) * width).minimum(last)
    upper = (first + (mean + lean + reach) * width).minimum(last)
    lower_mass = mass.where(is_single, mass * (reach + lean) / (2 * reach))

    points = torch.stack([lower, upper], -1).flatten(1)
    weights = torch.stack([lower_mass, mass - lower_mass], -1).flatten(1)
    return _unused_last(points, weights)


def _unused_last(points: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the points and the weights with those of no weight last, at the highest point."""
    order = (weights <= 0).byte().argsort(dim=1, stable=True)
    points = points.gather(1, order)
    weights = weights.gather(1, order).clamp(min=0)
    points = points.where(weights > 0, points[:, :1])
    return points.cummax(1).values, weights
