"""ContextScorer and its peers on real layers that played no part in choosing its defaults."""

import numpy as np
import pandas as pd
import torch
import transformers

from benchmarks.common import HERE, Benchmark, by_module
from benchmarks.real_layers import CONTEXT_LAYERS, GPT2, VIT, whole_layers
from benchmarks.validity.context_peers import Panel
from benchmarks.validity.word_groups import label_tokens
from skdpmi import ContextScorer, DPMIScorer, TextActivationExtractor
from skdpmi.datasets import make_concept_neurons, make_merged_neurons
from skdpmi.stats import evaluate_scores, spearman

# In full, and with --quick.
SIZES = {
    "n_neurons": (500, 20),
    "n_firing": (50, 5),
}


def measure_layer(run, model, layer, X, contexts, origins):
    """Each test's true counts and scores."""
    panel = Panel(contexts.to_numpy(), origins["source" if model == VIT else "token"])
    tests = {}
    for pool in ("selective", "all"):
        options = {"pool": pool, "random_state": 100 + layer}
        merged, k_true = make_merged_neurons(X, run.sizes.n_neurons, **options)
        matched, _ = make_merged_neurons(X, run.sizes.n_neurons, match_histograms=True, **options)
        tests[pool] = (
            k_true,
            panel.score(merged).assign(
                context_matched=panel.context.score_samples(matched),
                dpmi_matched=DPMIScorer().score_samples(matched),
                n_contexts=panel.context.describe(merged)["n_contexts"],
            ),
        )
    if model != VIT:
        concepts = label_tokens(origins["token"])
        built, k_true = make_concept_neurons(
            concepts,
            run.sizes.n_neurons,
            n_features=run.size(range(1, 6), (1, 2)),
            n_firing=run.sizes.n_firing,
            random_state=100 + layer,
        )
        counts = panel.context.describe(built)["n_contexts"]
        tests["concepts"] = k_true, panel.score(built).assign(n_contexts=counts)
    return tests


def fires_often(run, X, pool, layer):
    """Matching breaks ties at random, so it makes a rarer neuron fire on random inputs."""
    merged, _ = make_merged_neurons(X, run.sizes.n_neurons, pool=pool, random_state=100 + layer)
    strongest = np.sort(merged)[:, -ContextScorer().top_k - 1 :]
    return strongest[:, 0] < strongest[:, 5]


def mean_rho(cells):
    """Mean rho over layers and pools; neurons are resampled within each, alike for all scores."""
    rng, point, draws = np.random.default_rng(0), 0, 0
    for k_true, scores in cells:
        samples = rng.integers(len(k_true), size=(1000, len(k_true)))
        point += spearman(scores.to_numpy().T, k_true) / len(cells)
        draws += spearman(scores.to_numpy().T[:, samples], k_true[samples]) / len(cells)
    columns = {"rho": point, "lead": point[0] - point}
    for name, values in {"rho": draws, "lead": draws[0] - draws}.items():
        columns[f"{name}_low"], columns[f"{name}_high"] = np.quantile(
            values, [0.025, 0.975], axis=1
        )
    return pd.DataFrame(columns, pd.Index(cells[0][1].columns, name="scorer"))


def gpt2_scores(run, model, corpus, layers):
    """Return, by layer, the context score of each neuron of a model with GPT-2's tokenizer."""
    extractor = TextActivationExtractor(
        model,
        tokenizer=GPT2,
        site=["mlp_post", "mlp_in"],
        layers=layers,
        sampling="uniform",
        max_observations=run.size(20_000, 500),
        max_length=512,
    )
    frames = by_module(extractor.transform(run.texts(corpus)))
    pairs = zip(layers, frames, frames[len(layers) :])
    return {layer: ContextScorer().fit(contexts).score_samples(X) for layer, X, contexts in pairs}


