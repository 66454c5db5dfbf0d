"""The command ``skdpmi profile``."""

import hashlib
import os
import shlex
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import profiling
from .._utils import first_bytes, require
from ..corpus import Given, open_dataset, visible_files
from ..results import MANIFEST, REPORT, SCORES, ProfileNote
from ..scorers import DPMIScorer
from ._outputs import report
from ._printing import hide_library_bars, print_summary

# This file in a profile's folder holds a digest of the command that made the profile.
COMMAND_FILE = ".skdpmi-command"
# The options that only a corpus of text takes.
TEXT_OPTIONS = ("tokenizer", "max_length", "sampling")


class _CorpusFlags(NamedTuple):
    """Holds the flags that say where the corpus is."""

    text: list[Path] | None
    images: Path | None
    dataset: str | None
    split: str | None
    dataset_config: str | None


def profile(
    model: str,
    *,
    out: Path,
    scheduler: str | None,
    active_only: bool,
    seed: int,
    jobs: int,
    quiet: bool,
    **options: Any,
) -> None:
    """Profile a model into the folder ``out``, print a summary, and write the report.

    ``model`` is a name or a folder. ``scheduler`` is the address of a Dask cluster, or None to run
    here. ``active_only`` fits the mixtures on positive values alone, ``seed`` seeds all sampling,
    ``jobs`` counts the threads, and ``quiet`` hides progress bars. ``options`` holds the flags of
    the corpus, and those that ``skdpmi.profile`` takes as they are.
    """
    corpus = _CorpusFlags(**{name: options.pop(name) for name in _CorpusFlags._fields})
    for name in TEXT_OPTIONS:
        if options[name] is None:
            del options[name]
        elif corpus.images:
            raise ValueError(f"--images does not go with --{name.replace('_', '-')}.")
    _check_corpus_flags(corpus)

    digest = _command_digest(model, corpus, settings=[active_only, seed, options])
    lacks_only_report = (out / MANIFEST).is_file() and not (out / REPORT).exists()
    if lacks_only_report and not options["overwrite"]:
        _finish_earlier_run(out, digest)
        return

    hide_library_bars(also_downloads=quiet)
    inputs = _inputs_of(corpus)
    if inputs is None:
        print("No corpus was given, so the model is to write its own.", file=sys.stderr)
    # The notes are printed below, beside the results that they are about.
    without_notes = warnings.catch_warnings(action="ignore", category=ProfileNote)
    with _cluster_client(scheduler) as client, without_notes:
        result = profiling.profile(
            model,
            inputs,
            out=out,
            scorer=DPMIScorer(observations="active") if active_only else None,
            client=client,
            random_state=seed,
            n_jobs=jobs,
            verbose=not quiet,
            **options,
        )
    with suppress(OSError):  # without it, a repeated command only asks for `skdpmi report`
        (out / COMMAND_FILE).write_bytes(digest)

    print_summary(result)
    for note in result.notes:
        print(f"Note: {note}")
    print(f"Scores: {out / SCORES}")
    report(out, just_saved=result)


def _check_corpus_flags(corpus: _CorpusFlags) -> None:
    """Refuse flags of the corpus that do not go together, and images that are not in a folder."""
    given = [f"--{name}" for name in ("images", "text", "dataset") if getattr(corpus, name)]
    if len(given) > 1:
        raise ValueError(f"{given[0]} does not go with {given[1]}.")
    if (corpus.split or corpus.dataset_config) and not corpus.dataset:
        raise ValueError("--split and --dataset-config need --dataset.")
    if corpus.images and not corpus.images.is_dir():
        raise ValueError(f"{corpus.images} is not a folder of images.")


def _inputs_of(corpus: _CorpusFlags) -> Given | None:
    """Return the inputs that the flags name, or None if they name no corpus."""
    if corpus.dataset:
        return open_dataset(corpus.dataset, corpus.split, corpus.dataset_config)
    if corpus.text:
        return Given(corpus.text, kind="text")
    if corpus.images:
        return Given(corpus.images, kind="image")
    return None


def _cluster_client(scheduler: str | None) -> AbstractContextManager:
    """Return a context that gives a Dask client for this address, or None without an address."""
    if not scheduler:
        return nullcontext()
    return require("distributed", "dask").Client(scheduler)


def _command_digest(model: str, corpus: _CorpusFlags, settings: list[object]) -> bytes:
    """Return a hex digest of a command, and of the sizes and times of the files that it names.

    Those are the files of ``model`` and ``corpus``, as far as they are on this disk. ``settings``
    are the command's other values that affect the result, and count by their ``repr``.
    """
    files = []
    for name in [model, corpus.images, corpus.dataset, *(corpus.text or [])]:
        if name is None or not os.access(name, os.F_OK):  # it may be a name on the hub
            continue
        path = Path(name)
        files += visible_files(path) if path.is_dir() else [path]
    states = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    described = repr([model, corpus, settings, states])
    return hashlib.sha256(described.encode()).hexdigest().encode()


def _finish_earlier_run(out: Path, digest: bytes) -> None:
    """Write the report that the profile in ``out`` lacks, if the command ``digest`` made it.

    ``digest`` is this command's hash. If the folder records another or none, raise
    ``FileExistsError``.
    """
    if first_bytes(out / COMMAND_FILE, len(digest)) != digest:
        raise FileExistsError(
            f"{out} already holds a result, without its report. To finish it, run: skdpmi "
            f"report {shlex.quote(str(out))}. To replace it, pass overwrite."
        )
    print(f"This command has already saved its profile in {out}, and lacks only the report.")
    report(out)
