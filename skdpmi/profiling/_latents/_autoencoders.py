"""Load a published sparse autoencoder through its own library, and find the site that it reads."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, Union, cast

from ..._utils import Model, require
from ...extraction import Training
from ...models import has_file, is_name, lens_name
from ._encoding import Encode, autoencoder_of, for_inference, library_of

if TYPE_CHECKING:
    from torch.nn import Module

Autoencoder: TypeAlias = Union[str, os.PathLike, "Module"]
EXTRA = "saes"
# While sae-lens trains with one of these, it keeps the scale in a file beside the weights.
UNFOLDED, SCALER = ("expected_average_only_in", "covariance_whitening"), "activation_scaler.json"


class Published(NamedTuple):
    """Autoencoders, and the model, the site and the texts that they were trained on."""

    encode: Encode
    model: Model
    site: str | list[str] | None
    capture: str | None = None
    training: Training = Training()
    is_sparse: bool = True


def open_autoencoder(sae: Autoencoder, model: Model, site: str | list[str] | None) -> Published:
    """A ``site`` that is given replaces the one that the autoencoder names."""
    with warnings.catch_warnings():
        # sae-lens advises loading the model as it is loaded below.
        warnings.filterwarnings("ignore", r"(?s).*model_from_pretrained_kwargs")
        autoencoder, hookpoint = _load(os.fspath(sae)) if is_name(sae) else (sae, None)
    if library_of(autoencoder) is None:
        raise ValueError(
            "sae must be a folder, a name, or an autoencoder of sae-lens or eai-sparsify; got a "
            f"{type(sae).__name__}. Pass any other function as encode=."
        )
    published = open_encoders(cast("Module", autoencoder), model, site or hookpoint)
    if not published.site:
        raise ValueError("This autoencoder does not say which site it reads. Give the site.")
    return published


def open_encoders(encode: Encode, model: Model, site: str | list[str] | None) -> Published:
    """Those of sae-lens and eai-sparsify bring their settings; any other function has none."""
    encoders = list(encode.values()) if isinstance(encode, Mapping) else [encode]
    autoencoders = list(map(autoencoder_of, encoders))
    if not autoencoders or None in autoencoders:
        return Published(encode, model, site, is_sparse=False)
    first, *others = (_settings(own, model, site) for own in autoencoders)
    if any(own._replace(site=first.site) != first for own in others):
        raise ValueError(
            "These autoencoders were trained with different settings. Profile each alone."
        )
    hooks = [own.site for own in (first, *others) if isinstance(own.site, str)]
    return first._replace(encode=encode, site=hooks if len(set(hooks)) > 1 else first.site)


def _settings(autoencoder: Module, model: Model, site: str | list[str] | None) -> Published:
    settings = autoencoder.cfg
    if library_of(autoencoder) == "sparsify":
        return Published(None, model, site, "input" if settings.transcode else None)
    trained = settings.metadata
    if trained.hook_head_index is not None:
        raise ValueError(
            "This autoencoder reads a single attention head. Pass a function as encode= that picks "
            "the head's columns, and then encodes them."
        )
    if settings.architecture() == "temporal":
        raise ValueError(
            "A temporal autoencoder needs whole sequences, and a profile gives tokens."
        )
    if settings.normalize_activations in UNFOLDED:
        raise ValueError(
            f"This autoencoder was trained with {settings.normalize_activations}, "
            f"and its weights lack that scale. Pass the checkpoint's folder, with its {SCALER}."
        )
    site = site or trained.hook_name
    hook = site if isinstance(site, str) else "".join(site or [])
    if "hook_" in hook:
        processing = dict(trained.model_from_pretrained_kwargs or {})
        model = _through_lens(model, processing | {"use_hook_mlp_in": "hook_mlp_in" in hook}, hook)
    excluded = trained.exclude_special_tokens
    training = Training(
        trained.prepend_bos,
        trained.context_size,
        tuple(trained.seqpos_slice or (None,)),
        tuple(excluded) if isinstance(excluded, list) else (),
    )
    return Published(None, model, site, None, training)


def _through_lens(model: Model, processing: dict[str, object], site: str) -> Model:
    """TransformerLens may centre or fold the weights, and the autoencoder has learned that."""
    if is_name(model):
        return lens_name(os.fspath(model), processing)
    if not hasattr(model, "hook_dict"):
        raise ValueError(
            f"This autoencoder reads {site} of a TransformerLens model. Pass such a model, or the "
            "model's name."
        )
    return model


def _load(name: str) -> tuple[Module, str | None]:
    """The autoencoder and, for eai-sparsify, the module that its folder is named after."""
    folder = Path(name)
    if folder.is_dir() and not (folder / "cfg.json").exists():
        inner = sorted(str(path.parent) for path in folder.glob("*/**/cfg.json"))
        choice = f" Choose one of: {', '.join(inner[:12])}." if inner else ""
        raise ValueError(f"{folder} has no cfg.json, so it is not an autoencoder's folder.{choice}")
    release, _, key = name.rpartition(":")
    if not (folder.is_dir() or (release and key)):
        raise ValueError(
            f"There is no folder {name}. Name a published autoencoder as RELEASE:ID for sae-lens, "
            "or as OWNER/REPOSITORY:MODULE for eai-sparsify."
        )
    try:
        if (folder / "sae.safetensors").exists():
            coder = require("sparsify", EXTRA).SparseCoder.load_from_disk(folder)
            return coder, Path(_without_seed(folder.resolve().as_posix())).name
        if folder.is_dir():
            return _load_lens_folder(folder), None
        if "/" in release and has_file(release, None, f"{key}/sae.safetensors"):
            return require("sparsify", EXTRA).SparseCoder.load_from_hub(
                release, key
            ), _without_seed(key)
        return require("sae_lens", EXTRA).SAE.from_pretrained(release, key), None
    except ImportError:
        raise
    except Exception as error:  # each library, and the hub, has errors of its own
        reason = " ".join(str(error).split())[:300]
        raise ValueError(f"Could not load the autoencoder {name!r}. The cause: {reason}") from error


def _without_seed(path: str) -> str:
    """eai-sparsify saves each of several seeds in a folder of its own."""
    return re.sub(r"/seed\d+$", "", path)


def _load_lens_folder(folder: Path) -> Module:
    """A checkpoint of a training gets weights that give the latents of that training."""
    library = require("sae_lens", EXTRA)
    is_training = "decoder_init_norm" in json.loads((folder / "cfg.json").read_bytes())
    autoencoder = for_inference(
        (library.TrainingSAE if is_training else library.SAE).load_from_disk(folder)
    )
    if autoencoder.cfg.normalize_activations in UNFOLDED and (folder / SCALER).exists():
        scaler = require("sae_lens.training.activation_scaler", EXTRA).ActivationScaler()
        scaler.load(folder / SCALER)
        if getattr(autoencoder.cfg, "rescale_acts_by_decoder_norm", False):
            autoencoder.fold_W_dec_norm()  # or the latents would shrink with the decoder
            autoencoder.cfg.rescale_acts_by_decoder_norm = False
        if scaler.scaling_factor is not None:
            autoencoder.fold_activation_norm_scaling_factor(scaler.scaling_factor)
        if (found := getattr(scaler, "whitening", None)) is not None:
            autoencoder.fold_activation_whitening(found.mean, found.matrix, found.inverse_matrix)
    return autoencoder
