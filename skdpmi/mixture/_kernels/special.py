"""Special functions as plain arithmetic: a call into the C library stops a loop vectorising."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..._utils import inlined

if TYPE_CHECKING:
    from llvmlite import ir
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

LOG_2 = math.log(2)
LOG_2PI = math.log(2 * math.pi)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@intrinsic
def _reinterpret(_: object, source: types.Type) -> tuple[Signature, Callable[..., ir.Value]]:
    """The bits of a float64 as an int64, or the reverse."""
    target = types.int64 if source == types.float64 else types.float64

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(source), generate


@inlined
def exp(x: float) -> float:
    """exp(x) for x <= 0, to a relative 1e-11. It stops falling at -100, to avoid denormals."""
    x = x if x > -100.0 else -100.0
    power = np.floor(x * (1 / LOG_2) + 0.5)
    r = x - power * LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    # Adding 2**52 leaves the biased exponent in the low bits.
    return series * _reinterpret(_reinterpret(power + (2.0**52 + 1023)) << 52)


@inlined
def log(x: float) -> float:
    """log(x) for a positive, finite x, to 1e-14."""
    bits = _reinterpret(x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (power << 52))
    t = (mantissa - 1) / (mantissa + 1)
    u = t * t
    tail = 1 / 9 + u * (1 / 11 + u * (1 / 13 + u * (1 / 15)))
    return np.int32(power) * LOG_2 + 2 * t * (
        1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * tail)))
    )


@inlined
def log_gamma_and_digamma(x: float) -> tuple[float, float]:
    """Both by Stirling's series, to 1e-10, after raising a small x by the recurrence."""
    log_gamma, digamma = 0.0, 0.0
    if x < 8:
        product, derivative = 1.0, 0.0
        while x < 8:
            derivative = derivative * x + product
            product *= x
            x += 1
        log_gamma, digamma = -log(product), -derivative / product
    log_x, r = log(x), 1 / x
    u = r * r
    log_gamma += (x - 0.5) * log_x - x + LOG_2PI / 2
    log_gamma += r * (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u * (1 / 1680))))
    digamma += log_x - r / 2 - u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240))))
    return log_gamma, digamma
