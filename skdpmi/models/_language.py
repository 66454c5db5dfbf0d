"""Run a language model on rows of token ids."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._utils import like
from ._loading import first_weight
from ._probe._towers import arguments_of, towers

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

PROBE_LENGTH = 11
UNLIMITED = 10**9
_CONTEXTS = ("max_position_embeddings", "n_positions", "max_seq_len", "n_ctx")


def n_embeddings(tower: Module) -> int:
    sizes = [
        module.num_embeddings for module in tower.modules() if hasattr(module, "num_embeddings")
    ]
    stated = getattr(getattr(tower, "config", None), "vocab_size", 0)
    if stated in sizes:  # a table of positions may be the larger one
        return stated
    return max(sizes, default=getattr(getattr(tower, "cfg", None), "d_vocab", 2**31))


def stated_context(tower: Module) -> int:
    configs = [getattr(tower, name, None) for name in ("config", "cfg")]
    configs.append(getattr(configs[0], "text_config", None))
    stated = [getattr(config, name, None) for config in configs for name in _CONTEXTS]
    return next((n for n in stated if isinstance(n, int) and n > 0), UNLIMITED)


def probe_tokens(model: Module) -> np.ndarray:
    """Two rows of ids that mean nothing special to the model."""
    tower = model.get_submodule(towers(model, "text")[0])
    settings = getattr(getattr(tower, "config", None), "__dict__", {})
    special = [value for name, value in settings.items() if "token_i" in name]
    ids = [i for i in range(min(n_embeddings(tower), 1100)) if i not in special]
    length = min(PROBE_LENGTH, stated_context(tower))
    return np.resize(ids[:-100:-3], (2, length))


def run_tokens(tower: Module, tokens: Tensor, mask: Tensor | None = None) -> None:
    arguments = arguments_of(tower)
    takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
    options: dict[str, object] = {}
    if "attention_mask" in arguments or takes_any:
        options["attention_mask"] = tokens.new_ones(tokens.shape) if mask is None else mask
    caches = getattr(getattr(tower, "config", None), "use_cache", False)
    if caches and ("use_cache" in arguments or takes_any):
        options["use_cache"] = False
    if "input_ids" in arguments or next(iter(arguments), "") in ("args", "kwargs"):
        tower(input_ids=tokens, **options)
    else:
        tower(tokens, **options)


def run_padded(tower: Module, rows: list[np.ndarray]) -> None:
    # Padding on the right leaves every real token's position alone.
    tokens, mask = np.zeros((2, len(rows), len(rows[0])), np.int64)
    for number, row in enumerate(rows):
        tokens[number, : len(row)], mask[number, : len(row)] = row, 1
    weight = first_weight(tower)
    run_tokens(tower, like(tokens, weight), like(mask, weight))
