"""How exact the engine is: known mixtures, invariances, the sketch, streaming, and torch."""

import numpy as np
import torch
from common import Benchmark
from real_layers import GPT2, gpt2_neurons

from skdpmi import DPMIScorer, TextActivationExtractor, profile
from skdpmi.mixture import Prior, Sketch, _dirichlet

run = Benchmark("accuracy", __doc__, corpora=["text", "other-text"])
N_SIMULATED, PER_LAYER, N = run.size((1000, 200, 5000), (10, 4, 400))
LAYERS = run.size([0, 2, 4, 6, 8, 10], [0])
scorer = DPMIScorer(n_jobs=run.jobs)


def known_mixtures():
    rng = np.random.default_rng(2026)
    cases = [(1, n) for n in run.size((200, 5000, 200_000), (200,))] + [(k, N) for k in range(2, 6)]
    for k, n in cases:
        X = rng.standard_normal((N_SIMULATED, n), np.float32)
        X += 6 * rng.integers(k, size=X.shape, dtype=np.int8)
        described = scorer.describe(X)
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
    """The same search on every value. The torch engine takes any number of points."""
    values = torch.tensor(X, dtype=torch.float64).sort().values
    points, weights, location, scale = _dirichlet._solver_points(
        Sketch(values, torch.ones_like(values))
    )
    stats, bounds, converged = _dirichlet.search_points(points, weights, Prior(), 15, 200, 0.01)
    mixtures = _dirichlet._mixtures(
        stats, stats[..., 0] > 0, Prior(), location, scale, converged, bounds
    )
    return scorer._summarize(mixtures)["score"]


def real_neurons():
    for site in ("mlp_pre", "mlp_post"):
        X = gpt2_neurons(run, site, LAYERS, PER_LAYER, N).to_numpy()
        described = scorer.describe(X)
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
            name: (abs(scorer.score_samples(changed) - scores) < limit).mean()
            for name, (changed, limit) in changes.items()
        }
        exact = np.concatenate(
            [unbinned_scores(part) for part in np.array_split(X[::2], PER_LAYER // 2)]
        )
        batched = DPMIScorer(device="cpu:0").describe(X)
        yield row | {
            "unbinned_error": abs(exact - scores[::2]).mean(),
            "torch_same_count": (batched["n_components"] == described["n_components"]).mean(),
            "torch_error": abs(batched["dpmi"] - scores).mean(),
        }


def streaming():
    """Steps take passages by length, so each corpus gets its own lengths and they do not mix."""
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
                "layers": LAYERS[:2],
                "neurons_per_layer": 3 * PER_LAYER,
                "max_observations": run.size(20_000, N),
            }
            streamed = profile(
                GPT2, texts, n_jobs=run.jobs, context_observations=0, **options
            ).scores
            whole = scorer.score_samples(TextActivationExtractor(GPT2, **options).transform(texts))
            yield {"site": site, "corpus": name, "error": abs(streamed["dpmi"] - whole).mean()}


run.save(
    {"n_simulated": N_SIMULATED, "n_real": PER_LAYER * len(LAYERS), "n_observations": N},
    **{
        part.__name__: run.step(part.__name__, list, part())
        for part in (known_mixtures, real_neurons, streaming)
    },
)
