"""Compare tensors that a model gave, allowing for the rounding of half precision."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

# A relative error that a few operations in bfloat16 stay within.
_ROUNDING = 0.02
# A factor that is this near to 1 is taken to be 1.
_NEARLY_ONE = 0.01


def ratio(first: Tensor, second: Tensor) -> float:
    """Return the factor that best turns the second tensor into the first, by least squares.

    A factor within 1% of 1 is returned as exactly 1.
    """
    first = first.float()
    second = second.float().to(first.device)
    squared_norm = second.square().sum().clamp(min=1e-30)
    factor = float((first * second).sum() / squared_norm)
    if abs(factor - 1) < _NEARLY_ONE:
        return 1.0
    return factor


def alike(first: Tensor, second: Tensor, tolerance: float = _ROUNDING) -> bool:
    """Say whether two tensors differ by at most ``tolerance`` times the norm of the second."""
    first = first.float()
    second = second.float().to(first.device)
    return bool((first - second).norm() <= tolerance * second.norm())


def parallel(first: Tensor, second: Tensor, tolerance: float = _ROUNDING) -> bool:
    """Say whether two tensors have one shape, and are alike but for a positive factor.

    ``tolerance`` is the largest norm of their difference, once each is scaled to a norm of 1.
    """
    if first.shape != second.shape:
        return False
    first = first.float()
    second = second.float()
    return alike(first / first.norm(), second / second.norm(), tolerance)


def root_mean_square(vectors: Tensor) -> Tensor:
    """Return the size of each vector along the last axis, in float32 and of shape (..., 1)."""
    return vectors.float().square().mean(-1, keepdim=True).sqrt()
