"""How exact the engine is: known mixtures, invariances, the sketch, streaming, and torch."""

import numpy as np
import torch

from benchmarks.common import Benchmark
from benchmarks.real_layers import GPT2, gpt2_neurons
from skdpmi import DPMIScorer, TextActivationExtractor, profile
from skdpmi.mixture import Prior, Sketch, _dirichlet

# In full, and with --quick.
SIZES = {
    "n_simulated": (1000, 10),
    "per_layer": (200, 4),
    "layers": ([0, 2, 4, 6, 8, 10], [0]),
    "n_observations": (5000, 400),
}


def known_mixtures(run):
    rng = np.random.default_rng(2026)
    cases = [(1, n) for n in run.size((200, 5000, 200_000), (200,))] + [
        (k, run.sizes.n_observations) for k in range(2, 6)
    ]
    for k, n in cases:
        X = rng.standard_normal((run.sizes.n_simulated, n), np.float32)
        X += 6 * rng.integers(k, size=X.shape, dtype=np.int8)
        described = DPMIScorer(n_jobs=run.jobs).describe(X)
        right = (described["n_components"] == k) & (abs(described["dpmi"] - (k - 1) / k) < 0.02)
        row = {"modes": k, "n_observations": n, "right": right.mean()}
        if k == 1 and n <= 5000:
            paper = DPMIScorer(solver="paper", n_jobs=run.jobs).describe(X[:200])
            row |= {
                "paper_right": (paper["n_components"] == 1).mean(),
                "paper_dpmi": paper["dpmi"].mean(),
            }
        yield row


def unbinned_scores(X):
    """Return each row's DPMI from the same search on every value, as (n_neurons,).

    The torch engine takes any number of points.
    """
    values = torch.tensor(X, dtype=torch.float64).sort().values
    standard = _dirichlet._solver_points(Sketch(values, torch.ones_like(values)))
    fits = _dirichlet.search_points(
        standard.points, standard.weights, Prior(), max_components=15, max_iter=200, tol=0.01
    )
    mixtures = _dirichlet._mixtures(
        stats=fits.stats,
        present=fits.stats[..., 0] > 0,
        prior=Prior(),
        location=standard.location,
        scale=standard.scale,
        converged=fits.converged,
        bounds=fits.objectives,
    )
    return DPMIScorer()._summarize(mixtures)["score"]


def real_neurons(run):
    for site in ("mlp_pre", "mlp_post"):
        X = gpt2_neurons(
            run, site, run.sizes.layers, run.sizes.per_layer, run.sizes.n_observations
        ).to_numpy()
        described = DPMIScorer(n_jobs=run.jobs).describe(X)
        scores, rng = described["dpmi"].to_numpy(), np.random.default_rng(0)
        spiked = X.copy()
        spiked[:, 0] = 10_000 * abs(X).max(axis=1)
        changes = {
            "shift": (X + np.float64(7.3), 0.01),
            "scale": (X * 1e3, 0.01),
            "negate": (-X, 0.01),
            "reorder": (rng.permuted(X, axis=1), 0.01),
            "outlier": (spiked, 0.02),
        }
        row = {"site": site} | {
            name: (abs(DPMIScorer(n_jobs=run.jobs).score_samples(changed) - scores) < limit).mean()
            for name, (changed, limit) in changes.items()
        }
        exact = np.concatenate(
            [unbinned_scores(part) for part in np.array_split(X[::2], run.sizes.per_layer // 2)]
        )
        batched = DPMIScorer(device="cpu:0").describe(X)
        yield row | {
            "unbinned_error": abs(exact - scores[::2]).mean(),
            "torch_same_count": (batched["n_components"] == described["n_components"]).mean(),
            "torch_error": abs(batched["dpmi"] - scores).mean(),
        }


def streaming(run):
    """Yield a dict for each site and corpus, of a profile's mean error in DPMI against a frame's.

    Steps take passages by length, so each corpus gets its own lengths and they do not mix.
    """
    prose = [text for text in run.texts() if len(text) > 400]
    digits = [" ".join(map(str, range(n, n + 30))) for n in range(0, run.size(9000, 150), 30)]
    corpora = {
        "prose": run.texts("other-text"),
        "prose, then digits": prose[: run.size(60, 3)] + digits,
    }
    for site in ("mlp_pre", "mlp_post"):
        for name, texts in corpora.items():
            options = {
                "site": site,
                "sampling": "uniform",
                "layers": run.sizes.layers[:2],
                "neurons_per_layer": 3 * run.sizes.per_layer,
                "max_observations": run.size(20_000, run.sizes.n_observations),
            }
            streamed = profile(GPT2, texts, measurements="mixtures", n_jobs=run.jobs, **options)
            X = TextActivationExtractor(GPT2, **options).transform(texts)
            whole = DPMIScorer(n_jobs=run.jobs).score_samples(X)
            errors = abs(streamed.scores["dpmi"] - whole)
            yield {"site": site, "corpus": name, "error": errors.mean()}


def main():
    run = Benchmark("accuracy", __doc__, corpora=["text", "other-text"], sizes=SIZES)
    run.save(
        {
            "n_simulated": run.sizes.n_simulated,
            "n_real": run.sizes.per_layer * len(run.sizes.layers),
            "n_observations": run.sizes.n_observations,
        },
        **{
            part.__name__: run.step(part.__name__, list, part(run))
            for part in (known_mixtures, real_neurons, streaming)
        },
    )


if __name__ == "__main__":
    main()
