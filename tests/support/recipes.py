"""The runs behind ``tests/released``. Their inputs depend on no library's default seeds.

To pin a new format, run ``python tests/support/recipes.py tests/released/version-N``. The
checkpoint in ``tests/released/unfinished`` is of today's version, and ``stop_midway`` writes it.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image, ImageDraw

import skdpmi

TOPICS = [
    "river lake shore boat harbour tide island bridge",
    "bread cheese soup apple honey pepper kitchen supper",
    "violin drum choir melody concert piano tune singer",
    "monday april winter noon decade evening autumn hour",
]
SCORERS = sorted(name for name in skdpmi.__all__ if name.endswith("Scorer"))
# The stored splitter's parts are kept for this many of its inputs.
N_SPLIT = 24


def with_fixed_weights(model):
    """Return the model in evaluation mode, with weights from a fixed seed."""
    rng = np.random.RandomState(0)
    for _, weight in sorted(model.named_parameters()):
        weight.data = torch.tensor(rng.normal(0, 0.4, weight.shape), dtype=torch.float32)
    return model.eval()


def text_run():
    """Return the arguments of a profile of a tiny GPT-2, on texts of four topics."""
    words = [topic.split() for topic in TOPICS]
    vocabulary = {word: i for i, word in enumerate(["<unk>", *" ".join(TOPICS).split()])}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    config = transformers.GPT2Config(
        vocab_size=len(vocabulary),
        n_positions=32,
        n_embd=16,
        n_inner=6,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
    )
    rng = np.random.RandomState(1)
    return {
        "model": with_fixed_weights(transformers.GPT2LMHeadModel(config)),
        "inputs": [" ".join(rng.choice(words[i % 4], 25)) for i in range(40)],
        "tokenizer": transformers.PreTrainedTokenizerFast(tokenizer_object=backend),
        "halves": True,
    }


def drawn_shape(number):
    """Return a small image of a disc or a square, whose place and colour follow its number."""
    image = Image.new("RGB", (32, 32), "white")
    draw = ImageDraw.Draw(image)
    left, top = 2 + number % 5 * 3, 2 + number % 7 * 2
    colour = (40 + 9 * number, 250 - 10 * number, 90 * (number % 3))
    shape = draw.ellipse if number % 2 else draw.rectangle
    shape((left, top, left + 12, top + 12), fill=colour)
    return image


def to_pixels(image):
    """Return an image as a tensor of (3, height, width), from 0 to 1."""
    return torch.tensor(np.array(image) / 255, dtype=torch.float32).permute(2, 0, 1)


def image_run():
    """Return the arguments of a profile of one convolution, on drawn shapes."""
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 6, 8, stride=6), torch.nn.ReLU())
    return {
        "model": with_fixed_weights(model),
        "inputs": [drawn_shape(number) for number in range(12)],
        "preprocess": to_pixels,
        "site": "0",
    }


def latent_run():
    """Return the arguments of a profile of an encoder's latents, on an array."""
    encoder = with_fixed_weights(torch.nn.Sequential(torch.nn.Linear(8, 5), torch.nn.ReLU()))
    return {
        "model": with_fixed_weights(torch.nn.Sequential(torch.nn.Linear(4, 8))),
        "inputs": np.random.RandomState(2).normal(size=(600, 4)).astype(np.float32),
        "site": "0",
        "encode": encoder,
        "scorer": skdpmi.DPMIScorer(observations="active"),
    }


def long_run():
    """Return the arguments of a profile in five steps, so that it can be stopped midway."""
    return {
        "model": torch.nn.Sequential(torch.nn.Identity()),
        "inputs": np.random.RandomState(3).lognormal(size=(9000, 2)).astype(np.float32),
        "site": "0",
    }


RUNS = {"text": text_run, "image": image_run, "latent": latent_run}


def stop_midway(run, out):
    """Interrupt a profile with the arguments ``run``, so that ``out`` holds its checkpoint."""
    calls = iter(range(10**6))

    def interrupt(*_):
        if next(calls) == 100:
            raise KeyboardInterrupt

    with run["model"].register_forward_pre_hook(interrupt), suppress(KeyboardInterrupt):
        skdpmi.profile(**run, out=out)


def golden_scores(name):
    """Return one scorer's results on neurons that fire on one to four of twelve topics."""
    rng = np.random.RandomState(4)
    topic = np.arange(1200) % 12
    units = rng.normal(size=(40, 12))[:, topic] + rng.normal(size=(40, 1200))
    levels = rng.uniform(2, 9, 12)[topic]
    fires = topic < np.arange(1, 5)[:, None]
    neurons = np.where(fires, levels, 0) + rng.normal(size=(4, 1200))
    return getattr(skdpmi, name)().fit(units).score_samples(neurons).tolist()


def splitter_inputs():
    """Return (1200, 61): sixty units that describe the inputs, and a neuron for two topics."""
    rng = np.random.RandomState(5)
    topic = np.arange(1200) % 12
    units = rng.normal(size=(12, 60))[topic] + rng.normal(size=(1200, 60))
    neuron = np.where(topic < 2, rng.uniform(1, 2, 1200), 0)
    return np.column_stack([units, neuron])


def write_fixtures(folder):
    """Write all that is kept of one format to a folder."""
    for name, run in RUNS.items():
        result = skdpmi.profile(**run(), out=folder / name)
        examples = result.examples(result.scores.index[1]).drop(
            columns="thumbnail", errors="ignore"
        )
        examples.to_csv(folder / f"{name}-examples.csv")
    X = splitter_inputs()
    splitter = skdpmi.NeuronSplitter(context=slice(60), neurons=60).fit(X)
    splitter.save(folder / "splitter.npz")
    np.save(folder / "parts.npy", splitter.transform(X[:N_SPLIT]))
    scores = {name: golden_scores(name) for name in SCORERS}
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