def controls(run, layers):
    """Unmerged neurons on another corpus, random directions, and an untrained model."""
    torch.manual_seed(0)
    untrained = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=max(layers) + 1))
    untrained = gpt2_scores(run, untrained, "text", list(layers))
    other = gpt2_scores(run, GPT2, "other-text", list(layers))
    for layer, (X, contexts) in layers.items():
        scorer, rng = ContextScorer().fit(contexts), np.random.default_rng(layer)
        real = scorer.score_samples(X)
        # Random directions in the space of the neurons, and in that of the MLP's input.
        directions = {
            name: scorer.score_samples(
                rng.standard_normal((run.sizes.n_neurons, len(A)), np.float32) @ A.to_numpy()
            )
            for name, A in {"mixed_neurons": X, "input_directions": contexts}.items()
        }
        groups = {"real": real, "untrained": untrained[layer]} | directions
        row = {"layer": layer, "stability": float(spearman(real, other[layer]))}
        yield row | {
            name: np.quantile(scores, [0.25, 0.5, 0.75]) for name, scores in groups.items()
        }


def agreement_with_labels(layers, origins):
    """Return each scorer's rho and AUROC against the model-labelled counts, as a table."""
    labels = pd.read_csv(HERE / "validity" / "context_labels.csv", index_col="neuron")["n_concepts"]
    scores, truth = [], []
    for X, contexts in layers.values():
        in_layer = labels[labels.index.isin(X.index)]
        panel = Panel(contexts.to_numpy(), origins["token"])
        scores.append(panel.score(X.loc[in_layer.index].to_numpy()))
        truth += in_layer.tolist()
    return evaluate_scores(pd.concat(scores), truth).filter(regex="^(rho|auroc)")


def main():
    run = Benchmark("context", __doc__, corpora=["text", "other-text", "images"], sizes=SIZES)
    merged, untied, concepts, by_layer, counts = {}, {}, {}, [], []
    for model in run.size(CONTEXT_LAYERS, [GPT2]):
        layers, origins = whole_layers(run, model)
        cells = {"selective": [], "all": [], "concepts": []}
        for layer, frames in layers.items():
            tests = run.step(f"{model} {layer}", measure_layer, run, model, layer, *frames, origins)
            for test, (k_true, scores) in tests.items():
                cells[test].append((k_true, scores))
                by_layer.append(
                    {
                        "model": model,
                        "layer": layer,
                        "test": test,
                        "rho": spearman(scores["context"], k_true),
                    }
                )
        merged[model] = mean_rho(cells["selective"] + cells["all"])
        kept = [
            (k_true[often], scores.loc[often, ["context", "context_matched"]])
            for pool in ("selective", "all")
            for (layer, (X, _)), (k_true, scores) in zip(layers.items(), cells[pool])
            for often in [
                run.step(f"ties {model} {layer} {pool}", fires_often, run, X, pool, layer)
            ]
        ]
        untied[model] = mean_rho(kept).assign(
            share=np.mean([len(k) for k, _ in kept]) / run.sizes.n_neurons
        )
        for test in filter(cells.get, cells):
            k_true, scores = (
                np.concatenate([k for k, _ in cells[test]]),
                pd.concat([s for _, s in cells[test]]),
            )
            found = scores["n_contexts"].to_numpy()
            counts.append(
                {
                    "model": model,
                    "test": test,
                    "exact": (found == k_true).mean(),
                    "one_of_one": (found[k_true == 1] == 1).mean(),
                }
            )
            if test == "concepts":
                concepts[model] = evaluate_scores(scores, k_true).filter(regex="^(rho|auroc)")
        if model == GPT2:
            unmerged = run.step("controls", list, controls(run, layers))
            labelled = agreement_with_labels(layers, origins)
    run.save(
        {
            "n_neurons": run.sizes.n_neurons,
            "n_firing": run.sizes.n_firing,
            "layers": CONTEXT_LAYERS,
            "n_observations": run.size(20_000, 2000),
        },
        merged=pd.concat(merged, names=["model"]),
        untied=pd.concat(untied, names=["model"]),
        by_layer=by_layer,
        concepts=pd.concat(concepts, names=["model"]),
        counts=counts,
        unmerged=unmerged,
        labelled=labelled,
    )


if __name__ == "__main__":
    main()
