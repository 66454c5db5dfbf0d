"""Figure 3 and Tables 11 and 12: language against vision, depth trends, and TwoNN."""

import pandas as pd
from scipy import stats

from benchmarks.common import Benchmark, mean_interval, solvers
from benchmarks.real_layers import ARCHITECTURES, GPT2, RESNET, sampled_sites
from skdpmi import ContextScorer, TwoNNScorer
from skdpmi.stats import compare_groups, depth_trend, partial_spearman

SCORES = ["dpmi_converged", "dpmi_paper", "context"]


def score_layer(run, X):
    columns = {"twonn": TwoNNScorer().score_samples(X)}
    for name, scorer in solvers(run.jobs).items():
        described = scorer.describe(X)
        columns |= {name: described["dpmi"], f"count of {name}": described["n_components"]}
    # The layer's sampled neurons describe its inputs, which works alike for every architecture.
    return pd.DataFrame(columns | {"context": ContextScorer().fit(X).score_samples(X)})


def score_model(run, model, sites):
    """Return a list of tables of a model's scores, one for each layer and protocol.

    ``sites`` is what ``sampled_sites`` gave. A protocol is a choice of site in all models.
    """
    modality, n_blocks, _, published_site = ARCHITECTURES[model]
    tables = []
    for site, layers in sites.items():
        protocols = []
        if site != "out":  # which is read only where the paper read it
            protocols.append(site)
        if site == published_site:
            protocols.append("published")
        for layer, X in layers.items():
            table = run.step(f"{model} {site} {layer}", score_layer, run, X)
            table = table.assign(
                model=model, modality=modality, layer=layer, depth=layer / n_blocks
            )
            tables += [table.assign(protocol=protocol) for protocol in protocols]
    return tables


def model_statistics(neurons, score):
    """Return a dict of one score's mean and trend with depth and, for DPMI, its rho with TwoNN."""
    scores = neurons[score]
    by_layer = scores.groupby(neurons["depth"]).mean()
    row = mean_interval(by_layer) | dict(depth_trend(scores, neurons["depth"]))
    if score != "context":
        partial = partial_spearman(scores, neurons["twonn"], neurons[f"count of {score}"])
        row["twonn_rho"] = stats.spearmanr(scores, neurons["twonn"])[0]
        row |= dict(partial.add_prefix("partial_"))
    return row


def main():
    """Score every model that can be loaded, and save the comparisons."""
    run = Benchmark("architectures", __doc__, corpora=["text", "images"])
    parts, not_run = [], []
    for model in run.size(ARCHITECTURES, [GPT2, RESNET]):
        try:
            sites = sampled_sites(run, model)
        except ValueError as error:
            if "Could not load" not in str(error):
                raise
            print(error)
            not_run.append(model)
            continue
        parts += score_model(run, model, sites)
    neurons = pd.concat(parts, ignore_index=True)

    modalities, models, profiles = {}, [], []
    for protocol, table in neurons.groupby("protocol", sort=False):
        for score in SCORES:
            modalities[protocol, score] = compare_groups(table[score], table["modality"])
            for model, of_model in table.groupby("model", sort=False):
                by_layer = of_model.groupby("depth")[score].mean()
                key = {"protocol": protocol, "scorer": score, "model": model}
                profiles.append(
                    key | {"depths": by_layer.index.tolist(), "means": by_layer.tolist()}
                )
                models.append(key | model_statistics(of_model, score))
    run.save(
        {
            "n_observations": run.size(5000, 200),
            "n_layers": 6,
            "neurons_per_layer": run.size(128, 6),
        },
        not_run=not_run,
        modalities=pd.concat(modalities, names=["protocol", "scorer"]),
        models=models,
        profiles=profiles,
    )


if __name__ == "__main__":
    main()
