"""The ``profile`` function: check the request, run it in a locked folder, and save it."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .._utils import Layers, Model, Scorer, check_choice, check_integer, check_real
from ..extraction import Inputs, open_source
from ..models import first_weight, is_name
from ..results import (
    Contents,
    Profile,
    ProfileNote,
    check_space,
    check_target,
    sole_writer,
    write_contents,
)
from ..scorers import ConceptScorer, DirichletScorer, DPMIScorer, check_sketch_support, recipe_of
from ._latents._autoencoders import Autoencoder, open_autoencoder, open_encoders
from ._latents._encoding import Encode
from ._measurements import MEASUREMENTS
from ._run._checkpoint import Checkpoint, check_checkpoint
from ._run._job import Job, Request
from ._run._pass import Tally
from ._run._signals import exiting_on_sigterm

if TYPE_CHECKING:
    from distributed import Client

BYTES_PER_NEURON, BYTES_PER_SKETCH = 3000, 2048


def profile(
    model: Model,
    inputs: Inputs | None = None,
    *,
    site: str | list[str] | None = None,
    layers: Layers = None,
    neurons: str | Iterable[str] | None = None,
    max_observations: int | str | None = "auto",
    column: str = "text",
    scorer: Scorer | Sequence[Scorer] | None = None,
    measurements: str | Sequence[str] | None = None,
    halves: bool = False,
    encode: Encode = None,
    sae: Autoencoder | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    checkpoint_seconds: float = 120.0,
    client: Client | None = None,
    n_jobs: int | None = -1,
    verbose: bool = False,
    **options: object,
) -> Profile:
    """Score every neuron of a model in one pass, in memory that hardly grows with the corpus.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A name on the hub, ``"torchvision:NAME"``, a folder, or a loaded model.
    inputs : path or iterable, default=None
        Texts, chats, token ids, images or rows of an array: in a list, a frame, a data set or a
        ``DataLoader``, or in files or a folder. By default, text that the model itself writes. A
        model that cannot write needs a corpus.
    site : str or list of str, default=None
        As for the extractors. By default the neuron that the model uses: ``"mlp_pre"``, or
        ``"mlp_post"`` in a gated MLP. A model without MLPs is read at ``"residual"``.
    layers : int or sequence of int, default=None
        Block indices. By default all.
    neurons : str or list of str, default=None
        Only these, by label or as ``"<layer>:<index>"``. The model runs no further than the last
        of them, and their examples keep the activation on every token of the passage.
    max_observations : int, "auto" or None, default="auto"
        The most tokens, positions or pooled inputs, drawn at random from the whole corpus.
        ``"auto"`` is 128,000 tokens, and 20,000 of anything else.
    column : str, default="text"
        The column that holds the inputs, in a table, a file or a data set.
    scorer : scorer or list of scorers, default=None
        A configured :class:`ConceptScorer`; or the mixture's parameters, as in
        ``DPMIScorer(observations="active")``; or a list with one of each. See
        :meth:`Profile.rescore` for the mixtures that a profile supports. With an autoencoder or
        ``site="experts"``, whose neurons are mostly 0, the active values are fitted by default.
    measurements : str or list of str, default=None
        Any of ``"concepts"``, ``"mixtures"``, ``"significance"`` and ``"promoted"``. By default
        all but significance. Histograms and examples are always kept.
    halves : bool, default=False
        Also give DPMI on two random halves of the documents, to show how far it can be trusted.
    encode : callable or dict, default=None
        Turns a float32 tensor of shape (n_observations, width) into latents, which are profiled
        as the neurons ``<module path>.latent:<index>``. A dict gives one for each layer. An
        autoencoder of sae-lens or eai-sparsify is read as with ``sae``. It may also be a fitted
        :class:`NeuronSplitter`, whose parts are then the latents, in the order of its ``parts_``.
    sae : str, path or autoencoder, default=None
        An autoencoder of those libraries, which also sets the site and the form of the passages to
        those of its training: its folder, ``"RELEASE:ID"``
        for sae-lens, or ``"OWNER/REPOSITORY:MODULE"`` for eai-sparsify.
    out : path, default=None
        Save the result in this folder, and keep a checkpoint there meanwhile. Repeating a call
        that was stopped resumes it.
    overwrite : bool, default=False
        Replace a result in ``out``, or the checkpoint of another run. Files that skdpmi did not
        write are never replaced.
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
        ``device``, ``dtype``, ``batch_size`` or ``random_state``. ``keep`` names other columns of
        the corpus for the examples and concepts, and ``max_documents`` bounds a stream. Texts are
        read with ``sampling="diverse"``: a passage of 128 tokens, or ``max_length``, from each in
        turn.

    Returns
    -------
    Profile

    Warns
    -----
    ProfileNote
        For each of the result's :attr:`~Profile.notes`, once the result has been saved.

    Examples
    --------
    >>> from skdpmi import profile
    >>> result = profile("distilbert/distilgpt2", layers=[0], max_observations=500)
    >>> result
    <Profile of distilbert/distilgpt2: 3,072 neurons, 500 observations>
    >>> result.scores.columns.tolist()
    ['layer', 'dpmi', 'n_components', 'separation', 'flags', 'polysemanticity',
     'polysemanticity_error', 'verdict', 'confidence', 'n_concepts', 'end', 'coverage',
     'random_quantile']
    """
    check_real("checkpoint_seconds", checkpoint_seconds, 0, closed=True)
    if max_observations != "auto":
        check_integer("max_observations", max_observations, 2, optional=True)
    chosen = _chosen_measurements(measurements)
    if sae is not None and encode is not None:
        raise ValueError("Give either sae or encode, not both.")
    if out is not None:  # before the model is loaded and the corpus is read
        check_target(Path(out), overwrite=overwrite)
        check_checkpoint(Path(out), overwrite=overwrite)

    published = (
        open_encoders(encode, model, site) if sae is None else open_autoencoder(sae, model, site)
    )
    is_sparse = published.is_sparse or site in ("experts", ["experts"])
    scorers = _mixture_and_concept_scorers(scorer, "active" if is_sparse else "all")
    if published.capture:
        options["capture"] = published.capture
    options |= {"site": published.site, "layers": layers, "max_observations": max_observations}
    source = open_source(
        published.model,
        inputs,
        column,
        options,
        training=published.training,
        verbose=verbose,
    )
    if is_name(sae):  # so it is ours to move
        published.encode.to(first_weight(source.choice.runner.model).device)  # type: ignore[union-attr]
    if neurons is not None:
        if options.get("neurons_per_layer") is not None:
            raise ValueError("Give either neurons or neurons_per_layer, not both.")
        names = [neurons] if isinstance(neurons, str) else neurons
        source = source.with_choice(source.choice.with_neurons(names))
    request = Request(chosen, published.encode, *scorers, halves, n_jobs, verbose)
    job = Job(source, request)
    if out is None:
        return _with_notes_told(Profile(job.run(Tally(), client)))

    folder = Path(out)
    with sole_writer(folder), exiting_on_sigterm():
        check_target(folder, overwrite=overwrite)  # another run may have finished meanwhile
        n_bytes = BYTES_PER_NEURON + BYTES_PER_SKETCH * (3 if halves else 1)
        check_space(folder, n_bytes * len(job.setup.layout.labels))
        checkpoint = Checkpoint(folder, job.identity, checkpoint_seconds)
        contents = job.run(
            checkpoint.resume(job.model_pass.measurements, overwrite=overwrite), client, checkpoint
        )
        _save(contents, folder, overwrite)
        checkpoint.remove()
    return _with_notes_told(Profile(contents))


def _with_notes_told(result: Profile) -> Profile:
    """Warn with each of a profile's notes, and return the profile."""
    for note in result.notes:
        warnings.warn(note, ProfileNote, stacklevel=3)
    return result


