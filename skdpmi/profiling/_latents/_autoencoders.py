"""Find the model, the site and the form of passages that an autoencoder was trained on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union, cast

from ..._utils import Model
from ...extraction import Training
from ...models import is_name, lens_name
from ._encoding import Encode
from ._loading import (
    SCALER_FILE,
    SPARSIFY,
    UNFOLDED_NORMALISATIONS,
    autoencoder_of,
    library_of,
    load_autoencoder,
)

if TYPE_CHECKING:
    from torch.nn import Module

Autoencoder: TypeAlias = Union[str, os.PathLike, "Module"]
Sites: TypeAlias = str | list[str] | None


class Target(NamedTuple):
    """Says what is profiled: which model, at which site, and through which encoders, if any."""

    model: Model
    site: Sites
    is_sparse: bool  # whether the profiled values are known to be mostly 0
    encode: Encode = None
    capture: str | None = None  # the side of the site to read, if an autoencoder needs one
    training: Training = Training()  # how an autoencoder's passages were laid out


def target_of(model: Model, site: Sites, *, encode: Encode, sae: Autoencoder | None) -> Target:
    """Return what is to be profiled, from the arguments of ``profile`` with these names.

    An autoencoder of sae-lens or eai-sparsify brings the settings of its training, but a ``site``
    that is given replaces the one that it names.

    ``encode`` turns activations into latents, and ``sae`` is an autoencoder, its folder or its
    name; at most one is given. The result holds the ``model``, ``site`` and ``encode`` to use,
    whether the values are known to be mostly 0, and any ``capture`` and ``training`` that an
    autoencoder needs.
    """
    if sae is None:
        return _target_of_encoders(encode, model, site)
    if encode is not None:
        raise ValueError("Give either sae or encode, not both.")

    autoencoder = cast("Module", sae)
    if is_name(sae):
        loaded = load_autoencoder(os.fspath(sae))
        autoencoder = loaded.autoencoder
        site = site or loaded.site
    if library_of(autoencoder) is None:
        raise ValueError(
            "sae must be a folder, a name, or an autoencoder of sae-lens or eai-sparsify; got a "
            f"{type(sae).__name__}. Pass any other function as encode=."
        )
    target = _target_of_encoders(autoencoder, model, site)
    if not target.site:
        raise ValueError("This autoencoder does not say which site it reads. Give the site.")
    return target


def _target_of_encoders(encode: Encode, model: Model, site: Sites) -> Target:
    """Return the target for no encoder, one, or a dict of them by layer.

    The target holds the ``model``, ``site`` and ``encode`` to profile with. Autoencoders of
    sae-lens or eai-sparsify add the settings of their training, which must agree; those of sae-lens
    also give the sites, unless ``site`` does.
    """
    encoders = list(encode.values()) if isinstance(encode, Mapping) else [encode]
    autoencoders = [autoencoder_of(encoder) for encoder in encoders]
    if not autoencoders or None in autoencoders:  # any other function has no settings
        is_sparse = site in ("experts", ["experts"])  # an expert is silent on most tokens
        return Target(model, site, is_sparse=is_sparse, encode=encode)

    targets = [_trained_on(autoencoder, model, site) for autoencoder in autoencoders]
    shared = targets[0]
    if any(target._replace(site=shared.site) != shared for target in targets):
        raise ValueError(
            "These autoencoders were trained with different settings. Profile each alone."
        )
    hooks = [target.site for target in targets if isinstance(target.site, str)]
    if len(set(hooks)) > 1:
        shared = shared._replace(site=hooks)
    return shared._replace(encode=encode)


def _trained_on(autoencoder: Module, model: Model, site: Sites) -> Target:
    """Return the target, still without its encoder, that one autoencoder's settings ask for.

    A ``site`` that is given replaces the one that the autoencoder names. The target holds that
    site, the model, for TransformerLens if need be, and either the side to ``capture`` or the
    layout of the passages in ``training``.
    """
    if library_of(autoencoder) == SPARSIFY:
        capture = "input" if autoencoder.cfg.transcode else None
        return Target(model, site, is_sparse=True, capture=capture)

    _check_is_supported(autoencoder)
    recorded = autoencoder.cfg.metadata
    site = site or recorded.hook_name
    hook = site if isinstance(site, str) else "".join(site or [])
    if "hook_" in hook:  # only TransformerLens names its sites so
        model = _through_lens(model, hook, recorded.model_from_pretrained_kwargs or {})

    excluded_ids: tuple[int, ...] = ()
    if isinstance(recorded.exclude_special_tokens, list):  # it may also be a truth value
        excluded_ids = tuple(recorded.exclude_special_tokens)
    positions = tuple(recorded.seqpos_slice or (None,))
    training = Training(recorded.prepend_bos, recorded.context_size, positions, excluded_ids)
    return Target(model, site, is_sparse=True, training=training)


def _check_is_supported(autoencoder: Module) -> None:
    """Refuse an autoencoder of sae-lens whose latents a profile would get wrong."""
    settings = autoencoder.cfg
    if settings.metadata.hook_head_index is not None:
        raise ValueError(
            "This autoencoder reads a single attention head. Pass a function as encode= that picks "
            "the head's columns, and then encodes them."
        )
    if settings.architecture() == "temporal":
        raise ValueError(
            "A temporal autoencoder needs whole sequences, and a profile gives tokens."
        )
    if settings.normalize_activations in UNFOLDED_NORMALISATIONS:
        raise ValueError(
            f"This autoencoder was trained with {settings.normalize_activations}, and its weights "
            f"lack that scale. Pass the checkpoint's folder, with its {SCALER_FILE}."
        )


def _through_lens(model: Model, hook: str, processing: Mapping[str, object]) -> Model:
    """Return the model, or a name for it, as the TransformerLens model that has this ``hook``.

    ``processing`` says how TransformerLens centred or folded the weights, which the autoencoder has
    learned.
    """
    if is_name(model):
        steps = {**processing, "use_hook_mlp_in": "hook_mlp_in" in hook}
        return lens_name(os.fspath(model), steps)
    if not hasattr(model, "hook_dict"):
        raise ValueError(
            f"This autoencoder reads {hook} of a TransformerLens model. Pass such a model, or the "
            "model's name."
        )
    return model
