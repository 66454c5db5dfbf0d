"""The commands that need no model to score: ``skdpmi score`` and ``skdpmi rescore``."""

from pathlib import Path

import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from .. import scorers
from .._utils import write_csv
from ..extraction import read_activations
from ..results import SCORES, check_target, load_profile
from ._outputs import prepare_output, report
from ._printing import print_table

# The scores that come with the other columns of their scorer's ``describe``.
_DESCRIBED_SCORES = ("dpmi", "context", "polysemanticity")


def _scorer_classes() -> dict[str, type]:
    """Return each scorer's class by the name of its score, but for those without one score."""
    classes = {}
    for class_name in scorers.__all__:
        if class_name.endswith("Scorer") and class_name not in ("DirichletScorer", "FusedScorer"):
            scorer_class = getattr(scorers, class_name)
            score_name = scorer_class().get_feature_names_out()[0]
            classes[score_name] = scorer_class
    return classes


SCORERS = _scorer_classes()


def score(
    file: Path,
    *,
    out: Path,
    scores: list[str],
    active_only: bool,
    overwrite: bool,
    jobs: int,
    quiet: bool,
    rows: str | None,
    key: str | None,
    header: bool | None,
    documents: str | None,
) -> None:
    """Score the activations in a file, and write one row for each neuron to the CSV ``out``.

    ``scores`` are the names of the scores to give. ``active_only`` limits the scorers of histograms
    to positive values, ``overwrite`` lets ``out`` be replaced, ``jobs`` counts the threads, and
    ``quiet`` hides progress bars.

    The rest say how to read the file, and None leaves each to its default. ``rows`` is "inputs" or
    "neurons", ``key`` names the tensor or the column of vectors, ``header`` says whether a CSV's
    first row has names, and ``documents`` names the column of each row's document.
    """
    if out.exists() and file.exists() and out.samefile(file):
        raise ValueError(f"--out names the activations themselves ({file}). Choose another file.")
    prepare_output(out, overwrite)
    saved = read_activations(
        file,
        rows=rows,
        key=key,
        header=header,
        documents=documents,
        scratch=out.parent,
        verbose=not quiet,
    )
    print(saved.description)

    X = pd.DataFrame(saved.values, index=saved.neurons, copy=False)
    tables = []
    for name in dict.fromkeys(scores):
        scorer = SCORERS[name](n_jobs=jobs, verbose=not quiet)
        # The scorers that compare inputs are fitted, so that the file's neurons describe those.
        if hasattr(scorer, "observations"):
            scorer.set_params(observations="active" if active_only else "all")
        elif has_fit_parameter(scorer, "documents"):
            scorer.fit(X, documents=saved.documents)
        else:
            scorer.fit(X)
        if name in _DESCRIBED_SCORES:
            tables.append(scorer.describe(X))
        else:
            tables.append(pd.DataFrame({name: scorer.score_samples(X)}, index=saved.neurons))
    table = pd.concat(tables, axis=1)
    write_csv(table.loc[:, ~table.columns.duplicated()], out)
    print(f"Scores: {out}")


def rescore(
    folder: Path,
    *,
    out: Path,
    score: str,
    parameters: list[tuple[str, object]] | None,
    active_only: bool,
    overwrite: bool,
    jobs: int,
    quiet: bool,
) -> None:
    """Fit the mixtures of the profile in ``folder`` again, and save it in ``out`` with a report.

    ``score`` is the name of the scorer's score, such as "dpmi", and ``parameters`` are pairs of a
    name and a value to set on it. Any other stays as the profile records it. ``active_only`` fits
    positive values alone, ``overwrite`` lets a result in ``out`` be replaced, ``jobs`` counts the
    threads, and ``quiet`` hides progress bars.
    """
    check_target(out, overwrite=overwrite)
    stored = load_profile(folder)
    scorer = SCORERS[score](n_jobs=jobs, verbose=not quiet)

    # What is not given stays as it was in the profile.
    accepted = scorer.get_params()
    recorded = stored.manifest["scorer"]
    settings = {name: value for name, value in recorded.items() if name in accepted}
    if active_only:
        settings["observations"] = "active"
    settings.update(parameters or [])

    result = stored.rescore(scorer, **settings)
    result.save(out, overwrite=overwrite)
    columns = list(dict.fromkeys(["dpmi", "n_components", score]))
    print_table(result.scores.groupby("layer")[columns].mean().reset_index())
    print(f"Scores: {out / SCORES}")
    report(out, just_saved=result)
