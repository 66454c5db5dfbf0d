"""Embed observations, compare them, and group a neuron's strongest. Internal: plain arrays."""

from ._context import Contexts, ContextSpace
from ._strongest import Strongest
from ._whitener import MAX_UNITS, Whitener, fold, unit_rows

__all__ = ["MAX_UNITS", "ContextSpace", "Contexts", "Strongest", "Whitener", "fold", "unit_rows"]
