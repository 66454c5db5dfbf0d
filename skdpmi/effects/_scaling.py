"""Remove, scale or switch on neurons, or single concepts of theirs, while a model runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._utils import check_real, like, require, to_numpy
from ..models import watching
from ..results import ConceptExamples, Evidence, Profile, evidence_of
from ._targets import Concepts, Group, Name, Targets

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


@contextmanager
def scaled(
    model: Module,
    targets: str | Iterable[str],
    factor: float = 0.0,
    *,
    concepts: Concepts | None = None,
    site: str | None = None,
) -> Iterator[None]:
    """Multiply neurons, or only some of their concepts, by a factor within a ``with`` block.

    It acts on every forward pass of your own model, so also during ``generate``, and leaves no
    hook behind. The values are changed at their site. Before a nonlinearity, a factor of 0 still
    silences a neuron, but another factor does not scale its output in proportion.

    Parameters
    ----------
    model : torch.nn.Module
        The loaded model.
    targets : str or list of str
        Neurons, by label or as ``"<layer>:<index>"``; or parts, as in ``"6:120/1"`` or
        ``"6:120/rest"``.
    factor : float, default=0.0
        0 removes the targets, and 1 changes nothing.
    concepts : Profile or NeuronSplitter, default=None
        Where the targets' concepts were found. Parts need it.
    site : str, default=None
        Without ``concepts``, the site of the neurons, as for :func:`~skdpmi.profile`.

    Examples
    --------
    >>> import torch
    >>> from transformers import AutoModelForCausalLM
    >>> from skdpmi.effects import scaled
    >>> model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    >>> tokens = torch.tensor([[464, 7850, 3331]])
    >>> with scaled(model, "3:120", 0, site="mlp_post"):
    ...     without = model(tokens).logits
    >>> torch.equal(model(tokens).logits, without)
    False
    """
    check_real("factor", factor)
    _check_is_loaded(model)
    with scaling(model, Targets.of(model, targets, concepts, site=site), factor):
        yield


@contextmanager
def steered(
    model: Module, targets: str | Iterable[str], strength: float = 1.0, *, concepts: Profile
) -> Iterator[None]:
    """Switch concepts on at every position within a ``with`` block, so also during ``generate``.

    Each target's neuron is held at ``strength`` times the mean of the concept's strong inputs. A
    neuron writes one direction, so its other concepts at that end are switched on with it. In a
    gated MLP, profile ``site="mlp_post"``: at ``"mlp_pre"`` only the gate would be held.

    Parameters
    ----------
    model : torch.nn.Module
        The loaded model.
    targets : str or list of str
        Parts, as in ``"6:120/1"``. A whole neuron stands for all strong inputs of its main end.
    strength : float, default=1.0
        1 is as strong as in the concept's examples. Steering often needs 2 or more.
    concepts : Profile
        Where the targets' concepts were found.

    Examples
    --------
    >>> import torch
    >>> from transformers import AutoModelForCausalLM
    >>> from skdpmi import profile
    >>> from skdpmi.effects import steered
    >>> model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    >>> result = profile(model, neurons="3:120", max_observations=2000)
    >>> tokens = torch.tensor([[464, 7850, 3331]])
    >>> with steered(model, "3:120", strength=2, concepts=result):
    ...     switched_on = model(tokens).logits
    >>> torch.equal(model(tokens).logits, switched_on)
    False
    """
    check_real("strength", strength)
    _check_is_loaded(model)
    if not isinstance(concepts, Profile):
        raise ValueError("concepts must be a Profile, which knows how strong each concept is.")
    groups, names = Targets.of(model, targets, concepts)
    evidence, levels = evidence_of(concepts), defaultdict(list)
    for group in groups:
        group.parts(names)  # refuses a concept that the neuron lacks
    for name in names:
        levels[name.neuron].append(_strong_value(evidence, name))
    with ExitStack() as stack:
        for group in groups:
            held = [strength * _one_level(label, levels[label]) for label in group.labels]
            hold = partial(_held, group.neurons.indices, held)
            stack.enter_context(watching(model, group.neurons.record, hold))
        yield


def _strong_value(evidence: Evidence, name: Name) -> float:
    row = evidence.row(name.neuron)
    examples = ConceptExamples(*(own[row] for own in evidence.stored_concepts().examples))
    is_chosen = examples.concepts == name.concept
    if name.concept is None:
        is_chosen = examples.signs == examples.signs[0]
    is_chosen &= examples.observations >= 0
    if name.concept == -1 or not is_chosen.any():
        what = "The rest of " * (name.concept == -1) + name.neuron
        raise ValueError(f"{what} has no strong inputs, so there is no value to hold it at.")
    return float(examples.values[is_chosen].mean())


def _one_level(label: str, levels: list[float]) -> float:
    if min(levels) < 0 < max(levels):
        raise ValueError(f"The targets lie at both ends of {label}. Steer one of them.")
    return max(levels, key=abs)


def _check_is_loaded(model: object) -> None:
    if not isinstance(model, require("torch").nn.Module):
        raise ValueError(f"model must be the loaded torch module that you will run; got {model!r}.")


def _held(indices: np.ndarray, levels: list[float], values: Tensor) -> Tensor:
    held = values.clone()
    held[:, like(indices, values)] = values.new_tensor(levels)
    return held


def _times(indices: np.ndarray, factor: float | np.ndarray, values: Tensor) -> Tensor:
    factors = values.new_ones(values.shape)
    factors[:, like(indices, values)] = values.new_tensor(factor)
    return values * factors


@contextmanager
def scaling(model: Module, targets: Targets, factor: float) -> Iterator[None]:
    with ExitStack() as stack:
        for group in targets.groups:
            is_target, own = group.parts(targets.names), group.neurons
            if is_target.all():  # whole neurons need no context
                editing = watching(model, own.record, partial(_times, own.indices, factor))
            else:
                editing = assigning(
                    model, group, partial(_parts_times, own.indices, is_target, factor)
                )
            stack.enter_context(editing)
        yield


def _parts_times(
    indices: np.ndarray, is_target: np.ndarray, factor: float, values: Tensor, assigned: np.ndarray
) -> Tensor:
    is_scaled = is_target[np.arange(len(indices)), assigned]
    return _times(indices, np.where(is_scaled, factor, 1.0), values)


@contextmanager
def assigning(
    model: Module, group: Group, visit: Callable[[Tensor, np.ndarray], Tensor | None]
) -> Iterator[None]:
    """As ``watching`` the group's site, and ``visit`` also gets each position's concepts."""
    record = group.neurons.record
    if record["pooling"] is not None:
        raise ValueError(
            "These concepts were found in pooled inputs, so no position can be said to hold one. "
            "Use the whole neuron, or find its concepts without pooling."
        )
    by_site: dict[str, np.ndarray] = {}

    def remember(label: str, values: Tensor) -> None:
        by_site[label] = to_numpy(values).copy()

    def assign(values: Tensor) -> Tensor | None:
        remember(record["label"], values)
        _, assigned = group.assign(by_site)
        by_site.clear()
        return visit(values, assigned)

    with ExitStack() as stack:
        for described, _, _ in group.context:
            stack.enter_context(watching(model, described, partial(remember, described["label"])))
        stack.enter_context(watching(model, record, assign))
        yield
