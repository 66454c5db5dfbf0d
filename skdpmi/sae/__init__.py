"""Sparse autoencoders, and the allocation of their latents by a neuron score."""

from ._budgeted import BudgetedSAE
from ._topk import TopKSAE

__all__ = ["BudgetedSAE", "TopKSAE"]
