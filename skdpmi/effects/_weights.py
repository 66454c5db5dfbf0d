"""Keep concepts with their model: load it as their profile records, and refuse other weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from .._utils import Model, require
from ..models import (
    ModelOptions,
    Origin,
    WeightsSignature,
    is_name,
    load_model,
    load_tokenizer,
    model_digest,
    model_name,
    published_as,
    same_weights,
    weights_signature,
)
from ..results import Profile, Run, evidence_of
from ..scorers import splitting_of
from ._groups import Concepts, check_concepts

if TYPE_CHECKING:
    from torch.nn import Module


def with_recorded(
    model: Model, concepts: Concepts | None, options: Mapping[str, object]
) -> dict[str, object]:
    """Return an extractor's ``options``, with a profile's revision and tokenizer as defaults.

    Nothing is added unless ``concepts`` is a profile. The revision applies only to a ``model`` of
    the name that it records. Permissions, such as ``trust_remote_code``, never come from a profile.
    """
    if not (is_name(model) or isinstance(model, require("torch").nn.Module)):
        raise ValueError(f"model must be a name, a folder or a torch module; got {type(model)}.")
    completed = dict(options)
    if not isinstance(concepts, Profile):
        return completed
    run = evidence_of(concepts).run
    if options.get("revision") is None and model_name(model) == run.model:
        completed["revision"] = run.commit or run.revision
    if options.get("tokenizer") is None and run.tokenizer is not None:
        completed["tokenizer"] = run.tokenizer
        if options.get("trust_remote_code") and run.tokenizer != model_name(model):
            # The user trusts the model's code, and not that of a repository that a file names.
            completed["tokenizer"] = load_tokenizer(ModelOptions(model), run.tokenizer)
    return completed


def loaded(model: Model, options: Mapping[str, object]) -> Module:
    """Return a module as it is, or the one that a name gives with an extractor's ``options``.

    A name is loaded only once, so the extractor then gets the same module.
    """
    if not is_name(model):
        return load_model(ModelOptions(model))
    loading = {}
    for field in fields(ModelOptions):
        if options.get(field.name) is not None:
            loading[field.name] = options[field.name]
    return load_model(ModelOptions(model, **loading))  # type: ignore[arg-type]


def check_weights(model: Model, concepts: Concepts, options: Mapping[str, object]) -> None:
    """Raise a ValueError unless ``concepts``, a profile or splitter, came from ``model``'s weights.

    A name is loaded with the extractor's ``options``. The dtype and the device may differ. A
    splitter that records nothing of its model's weights passes.
    """
    check_concepts(concepts)
    if isinstance(concepts, Profile):
        _check_profile(model, evidence_of(concepts).run, options)
        return
    recorded = splitting_of(concepts).weights
    if recorded is not None:
        remedy = "Use the model that the splitter was fitted on, or fit one on this model."
        _check_signature(loaded(model, options), cast(WeightsSignature, recorded), remedy)


def _check_profile(model: Model, run: Run, options: Mapping[str, object]) -> None:
    """Raise a ValueError unless ``model`` has the weights that were profiled.

    ``run`` is the profile's record of how it was made. Its signature of the weights decides, or
    else its digest or its commit. A name is loaded with the extractor's ``options``.
    """
    module = loaded(model, options)
    profiled = run.model
    if run.commit is not None:
        profiled += f" at the revision {run.commit}"
    remedy = f"Use the model that was profiled ({profiled}), or profile this one."

    if run.weights is not None:
        _check_signature(module, cast(WeightsSignature, run.weights), remedy)
        return
    if run.model_digest is not None and run.model_digest == model_digest(module):
        return
    # A digest also changes with the dtype and the settings, so a commit may yet vouch for them.
    if run.commit is not None:
        origin = Origin(run.model, run.commit)
        revision = cast(str | None, options.get("revision"))
        is_that_checkpoint = is_name(model) and published_as(model, revision) == origin
        if not is_that_checkpoint:
            _check_signature(module, _published_signature(origin), remedy)
        return
    if run.model_digest is None:
        raise ValueError(
            "This profile records nothing by which to tell whether the model's weights differ from "
            "those in which its concepts were found. Profile the model again."
        )
    raise ValueError(
        "The model's weights differ from those in which the concepts were found, or else its dtype "
        "or its settings do: this profile records only one digest of all three. Load the model "
        f"({profiled}) just as it was profiled, or profile it again."
    )


def _check_signature(model: Module, recorded: WeightsSignature, remedy: str) -> None:
    """Raise a ValueError that ends in ``remedy``, unless the model has the ``recorded`` weights."""
    signature = weights_signature(model)
    if same_weights(signature, recorded):
        return
    message = "The model's weights differ from those in which the concepts were found"
    if signature["shapes"] != recorded["shapes"]:
        message += ", even in their shapes, as with another head, an adapter or quantisation"
    raise ValueError(f"{message}. {remedy}")


@lru_cache(maxsize=8)  # a commit never changes, and loading it is slow
def _published_signature(origin: Origin) -> WeightsSignature:
    """Return the signature of a checkpoint on the hub, loaded without its code or any pickle."""
    try:
        published = load_model(ModelOptions(origin.name, revision=origin.commit))
    except ValueError as error:
        raise ValueError(
            "Whether the model's weights differ from those that were profiled can only be told "
            f"from the checkpoint that this profile names. Give the model as {origin.name!r}, or "
            f"profile it again. {error}"
        ) from error
    return weights_signature(published)