def _chosen_measurements(given: str | Sequence[str] | None) -> list[str]:
    """Return the names of the optional measurements to take, in the order in which they finish."""
    optional = [kind for kind in MEASUREMENTS if kind.is_optional]
    if given is None:
        return [kind.name for kind in optional if kind.is_usual]
    known = [kind.name for kind in optional]
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        check_choice("Each of measurements", name, known)
    return [name for name in known if name in names]


def _mixture_and_concept_scorers(
    given: Scorer | Sequence[Scorer] | None, observations: str
) -> tuple[DirichletScorer, ConceptScorer]:
    scorers = list(given) if isinstance(given, Sequence) else [given]
    concept = [scorer for scorer in scorers if isinstance(scorer, ConceptScorer)]
    mixture = [s for s in scorers if s is not None and not isinstance(s, ConceptScorer)]
    if len(concept) > 1 or len(mixture) > 1:
        raise ValueError(
            f"scorer takes at most one ConceptScorer and one scorer of mixtures; got {given!r}."
        )
    concept_scorer = concept[0] if concept else ConceptScorer()
    recipe_of(concept_scorer)  # checks its parameters
    mixture_scorer = mixture[0] if mixture else DPMIScorer(observations=observations)
    return check_sketch_support(mixture_scorer), concept_scorer


class SaveError(OSError):
    """A finished profile could not be saved where it was meant to go."""

    profile: Profile


def _save(contents: Contents, folder: Path, overwrite: bool) -> None:
    """Save, or else put the result where the user can still get it."""
    try:
        check_target(folder, overwrite=overwrite)  # the pass may have taken hours
        write_contents(contents, folder)
    except OSError as error:
        result = Profile(contents)
        try:
            rescue = tempfile.mkdtemp(prefix="skdpmi-")
            result.save(rescue)
            remedy = f"The result was saved in {rescue} instead"
        except OSError:
            remedy = "Repeat the run to resume from any checkpoint"
        failure = SaveError(error.errno, f"{str(error.strerror or error).rstrip('.')}. {remedy}.")
        failure.profile = result
        raise failure from error
