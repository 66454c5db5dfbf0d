"""From the summary of a finished pass to a profile's arrays and scores."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from .._optional import to_numpy
from ..mixture import Prior, Sketch, split_gain
from ..scorers import ContextScorer, DPMIScorer
from ..scorers._base import BLOCK_NEURONS, concatenate
from ..scorers._dirichlet_base import DirichletScorer
from ..stats._significance import gain_test
from ._job import Job

HALVES = ("half_a", "half_b")
MIN_COMPARED = 25


def check_scorer(scorer: Any, threshold: float | None = None) -> None:
    if not isinstance(scorer, DirichletScorer):
        raise ValueError(
            f"A profile's sketches do not support {type(scorer).__name__}. "
            "They support DPMIScorer, "
            "ComponentCountScorer, SeparationScorer, CPEScorer and VarianceRatioScorer; for any "
            "other, use an extractor."
        )
    scorer._check_sketch_support(scorer.activity_threshold if threshold is None else threshold)


def stored_sketch(arrays: dict[str, np.ndarray], threshold: float, part: str = "sketch") -> Sketch:
    return Sketch(arrays[f"{part}_points"], arrays[f"{part}_weights"], threshold)


def gather_arrays(job: Job, parts: dict[str, Any]) -> dict[str, np.ndarray]:
    """Each neuron's sketches and examples. ``parts`` is emptied of them, to free memory."""

    def of_block(index: int) -> dict[str, np.ndarray]:
        sketches = {"sketch": parts.pop(f"sketch0/{index}")}
        if job.second_half is not None:
            first, second = sketches["sketch"], parts.pop(f"sketch1/{index}")
            sketches = {"sketch": first.merge(second)} | dict(zip(HALVES, (first, second)))
        own = dict(
            zip(("strongest_observations", "strongest_values"), parts.pop(f"top/{index}").unpack())
        )
        own["sample_values"] = parts.pop(f"sample/{index}").ordered().astype(np.float32)
        for name, sketch in sketches.items():
            own[f"{name}_points"] = to_numpy(sketch.points).astype(np.float32)
            own[f"{name}_weights"] = to_numpy(sketch.weights).astype(np.float32)
        return own

    return concatenate(map(of_block, range(len(job.blocks)))) | {"sample_observations": job.sampled}


def score_mixtures(
    scorer: DirichletScorer, arrays: dict[str, np.ndarray], labels: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores that come from the sketches, and the components. DPMI is always among them."""
    threshold = scorer.activity_threshold
    dpmi, whole = DPMIScorer(**scorer.get_params()), stored_sketch(arrays, threshold)
    scores, components = dpmi._describe_sketch(whole, labels)
    if not isinstance(scorer, DPMIScorer):
        scores[scorer._name] = scorer._describe_sketch(whole, labels)[0][scorer._name]
    for half in HALVES:
        if f"{half}_points" in arrays:
            sketch = stored_sketch(arrays, threshold, half)
            scores[f"dpmi_{half}"] = dpmi._describe_sketch(sketch, labels)[0]["dpmi"]
    return scores, components


def significance(
    sketch: Sketch, n_observations: int, labels: pd.Index, n_jobs: int | None
) -> pd.DataFrame:
    blocks = (
        sketch[start : start + BLOCK_NEURONS] for start in range(0, len(labels), BLOCK_NEURONS)
    )
    gains = Parallel(n_jobs, prefer="threads")(delayed(_gains)(block) for block in blocks)
    return gain_test(np.concatenate(gains), n_observations, labels).drop(columns="statistic")


def _gains(sketch: Sketch) -> np.ndarray:
    return split_gain(sketch.in_float64(), Prior())


def score_contexts(
    job: Job, parts: dict[str, Any], minima: np.ndarray, n_jobs: int | None, verbose: bool
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """``ContextScorer.describe`` for every neuron, and the members of its groups."""
    results = []
    for site in tqdm(range(len(job.taps)), "context", unit=" layers", disable=not verbose):
        units = parts[f"context/{job.contexts[site]}"].ordered()
        scorer = ContextScorer(n_jobs=n_jobs).fit(units)
        for index, block in enumerate(job.blocks):
            if block.site == site:
                observations, values = parts.pop(f"context_top/{index}").unpack()
                members = job.in_context.searchsorted(observations)
                results.append(scorer._describe_strongest(members, values, minima[block.rows]))
    columns = concatenate(results)
    observations = np.where(columns["member"] < 0, -1, job.in_context[columns["member"]])
    arrays = {
        "context_observations": observations.astype(np.int32),
        "context_values": columns["activation"],
        "context_groups": columns["group"],
    }
    return ContextScorer._description(columns, job.labels), arrays


def flag_thin_contexts(scores: pd.DataFrame, arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """A neuron that hardly ever fires can top the context ranking by chance, so it is marked."""
    if "context_observations" not in arrays:
        return scores
    n_compared = (arrays["context_observations"] >= 0).sum(axis=1)
    thin, flags = (n_compared > 0) & (n_compared < MIN_COMPARED), scores["flags"]
    return scores.assign(flags=flags.mask(thin, (flags + ",thin_context").str.lstrip(",")))
