"""What a reader of a profile must be told, in words."""

import numpy as np

from ..profiling import Profile
from ..profiling._inputs import BUILTIN_CORPUS
from ..profiling._scoring import MIN_COMPARED
from ..scorers._mixture_base import FEW_OBSERVATIONS

FLAGS = {
    "dead": "Dead: its activation never changed, so its scores say nothing.",
    "sparse": "Sparse: it is active on under a tenth of the inputs, so DPMI mostly "
    "describes its inactive values.",
    "few_observations": f"Few observations: under {FEW_OBSERVATIONS} were scored, so components "
    "may be missed.",
    "not_converged": "Not converged: the fit stopped at its limit of iterations.",
    "thin_context": f"Thin context: under {MIN_COMPARED} inputs were compared, so its context "
    "score is close to a guess.",
}
# No common rectifier goes below this; SiLU comes closest.
RECTIFIED = -0.28


def caveats(profile: Profile) -> list[str]:
    run, table = profile._contents.manifest, profile._table
    share = {flag: table["flags"].str.contains(flag).mean() for flag in FLAGS}
    lowest, highest = profile._sketch.points[:, 0], profile._sketch.points[:, -1]
    rectified = np.mean(
        (lowest >= RECTIFIED) & (lowest <= 0) & (highest > -lowest) | (highest == 0)
    )
    on_all = run["scorer"]["observations"] == "all"
    conditions = {
        "This site lies after a nonlinearity, which alone gives one feature a DPMI of about 0.5. "
        "Compare DPMI only within this site.": on_all
        and ("mlp_post" in run["site"] or rectified > 0.5),
        f"{share['sparse']:.0%} of the neurons are sparse: active on under a tenth of the inputs. "
        "Their DPMI mostly describes inactive values; the context score does not.": on_all
        and share["sparse"] > 0.2,
        f"{share['dead']:.0%} of the neurons are dead on this corpus, and score 0.": share["dead"]
        > 0.05,
        f"{share['few_observations']:.0%} of the neurons were scored on under {FEW_OBSERVATIONS} "
        "observations, so components may be missed.": share["few_observations"] > 0.05,
        f"{share['not_converged']:.0%} of the fits did not converge.": share["not_converged"]
        > 0.01,
        f"The context score saw only {run['n_context_observations']:,} observations. "
        "It was validated "
        "on 20,000; with fewer, weaker inputs count among a neuron's strongest, and scores rise.": 0
        < run["n_context_observations"]
        < 10_000,
        "The corpus is Python's language reference, which is narrow. Profile your own text before "
        "you draw conclusions.": run["corpus"] == BUILTIN_CORPUS,
    }
    return [text for text, holds in conditions.items() if holds]
