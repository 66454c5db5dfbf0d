"""Activations of any torch module, on inputs that all have one shape."""

from __future__ import annotations

import os
from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

from ..._utils import Device, DType, Layers, documented, is_tensor, to_numpy
from .._array import ArrayRunner
from ._base import BaseExtractor, Inputs
from ._parameters import PARAMETERS

if TYPE_CHECKING:
    from torch.nn import Module


@documented(shared=PARAMETERS)
class ActivationExtractor(BaseExtractor):
    """Activations of any torch module that takes one batch-first tensor.

    Inputs are an array, a frame or a tensor with one input to a row, an iterable of such rows,
    a ``DataLoader``, or a ``column`` of a data set. Observations are labelled
    ``<input index>:<position>``, or by the index alone where a site has no positions.

    Parameters
    ----------
    model : torch.nn.Module
        The model, which is left as found.
    site : str or list of str
        A module path, a glob, or an alias as for :class:`TextActivationExtractor`.
    max_observations : int, "auto" or None, default=None
        The most observations, drawn at random from all inputs. ``"auto"`` is as for
        :class:`ImageActivationExtractor`. By default all, so that rows stay aligned with labels.
    channel_axis : int, default=None
        The axis of neurons. By default the one that the last layer before the site wrote.
    {shared}

    Attributes
    ----------
    sites_ : list of str
        The paths of the modules that are read.

    Examples
    --------
    >>> import torch
    >>> from skdpmi import ActivationExtractor
    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    >>> ActivationExtractor(model, site="0").transform(torch.zeros(100, 4)).shape
    (8, 100)
    """

    _runner_type = ArrayRunner

    def __init__(
        self,
        model: Module,
        *,
        site: str | list[str],
        capture: str = "output",
        layers: Layers = None,
        call: int | None = None,
        channel_axis: int | None = None,
        rows: str = "neurons",
        pooling: str | None = None,
        max_observations: int | str | None = None,
        neurons_per_layer: int | None = None,
        batch_size: int = 32,
        device: Device = None,
        dtype: DType = None,
        cache_dir: str | os.PathLike | None = None,
        random_state: int = 0,
        column: str | None = None,
        keep: str | Sequence[str] | None = None,
        max_documents: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters, which the class describes.

        ``model`` is a torch module, and ``site`` the path, glob or alias of the modules to read, at
        their ``capture`` side. ``channel_axis`` is the axis of the neurons there. ``rows`` says
        whether the frame's rows are neurons or inputs, and ``pooling`` reduces each input's
        positions to one observation.
        """
        self._store(locals())

    def _site_labels(self, example: object) -> list[str]:
        """Return the labels of the sites or, with no input to probe with, ``site`` as a list."""
        if example is not None:
            return super()._site_labels(example)
        if isinstance(self.site, str):
            return [self.site]
        return list(self.site)

    def _first_input(self, X: Inputs) -> object:
        """Return a copy of the first input, or None. A view would keep all inputs alive."""
        first = super()._first_input(X)
        if is_tensor(first):
            return to_numpy(first).copy()
        return deepcopy(first)
