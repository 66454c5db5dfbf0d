"""How a language model turns what a neuron writes into logits, found and checked by probing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._utils import SiteRecord, require
from ._evaluation import evaluating
from ._hooks import capture
from ._language import n_embeddings, probe_tokens, run_padded
from ._loading import first_weight
from ._probe._anatomy import Anatomy
from ._probe._mlp import Port
from ._records import site_of
from ._sites import Site
from ._stream import alike, parallel, ratio, stream_factors

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

_MODEL_OUTPUT = Site("", "output", layer=0, call=0)
SMALL_LOGIT = 1 / 16  # so that a cap on the logits does not bend it


class NoReadoutError(ValueError):
    """The model's output, or the way from a site to it, cannot be established."""


@contextmanager
def _refusing_on_failure() -> Iterator[None]:
    """A model that these probes do not suit must not cost a finished profile its other results."""
    try:
        yield
    except (RuntimeError, TypeError, IndexError, AttributeError) as error:
        reason = " ".join(str(error).split())[:200]
        raise NoReadoutError(
            f"The way to this model's logits cannot be probed: {reason}"
        ) from error


def logits_of(model: Module, forward: Callable[[], object]) -> Tensor:
    (logits,) = capture(model, [_MODEL_OUTPUT], forward, lambda _, tensor: tensor.float())
    return logits


def _output_shape(anatomy: Anatomy) -> tuple[int, ...]:
    seen = anatomy.seen.get(("", "output"))
    return seen[0].shape if seen and not anatomy.root else ()


def check_classifies(model: Module, anatomy: Anatomy) -> None:
    if len(_output_shape(anatomy)) != 2:
        name = type(model).__name__
        raise NoReadoutError(f"{name} has no output head that gives a score for each class.")


def check_predicts_tokens(model: Module, anatomy: Anatomy) -> None:
    name, shape = type(model).__name__, _output_shape(anatomy)
    if len(shape) != 3 or shape[-1] != n_embeddings(model):
        raise NoReadoutError(
            f"{name} has no output head that predicts the next token from text alone. Load the "
            "model with its head, as AutoModelForCausalLM does."
        )
    first, second = probe_tokens(model)
    logits = [
        logits_of(model, partial(run_padded, model, [row]))[0, :1]
        for row in (first, np.append(first[:-1], second[0]))
    ]
    if not alike(*logits):
        raise NoReadoutError(f"{name} sees later tokens, so it does not predict the next one.")


@dataclass(frozen=True)
class Readout:
    """The direct path from a block to the logits, which passes by all later blocks."""

    model: Module
    anatomy: Anatomy
    norm: Module
    unembedding: Tensor  # (n_tokens, width), less its mean over the tokens
    gains: dict[str, Tensor]  # by block: what multiplies its MLP's output on the way to the stream
    carried: dict[str, float]  # by block: what the later ones multiply the stream by
    scale: float  # what else multiplies the logits, between the norm and the model's output

    @classmethod
    @_refusing_on_failure()
    def of(cls, model: Module, anatomy: Anatomy, n_tokens: int) -> Readout:
        """For a model that predicts the next token, whose tokenizer has ``n_tokens``."""
        norm, head, width, scale = _norm_and_head(model, anatomy)
        # A table is often padded with rows that no token has.
        unembedding = _matrix(model, head, width).T[:n_tokens]
        gains, carried = stream_factors(model, anatomy, width)
        scale *= _scale_after(model, head)
        return cls(model, anatomy, norm, unembedding - unembedding.mean(0), gains, carried, scale)

    @_refusing_on_failure()
    def directions(self, record: SiteRecord) -> Tensor:
        """A row for each neuron, whose product with ``unembedding`` is its push on each logit.

        That is for one unit of activation, in a stream whose root mean square is 1.
        """
        written, weight = self._written(record), first_weight(self.model)
        size = written.square().mean(1, keepdim=True).sqrt().clamp(min=1e-30)
        with evaluating(self.model):
            rows = (written / size).to(weight)[None]
            normed = self.norm(rows)[0].float() - self.norm(0 * rows[:, :1])[0].float()
        later = self.carried[self.anatomy.block_of(record["path"]).path]  # type: ignore[union-attr]
        return normed.to(size.device) * size * (later * self.scale)

    def _written(self, record: SiteRecord) -> Tensor:
        """What one unit of each neuron adds to the residual stream."""
        port, block = site_of(record).port, self.anatomy.block_of(record["path"])
        if record["expert"] is not None:
            raise NoReadoutError("What an expert's neurons write is not read.")
        identity = partial(require("torch").eye, device=self.unembedding.device)
        if block and port == block.residual and record["width"] == self.unembedding.shape[1]:
            return identity(record["width"])
        if block and block.mlp and block.path in self.gains:
            pre, post, out = (block.mlp.ports[name] for name in ("mlp_pre", "mlp_post", "mlp_out"))
            if port == out:
                return identity(record["width"]) * self.gains[block.path]
            if port in (pre, post) and isinstance(post, Port) and out == Port(post.path, "output"):
                down = self.model.get_submodule(post.path)
                return _matrix(self.model, down, record["width"]) * self.gains[block.path]
        raise NoReadoutError(
            f"The neurons of {record['label']} are not simply added to the residual stream, so "
            "they have no direct effect on the logits to read. Use ablate to measure their effect."
        )


