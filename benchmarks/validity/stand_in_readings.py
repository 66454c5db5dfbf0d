"""For --quick: a small corpus, and made-up readings that mean nothing."""

import numpy as np

from benchmarks.real_layers import GPT2
from benchmarks.stand_in_texts import python_reference
from benchmarks.validity.sheets import drawn_examples
from benchmarks.validity.units import layers_of


def stand_ins(folder):
    corpus, rng, units = folder / "short-texts.txt", np.random.default_rng(0), []
    corpus.write_text("\n".join(text[:30] for text in python_reference()[:700]), "utf-8")
    for model in (GPT2, "distilbert/distilgpt2"):
        layer = layers_of(model, {0: []}, corpus)[0]
        for number, neuron in enumerate(layer.neurons[:9].tolist()):
            unit = {"model": model, "layer": 0, "neuron": neuron}
            concepts = [{"examples": [3 * k, 3 * k + 1, 3 * k + 2]} for k in range(number % 3)]
            reading = {"verdict": ("none", "one", "several")[number % 3], "concepts": concepts}
            examples = drawn_examples(layer, layer.values_of(unit), rng)
            units.append(unit | {"examples": examples, "readings": [reading, reading]})
    return corpus, units
