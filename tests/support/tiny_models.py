"""Tiny random models of transformers, and plain hooks to compare the extractors with."""

import numpy as np
import tokenizers
import torch
import transformers as hf

from skdpmi import TextActivationExtractor

HIDDEN = 40
SIZES = {
    "hidden_size": 16,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}
TEXT = SIZES | {"vocab_size": 64, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8}
WORDS = ["<s>", "<pad>", "</s>", "<unk>", "<turn>", *(f"w{i}" for i in range(59))]
TEXTS = ["w3 w1 w4 w1 w5", "w9 w2 w6 w5 w3 w5 w8 w9 w7", "w27 w18 w28 w18 w28 w45 w9"]


def word_tokenizer(template="$A"):
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    backend.add_special_tokens(WORDS[:5])
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    named = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **named)


def tiny(kind, sizes=DECODER, auto=hf.AutoModel, **changes):
    torch.manual_seed(0)
    return auto.from_config(hf.AutoConfig.for_model(kind, **sizes | changes)).eval()


def hooked(module, run, side="output"):
    """The first tensor at one side of a module."""
    seen = []

    def keep(_, *values):
        value = values[-1]
        seen.append((value[0] if isinstance(value, tuple) else value).clone())

    hook = module.register_forward_pre_hook if side == "input" else module.register_forward_hook
    with hook(keep), torch.no_grad():
        run()
    return seen[0]


def ids_of(text):
    return torch.tensor([[WORDS.index(word) for word in text.split()]])


def by_token(model, module, side="output", texts=TEXTS):
    """One row for each token, with each text run alone."""
    runs = [lambda text=text: model(ids_of(text)) for text in texts]
    return torch.cat([hooked(module, run, side).flatten(0, -2) for run in runs])


def read(model, texts=TEXTS, **options):
    usual = {"tokenizer": word_tokenizer(), "keep_special": True, "rows": "inputs"}
    return TextActivationExtractor(model, **usual | options).transform(texts)


def assert_close(found, expected, atol=2e-4):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=1e-3, atol=atol)
