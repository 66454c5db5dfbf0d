"""Special functions as plain arithmetic: a call into the C library stops a loop vectorising."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..._utils import inlined
from .._model import LOG_2PI

if TYPE_CHECKING:
    from llvmlite import ir
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

_LOG_2 = math.log(2)
# A float64 has this many bits of mantissa, and above them its exponent plus the bias.
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
# Less these bits, a float's exponent leaves a mantissa from sqrt(1 / 2) to sqrt(2), around 1.
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# ``exp`` stops falling here, because products of smaller results would be slow denormals.
_LOWEST_EXPONENT = -100.0
# From here on, four terms of Stirling's series are good to 1e-10.
_STIRLING_FROM = 8


@intrinsic
def _reinterpret(_: object, source: types.Type) -> tuple[Signature, Callable[..., ir.Value]]:
    """Define ``_reinterpret(value)``: the bits of a float64 as an int64, or the reverse.

    numba calls this with the argument's type, and gets the signature and the code's generator.
    """
    target = types.int64 if source == types.float64 else types.float64

    def generate(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, arguments: Sequence[ir.Value]
    ) -> ir.Value:
        """Emit a cast of the bits of the one value in ``arguments``, and return its result."""
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(source), generate


@inlined
def exp(x: float) -> float:
    """Return exp(x) for x <= 0, to a relative 1e-11. Below -100 it returns exp(-100).

    With x = power * log 2 + r, that is 2**power times the Taylor series of exp(r).
    """
    x = x if x > _LOWEST_EXPONENT else _LOWEST_EXPONENT
    power = np.floor(x * (1 / _LOG_2) + 0.5)
    r = x - power * _LOG_2
    tail = 1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * tail))))
    # Adding 2**52 leaves the biased exponent in the low bits, and the shift puts it in its place.
    biased = _reinterpret(power + (2.0**_MANTISSA_BITS + _EXPONENT_BIAS))
    two_to_the_power = _reinterpret(biased << _MANTISSA_BITS)
    return series * two_to_the_power


@inlined
def log(x: float) -> float:
    """Return log(x) for a positive, finite x, to 1e-14.

    With x = 2**power * m and t = (m - 1) / (m + 1), that is power * log 2 + 2 atanh(t).
    """
    bits = _reinterpret(x)
    power = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = _reinterpret(bits - (power << _MANTISSA_BITS))
    t = (mantissa - 1) / (mantissa + 1)
    u = t * t
    tail = 1 / 9 + u * (1 / 11 + u * (1 / 13 + u * (1 / 15)))
    series = 1 + u * (1 / 3 + u * (1 / 5 + u * (1 / 7 + u * tail)))
    # AVX2 converts a vector of int32 to floats, but not one of int64.
    return np.int32(power) * _LOG_2 + 2 * t * series


@inlined
def log_gamma_and_digamma(x: float) -> tuple[float, float]:
    """Return log Gamma(x) and its derivative for a positive x, by Stirling's series, to 1e-10."""
    log_gamma = 0.0
    digamma = 0.0
    if x < _STIRLING_FROM:
        # Raise x by Gamma(x + n) = Gamma(x) * x (x + 1) ... (x + n - 1).
        product = 1.0
        derivative = 0.0  # of the product
        while x < _STIRLING_FROM:
            derivative = derivative * x + product
            product *= x
            x += 1
        log_gamma = -log(product)
        digamma = -derivative / product
    log_x = log(x)
    r = 1 / x
    u = r * r
    log_gamma += (x - 0.5) * log_x - x + LOG_2PI / 2
    log_gamma += r * (1 / 12 - u * (1 / 360 - u * (1 / 1260 - u * (1 / 1680))))
    digamma += log_x - r / 2 - u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240))))
    return log_gamma, digamma
