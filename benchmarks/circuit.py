"""Table 2 and Figure 2: scores against the Fourier truth of a modular-addition transformer."""

import numpy as np
import pandas as pd
from common import Benchmark, mixture_scores, solvers
from modular_addition import all_problems, train
from scipy import stats

from skdpmi import ActivationExtractor, ContextScorer, W1Scorer
from skdpmi.datasets import count_dominant_frequencies
from skdpmi.stats import evaluate_scores

run = Benchmark("circuit", __doc__)
MODULUS, N_STEPS = run.size((113, 60_000), (11, 20))
model, history = train(
    run.folder / f"addition-{MODULUS}-{N_STEPS}.pt", modulus=MODULUS, n_steps=N_STEPS
)


def measure(layer):
    """The MLP's neurons before the ReLU, at the position of the equals sign."""
    extractor = ActivationExtractor(
        model, site=f"blocks.{layer}.up", pooling="last", batch_size=512
    )
    X = extractor.transform(all_problems(MODULUS))
    contexts = extractor.set_params(capture="input").transform(all_problems(MODULUS))
    n_dominant = count_dominant_frequencies(X)
    scores = {}
    for scorer in solvers(run.jobs).values():
        scores |= mixture_scores(scorer, X)
    scores["w1"] = W1Scorer().score_samples(X)
    scores["w1_eq89"] = W1Scorer(method="paper").score_samples(X)
    scores["context"] = ContextScorer().fit(contexts).score_samples(X)
    return X.to_numpy(), n_dominant, pd.DataFrame(scores)


def spectrum(neuron):
    amplitudes = abs(np.fft.fft2((neuron - neuron.mean()).reshape(MODULUS, MODULUS))).ravel()
    return (np.sort(amplitudes)[::-1][:60] / amplitudes.max()).round(3)


tables, layers = {}, {}
for layer in (0, 1):
    X, n_dominant, scores = run.step(f"layer {layer}", measure, layer)
    top_quarter = n_dominant >= np.quantile(n_dominant, 0.75)
    table = evaluate_scores(scores, n_dominant, polysemantic=top_quarter).filter(
        regex="^(rho|auroc)"
    )
    tables[layer] = table.assign(
        p_value=[stats.spearmanr(scores[name], n_dominant)[1] for name in scores]
    )
    exemplars = n_dominant.argsort()[[len(X) // 20, len(X) // 2, -len(X) // 20]]
    layers[layer] = {
        "n_constant": (n_dominant == 0).sum(),
        "deviation_quartiles": np.quantile(X.std(axis=1), [0.25, 0.5, 0.75]),
        "n_polysemantic": top_quarter.sum(),
        "n_dominant": n_dominant,
        "scores": scores[["dpmi_converged", "dpmi_paper", "context"]].round(2).to_dict("list"),
        "spectra": [{"n_dominant": n_dominant[i], "amplitudes": spectrum(X[i])} for i in exemplars],
    }
run.save(
    {"modulus": MODULUS, "n_steps": N_STEPS, "seed": 42},
    validation_accuracy=history,
    table=pd.concat(tables, names=["layer"]),
    layers=layers,
)
