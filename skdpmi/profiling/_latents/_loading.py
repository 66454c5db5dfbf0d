"""Recognise the autoencoders of sae-lens and eai-sparsify, and load them through their library."""

from __future__ import annotations

import json
import re
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from ..._utils import require
from ...models import has_file

if TYPE_CHECKING:
    from torch.nn import Module

# The packages of the two libraries.
SAE_LENS = "sae_lens"
SPARSIFY = "sparsify"
# The extra of skdpmi that installs them.
EXTRA = "saes"
# Both libraries save an autoencoder's settings under this name.
SETTINGS_FILE = "cfg.json"
# Only eai-sparsify saves its weights under this one.
SPARSIFY_WEIGHTS_FILE = "sae.safetensors"
# While sae-lens trains with one of these normalisations, the weights lack the activations' scale.
UNFOLDED_NORMALISATIONS = ("expected_average_only_in", "covariance_whitening")
# It keeps the scale in this file beside them.
SCALER_FILE = "activation_scaler.json"
# To stay readable, an error lists at most this many folders.
MAX_LISTED_FOLDERS = 12
# Likewise, it quotes at most this many characters of a library's error.
MAX_QUOTED = 300


class Loaded(NamedTuple):
    """Holds an autoencoder that was loaded by its name or from its folder."""

    autoencoder: Module
    site: str | None  # the module that eai-sparsify names its folder after; None for sae-lens


def library_of(autoencoder: object) -> str | None:
    """Return ``"sae_lens"`` or ``"sparsify"`` for an autoencoder of one of them, and else None."""
    for kind in type(autoencoder).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in (SAE_LENS, SPARSIFY):
            return package
    return None


def autoencoder_of(encoder: object) -> Module | None:
    """Return the library's autoencoder that ``encoder`` is, or whose ``encode`` it is, or None."""
    owner = getattr(encoder, "__self__", encoder)
    is_other_method = owner is not encoder and getattr(encoder, "__name__", "") != "encode"
    if is_other_method or library_of(owner) is None:
        return None
    return cast("Module", owner)


def for_inference(autoencoder: Module) -> Module:
    """Return a training SAE of sae-lens in its form for inference, and any other as it is.

    A training SAE may choose its latents among a whole batch, whatever its mode.
    """
    if not hasattr(autoencoder, "save_inference_model"):
        return autoencoder
    with tempfile.TemporaryDirectory() as folder:
        autoencoder.save_inference_model(folder)
        return require(SAE_LENS).SAE.load_from_disk(folder, str(autoencoder.device))


def load_autoencoder(name: str) -> Loaded:
    """Return the autoencoder in a folder, or the one that is published under a name.

    The result holds the ``autoencoder`` and its ``site``, which is a module's path for
    eai-sparsify, and None for sae-lens.
    """
    _check_name(name)
    try:
        with warnings.catch_warnings():
            # sae-lens advises loading the model with these settings, which a profile does.
            warnings.filterwarnings("ignore", r"(?s).*model_from_pretrained_kwargs")
            if Path(name).is_dir():
                return _load_folder(Path(name))
            return _load_published(name)
    except ImportError:
        raise
    except Exception as error:  # each library, and the hub, has errors of its own
        reason = " ".join(str(error).split())[:MAX_QUOTED]
        raise ValueError(f"Could not load the autoencoder {name!r}. The cause: {reason}") from error


def _check_name(name: str) -> None:
    """Refuse what is neither an autoencoder's folder nor in the form of a published one's name."""
    folder = Path(name)
    if not folder.is_dir():
        release, _, key = name.rpartition(":")
        if not (release and key):
            raise ValueError(
                f"There is no folder {name}. Name a published autoencoder as RELEASE:ID for "
                "sae-lens, or as OWNER/REPOSITORY:MODULE for eai-sparsify."
            )
    elif not (folder / SETTINGS_FILE).exists():
        message = f"{folder} has no {SETTINGS_FILE}, so it is not an autoencoder's folder."
        inner_folders = sorted(str(path.parent) for path in folder.glob(f"*/**/{SETTINGS_FILE}"))
        if inner_folders:
            message += f" Choose one of: {', '.join(inner_folders[:MAX_LISTED_FOLDERS])}."
        raise ValueError(message)


def _load_folder(folder: Path) -> Loaded:
    """Return the autoencoder that either library has saved in a folder.

    It comes with its ``site``: the module that eai-sparsify names the folder after, or None for
    sae-lens.
    """
    if not (folder / SPARSIFY_WEIGHTS_FILE).exists():
        return Loaded(_load_lens_folder(folder), site=None)
    coder = require(SPARSIFY, EXTRA).SparseCoder.load_from_disk(folder)
    module_folder = Path(_without_seed(folder.resolve().as_posix()))
    return Loaded(coder, site=module_folder.name)


def _load_published(name: str) -> Loaded:
    """Return the autoencoder that is named ``RELEASE:ID`` or ``OWNER/REPOSITORY:MODULE``.

    It comes with its ``site``: that module for eai-sparsify, or None for sae-lens.
    """
    release, _, key = name.rpartition(":")
    if "/" in release and has_file(release, None, f"{key}/{SPARSIFY_WEIGHTS_FILE}"):
        coder = require(SPARSIFY, EXTRA).SparseCoder.load_from_hub(release, key)
        return Loaded(coder, site=_without_seed(key))
    return Loaded(require(SAE_LENS, EXTRA).SAE.from_pretrained(release, key), site=None)


def _without_seed(path: str) -> str:
    """Return a path without the last folder that eai-sparsify adds for each of several seeds."""
    return re.sub(r"/seed\d+$", "", path)


def _load_lens_folder(folder: Path) -> Module:
    """Return the autoencoder in a folder of sae-lens, ready for inference.

    The checkpoint of a training gets weights that give the latents of that training.
    """
    library = require(SAE_LENS, EXTRA)
    settings = json.loads((folder / SETTINGS_FILE).read_bytes())
    is_training = "decoder_init_norm" in settings
    kind = library.TrainingSAE if is_training else library.SAE
    autoencoder = for_inference(kind.load_from_disk(folder))
    lacks_scale = autoencoder.cfg.normalize_activations in UNFOLDED_NORMALISATIONS
    if lacks_scale and (folder / SCALER_FILE).exists():
        _fold_scale(autoencoder, folder / SCALER_FILE)
    return autoencoder


def _fold_scale(autoencoder: Module, scaler_file: Path) -> None:
    """Change an autoencoder's weights so that they apply the scale or the whitening in a file."""
    scaler = require("sae_lens.training.activation_scaler", EXTRA).ActivationScaler()
    scaler.load(scaler_file)
    if getattr(autoencoder.cfg, "rescale_acts_by_decoder_norm", False):
        autoencoder.fold_W_dec_norm()  # or the latents would shrink with the decoder
        autoencoder.cfg.rescale_acts_by_decoder_norm = False
    if scaler.scaling_factor is not None:
        autoencoder.fold_activation_norm_scaling_factor(scaler.scaling_factor)
    whitening = getattr(scaler, "whitening", None)
    if whitening is not None:
        autoencoder.fold_activation_whitening(
            whitening.mean, whitening.matrix, whitening.inverse_matrix
        )
