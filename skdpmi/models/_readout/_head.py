"""Find the final norm and the unembedding of a language model, and any factors around them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..._utils import require
from .._evaluation import evaluating
from .._hooks import capture
from .._language import n_embeddings, probe_tokens, run_padded
from .._probe._anatomy import Anatomy, Block, Port
from .._sites import Site
from ._comparing import alike, parallel, ratio
from ._logits import NoReadoutError, logits_of_text

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# The largest logit in a probe: small, so that a cap on the logits does not bend it.
_SMALL_LOGIT = 1 / 16
# A model masks a token by giving it a logit below this.
_MASKED_LOGIT = -1e4


class Head(NamedTuple):
    """The way from the last block to the logits: ``scale * unembedding(norm(stream))``."""

    norm: Module  # the identity, if the model has none
    unembedding: Module
    width: int  # of the stream
    scale: float


def find_head(model: Module, anatomy: Anatomy) -> Head:
    """Return the modules that turn the stream into logits, or raise NoReadoutError.

    ``anatomy`` holds the model's blocks. In the result, the logits are
    ``scale * unembedding(norm(stream))``, and ``width`` is the number of units in the stream.
    """
    refusal = NoReadoutError(
        f"In {type(model).__name__}, more than a norm and an unembedding lie between the last "
        "block and the logits."
    )
    if not anatomy.blocks or not isinstance(anatomy.blocks[-1].residual, Port):
        raise refusal
    last_block = anatomy.blocks[-1]
    width = anatomy.seen[last_block.path, "output"][0].shape[-1]
    unembeddings = _modules_after(anatomy, last_block, n_in=width, n_out=n_embeddings(model))
    if not unembeddings:
        raise refusal
    norms = [require("torch").nn.Identity()]
    for path in _modules_after(anatomy, last_block, n_in=width, n_out=width):
        norms.append(model.get_submodule(path))

    sites = [
        Site(last_block.path, "output", layer=0, call=0),
        Site(unembeddings[-1], "input", layer=0, call=0),
    ]
    forward = partial(run_padded, model, [probe_tokens(model)[0]])
    stream, normed = capture(model, sites, forward, lambda _, tensor: tensor.clone())
    with evaluating(model):
        norm = next((norm for norm in norms if _is_the_norm(norm, stream, normed)), None)
        if norm is None:
            raise refusal
        scale_before = ratio(normed, norm(stream))
    unembedding = model.get_submodule(unembeddings[-1])
    return Head(norm, unembedding, width, scale_before * _scale_after(model, unembedding))


def _modules_after(anatomy: Anatomy, block: Block, *, n_in: int, n_out: int) -> list[str]:
    """Return the paths of the modules that ran after a block, from ``n_in`` units to ``n_out``.

    The two numbers are the sizes of the last axis of a module's input and of its output.
    """
    ran = [path for path, side in anatomy.seen if side == "input"]
    paths = []
    for path in ran[ran.index(block.path) + 1 :]:
        if block.holds(path) or (path, "output") not in anatomy.seen:
            continue
        input_shape = anatomy.seen[path, "input"][0].shape
        output_shape = anatomy.seen[path, "output"][0].shape
        if input_shape[-1:] == (n_in,) and output_shape[-1:] == (n_out,):
            paths.append(path)
    return paths


def _is_the_norm(module: Module, stream: Tensor, normed: Tensor) -> bool:
    """Say whether a module is a norm, and turns ``stream`` into ``normed`` but for a factor."""
    output = module(stream)
    bias = module(0 * stream)
    # A norm maps x and -x to either side of its bias, which a module with a nonlinearity does not.
    return parallel(output, normed) and alike(output - bias, bias - module(-stream))


def _scale_after(model: Module, unembedding: Module) -> float:
    """Return the factor by which the output of the module ``unembedding`` becomes the logits."""
    shrunk_outputs: list[Tensor] = []

    def shrink(module: Module, args: object, output: Tensor) -> Tensor:
        """As a hook, keep and return a small multiple of the unembedding's ``output``."""
        largest = output.abs().max().clamp(min=1e-6)
        shrunk_outputs.append(output * (_SMALL_LOGIT / largest))
        return shrunk_outputs[-1].clone()

    with unembedding.register_forward_hook(shrink):
        logits = logits_of_text(model, probe_tokens(model)[0]).flatten()
    shrunk = shrunk_outputs[-1].flatten().to(logits.device)
    if len(logits) != len(shrunk):
        raise NoReadoutError(f"{type(model).__name__} chooses among the outputs of its head.")
    is_unmasked = logits > _MASKED_LOGIT
    return ratio(logits[is_unmasked], shrunk[is_unmasked])
