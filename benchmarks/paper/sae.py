"""Table 4: does giving more latents to high-scoring neurons help a sparse autoencoder?"""

import json

import numpy as np
import pandas as pd

from benchmarks.common import HERE, Benchmark, mean_interval, solvers
from benchmarks.real_layers import GPT2
from skdpmi import ContextScorer, TextActivationExtractor, neuron_rows, profile
from skdpmi.sae import BudgetedSAE, TopKSAE

ALLOCATIONS = {"uniform": (0.25, 0.25, 0.25, 0.25), "guided": (0.15, 0.20, 0.25, 0.40)}


def activations(run, parameters, corpus, n):
    """Return the chosen neurons on ``n`` tokens of the named corpus, as (n, n_neurons)."""
    extractor = TextActivationExtractor(
        GPT2,
        site=parameters["site"],
        layers=[parameters["layer"]],
        rows="inputs",
        sampling="uniform",
        max_observations=n,
        neurons_per_layer=parameters["n_neurons"],
    )
    return np.ascontiguousarray(extractor.transform(run.texts(corpus)))


def neuron_scores(scorer, training, n_scored):
    sample = np.random.default_rng(0).permutation(len(training))[:n_scored]
    X = neuron_rows(training[sample]).to_numpy()
    return scorer.fit(X).score_samples(X)


def polysemanticity(run, parameters):
    """Return a profile's score of each neuron, as (n_neurons,). The same seed draws the same ones.

    A rare neuron has NaN, and ``BudgetedSAE`` spreads those evenly over its groups.
    """
    result = profile(
        GPT2,
        run.texts(),
        site=parameters["site"],
        layers=[parameters["layer"]],
        neurons_per_layer=parameters["n_neurons"],
        sampling="diverse",
        max_observations=run.size(parameters["n_scored"]["polysemanticity"], 600),
        measurements="concepts",
        n_jobs=run.jobs,
    )
    return result.scores["polysemanticity"].to_numpy()


def add_arguments(parser):
    parser.add_argument("--only", help="run this grouping alone, and keep the others' results")


def train_and_judge(run, parameters, training, held_out, scores, shares, seed):
    sae = BudgetedSAE(
        scores,
        n_latents=parameters["n_latents"],
        shares=shares,
        sae=TopKSAE(n_steps=parameters["n_steps"]),
        n_jobs=run.size(run.jobs, 1),
        random_state=seed,
    ).fit(training)
    table = sae.describe(held_out).rename(index=lambda group: f"Q{group + 1}")
    table.loc["overall", ["r2", "dead_share"]] = sae.score(held_out), sae.dead_share(held_out)
    return table[["r2", "dead_share"]]


def main():
    run = Benchmark("sae", __doc__, corpora=["text", "held-out"], add_arguments=add_arguments)
    parameters = {
        "model": GPT2,
        "site": "mlp_post",
        "layer": 6,
        "n_neurons": run.size(768, 48),
        "n_training": run.size(200_000, 600),
        "n_held_out": run.size(50_000, 300),
        "n_latents": run.size(2048, 128),
        "n_steps": run.size(5000, 20),
        "n_seeds": run.size(3, 2),
        "n_scored": {
            "dpmi_converged": 200_000,
            "dpmi_paper": 5000,
            "context": 20_000,
            "polysemanticity": 20_000,
        },
    }
    training = run.step("training", activations, run, parameters, "text", parameters["n_training"])
    held_out = run.step(
        "held out", activations, run, parameters, "held-out", parameters["n_held_out"]
    )
    scorers = solvers(run.jobs) | {"context": ContextScorer(n_jobs=run.jobs)}
    groupings = {
        name: run.step(name, neuron_scores, scorer, training, parameters["n_scored"][name])
        for name, scorer in scorers.items()
        if run.args.only in (None, name)
    }
    groupings["polysemanticity"] = run.step("polysemanticity", polysemanticity, run, parameters)
    groupings["random"] = np.zeros(training.shape[1])  # ties fall at random, anew for each seed
    rows = []
    if run.args.only:
        groupings = {run.args.only: groupings[run.args.only]}
        earlier = json.loads((HERE / "results" / "sae.json").read_text())["results"]["table"]
        rows = [row for row in earlier if row["grouping"] != run.args.only]
    runs = pd.concat(
        {
            (name, seed, allocation): run.step(
                f"{name} {allocation} {seed}",
                train_and_judge,
                run,
                parameters,
                training,
                held_out,
                scores,
                shares,
                seed,
            )
            for seed in range(parameters["n_seeds"])
            for name, scores in groupings.items()
            for allocation, shares in ALLOCATIONS.items()
        },
        names=["grouping", "seed", "allocation"],
    ).unstack("allocation")

    for (grouping, group), seeds in runs.groupby(["grouping", "group"], sort=False):
        means = {
            f"{measure}_{allocation}": value
            for (measure, allocation), value in seeds.mean().items()
        }
        gain = mean_interval(seeds["r2", "guided"] - seeds["r2", "uniform"])
        gain = {key.replace("mean", "gain"): value for key, value in gain.items()}
        rows.append({"grouping": grouping, "group": group} | means | gain)
    run.save(parameters, table=rows)


if __name__ == "__main__":
    main()
