"""Digests that tell one extraction from another. Stored profiles and caches hold them."""

import hashlib
from collections.abc import Iterable

from ._loading import fingerprint
from ._plan import Piece, Tap
from ._reader import Reader

CACHE_VERSION = 1


def observations_digest(reader: Reader, pieces: Iterable[Piece]) -> str:
    """Of the observations alone: equal for two checkpoints of a model on one corpus."""
    digest = hashlib.sha256(repr(reader.options.pooling is not None).encode())
    for piece in pieces:
        digest.update(b"%d:" % piece.input + reader.identity(piece) + piece.positions.tobytes())
    return digest.hexdigest()


def cache_key(reader: Reader, observed: str) -> str:
    """Of everything that the activations depend on. Changing this text orphans users' caches."""
    taps = ", ".join(map(_spell, reader.taps))
    labels = reader.labels().tolist()
    options = f"([{taps}], {reader.options.pooling!r}, {labels!r}, {reader.variant()!r})"
    whole = f"({CACHE_VERSION}, {observed!r}, {fingerprint(reader.model)!r}, {options})"
    return hashlib.sha256(whole.encode()).hexdigest()


def _spell(tap: Tap) -> str:
    site = tap.site
    return (
        f"Tap(site=Site(path={site.path!r}, capture={site.capture!r}, layer={site.layer!r}, "
        f"call={site.call!r}), width={tap.width!r}, channel_axis={tap.channel_axis!r}, "
        f"grid={tap.grid!r}, skipped={tap.skipped!r})"
    )
