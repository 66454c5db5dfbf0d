"""ConceptScorer and its peers against people's labels: SemCor's senses, and ImageNet's families.

Nothing in the verdict was fitted on these labels. Only SemCor's odd-numbered documents are read.
"""

import numpy as np
import pandas as pd

from benchmarks.common import Benchmark, by_module
from benchmarks.real_layers import PYTHIA, RESNET, VIT
from benchmarks.validity.label_peers import mixture_of
from benchmarks.validity.label_tests import (
    Sides,
    draw_trials,
    fitted,
    judge_layer,
    peer_scores,
    polysemanticity,
    rho_by_scorer,
    with_latents,
)
from benchmarks.validity.labelled_corpora import (
    read_families,
    read_semcor,
    stand_in_pictures,
    stand_in_texts,
)
from benchmarks.validity.labelled_layers import TEXT_LAYERS, text_side
from skdpmi import ContextScorer, ImageActivationExtractor, profile
from skdpmi.stats import compare_groups

# In full, and with --quick.
SIZES = {
    "n_seen": (20_000, 1500),
    "n_other": (40_000, 2000),
    "n_neurons": (500, 12),
    "n_built": (200, 10),
    "n_sae_steps": (1500, 5),
}
SAE_LAYER = 3
IMAGE_LAYERS = {VIT: (2, 6, 10), RESNET: (4, 9, 14)}
# The site of the channels, and then any other that describes their inputs. A ResNet has no MLP.
IMAGE_SITES = {VIT: ["mlp_pre", "mlp_in"], RESNET: ["residual"]}
N_POSITIONS = 20_000  # of the images that the scores see
STRONG_IMAGES = 0.03
COMPARED = ["dpmi", "context", "polysemanticity"]


def text_sides(run, model, texts, *, trained=True):
    layers = run.size(TEXT_LAYERS[model], (0, SAE_LAYER))
    seen = text_side(model, texts[::2], run.sizes.n_seen, layers, trained=trained)
    other = text_side(model, texts[1::2], run.sizes.n_other, layers, trained=trained)
    # Whole passages, spread over the documents as in a diverse sample.
    origins = other.origins.assign(passage=other.origins["position"] // 128)
    turns = origins.groupby("source")["passage"].rank(method="dense")
    return Sides(seen, other, (turns.rank(method="first") <= len(seen.origins)).to_numpy())


def context_scores(model, images):
    """Return a Series of the context score of every channel of the chosen layers, by its label."""
    layers = IMAGE_LAYERS[model]
    extractor = ImageActivationExtractor(
        model, site=IMAGE_SITES[model], layers=layers, max_observations=N_POSITIONS
    )
    frames = by_module(extractor.transform(images))
    scores = []
    for channels, inputs in zip(frames[: len(layers)], frames[-len(layers) :]):
        scorer = ContextScorer().fit(inputs)
        scores.append(pd.Series(scorer.score_samples(channels), channels.index))
    return pd.concat(scores)


def judge_channels(model, pictures, n_neurons):
    """Return a row for each sampled channel: its layer, the compared scores, and the ``truth``.

    The scores see half of the images. The truth is the mixture of families in the others.
    """
    options = {
        "site": IMAGE_SITES[model][0],
        "layers": IMAGE_LAYERS[model],
        "neurons_per_layer": n_neurons,
    }
    seen = [picture.source for picture in pictures[::2]]
    other = [picture.source for picture in pictures[1::2]]
    scores = profile(model, seen, max_observations=N_POSITIONS, **options).scores
    scores = scores.assign(context=context_scores(model, seen).loc[scores.index])

    peaks = ImageActivationExtractor(model, pooling="max", **options).transform(other)
    families = np.array([picture.family for picture in pictures[1::2]])
    truth = mixture_of(families, peaks.to_numpy(), np.arange(len(other)), STRONG_IMAGES)
    return scores[["layer", *COMPARED]].assign(truth=truth)


def neuron_scores(run, sides, layer, peers):
    """Return the compared scores of a layer's sampled neurons, with a row for each."""
    trials, _, _ = draw_trials(sides, layer, run.sizes.n_neurons, run.sizes.n_built)
    scores = polysemanticity(fitted(sides.seen, layer), trials.seen)
    return peers.seen[["dpmi", "context"]].assign(polysemanticity=scores)


def modalities(neurons):
    """Return the paper's comparison of language with vision, with a row for each scorer.

    ``neurons`` has a table for each model and layer. Rare neurons are left out for all scorers.
    """
    kinds = dict.fromkeys(TEXT_LAYERS, "language") | dict.fromkeys(IMAGE_LAYERS, "vision")
    table = pd.concat(neurons, names=["model", "layer"]).query("layer > 0").dropna()
    modality = table.index.get_level_values("model").map(kinds)
    table, modality = table[modality.notna()], modality.dropna()
    return pd.concat(
        {name: compare_groups(table[name], modality) for name in table}, names=["scorer"]
    )


def judge_layers(run, name, sides):
    sizes = run.sizes.n_neurons, run.sizes.n_built
    results = {}
    for layer in sides.seen.neurons:
        peers = run.step(f"peers in {name} {layer}", peer_scores, sides, layer, *sizes)
        judged = run.step(f"{name} {layer}", judge_layer, sides, layer, peers, *sizes)
        neurons = run.step(f"scores in {name} {layer}", neuron_scores, run, sides, layer, peers)
        results[name, layer] = judged, neurons
    return results


def main():
    """Judge the layers of the language models and of the vision models, and save the results."""
    run = Benchmark("labels", __doc__, corpora=["semcor", "images", "families"], sizes=SIZES)
    semcor, images, families = run.corpora.values()
    texts = read_semcor(semcor)[1::2] if semcor else stand_in_texts()
    pictures = read_families(images, families) if families else stand_in_pictures()

    results = {}
    for model in run.size(TEXT_LAYERS, [PYTHIA]):
        sides = run.step(f"activations of {model}", text_sides, run, model, texts)
        results |= judge_layers(run, model, sides)
        if model == PYTHIA:
            latents = run.step("latents", with_latents, sides, SAE_LAYER, run.sizes.n_sae_steps)
            results |= judge_layers(run, "latents", latents)
    sides = run.step("activations of untrained", text_sides, run, PYTHIA, texts, trained=False)
    results |= judge_layers(run, "untrained", sides)
    neurons = {key: table for key, (_, table) in results.items()}

    rhos_with_families = {}
    for model in run.size(IMAGE_LAYERS, [RESNET]):
        found = run.step(
            f"channels of {model}", judge_channels, model, pictures, run.sizes.n_neurons
        )
        for layer, channels in found.groupby("layer"):
            neurons[model, layer] = channels[COMPARED]
            rhos_with_families[model, layer] = rho_by_scorer(channels[COMPARED], channels["truth"])

    scores = {key: judged.scores for key, (judged, _) in results.items()}
    verdicts = pd.DataFrame({key: judged.verdicts for key, (judged, _) in results.items()}).T
    run.save(
        vars(run.sizes) | {"n_texts": len(texts), "n_pictures": len(pictures)},
        scores=pd.concat(scores, names=["model", "layer", "scorer"]),
        verdicts=verdicts.rename_axis(["model", "layer"]),
        families=pd.DataFrame(rhos_with_families).T.rename_axis(["model", "layer"]),
        modalities=modalities(neurons),
    )


if __name__ == "__main__":
    main()
