"""The units that were read, and their layers' activations on a whole corpus.

A unit is one end of a neuron, a random direction, or an autoencoder's latent. ``doc/readings.md``
gives the format of their files.
"""

import base64
import gzip
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import HERE
from skdpmi.corpus import list_images
from skdpmi.extraction import open_source, places_of

OWN_READINGS = Path(__file__).parent / "readings"
N_DRAWN = 150  # random neurons that are kept of each layer, with any others that were read


class Layer(NamedTuple):
    """Each array has a row for each observation of the corpus, as ``origins`` has."""

    origins: pd.DataFrame  # source, passage and position; for text also offset, id, start and stop
    inputs: np.ndarray  # the MLP's or, without one, the block's output
    values: np.ndarray  # of ``neurons``, at mlp_post or in that output
    neurons: np.ndarray

    def values_of(self, unit):
        """Return a unit's activation on every observation, negated at a negative end."""
        if unit["neuron"] is not None:
            sign = -1 if unit.get("end") == "negative" else 1
            return sign * self.values[:, self.neurons.tolist().index(unit["neuron"])]
        direction = np.frombuffer(base64.b64decode(unit["direction"]), "<f2").astype(np.float32)
        blocks = np.array_split(self.inputs, 1 + len(self.inputs) // 4096)
        values = np.concatenate([block @ direction for block in blocks]) + unit["bias"]
        if "threshold" in unit:
            return np.where(values > unit["threshold"], values, 0)
        return values

    def examples_of(self, unit):
        """The observations that a unit's readers saw."""
        if "offset" not in self.origins:
            n_positions = self.origins["position"].iloc[-1] + 1
            return np.array([e["image"] * n_positions + e["position"] for e in unit["examples"]])
        first = self.origins[self.origins["offset"] == 0]
        stops = place_keys(first["source"].to_numpy(), first["stop"].to_numpy())
        wanted = [place_keys(shown["passage"], shown["span"][1]) for shown in unit["examples"]]
        return first.index.to_numpy()[stops.searchsorted(wanted)]


def place_keys(sources, places):
    """Return one number for each place within a text, which sorts by the text first."""
    return sources * 10**6 + places


def half_of(n_documents, half, seed=0):
    """Return the indices of the documents in the random ``half`` 0 or 1."""
    return np.random.default_rng(seed).permutation(n_documents)[half::2]


def stored_direction(direction):
    return base64.b64encode(direction.astype("<f2").tobytes()).decode()


def read_units(*folders):
    units = []
    for path in (path for folder in folders for path in sorted(folder.glob("*.jsonl.gz"))):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            units += map(json.loads, lines)
    return units


def layers_of(model, wanted, corpus):
    """``wanted`` lists some neurons by layer. The model runs only if one of them is not cached."""
    content = str([path.name for path in list_images(corpus)]).encode() if corpus.is_dir() else None
    digest = hashlib.sha256(content or corpus.read_bytes()).hexdigest()[:12]
    folder = HERE / ".cache" / "layers" / f"{model.rpartition('/')[2]}@{digest}"

    def is_cached(layer):
        path = folder / f"{layer}-neurons.npy"
        return path.exists() and np.isin(wanted[layer], np.load(path)).all()

    if not all(map(is_cached, wanted)):
        _run(model, wanted, corpus, folder)
    layers = {}
    for layer in wanted:
        arrays = [
            np.load(folder / f"{layer}-{n}.npy", "r") for n in ("inputs", "values", "neurons")
        ]
        origins = pd.read_parquet(folder / "origins.parquet")
        if corpus.is_dir():  # each layer has a grid of its own
            images, positions = np.divmod(np.arange(len(arrays[0])), len(arrays[0]) // len(origins))
            origins = pd.DataFrame({"source": images, "passage": images, "position": positions})
        layers[layer] = Layer(origins, *arrays)
    return layers


def site_of(model):
    return "residual" if "resnet" in model else "mlp_post"


def kept_neurons(layer, width, wanted):
    """Return the indices of a layer's ``N_DRAWN`` random neurons, and then of the others wanted.

    The draw ignores ``wanted``, so that no result depends on which benchmark filled the cache.
    """
    drawn = np.random.default_rng(layer).permutation(width)[:N_DRAWN]
    others = np.setdiff1d(np.array(wanted, int), drawn)
    return np.concatenate([drawn, others])


def _run(model, wanted, corpus, folder):
    options = {"site": site_of(model), "layers": list(wanted), "max_observations": None}
    source = open_source(model, corpus, "text", options)
    choice = source.choice.with_describing_sites()
    describing = choice.describing
    reader, plan = source.with_choice(choice).plan(None)
    reader = reader.everywhere(plan)
    folder.mkdir(parents=True, exist_ok=True)
    images = pd.DataFrame({"source": np.unique(plan.inputs)})
    (images if corpus.is_dir() else _origins(plan)).to_parquet(folder / "origins.parquet")

    def mapped(name, kind, shape):
        return np.lib.format.open_memmap(folder / f"{name}.npy", "w+", kind, shape)

    neurons, values, inputs = [], [], []
    for layer, tap, described in zip(wanted, reader.taps, describing):
        (folder / f"{layer}-neurons.npy").unlink(missing_ok=True)
        neurons.append(kept_neurons(layer, tap.width, wanted[layer]))
        n_rows = int(places_of(reader, plan).passages(tap).starts[-1])
        values.append(mapped(f"{layer}-values", np.float32, (n_rows, len(neurons[-1]))))
        inputs.append(mapped(f"{layer}-inputs", np.float16, (n_rows, reader.taps[described].width)))
    for step in plan.steps(reader.step_size(plan)):
        observations, tensors = reader.observe(step)
        for site, chosen in enumerate(neurons):
            rows = reader.numbers(reader.taps[site], step, observations)
            values[site][rows] = tensors[site].numpy()[:, chosen]
            inputs[site][rows] = tensors[describing[site]].numpy()
    for layer, chosen in zip(wanted, neurons):  # last, since it marks the layer as whole
        np.save(folder / f"{layer}-neurons.npy", chosen)


def _origins(plan):
    passages = []
    for number, piece in enumerate(plan.pieces):
        passage, at = piece.data, piece.positions
        places = {"source": piece.input, "passage": number, "offset": passage.offset}
        places |= {"position": passage.offset + at, "id": passage.tokens[at]}
        places |= {"start": passage.spans[at, 0], "stop": passage.spans[at, 1]}
        passages.append(pd.DataFrame(places))
    return pd.concat(passages, ignore_index=True)
