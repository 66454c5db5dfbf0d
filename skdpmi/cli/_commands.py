"""One function for each command, named after it."""

import hashlib
import os
import re
import shlex
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from .. import profiling, results, scorers
from .._utils import check_writable, first_bytes, require, write_csv
from ..corpus import Given, open_dataset, visible_files
from ..extraction import list_sites, read_activations
from ..report import report_notes, show_neuron, write_report
from ..report import serve as serve_profile
from ..results import MANIFEST, REPORT, SCORES, foreign_file, is_our_page, sole_writer
from ._printing import print_changes, print_found, print_json, print_summary, print_table

_CLASSES = [getattr(scorers, name) for name in scorers.__all__ if name.endswith("Scorer")]
SCORERS = {
    kind().get_feature_names_out()[0]: kind
    for kind in _CLASSES
    if kind not in (scorers.DirichletScorer, scorers.FusedScorer)
}
REQUEST = ".skdpmi-command"  # in a profile's folder: a digest of the command that made it
TEXT_OPTIONS = ("tokenizer", "max_length", "sampling")


def profile(
    model: str,
    *,
    out: Path,
    text: list[Path] | None,
    images: Path | None,
    dataset: str | None,
    split: str | None,
    dataset_config: str | None,
    scheduler: str | None,
    active_only: bool,
    seed: int,
    jobs: int,
    quiet: bool,
    **options: Any,
) -> None:
    for name in TEXT_OPTIONS:
        if options[name] is None:
            del options[name]
        elif images:
            raise ValueError(f"--images does not go with --{name.replace('_', '-')}.")
    sources = {"images": images, "text": text, "dataset": dataset}
    given = [f"--{name}" for name, value in sources.items() if value]
    if len(given) > 1:
        raise ValueError(f"{given[0]} does not go with {given[1]}.")
    if (split or dataset_config) and not dataset:
        raise ValueError("--split and --dataset-config need --dataset.")
    if images and not images.is_dir():
        raise ValueError(f"{images} is not a folder of images.")
    request = _digest(
        model, text, images, dataset, split, dataset_config, active_only, seed, options
    )
    if (out / MANIFEST).is_file() and not ((out / REPORT).exists() or options["overwrite"]):
        if first_bytes(out / REQUEST, len(request)) != request:
            raise FileExistsError(
                f"{out} already holds a result, without its report. To finish it, run: skdpmi "
                f"report {shlex.quote(str(out))}. To replace it, pass overwrite."
            )
        print(f"This command has already saved its profile in {out}, and lacks only the report.")
        report(out)
        return
    if not given:
        print(
            "No --text was given, so the model writes its own corpus, if it can.",
            file=sys.stderr,
        )
    if quiet:
        require("transformers").logging.disable_progress_bar()
    inputs = None
    if dataset:
        inputs = open_dataset(dataset, split, dataset_config)
    elif text or images:
        inputs = Given(text or images, kind="text" if text else "image")
    with require("distributed", "dask").Client(scheduler) if scheduler else nullcontext() as client:
        result = profiling.profile(
            model,
            inputs,
            out=out,
            scorer=scorers.DPMIScorer(observations="active") if active_only else None,
            client=client,
            random_state=seed,
            n_jobs=jobs,
            verbose=not quiet,
            **options,
        )
    with suppress(OSError):
        (out / REQUEST).write_bytes(request)
    print_summary(result)
    for caveat in report_notes(result):
        print(f"Note: {caveat}")
    print(f"Scores: {out / SCORES}")
    report(out, result)


def _digest(*arguments: object) -> bytes:
    """Of a command, and of the state of the files that it names."""
    named = [own for given in arguments for own in (given if isinstance(given, list) else [given])]
    paths = [Path(own) for own in named if isinstance(own, str | Path) and os.access(own, os.F_OK)]
    files = [file for path in paths for file in (visible_files(path) if path.is_dir() else [path])]
    states = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    return hashlib.sha256(repr((arguments, states)).encode()).hexdigest().encode()


