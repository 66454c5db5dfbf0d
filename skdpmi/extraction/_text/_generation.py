"""Sample a corpus from a causal language model itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from tqdm.auto import tqdm

from ..._utils import require, to_numpy
from ...corpus import TokenIds
from ...models import evaluating, first_weight
from ._passages import DIVERSE_MAX_LENGTH
from ._runner import TextRunner

if TYPE_CHECKING:
    from torch import Tensor

# The batch is fixed, because the random numbers that a text gets depend on it.
BATCH, TOP_K = 64, 100
MAX_TOKENS = 10_000_000


class Generation(NamedTuple):
    """All that a sampled corpus depends on, beside the model."""

    n_tokens: int
    length: int  # the most tokens in a text, with the one that it starts from
    top_k: int
    seed: int

    def title(self) -> str:
        return f"text that the model itself generated (seed {self.seed})"


def why_not_generated(runner: TextRunner, n_tokens: int | None) -> str:
    """Empty if the model can write such a corpus."""
    model = runner.model
    can_generate = getattr(model, "can_generate", lambda: False)() and not runner.anatomy.hook_paths
    if not can_generate or model.config.is_encoder_decoder:
        return (
            f"generate needs a causal language model of transformers with its head, and "
            f"{type(model).__name__} is none. Give it a corpus."
        )
    if n_tokens is None or n_tokens > MAX_TOKENS or runner.options.pooling:
        return (
            f"generate makes max_observations tokens, so it needs a number up to {MAX_TOKENS:,}, "
            "and no pooling."
        )
    if _start_of(runner) is None:
        return "This tokenizer has no token for the start of a text to generate from."
    return ""


def _start_of(runner: TextRunner) -> int | None:
    tokenizer = runner.tokenizer
    starts = tokenizer.bos_token_id, getattr(runner.model.config, "bos_token_id", None)
    return next((i for i in (*starts, tokenizer.eos_token_id) if i is not None), None)


def generation_for(runner: TextRunner, n_tokens: int) -> Generation:
    options = runner.options
    length = min(options.max_length or DIVERSE_MAX_LENGTH, runner.n_positions())
    return Generation(n_tokens, length, TOP_K, int(options.random_state))


def generated(runner: TextRunner, generation: Generation, verbose: bool) -> Iterator[TokenIds]:
    """Texts from the start-of-text token to the end-of-text token, until there are enough."""
    tokenizer, start = runner.tokenizer, cast(int, _start_of(runner))
    seeds, n_made = np.random.default_rng([generation.seed, 3]), 0
    with tqdm(
        desc="generate", total=generation.n_tokens, unit=" tokens", disable=not verbose
    ) as bar:
        while n_made < generation.n_tokens:
            n_texts = min(BATCH, (generation.n_tokens - n_made) // (generation.length - 1) + 1)
            # No id beyond the tokenizer's can be shown, though a model may have spare rows.
            spare = list(range(len(tokenizer), runner.n_embeddings()))
            settings = {"eos_token_id": tokenizer.eos_token_id, "suppress_tokens": spare or None}
            seed = int(seeds.integers(2**63))
            for row in _sample(runner, generation, start, n_texts, seed, settings):
                ends = np.flatnonzero(row[1:] == tokenizer.eos_token_id)
                ids = row[: 1 + ends[0]] if len(ends) else row
                n_made += len(ids) - 1
                bar.update(min(n_made, generation.n_tokens) - bar.n)
                yield TokenIds(ids, is_masked=True)


def _sample(
    runner: TextRunner, generation: Generation, start: int, n_texts: int, seed: int, settings: dict
) -> np.ndarray:
    torch, device = require("torch"), first_weight(runner.model).device
    prompt = torch.full((n_texts, 1), start, device=device)
    n_new = generation.length - 1

    def draw(_: Tensor, scores: Tensor) -> Tensor:
        """Makes the drawn token the likeliest. transformers draws from all, which is slow."""
        best, tokens = scores.topk(min(generation.top_k, scores.shape[1]))
        return scores.scatter(1, tokens.gather(1, torch.multinomial(best.softmax(1), 1)), torch.inf)

    with evaluating(runner.model), torch.random.fork_rng():
        torch.manual_seed(seed)
        # Each setting is given, so that none comes from the checkpoint's own defaults.
        rows = runner.model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            logits_processor=[draw],
            num_beams=1,
            repetition_penalty=1.0,
            min_new_tokens=n_new // 2,
            max_new_tokens=n_new,
            pad_token_id=start if settings["eos_token_id"] is None else settings["eos_token_id"],
            **settings,
        )
    return to_numpy(rows)
