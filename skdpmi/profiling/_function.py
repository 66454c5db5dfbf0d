"""The ``profile`` function: check the arguments, plan the pass, run it, and save the result."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from .._utils import Layers, Model, Scorer, check_integer, check_real
from ..extraction import Inputs, Source, open_source
from ..models import first_weight, is_name
from ..results import Profile, ProfileNote
from ._latents._autoencoders import Autoencoder, Target, target_of
from ._latents._encoding import Encode
from ._request import Request, check_untrained, chosen_measurements, chosen_scorers
from ._run._jobs import Jobs
from ._run._schedule import schedule_of
from ._saving import check_folder, run_and_save

if TYPE_CHECKING:
    from distributed import Client
    from torch.nn import Module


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
    untrained: bool = False,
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
    """Score every neuron of a model in one pass, without holding all activations.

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
        ``site="experts"``, and with any ``encode`` whose latents turn out to be mostly 0, the
        active values are fitted by default.
    measurements : str or list of str, default=None
        Any of ``"concepts"``, ``"mixtures"``, ``"significance"`` and ``"promoted"``. By default
        all but significance. Histograms and examples are always kept.
    halves : bool, default=False
        Also give DPMI on two random halves of the documents, to show how far it can be trusted.
    untrained : bool, default=False
        Also judge 400 neurons of each site in the same architecture with random weights, on the
        same sample. This control shows what training added. It takes one more pass, and memory
        for a second copy of the model.
    encode : callable or dict, default=None
        Turns a float32 tensor of shape (n_observations, width) into latents, which are profiled
        as the neurons ``<module path>.latent:<index>``. A dict gives one for each layer. An
        autoencoder of sae-lens or eai-sparsify is read as with ``sae``. It may also be a fitted
        :class:`NeuronSplitter`, whose parts are then the latents, in the order of its ``parts_``.
        An input's latents must not depend on the other inputs of its batch.
    sae : str, path or autoencoder, default=None
        An autoencoder of those libraries, which also sets the site and the form of the passages to
        those of its training: its folder, ``"RELEASE:ID"`` for sae-lens, or
        ``"OWNER/REPOSITORY:MODULE"`` for eai-sparsify.
    out : path, default=None
        Save the result in this folder, and keep a checkpoint there meanwhile. Repeating a call
        that was stopped resumes it.
    overwrite : bool, default=False
        Replace a result in ``out``, or a checkpoint that this run cannot resume. Files that skdpmi
        did not write are never replaced.
    checkpoint_seconds : float, default=120.0
        Time between checkpoints.
    client : distributed.Client, default=None
        Share the corpus among this Dask cluster's workers, and merge their sketches.
    n_jobs : int, default=-1
        Threads for sketching and scoring in this process.
    verbose : bool, default=False
        Show a progress bar for each stage.
    **options
        For the extractor, such as ``revision``, ``tokenizer``, ``pooling``, ``neurons_per_layer``,
        ``device``, ``dtype``, ``batch_size`` or ``random_state``. ``keep`` names other columns of
        the corpus for the examples and concepts, and ``max_documents`` bounds a stream. Texts are
        read with ``sampling="diverse"``: a passage of 128 tokens, or ``max_length``, from each in
        turn.

    Returns
    -------
    Profile
        The scores, concepts and examples of every neuron that was read.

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
     'random_quantile', 'explained', 'spread', 'write']
    """
    # Whatever can be refused is refused first, since loading a model and a corpus takes long.
    check_real("checkpoint_seconds", checkpoint_seconds, 0, closed=True)
    if max_observations != "auto":
        check_integer("max_observations", max_observations, 2, optional=True)
    if neurons is not None and options.get("neurons_per_layer") is not None:
        raise ValueError("Give either neurons or neurons_per_layer, not both.")
    measurement_names = chosen_measurements(measurements)
    if out is not None:
        check_folder(Path(out), overwrite=overwrite)
    if untrained:
        check_untrained(measurement_names, is_encoded=encode is not None or sae is not None)

    target = target_of(model, site, encode=encode, sae=sae)
    scorers = chosen_scorers(scorer, is_sparse=target.is_sparse)
    options |= {"layers": layers, "max_observations": max_observations}
    source = _open(target, inputs, column=column, options=options, verbose=verbose)
    if neurons is not None:
        source = _with_neurons(source, neurons)
    if is_name(sae):  # an autoencoder that was loaded here is ours to move; a user's is not
        device = first_weight(source.choice.runner.model).device
        cast("Module", target.encode).to(device)

    request = Request(
        measurements=measurement_names,
        encode=target.encode,
        scorers=scorers,
        halves=halves,
        untrained=untrained,
        n_jobs=n_jobs,
    )
    jobs = Jobs(source, request, schedule_of(source, request), client, verbose)
    if out is None:
        contents = jobs.run(checkpoints=None)
    else:
        contents = run_and_save(
            jobs, Path(out), overwrite=overwrite, checkpoint_seconds=checkpoint_seconds
        )

    # The notes come last, so that a filter that turns them into errors costs no saved result.
    result = Profile(contents)
    for note in result.notes:
        warnings.warn(note, ProfileNote, stacklevel=2)
    return result


def _open(
    target: Target,
    inputs: Inputs | None,
    *,
    column: str,
    options: Mapping[str, object],
    verbose: bool,
) -> Source:
    """Return the target's loaded model with the opened corpus; ``options`` are an extractor's.

    ``column`` names a table's column of documents. Without ``inputs`` the model is to write its
    corpus.
    """
    options = {**options, "site": target.site}
    if target.capture:
        options["capture"] = target.capture
    return open_source(
        target.model, inputs, column, options, training=target.training, verbose=verbose
    )


def _with_neurons(source: Source, neurons: str | Iterable[str]) -> Source:
    """Return a source that reads only the neuron, or the neurons, with these names."""
    if isinstance(neurons, str):
        neurons = [neurons]
    return source.with_choice(source.choice.with_neurons(neurons))
