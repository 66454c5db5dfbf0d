"""Digests that tell one extraction from another. Stored profiles and caches hold them."""

import hashlib
from collections.abc import Iterable

from .._utils import to_numpy
from ..models import model_digest
from ._core import Piece, Plan, Reader, Runner, Tap


def observations_digest(runner: Runner, pieces: Iterable[Piece]) -> str:
    """Return a digest of the observations alone, which two checkpoints of a model share."""
    is_pooled = runner.options.pooling is not None
    digest = hashlib.sha256(repr(is_pooled).encode())
    for piece in pieces:
        digest.update(b"%d:" % piece.input + runner.identity(piece) + piece.positions.tobytes())
    return digest.hexdigest()


def cache_name(reader: Reader, plan: Plan, observed: str) -> str:
    """Return the name of an extraction's file. ``observed`` is the digest of its observations.

    Any change to what is digested here orphans users' caches.
    """
    choice, runner = reader.choice, reader.runner
    taps = []
    for tap in choice.chosen_taps:
        taps.append((_spelled(tap), tap.site.columns, tap.site.expert, tap.order))
    labels = choice.labels().tolist()
    settings = (taps, runner.options.pooling, labels, runner.preprocessing_digest())
    digest = hashlib.sha256(repr((observed, model_digest(runner.model), settings)).encode())
    # A hook can change a model without a trace in it, so its response to one piece counts too.
    shortest = min(plan.pieces, key=lambda piece: piece.length)
    for response in reader.observe([shortest]).tensors[: choice.n_chosen]:
        digest.update(to_numpy(response).tobytes())
    return f"v2-{digest.hexdigest()}.npz"


def _spelled(tap: Tap) -> str:
    """Return a tap as text that, unlike its repr, stays the same when the class gains a field."""
    site = tap.site
    return (
        f"Tap(site=Site(path={site.path!r}, capture={site.capture!r}, layer={site.layer!r}, "
        f"call={site.call!r}), width={tap.width!r}, channel_axis={tap.channel_axis!r}, "
        f"grid={tap.grid!r}, skipped={tap.skipped!r})"
    )
