"""What a reader of a profile must be told, in words."""

from collections.abc import Iterator

import numpy as np

from ..results import Evidence
from ..scorers import FEW_DOCUMENTS, FEW_OBSERVATIONS

FLAGS = {
    "dead": "Dead: its activation never changed, so its scores say nothing.",
    "sparse": "Sparse: it is active on under a tenth of the inputs, so DPMI mostly "
    "describes its inactive values.",
    "few_observations": f"Few observations: under {FEW_OBSERVATIONS} were scored, so levels "
    "may be missed.",
    "not_converged": "Not converged: the fit stopped at its limit of iterations.",
}
# No common rectifier goes below this; SiLU comes closest.
RECTIFIED = -0.28
FEW_TOKENS, FEW_IMAGES, FEW_OF_A_KIND = 64_000, 500, 8


def caveats(evidence: Evidence) -> list[str]:
    run, flags = evidence.run, evidence.neurons["flags"]
    share = {flag: flags.str.contains(flag).mean() for flag in FLAGS}
    on_all = not evidence.mixtures.on_active
    found = []
    if on_all and ("mlp_post" in run.site or _looks_rectified(evidence)):
        found.append(
            "This site lies after a nonlinearity, which alone gives one feature a DPMI of about "
            "0.5. Compare DPMI only within this site."
        )
    if on_all and share["sparse"] > 0.2:
        found.append(
            f"{share['sparse']:.0%} of the neurons are sparse: active on under a tenth of the "
            "inputs. Their DPMI mostly describes inactive values; their verdicts do not."
        )
    if share["dead"] > 0.05:
        found.append(f"{share['dead']:.0%} of the neurons are dead on this corpus, and score 0.")
    if share["few_observations"] > 0.05:
        found.append(
            f"{share['few_observations']:.0%} of the neurons were scored on under "
            f"{FEW_OBSERVATIONS} observations, so levels may be missed."
        )
    if share["not_converged"] > 0.01:
        found.append(f"{share['not_converged']:.0%} of the fits did not converge.")
    found += _sample_caveats(evidence)
    if evidence.concepts is not None and evidence.concepts.n_documents < FEW_DOCUMENTS:
        found.append(
            f"The observations come from only {evidence.concepts.n_documents} distinct documents. "
            "A concept must recur across documents, so many neurons will be called rare."
        )
    found += _thin_values(evidence)
    if run.generated:
        found.append(
            "The model wrote this corpus itself. It shows what the model finds likely, which may "
            "differ from the text that you care about."
        )
    if run.stopped_at:
        found.append(f"Only the corpus's first {run.stopped_at:,} documents were sampled from.")
    return found


def _sample_caveats(evidence: Evidence) -> list[str]:
    run, concepts = evidence.run, evidence.concepts
    if concepts is None:
        return []
    if concepts.fitted is None:
        return [
            "These verdicts come from an earlier release's thresholds, which agree little with "
            "what a reader sees. Profile the model again."
        ]
    if run.kind == "image" and concepts.n_documents < FEW_IMAGES:
        return [
            f"There are only {concepts.n_documents:,} distinct images, which is too few for a "
            "verdict. It was checked on 1,000; with fewer, weak inputs count among the strong ones."
        ]
    if run.kind == "text" and run.pooling is None and run.n_observations < FEW_TOKENS:
        return [
            f"Concepts were sought among only {run.n_observations:,} tokens. The verdicts were "
            "checked on 128,000; with fewer, weak inputs count among the strong ones."
        ]
    if run.kind == "array" or run.pooling is not None:
        return ["The verdicts were fitted on single tokens and positions, and not on such inputs."]
    return []


def _thin_values(evidence: Evidence) -> Iterator[str]:
    """Of the columns that were kept, and sort the documents into a few kinds."""
    if evidence.concepts is None:
        return
    for name, column in evidence.excerpts.documents.drop(columns="index", errors="ignore").items():
        counts = column.value_counts()
        thin = counts[counts < FEW_OF_A_KIND]
        if len(thin) and len(counts) <= len(column) / FEW_OF_A_KIND:
            listed = ", ".join(f"{value!r} ({count})" for value, count in thin.head(6).items())
            yield (
                f"The sample has too few documents for concepts of their own where the "
                f"{str(name).removeprefix('corpus_')} is {listed}{', and more' * (len(thin) > 6)}. "
                "Profile more observations."
            )


def _looks_rectified(evidence: Evidence) -> bool:
    points = evidence.mixtures.sketch.points
    lowest, highest = points[:, 0], points[:, -1]
    has_floor = (lowest >= RECTIFIED) & (lowest <= 0) & (highest > -lowest)
    return bool(np.mean(has_floor | (highest == 0)) > 0.5)