def layers(model: str, **options: Any) -> None:
    print_table(list_sites(model, **options))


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
) -> None:
    if out.exists() and file.exists() and out.samefile(file):
        raise ValueError(f"--out names the activations themselves ({file}). Choose another file.")
    _check_output(out, overwrite)
    values, labels, how = read_activations(
        file, rows=rows, key=key, header=header, scratch=out.parent, verbose=not quiet
    )
    print(how)
    X, tables = pd.DataFrame(values, labels, copy=False), []
    for name in dict.fromkeys(scores):
        scorer = SCORERS[name](n_jobs=jobs, verbose=not quiet)
        if hasattr(scorer, "observations"):
            scorer.set_params(observations="active" if active_only else "all")
        else:
            scorer.fit(X)  # the file's own neurons describe its inputs
        if name in ("dpmi", "context", "polysemanticity"):
            tables.append(scorer.describe(X))
        else:
            tables.append(pd.DataFrame({name: scorer.score_samples(X)}, labels))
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
    results.check_target(out, overwrite=overwrite)
    stored, scorer = results.load_profile(folder), SCORERS[score](n_jobs=jobs, verbose=not quiet)
    # What is not given stays as it was in the profile.
    settings = {k: v for k, v in stored.manifest["scorer"].items() if k in scorer.get_params()}
    if active_only:
        settings["observations"] = "active"
    result = stored.rescore(scorer, **settings | dict(parameters or []))
    result.save(out, overwrite=overwrite)
    columns = dict.fromkeys(["dpmi", "n_components", score])
    print_table(result.scores.groupby("layer")[list(columns)].mean().reset_index())
    print(f"Scores: {out / SCORES}")
    report(out, result)


def report(folder: Path, result: results.Profile | None = None) -> None:
    """``result`` has just been saved in the folder, so it need not be read again."""
    results.check_is_profile(folder)
    # Under the lock, the page cannot show a result that another run has just replaced.
    with sole_writer(folder):
        path = folder / REPORT
        if path.exists() and not is_our_page(path):
            raise foreign_file(path)
        if result is None or not results.is_saved_in(result, folder):
            result = results.load_profile(folder)
        print(f"Report: {write_report(result, path)}")


def serve(folder: Path, *, host: str, port: int, **options: object) -> None:
    given = {name: value for name, value in options.items() if value is not None}
    with suppress(KeyboardInterrupt):  # the usual way to end it
        serve_profile(results.load_profile(folder), host=host, port=port, **given)


def find(
    folder: Path,
    words: list[str],
    *,
    where: list[tuple[str, str]] | None,
    like: str | None,
    limit: int | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    if out:
        _check_output(out, overwrite)
    values = {name: [v for n, v in where or [] if n == name] for name, _ in where or []}
    found = results.load_profile(folder).find(" ".join(words) or None, where=values, like=like)
    print_found(found, limit)
    if out:
        write_csv(found.set_index("part"), out)
        print(f"Concepts: {out}")


def show(folder: Path, neuron: str, *, json: bool, out: Path | None, overwrite: bool) -> None:
    if out:
        _check_output(out, overwrite)
    result = results.load_profile(folder)
    view = show_neuron(result, neuron)
    if json:
        print_json(result, view.neuron)
        if out:
            view.save(out)
        return
    print(view)
    if out is None:
        name = re.sub(r"[^\w.]", "-", view.neuron)
        out = folder / f"neuron-{name}.html"
        try:
            check_writable(folder)
            if out.exists() and not is_our_page(out):
                raise foreign_file(out)
        except OSError:
            print(f"\nIts page cannot be written to {out}. To get it, pass --out.")
            return
    print(f"\nPage: {view.save(out)}")


def compare(folder: Path, other: Path, *, out: Path | None, overwrite: bool) -> None:
    if out:
        _check_output(out, overwrite)
    first, second = results.load_profile(folder), results.load_profile(other)
    table = first.compare(second)
    print(f"Change from {folder} to {other}, with its 95% interval:")
    print_changes(table, first.compare(second, summary=True))
    if out:
        write_csv(table, out)
        print(f"Changes: {out}")


def _check_output(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder; --out takes a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists. Choose another file, or pass overwrite.")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
