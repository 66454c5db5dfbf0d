"""Digests that tell one extraction from another. Stored profiles and caches hold them."""

import hashlib
from collections.abc import Iterable

from .._utils import to_numpy
from ..models import fingerprint, model_digest
from ._plan import Piece, Tap
from ._reader import Reader


def observations_digest(reader: Reader, pieces: Iterable[Piece]) -> str:
    """Of the observations alone: equal for two checkpoints of a model on one corpus."""
    digest = hashlib.sha256(repr(reader.options.pooling is not None).encode())
    for piece in pieces:
        digest.update(b"%d:" % piece.input + reader.identity(piece) + piece.positions.tobytes())
    return digest.hexdigest()


def cache_name(reader: Reader, observed: str, piece: Piece) -> str:
    """The file of an extraction. Changing this text orphans users' caches.

    A hook can change a model without a trace in it, so its response to one piece counts too.
    """
    taps = [
        (_spell(tap), tap.site.columns, tap.site.expert, tap.order) for tap in reader.chosen_taps()
    ]
    options = taps, reader.options.pooling, reader.labels().tolist(), reader.variant()
    digest = hashlib.sha256(repr((observed, model_digest(reader.model), options)).encode())
    for response in reader.observe([piece])[1][: reader.n_chosen]:
        digest.update(to_numpy(response).tobytes())
    return f"v2-{digest.hexdigest()}.npz"


def first_cache_name(reader: Reader, observed: str) -> str | None:
    """The name that version 1 gave, if it said all that this model depends on."""
    for module in reader.model.modules():
        attributes = vars(module)
        if any(map(attributes.get, ("config", "_forward_hooks", "_forward_pre_hooks"))):
            return None
        if hasattr(module, "active_adapter"):
            return None
    taps = ", ".join(map(_spell, reader.chosen_taps()))
    labels = reader.labels().tolist()
    options = f"([{taps}], {reader.options.pooling!r}, {labels!r}, {reader.variant()!r})"
    whole = f"(1, {observed!r}, {fingerprint(reader.model)!r}, {options})"
    return f"v1-{hashlib.sha256(whole.encode()).hexdigest()}.npz"


def _spell(tap: Tap) -> str:
    site = tap.site
    return (
        f"Tap(site=Site(path={site.path!r}, capture={site.capture!r}, layer={site.layer!r}, "
        f"call={site.call!r}), width={tap.width!r}, channel_axis={tap.channel_axis!r}, "
        f"grid={tap.grid!r}, skipped={tap.skipped!r})"
    )
