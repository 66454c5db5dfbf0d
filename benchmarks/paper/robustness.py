"""Tables 18 to 20, the failure modes of appendix I, and the Monte Carlo error of A.4."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.common import Benchmark, by_module, mean_interval, solvers
from benchmarks.paper.toys import GENERATORS, layer_by_layer, make_toy
from benchmarks.real_layers import gpt2_neurons
from skdpmi import ContextScorer, DPMIScorer, mixture_test
from skdpmi.mixture._divergence import jsd_monte_carlo, jsd_quadrature
from skdpmi.stats import evaluate_scores

# In full, and with --quick.
SIZES = {
    "n_toy": (1430, 55),
    "n_real": (768, 24),
    "n_simulated": (500, 20),
    "layers": ([0, 2, 4, 6, 8, 10], [6]),
    "n_tokens": (5000, 400),
}


def collapse(run):
    """Table 18."""
    for generator in GENERATORS:
        whole = make_toy(generator, run.sizes.n_toy, n_observations=500)
        for n in run.size((50, 100, 200, 500), (200,)):
            toy, key = (
                whole._replace(X=whole.X[:, :n]),
                {"generator": generator, "n_observations": n},
            )
            for name, scorer in solvers(run.jobs).items():
                described = scorer.describe(toy.X)
                kept = ((described["n_components"] > 1) | (toy.k_true < 2)).to_numpy()
                rest = described["dpmi"][kept].corr(pd.Series(toy.k_true), "spearman")
                row = {"scorer": name, "collapse": 1 - kept.mean(), "rho_without": rest}
                yield key | row | rho(described["dpmi"], toy)
            if toy.layers is not None:
                yield key | {"scorer": "context"} | rho(layer_by_layer(ContextScorer(), toy), toy)


def rho(scores, toy):
    return dict(evaluate_scores({"": scores}, toy.k_true).iloc[0][["rho", "rho_low", "rho_high"]])


def discoveries(run):
    """Table 19. No truth exists for real neurons, so there is no FDR or power to measure."""
    for site in ("mlp_pre", "mlp_post"):
        for layer, X in zip(
            run.sizes.layers,
            by_module(
                gpt2_neurons(run, site, run.sizes.layers, run.sizes.n_real, run.sizes.n_tokens)
            ),
        ):
            row = {"site": site, "layer": layer}
            for null in ("gaussian", "unimodal"):
                tested = mixture_test(X, null=null, n_jobs=run.jobs)
                row[f"{null}_uncorrected"] = (tested["p_value"] < 0.05).sum()
                row[null] = tested["significant"].sum()
            yield row


def permutation_test(run):
    """H.2 as published, on neurons with two far-apart modes: shuffling destroys nothing."""
    rng, n_shuffles = np.random.default_rng(0), run.size(1000, 20)
    neurons = rng.normal(size=(20, 200)) + 8 * rng.integers(2, size=(20, 200))
    for name, scorer in solvers(run.jobs).items():
        observed = scorer.score_samples(neurons)
        shuffled = [scorer.score_samples(rng.permuted(neurons, axis=1)) for _ in range(n_shuffles)]
        p_values = (np.array(shuffled) >= observed).mean(axis=0)
        yield {"scorer": name, "median_p": np.median(p_values), "called": (p_values < 0.05).mean()}


def error_rates(run):
    """Yield a dict for each null, of the power and the mean share of false discoveries.

    The truth is known: a fifth of each simulated layer is bimodal.
    """
    rng, shape = np.random.default_rng(0), (run.size(200, 20), 1000)
    bimodal = np.arange(shape[0]) < shape[0] // 5
    for null in ("gaussian", "unimodal"):
        false_shares, powers = [], []
        for _ in range(run.size(200, 3)):
            X = rng.normal(size=shape)
            modes = 4 * rng.integers(2, size=shape)
            X[bimodal] += modes[bimodal]
            called = mixture_test(X, null=null, n_jobs=run.jobs)["significant"].to_numpy()
            false_shares.append((called & ~bimodal).sum() / max(called.sum(), 1))
            powers.append(called[bimodal].mean())
        yield {"null": null, "power": np.mean(powers)} | mean_interval(false_shares)


def initialisation(run):
    """Yield Table 20's rows: how ten single starts differ, on 200 of layer 6's observations."""
    layer = by_module(
        gpt2_neurons(run, "mlp_post", run.sizes.layers, run.sizes.n_real, run.sizes.n_tokens)
    )[run.sizes.layers.index(6)]
    X = layer.sample(200, axis=1, random_state=0)
    for name, scorer in solvers(run.jobs).items():
        runs = [
            clone(scorer).set_params(n_init=1, random_state=seed).describe(X) for seed in range(10)
        ]
        counts, scores = (
            pd.concat([r[key] for r in runs], axis=1) for key in ("n_components", "dpmi")
        )
        median = counts.quantile(0.5, axis=1, interpolation="lower")
        table = pd.DataFrame(
            {
                "cv_count": counts.std(axis=1) / counts.mean(axis=1),
                "cv_dpmi": (scores.std(axis=1) / scores.mean(axis=1)).fillna(0),
                "changes": counts.ne(median, axis=0).mean(axis=1),
            }
        )
        for count, neurons in table.groupby(median.clip(upper=5)):
            row = {"scorer": name, "n_components": count, "n_neurons": len(neurons)}
            yield row | dict(neurons.mean())


def failure_modes(run):
    """Yield a dict of DPMI and its count for each solver and case of appendix I, at N = 200."""
    rng, shape = np.random.default_rng(0), (run.sizes.n_simulated, 200)
    cases = {}
    for distance in (0.5, 1, 2, 3, 4, 6):
        cases["overlap", distance] = rng.normal(size=shape) + distance * rng.integers(2, size=shape)
    for sparsity in (0.5, 0.7, 0.9, 0.95, 0.99):  # one feature, as in Eq. 55
        fires = rng.random(shape) > sparsity
        cases["sparse", sparsity] = np.where(fires, rng.uniform(0.5, 1.5, shape), 0)
    for n_cosines in (1, 2, 3, 5, 10):
        phases = rng.integers(113, size=shape) * (2 * np.pi / 113)
        cases["cosines", n_cosines] = sum(np.cos(k * phases) for k in range(1, n_cosines + 1))
    for (mode, setting), X in cases.items():
        for name, scorer in solvers(run.jobs).items():
            described = scorer.describe(X)
            counts = described["n_components"]
            row = {"mode": mode, "setting": setting, "scorer": name, "several": (counts > 1).mean()}
            yield row | {"n_components": counts.mean()} | mean_interval(described["dpmi"])


def monte_carlo(run):
    """Yield one dict of the errors against quadrature on A.4's pairs, each with new draws."""
    rng, n = np.random.default_rng(0), run.size(10_000, 50)
    pairs = np.array([rng.uniform(*limits, n) for limits in [(-3, 3), (0.1, 2)] * 2])
    estimates = []
    for pair in pairs.T:
        draws = rng.standard_normal(DPMIScorer().n_jsd_samples)
        estimates.append(jsd_monte_carlo(*pair[:, None], draws)[0])
    errors = abs(estimates - jsd_quadrature(*pairs))
    yield {"p95": np.quantile(errors, 0.95), "max": errors.max()} | mean_interval(errors)


def main():
    run = Benchmark("robustness", __doc__, corpora=["text"], sizes=SIZES)
    parts = (
        collapse,
        discoveries,
        permutation_test,
        error_rates,
        initialisation,
        failure_modes,
        monte_carlo,
    )
    run.save(
        {
            "n_toy_neurons": run.sizes.n_toy,
            "n_real_neurons": run.sizes.n_real,
            "n_simulated": run.sizes.n_simulated,
            "n_tokens": run.sizes.n_tokens,
        },
        **{part.__name__: run.step(part.__name__, list, part(run)) for part in parts},
    )


if __name__ == "__main__":
    main()
