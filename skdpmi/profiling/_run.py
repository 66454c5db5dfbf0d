"""Profile a model: plan the pass, run it, score it and save it."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import clone
from tqdm.auto import tqdm

from .._validation import check_integer, check_real
from .._version import __version__
from ..extraction._base import digest
from ..extraction._loading import hub_commit, is_name
from ..scorers import DPMIScorer
from . import _scoring, _storage
from ._checkpoint import Checkpoint
from ._cluster import shard_summaries
from ._examples import example_tables
from ._inputs import prepare
from ._job import Job, Step
from ._profile import Profile, plain, recorded_parameters
from ._summary import Summary

MAX_CONTEXT_OBSERVATIONS = 1_000_000
BYTES_PER_NEURON, BYTES_PER_SKETCH = 2000, 2048


def profile(
    model: Any,
    inputs: Any = None,
    *,
    site: str | list[str] | None = None,
    layers: Any = None,
    max_observations: int | None = 20_000,
    column: str = "text",
    scorer: Any = None,
    context_observations: int = 20_000,
    halves: bool = False,
    encode: Any = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    checkpoint_seconds: float = 120.0,
    client: Any = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
    **options: Any,
) -> Profile:
    """Score every neuron of a model in one pass, without holding its activations.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A name on the hub, ``"torchvision:NAME"``, a folder, or a loaded model.
    inputs : path or iterable, default=None
        A file of texts or a folder of images; or texts, images or rows of an array. By default,
        the language reference that ships with Python.
    site : str or list of str, default=None
        As for the extractors. By default ``"mlp_pre"`` or, without MLPs, ``"residual"``.
    layers : int or sequence of int, default=None
        Block indices. By default all.
    max_observations : int or None, default=20000
        The most tokens, positions or pooled inputs, drawn at random from the whole corpus.
    column : str, default="text"
        The column that holds the text, in a .jsonl, .csv or .parquet file.
    scorer : scorer, default=None
        The mixture's parameters, as in ``DPMIScorer(observations="active")``. See
        :meth:`Profile.rescore` for what a sketch supports.
    context_observations : int, default=20000
        Size of the random sample on which :class:`ContextScorer` runs; 0 leaves it out.
    halves : bool, default=False
        Also give DPMI on two random halves of the documents, to show how far it can be trusted.
    encode : callable or dict, default=None
        Turns a float32 tensor of shape (n_observations, width) into latents, which are profiled
        as the neurons ``<module path>.latent:<index>``. A dict gives one for each layer.
    out : path, default=None
        Save the result in this folder, and keep a checkpoint there meanwhile. Repeating a call
        that was stopped resumes it.
    overwrite : bool, default=False
        Replace a result in ``out``, or the checkpoint of another run.
    checkpoint_seconds : float, default=120.0
        Time between checkpoints.
    client : distributed.Client, default=None
        Share the corpus among this Dask cluster's workers, and merge their sketches.
    n_jobs : int, default=-1
        Threads for sketching and scoring in this process.
    verbose : bool, default=False
        Show progress bars.
    **options
        For the extractor, such as ``revision``, ``tokenizer``, ``pooling``, ``neurons_per_layer``,
        ``device``, ``dtype``, ``batch_size`` or ``random_state``.

    Returns
    -------
    Profile

    Examples
    --------
    >>> from skdpmi import profile
    >>> result = profile("distilbert/distilgpt2", layers=[0], max_observations=500)
    >>> result
    <Profile of distilbert/distilgpt2: 3,072 neurons, 500 observations>
    >>> result.scores.columns.tolist()
    ['layer', 'dpmi', 'n_components', 'separation', 'flags', 'context', 'n_contexts', 'p_value',
     'q_value', 'significant']
    """
    check_integer("context_observations", context_observations, 0, MAX_CONTEXT_OBSERVATIONS)
    check_real("checkpoint_seconds", checkpoint_seconds, 0, closed=True)
    check_integer("max_observations", max_observations, 2, optional=True)
    scorer = DPMIScorer() if scorer is None else scorer
    _scoring.check_scorer(scorer)
    folder = None if out is None else Path(out)
    if folder:
        _storage.check_target(folder, overwrite=overwrite)

    options |= {"site": site, "layers": layers, "max_observations": max_observations}
    extractor, items, corpus = prepare(model, inputs, column, options)
    reader = extractor._reader()
    n_sites = len(reader.sites)
    contexts = reader.add_context_sites() if context_observations > 1 else []
    plan = reader.plan(items, max_observations, aligned=False)
    if len(plan) < 2:
        raise ValueError("The corpus gives one observation; a score needs two or more.")
    job = Job(
        reader,
        plan,
        contexts,
        n_sites=n_sites,
        encode=encode,
        context_observations=context_observations if contexts else 0,
        halves=halves,
        threshold=float(scorer.activity_threshold),
    )
    observed, key = digest(reader, plan)

    checkpoint = None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        n_bytes = BYTES_PER_NEURON + BYTES_PER_SKETCH * (3 if halves else 1)
        _storage.check_space(folder, n_bytes * len(job.labels))
        checkpoint = Checkpoint(folder, key + job.variant, checkpoint_seconds)
    steps = list(enumerate(plan.steps(job.step_size())))
    parts = dict(_run_pass(job, steps, checkpoint, overwrite, client, n_jobs, verbose).parts)

    scorer = clone(scorer).set_params(
        n_jobs=scorer.n_jobs or n_jobs, verbose=verbose, device=scorer.device or job.device()
    )
    manifest = _manifest(job, corpus, observed, len(plan), encode) | {
        "n_inputs": len({piece.input for piece in plan.pieces}),
        "scorer": recorded_parameters(scorer),
    }
    tables, arrays = _score(job, parts, scorer, len(plan))
    result = Profile(
        _storage.Contents(manifest, tables | example_tables(reader, plan, arrays), arrays)
    )
    if folder:
        _save(result, folder, overwrite)
    return result


def _run_pass(
    job: Job,
    steps: list[Step],
    checkpoint: Checkpoint | None,
    overwrite: bool,
    client: Any,
    n_jobs: int | None,
    verbose: bool,
) -> Summary:
    summary = checkpoint.resume(overwrite=overwrite) if checkpoint else Summary()
    left = [step for step in steps if step[0] not in summary.steps]
    if client is None:
        summary = summary.moved(job.to_engine)

    def progressed() -> Iterator[Summary]:
        if client is None:
            return job.progress(summary, left, n_jobs)
        return (summary.merge(shard, n_jobs) for shard in shard_summaries(client, job, left))

    done = len(summary.steps)
    with tqdm(
        desc="resumed" if done else "model",
        total=len(steps),
        initial=done,
        unit=" steps",
        disable=not verbose,
    ) as bar:
        try:
            for latest in progressed():
                bar.update(len(latest.steps) - len(summary.steps))
                summary = latest
                if checkpoint:
                    checkpoint.save_if_due(summary)
        except BaseException:
            if checkpoint:
                checkpoint.save(summary)
            raise
    return summary


def _score(
    job: Job, parts: dict[str, Any], scorer: Any, n: int
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    arrays = _scoring.gather_arrays(job, parts)
    sketch = _scoring.stored_sketch(arrays, job.threshold)
    scores, components = _scoring.score_mixtures(scorer, arrays, job.labels)
    scores.insert(
        0, "layer", [tap.site.layer for tap, own in zip(job.taps, job.neurons) for _ in own]
    )
    if job.contexts:
        minima = sketch.points[:, 0]
        described, groups = _scoring.score_contexts(
            job, parts, minima, scorer.n_jobs, scorer.verbose
        )
        arrays |= groups
        scores = _scoring.flag_thin_contexts(scores.assign(**described), arrays)
    scores = scores.assign(**_scoring.significance(sketch, n, job.labels, scorer.n_jobs))
    return {"scores": scores, "components": components}, arrays


def _manifest(job: Job, corpus: str | None, observed: str, n: int, encode: Any) -> dict[str, Any]:
    reader, model = job.reader, job.reader.extractor.model
    name = os.fspath(model) if is_name(model) else getattr(model, "name_or_path", "")
    options = reader.extractor.get_params(deep=False)
    unused = ("model", "rows", "cache_dir", "verbose")
    return {
        "skdpmi_version": __version__,
        "model": name or type(model).__name__,
        "revision": options.get("revision"),
        "commit": hub_commit(name, options.get("revision")) if is_name(model) else None,
        "kind": reader.kind,
        "corpus": corpus,
        "observed": observed,
        "site": plain(options["site"] or reader._default_site()),
        "encoded": encode is not None,
        "sites": [
            {
                "path": path,
                "capture": tap.site.capture,
                "layer": int(tap.site.layer),
                "n_neurons": len(own),
            }
            for path, tap, own in zip(job.paths, job.taps, job.neurons)
        ],
        "n_observations": n,
        "n_context_observations": len(job.in_context),
        "extractor": {key: plain(value) for key, value in options.items() if key not in unused},
    }


def _save(result: Profile, folder: Path, overwrite: bool) -> None:
    """Save, or else put the result where the user can still get it."""
    try:
        result.save(folder, overwrite=overwrite)
    except OSError as error:
        try:
            result.save(rescue := tempfile.mkdtemp(prefix="skdpmi-"))
            remedy = f"The result was saved in {rescue} instead"
        except OSError:
            remedy = "Repeat the run to resume from any checkpoint"
        failure = OSError(error.errno, f"{str(error.strerror or error).rstrip('.')}. {remedy}.")
        vars(failure)["profile"] = result
        raise failure from error
    (folder / _storage.CHECKPOINT).unlink(missing_ok=True)
    for leftover in folder.glob(f".{_storage.CHECKPOINT}.*.partial"):  # of a killed run
        leftover.unlink()
