"""Probe what multiplies an MLP's output on its way along the residual stream."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._utils import like, require
from ._evaluation import evaluating
from ._language import probe_tokens, run_tokens
from ._loading import first_weight
from ._probe._anatomy import Anatomy, Block
from ._probe._graph import tensors_in
from ._probe._mlp import Port

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

LARGE = 64  # so that rounding in the stream does not hide a probe
HUGE = 1024  # so that what a block adds to the stream hardly counts
SMALL, N_SMALL = 0.2, 12  # of an MLP's own output, so that a norm after it acts linearly


class Response(NamedTuple):
    """Both have the shape (rows, tokens, width)."""

    given: Tensor
    stream: Tensor  # that the block then gave


def stream_factors(
    model: Module, anatomy: Anatomy, width: int
) -> tuple[dict[str, Tensor], dict[str, float]]:
    """By block: each unit's gain from its MLP to the stream, and the later blocks' factor."""
    torch = require("torch")
    signs = (
        torch.randint(2, (N_SMALL, 32, width), generator=torch.Generator().manual_seed(0)) * 2 - 1
    )

    def noise(tensor: Tensor) -> Tensor:
        return signs[: len(tensor), : tensor.shape[1]].to(tensor)

    def large(output: Tensor) -> Tensor:
        return LARGE * torch.stack([0 * output[0], 0 * output[0] + 1, 2 * noise(output)[0]])

    def small(output: Tensor) -> Tensor:
        step = SMALL * output.float().square().mean(2, keepdim=True).sqrt() * noise(output)
        return torch.cat([output[:1], (output + step)[1:].to(output)])

    probe = partial(_responses, model, anatomy, width)
    carried = probe(1, lambda stream: HUGE * noise(stream), at_input=True)
    factors = {path: ratio(*own[::-1]) for path, own in carried.items() if _is_carried(own)}
    gains, normed = {}, {}
    for path, (given, (zero, ones, noisy)) in probe(3, large).items():
        gain = ((ones - zero) / LARGE)[-1]
        if gain.any() and alike(noisy - zero, gain * given[2]):
            gains[path] = torch.ones_like(gain) if alike(gain, torch.ones_like(gain)) else gain
        elif gain.any() and parallel(noisy - zero, gain * given[2]):
            normed[path] = gain  # right but for its size
    if factors.keys() - gains.keys():  # a norm lies on the way, so the gain is a local one
        for path, (given, stream) in probe(N_SMALL, small).items():
            steps, moves = (own[1:, 1:] - own[0, 1:] for own in (given, stream))
            if path in factors and path not in gains and steps.any():
                local = (moves / steps).nan_to_num(0, 0, 0).mean((0, 1))
                gains[path] = normed[path] * ratio(local, normed[path]) if path in normed else local
    later = np.cumprod([1, *(factors.get(block.path, 1) for block in anatomy.blocks[:0:-1])])
    return gains, {block.path: float(own) for block, own in zip(anatomy.blocks, later[::-1])}


def _is_carried(response: Response) -> bool:
    """A norm on the stream itself would bring it back to its usual size."""
    return parallel(*response, tolerance=0.3) and ratio(*response[::-1]) > 16 / HUGE


def _responses(
    model: Module,
    anatomy: Anatomy,
    width: int,
    n_rows: int,
    edit: Callable[[Tensor], Tensor],
    *,
    at_input: bool = False,
) -> dict[str, Response]:
    """Run one text several times, and ``edit`` each MLP's output or each block's input."""
    weight, tokens = first_weight(model), np.tile(probe_tokens(model)[0], (n_rows, 1))
    shape, given, found = (*tokens.shape, width), {}, {}

    def replace(block: Block, *values: object) -> None:
        tensor = tensors_in(values[1:] if at_input else values[-1])[0]
        if tensor.numel() == np.prod(shape):
            given[block.path] = edit(tensor.reshape(shape))
            tensor.copy_(given[block.path].reshape(tensor.shape))

    def read(block: Block, _: Module, args: object, output: object) -> None:
        stream = tensors_in(output)[0]
        if stream.shape == shape and block.path in given:
            both = (own.to(weight.device).float().clone() for own in (given[block.path], stream))
            found[block.path] = Response(*both)
        stream.copy_(stream[:1].clone().expand_as(stream))  # the next block gets equal rows

    with evaluating(model), ExitStack() as stack:
        for block in anatomy.blocks:
            whole, hook = model.get_submodule(block.path), partial(replace, block)
            out = block.mlp.ports["mlp_out"] if block.mlp else None
            if at_input:
                stack.enter_context(whole.register_forward_pre_hook(hook, with_kwargs=True))
            elif isinstance(out, Port) and out.capture == "output" and not out.columns:
                stack.enter_context(model.get_submodule(out.path).register_forward_hook(hook))
            stack.enter_context(whole.register_forward_hook(partial(read, block)))
        run_tokens(model, like(tokens, weight))
    return found


def ratio(first: Tensor, second: Tensor) -> float:
    """The factor that best turns the second into the first. Within rounding of 1, it is 1."""
    first, second = first.float(), second.float().to(first.device)
    factor = float((first * second).sum() / second.square().sum().clamp(min=1e-30))
    return 1.0 if abs(factor - 1) < 0.01 else factor


def alike(first: Tensor, second: Tensor, tolerance: float = 0.02) -> bool:
    first, second = first.float(), second.float().to(first.device)
    return bool((first - second).norm() <= tolerance * second.norm())


def parallel(first: Tensor, second: Tensor, tolerance: float = 0.02) -> bool:
    first, second = first.float(), second.float()
    is_shaped = first.shape == second.shape
    return is_shaped and alike(first / first.norm(), second / second.norm(), tolerance)
