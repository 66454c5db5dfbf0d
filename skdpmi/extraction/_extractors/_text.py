"""Activations of Hugging Face language models."""

from __future__ import annotations

import os
from collections.abc import Sequence

from sklearn.utils import Tags

from ..._utils import Device, DType, Layers, Model, documented
from ...models import DeviceMap, MaxMemory, Tokenizer
from .._text import TextRunner
from ._base import BaseExtractor
from ._parameters import HUB_PARAMETERS, PARAMETERS


@documented(shared=PARAMETERS, hub=HUB_PARAMETERS)
class TextActivationExtractor(BaseExtractor):
    """Activations of a Hugging Face language model on texts.

    Inputs are strings, chats or token ids: in a list, a frame, a data set, or files.
    Observations are labelled ``<text index>:<position>``. Long texts are cut into passages, and
    empty ones skipped. Of CLIP the text tower runs, and of an encoder-decoder the encoder.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        A name on the hub, a folder, or a loaded model, which is left as found.
    site : str or list of str, default=None
        ``"mlp_pre"`` (before the nonlinearity), ``"mlp_post"`` (the down projection's input),
        ``"mlp_in"``, ``"mlp_out"``, ``"residual"``, ``"experts"``, a module path, a glob, or a
        hook name of TransformerLens. By default the neurons that the model uses: ``"mlp_post"`` in
        gated MLPs, as in Llama, ``"mlp_pre"`` in others, and ``"residual"`` where there are none.
    tokenizer : str, path or tokenizer, default=None
        By default the model's own.
    max_observations : int, "auto" or None, default="auto"
        The most tokens to observe, in passages drawn at random from the whole corpus. ``"auto"``
        is the sample of :func:`profile`, 128,000 tokens, or as many of those as keep the frame
        and the layers' inputs that it carries within 2 GiB. ``None`` takes every token.
    sampling : {"diverse", "uniform"}, default="diverse"
        ``"diverse"`` takes one short passage from each text before it takes a second from any,
        and takes copies last. With ``"uniform"`` passages are long, and all equally likely.
    max_length : int, default=None
        Tokens in a passage. By default 128, or 1,024 with pooling or a uniform sample, and never
        more than the model's context.
    keep_special : bool, default=False
        Also observe special tokens and each passage's first position, where activations are
        often massive.
    {shared}
    {hub}

    Attributes
    ----------
    sites_ : list of str
        The paths of the modules that are read.

    Examples
    --------
    >>> from skdpmi import TextActivationExtractor
    >>> extractor = TextActivationExtractor("distilbert/distilgpt2", layers=[0])
    >>> frame = extractor.transform(["The river bank was steep."])
    >>> frame.shape, frame.index[0], frame.columns[0]
    ((3072, 5), 'transformer.h.0.mlp.c_fc:0', '0:1')
    """

    _runner_type = TextRunner

    def __init__(
        self,
        model: Model,
        *,
        site: str | list[str] | None = None,
        layers: Layers = None,
        tokenizer: Tokenizer = None,
        revision: str | None = None,
        rows: str = "neurons",
        pooling: str | None = None,
        max_observations: int | str | None = "auto",
        neurons_per_layer: int | None = None,
        batch_size: int = 32,
        device: Device = None,
        random_state: int = 0,
        sampling: str = "diverse",
        max_length: int | None = None,
        keep_special: bool = False,
        capture: str = "output",
        call: int | None = None,
        dtype: DType = None,
        cache_dir: str | os.PathLike | None = None,
        trust_remote_code: bool = False,
        allow_pickle: bool = False,
        device_map: DeviceMap = None,
        max_memory: MaxMemory = None,
        offload_folder: str | os.PathLike | None = None,
        column: str | None = None,
        keep: str | Sequence[str] | None = None,
        max_documents: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters, which the class describes.

        ``model`` is a language model or its name, ``site`` the modules to read, and ``layers`` the
        indices of their blocks. ``rows`` says whether the frame's rows are neurons or inputs. An
        observation is one token or, with ``pooling``, a whole text. Texts are cut into passages of
        ``max_length`` tokens, and ``sampling`` says how those are drawn.
        """
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        """Return scikit-learn's tags, which say that the inputs are strings."""
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
