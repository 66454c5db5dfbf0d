"""Activations of Hugging Face language models."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np
from sklearn.utils import Tags

from ..._utils import Device, DType, Layers, Model, documented
from ...concepts import PASSAGE_LENGTH, Passages, Surroundings, repeats
from ...models import DeviceMap, MaxMemory, Tokenizer
from .._base import HUB_PARAMETERS, PARAMETERS, BaseExtractor
from .._plan import Excerpts, Located, Piece, Plan, Tap, distinct_pieces, documents_of, keys_of
from ._passages import Splitter
from ._sampling import TextSample
from ._spans import NO_ROLE
from ._tokens import TokenReader


class TextReader(TokenReader):
    def plan(self, inputs: Iterable[object], limit: int | None, *, aligned: bool) -> Plan:
        splitter = Splitter(self)
        self.measure()
        pieces = TextSample(splitter, limit).draw(inputs, aligned=aligned)
        splitter.check_known(pieces)
        return Plan(pieces, pooled=self.options.pooling is not None)

    def identity(self, piece: Piece) -> bytes:
        return piece.data.tokens.tobytes()

    def origins(self, located: list[Located]) -> dict[str, Sequence[object]]:
        found = [(own.piece.data, own.position) for own in located]
        columns: dict[str, Sequence[object]] = {
            "position": [-1 if own.offset is None else own.offset + at for own, at in found],
            "token": [passage.text[slice(*passage.spans[at])] for passage, at in found],
        }
        if any(passage.roles is not None for passage, _ in found):
            columns["role"] = [NO_ROLE if own.roles is None else own.roles[at] for own, at in found]
        return columns

    def repeats(self, plan: Plan, *, anywhere: bool = False) -> np.ndarray:
        """A copy's passage, and what passages share, such as a system prompt."""
        if plan.pooled:
            return super().repeats(plan)
        masks = repeats([piece.data.tokens for piece in plan.pieces], anywhere=anywhere)
        return np.concatenate([mask[piece.positions] for mask, piece in zip(masks, plan.pieces)])

    def passages(self, plan: Plan, tap: Tap) -> Passages:
        if plan.pooled:
            return super().passages(plan, tap)
        sizes, owners, contents = [], [], []
        for piece in plan.pieces:
            stretches, counts = np.unique(piece.positions // PASSAGE_LENGTH, return_counts=True)
            sizes += counts.tolist()
            owners += [piece] * len(counts)
            contents += [b"%d:" % stretch + self.identity(piece) for stretch in stretches]
        repeated = np.flatnonzero(self.repeats(plan, anywhere=True))
        return Passages.of_sizes(np.array(sizes), documents_of(owners), keys_of(contents), repeated)

    def surroundings(self, plan: Plan, located: list[Located]) -> Surroundings:
        blobs, owners, marks = self.sources(located)
        labels = dict(super().surroundings(plan, located).labels)
        if not plan.pooled and any(piece.data.roles is not None for piece in plan.pieces):
            labels["role"] = np.array(self.origins(located).get("role", [NO_ROLE] * len(located)))
        return Surroundings(
            [blob.decode() for blob in blobs], owners, marks[:, :2].astype(int), labels
        )

    def sources(self, located: list[Located]) -> Excerpts:
        pieces, index = distinct_pieces(located)
        marks = np.zeros((len(located), 4))
        if self.options.pooling is None:
            marks[:, :2] = [own.piece.data.spans[own.position] for own in located]
        return Excerpts([piece.data.text.encode() for piece in pieces], index, marks)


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
    site : str or list of str, default="mlp_pre"
        ``"mlp_pre"`` (before the nonlinearity), ``"mlp_post"`` (the down projection's input),
        ``"mlp_in"``, ``"mlp_out"``, ``"residual"``, ``"experts"``, a module path, a glob, or a
        hook name of TransformerLens. In a gated MLP, as in Llama, ``"mlp_pre"`` is only the gate:
        use ``"mlp_post"``.
    tokenizer : str, path or tokenizer, default=None
        By default the model's own.
    max_observations : int or None, default=5000
        The most tokens to observe, in passages drawn at random from the whole corpus.
    sampling : {"uniform", "diverse"}, default="uniform"
        With ``"uniform"`` all passages are equally likely. ``"diverse"`` takes one short passage
        from each text before it takes a second from any, and takes copies last. Use it for
        :class:`ConceptScorer`, which needs many documents.
    max_length : int, default=None
        Tokens in a passage. By default the model's context, up to 1,024, or up to 128 in a
        diverse sample of tokens.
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

    _reader_type = TextReader

    def __init__(
        self,
        model: Model,
        *,
        site: str | list[str] = "mlp_pre",
        layers: Layers = None,
        tokenizer: Tokenizer = None,
        revision: str | None = None,
        rows: str = "neurons",
        pooling: str | None = None,
        max_observations: int | None = 5000,
        neurons_per_layer: int | None = None,
        batch_size: int = 32,
        device: Device = None,
        random_state: int = 0,
        sampling: str = "uniform",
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
        self._store(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
