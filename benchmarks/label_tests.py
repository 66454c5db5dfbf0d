"""The tests that labels.py puts to a layer. Scores see one side; the truth is the other's."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from label_peers import Panel, mixture_of
from labelled_layers import Side

from skdpmi.concepts import CLEAR, VERDICTS
from skdpmi.datasets import make_concept_neurons, make_merged_neurons
from skdpmi.sae import TopKSAE
from skdpmi.stats import partial_spearman, spearman

TOPICAL_SHARE = 0.05


class Sides(NamedTuple):
    seen: Side
    other: Side  # larger, from other documents
    again: np.ndarray  # a mask that chooses as much of ``other`` as ``seen`` has


class LayerResult(NamedTuple):
    scores: pd.DataFrame  # a row for each scorer, and a column for each test
    verdicts: pd.Series


def against_labels(scores, X_other, origins):
    """``origins`` are those of ``X_other``."""
    truth = mixture_of(origins["label"], X_other, origins["source"])
    table = pd.DataFrame({"labels": {name: spearman(scores[name], truth) for name in scores}})
    if "token_variety" not in scores:
        return table
    variety = scores["token_variety"]
    table["given_variety"] = [partial_spearman(scores[n], truth, variety)["rho"] for n in scores]
    # A topic has words of every class. What marks its neuron is that it keeps to a few genres.
    genres = mixture_of(origins["genre"], X_other, origins["source"])
    is_topical = genres <= np.quantile(genres, TOPICAL_SHARE)
    table["genres"] = [spearman(scores[name], genres) for name in scores]
    table["rank_of_topical"] = scores.rank(pct=True)[is_topical].mean()
    return table


def shares(described, prefix):
    verdicts = described["verdict"]
    found = {f"{prefix}_{verdict}": (verdicts == verdict).mean() for verdict in VERDICTS}
    is_clear = (verdicts == "several") & (described["clarity"] >= CLEAR)
    return found | {f"{prefix}_clearly_several": is_clear.mean()}


def judge_layer(sides, layer, n_neurons, n_built):
    seen, again = sides.seen, sides.other.take(sides.again)
    panel, second_panel = Panel(seen, layer), Panel(again, layer)
    rows = np.random.default_rng(layer).permutation(len(seen.neurons[layer]))[:n_neurons]
    X, X_again = seen.neurons[layer][rows], again.neurons[layer][rows]

    scores, second_scores = panel.score(X), second_panel.score(X_again)
    table = against_labels(scores, sides.other.neurons[layer][rows], sides.other.origins)
    table["stability"] = [spearman(scores[name], second_scores[name]) for name in scores]
    merged, k_true = make_merged_neurons(seen.neurons[layer], n_built, random_state=100 + layer)
    merged_scores = panel.score(merged)
    table["merged"] = [spearman(merged_scores[name], k_true) for name in scores]

    first = panel.concept.describe(seen.neurons[layer])
    second = second_panel.concept.describe(again.neurons[layer])
    verdicts = compare_sides(first, second) | shares(first, "neurons") | shares(second, "again")
    verdicts |= shares(panel.concept.random_directions_, "directions")
    verdicts |= built_verdicts(panel.concept, seen.origins["label"], n_built, seed=100 + layer)
    return LayerResult(table, pd.Series(verdicts))


def compare_sides(first, second):
    """Of two descriptions of the same neurons."""
    judged = (first["verdict"] != "rare") & (second["verdict"] != "rare")
    gap = (first["polysemanticity"] - second["polysemanticity"]).abs()
    error = np.hypot(first["polysemanticity_error"], second["polysemanticity_error"])
    same = first["verdict"] == second["verdict"]
    return {
        "n_neurons": len(first),
        "same_verdict": same.mean(),
        "same_by_chance": sum(
            (first["verdict"] == v).mean() * (second["verdict"] == v).mean() for v in VERDICTS
        ),
        "same_if_clear": same[first["clarity"] >= CLEAR].mean(),
        "within_error": (gap <= 1.96 * error)[judged].mean(),
        "median_score": first["polysemanticity"].median(),
        "below_directions": (first["random_quantile"] < 0.05)[judged].mean(),
    }


def built_verdicts(scorer, labels, n_neurons, seed):
    """How often neurons that were built to deserve a verdict get it."""
    rng = np.random.default_rng(seed)
    n_firing = min(100, len(labels) // 50)

    def from_classes(counts):
        classes = labels.mask(labels == "").to_numpy()
        options = {"n_features": counts, "n_firing": n_firing, "random_state": seed}
        return make_concept_neurons(classes, n_neurons, **options)[0]

    def at_random(n_inputs):
        X = np.zeros((n_neurons, len(labels)), np.float32)
        for row in X:
            row[rng.choice(len(row), n_inputs, replace=False)] = rng.uniform(0.5, 1.5, n_inputs)
        return X

    built = {
        "one": from_classes([1]),
        "several": from_classes([2, 3]),
        "diffuse": at_random(n_firing),
        "rare": at_random(4),
    }
    return {
        f"built_{verdict}": (scorer.describe(X)["verdict"] == verdict).mean()
        for verdict, X in built.items()
    }


def with_latents(sides, layer, n_steps):
    """The same sides, with the latents of an SAE of the MLP's input in place of the neurons."""
    training = np.hstack([side.inputs[layer] for side in sides[:2]]).T
    sae = TopKSAE(2048, k=16, select="value", n_steps=n_steps).fit(training)
    seen, other = (np.ascontiguousarray(sae.transform(s.inputs[layer].T).T) for s in sides[:2])
    # The truth needs enough firings to fill a latent's strongest 0.5%.
    is_common = (other > 0).mean(axis=1) >= 0.005
    return Sides(
        sides.seen._replace(neurons={layer: seen[is_common]}),
        sides.other._replace(neurons={layer: other[is_common]}),
        sides.again,
    )