def _matrix(model: Module, linear: Module, width: int) -> Tensor:
    """A linear layer's weights, with a row for each input."""
    torch, weight = require("torch"), first_weight(model)
    basis = torch.eye(width + 1, width).to(weight)  # the last row gives the bias
    with evaluating(model):
        # The stored weights serve if they act as the layer does; else it is run on every input.
        sample = linear(basis[None, -3:])[0].float()
        stored = getattr(linear, "weight", None)
        if stored is not None and stored.ndim == 2 and not stored.is_meta:
            for matrix in (stored.detach().T, stored.detach()):
                fits = matrix.shape == (width, sample.shape[1])
                if fits and alike(matrix[-2:], sample[:2] - sample[2], tolerance=1e-4):
                    return matrix.float().to(weight.device)
        outputs = linear(basis[None])[0].float()
    return (outputs[:-1] - outputs[-1]).to(weight.device)


def _norm_and_head(model: Module, anatomy: Anatomy) -> tuple[Module, Module, int, float]:
    """The two modules that give the logits, the width, and any factor between them."""
    seen, blocks = anatomy.seen, anatomy.blocks
    if blocks and isinstance(blocks[-1].residual, Port):
        last = blocks[-1].path
        width = seen[last, "output"][0].shape[-1]
        ran = [path for path, side in seen if side == "input"]
        later = [path for path in ran[ran.index(last) + 1 :] if not blocks[-1].holds(path)]
        widths = {
            path: tuple(seen[path, side][0].shape[-1:] for side in ("input", "output"))
            for path in later
            if (path, "output") in seen
        }
        heads = [path for path in widths if widths[path] == ((width,), (n_embeddings(model),))]
        norms = [model.get_submodule(p) for p in widths if widths[p] == ((width,), (width,))]
        if heads:
            site = Site(last, "output", layer=0, call=0)
            sites = [site, replace(site, path=heads[-1], capture="input")]
            run = partial(run_padded, model, [probe_tokens(model)[0]])
            stream, given = capture(model, sites, run, lambda _, tensor: tensor.clone())
            with evaluating(model):
                for norm in [require("torch").nn.Identity(), *norms]:
                    if _is_the_norm(norm, stream, given):
                        return (
                            norm,
                            model.get_submodule(heads[-1]),
                            width,
                            ratio(given, norm(stream)),
                        )
    raise NoReadoutError(
        f"In {type(model).__name__}, more than a norm and an unembedding lie between the last "
        "block and the logits."
    )


def _scale_after(model: Module, head: Module) -> float:
    """What the model multiplies its head's output by."""
    given: list[Tensor] = []

    def shrink(_: Module, args: object, output: Tensor) -> Tensor:
        given.append(output * (SMALL_LOGIT / output.abs().max().clamp(min=1e-6)))
        return given[-1].clone()

    with head.register_forward_hook(shrink):
        logits = logits_of(model, partial(run_padded, model, [probe_tokens(model)[0]]))
    if logits.numel() != given[-1].numel():
        raise NoReadoutError(f"{type(model).__name__} chooses among the outputs of its head.")
    is_used = logits.flatten() > -1e4  # some tokens may be masked
    return ratio(logits.flatten()[is_used], given[-1].flatten()[is_used.to(given[-1].device)])


def _is_the_norm(norm: Module, stream: Tensor, given: Tensor) -> bool:
    """A norm maps ``x`` and ``-x`` to either side of its bias."""
    normed, bias = norm(stream), norm(0 * stream)
    return parallel(normed, given) and alike(normed - bias, bias - norm(-stream))
