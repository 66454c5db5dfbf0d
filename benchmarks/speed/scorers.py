"""Time per neuron of our solvers, their peers and the forward pass. Run it on a quiet machine."""

import timeit

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from benchmarks.common import Benchmark, by_module
from benchmarks.real_layers import GPT2
from benchmarks.speed.methods import METHODS, forward_seconds, in_new_process, time_method
from skdpmi import ContextScorer, DPMIScorer, TextActivationExtractor, spearman_scorer
from skdpmi.datasets import make_planted_neurons


def activations(run, site="mlp_pre", **options):
    """Return a frame of GPT-2's neurons, on a uniform sample of the corpus."""
    extractor = TextActivationExtractor(GPT2, site=site, sampling="uniform", **options)
    return extractor.transform(run.texts())


def measure(method, X, cores):
    """Return a dict of one method's time for each neuron, and its peak memory."""
    seconds, peak = in_new_process(time_method, method, X, cores)
    return {"n_neurons": len(X), "ms_per_neuron": 1000 * seconds / len(X), "peak_mb": peak / 1e6}


def sweep(run, X, methods):
    """Each method on as many evenly spaced neurons as take it a few seconds, for each core."""
    for method in methods:
        values, largest = METHODS[method][1:]
        n_neurons = run.size(int(np.clip(values // X.shape[1], 2, len(X))), 2)
        for cores in run.size((1, 2), (1,)) if X.shape[1] <= largest else ():
            rows = np.linspace(0, len(X) - 1, n_neurons).astype(int)
            key = {"method": method, "n_observations": X.shape[1], "cores": cores}
            yield key | measure(method, X[rows], cores)


def best_of_three(function):
    return min(timeit.repeat(function, number=1, repeat=3))


def scaling(X, long):
    """The time of ten times the work, over that of the work."""
    few, score = X[::4], DPMIScorer().score_samples
    short = np.ascontiguousarray(long[:, : long.shape[1] // 10])
    pairs = {"neurons": (np.tile(few, (10, 1)), few), "observations": (long, short)}
    return {
        name: best_of_three(lambda a=a: score(a)) / best_of_three(lambda b=b: score(b))
        for name, (a, b) in pairs.items()
    }


def context_ms(run):
    frame = activations(
        run, site=["mlp_post", "mlp_in"], layers=[2], max_observations=run.size(20_000, 200)
    )
    X, contexts = by_module(frame)
    with threadpool_limits(1):
        return {
            name: 1000
            / len(X)
            * best_of_three(lambda name=name: getattr(ContextScorer().fit(contexts), name)(X))
            for name in ("score_samples", "describe")
        }


def grid_seconds():
    grid = {"alpha": [0.01, 0.05, 0.1, 0.5, 1, 5, 10]}
    search = GridSearchCV(DPMIScorer(), grid, scoring=spearman_scorer, cv=5)
    return best_of_three(lambda: search.fit(*make_planted_neurons(random_state=0)))


def main():
    """Time every method, and save the results."""
    import torch

    run = Benchmark("speed", __doc__, corpora=["text"])
    n, sizes = run.size((5000, (200, 5000, 50_000, 1_000_000)), (200, (2000,)))
    methods = [name for name in METHODS if "cuda" not in name or torch.cuda.is_available()]
    X = run.step(
        "all layers", activations, run, neurons_per_layer=1024, max_observations=n
    ).to_numpy()
    pool = run.step(
        "long",
        activations,
        run,
        layers=[1],
        neurons_per_layer=1024,
        max_observations=run.size(100_000, n),
    ).to_numpy()

    def resampled(size):
        """Beyond the tokens that were run, observations repeat."""
        order = np.resize(np.random.default_rng(0).permutation(pool.shape[1]), size)
        return np.ascontiguousarray(pool[: 2**26 // size, order])

    headline = run.step("headline", list, sweep(run, X, methods))
    for cores in (1, 2):
        seconds = run.step(f"forward {cores}", forward_seconds, GPT2, run.texts(), n, cores=cores)
        headline.append(
            {"method": "forward pass", "cores": cores, "ms_per_neuron": 1000 * seconds / 36_864}
        )
    swept = [name for name in methods if name != "scikit-learn, the paper's recipe"][
        : run.size(None, 1)
    ]
    run.save(
        {
            "n_observations": n,
            "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        },
        headline=pd.DataFrame(headline),
        sweep=[
            row
            for size in sizes
            for row in run.step(f"sweep {size}", list, sweep(run, resampled(size), swept))
        ],
        scaling=run.step("scaling", scaling, X[:: run.size(4, 100)], resampled(10 * n)),
        context_ms=run.step("context", context_ms, run),
        grid_seconds=run.step("grid", grid_seconds),
    )


if __name__ == "__main__":
    main()
