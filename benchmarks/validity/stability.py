"""How far a layer's scores and shares move with the amount and the choice of text."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.common import Benchmark
from benchmarks.real_layers import PYTHIA
from skdpmi import profile

SHARES = ["one", "several", "diffuse"]


class Measured(NamedTuple):
    """Holds what one profile found."""

    summary: pd.DataFrame  # a row for each layer
    scores: pd.DataFrame  # a row for each neuron


def profile_on(run, texts):
    """Return what a profile of every token of ``texts`` has ``Measured``."""
    options = run.size({}, {"layers": [0], "neurons_per_layer": 50})
    result = profile(
        PYTHIA,
        texts,
        site="mlp_pre",
        max_observations=None,
        measurements="concepts",
        n_jobs=run.jobs,
        **options,
    )
    return Measured(result.summary().set_index("layer"), result.scores)


def with_mean_scores(profiles):
    """Return a list of the profiles' summaries, each with its layers' mean ``polysemanticity``.

    All means are of the same neurons. Less text leaves more of them rare and without a score, and
    that must not count as a move of the scores.
    """
    scores = pd.concat([measured.scores["polysemanticity"] for measured in profiles], axis=1)
    is_scored = scores.notna().all(axis=1)
    summaries = []
    for measured in profiles:
        means = measured.scores[is_scored].groupby("layer")["polysemanticity"].mean()
        summaries.append(measured.summary.assign(polysemanticity=means))
    return summaries


def main():
    """Profile two halves of the corpus and all of it, and save how they differ."""
    run = Benchmark("stability", __doc__, corpora=["text"])
    texts = np.array(run.texts()[: run.size(None, 40)], object)
    order = np.random.default_rng(0).permutation(len(texts))
    parts = {"first": order[::2], "second": order[1::2], "all": order}
    profiles = []
    for name, rows in parts.items():
        profiles.append(run.step(name, profile_on, run, texts[rows].tolist()))
    first, second, whole = with_mean_scores(profiles)
    measures = ["polysemanticity", *SHARES]
    moves = {
        "first": first[measures] - whole[measures],
        "second": second[measures] - whole[measures],
    }

    def reach(layers, share):
        return (layers[f"{share}_high"] - layers[f"{share}_low"]) / 2

    # The two halves share no document, so their difference tests the intervals.
    agree = [
        (first[share] - second[share]).abs() <= np.hypot(reach(first, share), reach(second, share))
        for share in SHARES
    ]
    run.save(
        {"model": PYTHIA, "n_documents": len(texts)},
        whole=whole[[*measures, *(f"{share}_random" for share in SHARES)]],
        half_less_whole=pd.concat(moves, names=["half"]),
        halves_within_intervals=np.mean(agree),
    )


if __name__ == "__main__":
    main()
