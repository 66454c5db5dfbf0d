"""Give each site the encoder that the user chose for its layer, which may be a splitter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..._utils import Matrix, require, to_numpy
from ...extraction import Choice
from ...models import Site, first_weight, site_of
from ...results import Signature
from ...scorers import NeuronSplitter, Splitting, parts_of, splitting_of
from ._encoding import Encode, Encoder, encoded
from ._loading import autoencoder_of, for_inference
from ._signature import signature_of

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


@dataclass(frozen=True)
class SiteEncoder:
    """Holds the encoder of one site, and says which activations it is given."""

    label: str  # of the site
    encoder: Encoder
    taps: list[int]  # whose activations it takes side by side; only a splitter needs several
    width: int  # of them all

    def latents(self, tensors: list[Tensor]) -> Tensor:
        """Return the latents as (n_rows, n_latents), from a tensor (n_rows, width) for each tap."""
        # This is a copy even of one tensor, so the encoder may work in place.
        activations = require("torch").cat([tensors[tap] for tap in self.taps], dim=1)
        return encoded(self.encoder, activations)

    def signature(self, weight: Tensor) -> Signature:
        """Check the encoder on the device of ``weight``, and return its signature.

        The signature holds ``n_latents``, any digest of the ``weights``, and ``responses`` to
        noise.
        """
        return signature_of(self.encoder, self.width, weight)


@dataclass(frozen=True)
class _PartEncoder:
    """Makes a splitter an encoder, whose latents are the parts."""

    splitting: Splitting
    columns: np.ndarray  # the indices, among the activations, of those that the splitter takes

    def __call__(self, activations: Tensor) -> Matrix:
        """Return the parts as (n_rows, n_parts), from activations of shape (n_rows, width)."""
        return parts_of(self.splitting, to_numpy(activations)[:, self.columns])


def with_splitter_sites(choice: Choice, encode: Encode) -> Choice:
    """Return a choice that also reads every site that a splitter in ``encode`` needs."""
    needed = []
    for site in choice.sites:
        given = _given_for(encode, site.layer)
        if isinstance(given, NeuronSplitter):
            needed += _recorded_sites(splitting_of(given))
    return choice.with_sites(needed)


def encoders_of(choice: Choice, encode: Encode) -> list[SiteEncoder]:
    """Return an encoder for each chosen site, or none at all if ``encode`` is None.

    ``encode`` is a function from activations to latents, a fitted splitter, or a dict of them by
    layer. Each result holds the site's ``label``, the ``encoder``, and the indices of the ``taps``
    that it takes, with their total ``width``. The choice must be one that ``with_splitter_sites``
    gave.
    """
    if encode is None:
        return []
    encoders = []
    for number in range(choice.n_chosen):
        given = _given_for(encode, choice.sites[number].layer)
        if isinstance(given, NeuronSplitter):
            encoders.append(_splitter_at(given, choice, number))
        else:
            encoders.append(_function_at(given, choice, number))
    return encoders


def signatures_of(encoders: list[SiteEncoder], model: Module) -> dict[str, Signature]:
    """Return each encoder's signature on the model's device, by the label of its site.

    A signature holds ``n_latents``, any digest of the ``weights``, and ``responses`` to noise.
    """
    weight = first_weight(model)
    return {encoder.label: encoder.signature(weight) for encoder in encoders}


def _given_for(encode: Encode, layer: int) -> object:
    """Return what the user gave as ``encode`` for one layer, or None if a dict lacks it."""
    if isinstance(encode, Mapping):
        return encode.get(layer)
    return encode


def _function_at(given: object, choice: Choice, number: int) -> SiteEncoder:
    """Return the encoder that applies a ``given`` function to the site with this ``number``.

    ``number`` is the site's index in ``choice``. ``given`` turns activations into latents, or is an
    autoencoder, whose ``encode`` is then used.
    """
    site = choice.sites[number]
    if not callable(given):
        raise ValueError(f"encode must be a callable, or a dict with one for layer {site.layer}.")
    encoder: Encoder = given
    autoencoder = autoencoder_of(given)
    if autoencoder is not None:  # calling it would give its reconstruction, not its latents
        encoder = for_inference(autoencoder).encode
    return SiteEncoder(site.label, encoder, taps=[number], width=choice.taps[number].width)


def _recorded_sites(splitting: Splitting) -> list[Site]:
    """Return the sites that a splitter reads; none if it was fitted on a bare array."""
    if not (splitting.sites and splitting.columns):
        return []
    return [site_of(record) for record in splitting.sites]


def _splitter_at(splitter: NeuronSplitter, choice: Choice, number: int) -> SiteEncoder:
    """Return the encoder that splits the neurons of the site with this ``number`` into parts.

    ``number`` is the site's index in ``choice``. The result also holds the indices of all ``taps``
    whose activations the splitter takes side by side, and their total ``width``.
    """
    splitting = splitting_of(splitter)
    site = choice.sites[number]
    recorded_sites = _recorded_sites(splitting)
    if recorded_sites:
        _check_splits_site(splitter, site)
        taps = [choice.index_of(recorded) for recorded in recorded_sites]
        width = sum(record["width"] for record in splitting.sites)
        columns = _columns_among_sites(splitting)
    else:  # it takes the site's values as they are
        taps = [number]
        width = choice.taps[number].width
        columns = np.arange(width)
        if width != splitting.n_columns:
            raise ValueError(
                f"The splitter takes {splitting.n_columns:,} columns, and {site.label} has "
                f"{width:,}. Fit it on an extractor's frame, which records its sites."
            )
    return SiteEncoder(site.label, _PartEncoder(splitting, columns), taps=taps, width=width)


def _check_splits_site(splitter: NeuronSplitter, site: Site) -> None:
    """Refuse a splitter whose split neurons are not all of this site."""
    splitting = splitting_of(splitter)
    split_neurons = pd.Index(splitting.columns)[splitter.parents_]
    split_sites = {label.rpartition(":")[0] for label in split_neurons}
    ports = [site_of(record).port for record in splitting.sites if record["label"] in split_sites]
    if ports != [site.port]:
        raise ValueError(
            f"The splitter is for neurons of {', '.join(sorted(split_sites))}, not for the "
            f"{site.capture} of {site.label}. Pass that site and its layer, or a splitter for "
            "each layer in a dict."
        )


def _columns_among_sites(splitting: Splitting) -> np.ndarray:
    """Return where each of a splitter's columns lies, when its sites are put side by side.

    The result is (n_columns,), and holds indices into all neurons of those sites, in order.
    """
    available = []
    for record in splitting.sites:
        available += [f"{record['label']}:{index}" for index in range(record["width"])]
    needed = pd.Index(splitting.columns)
    columns = pd.Index(available).get_indexer(needed)
    if (columns < 0).any():
        raise ValueError(f"The splitter's column {needed[columns.argmin()]} is at no site.")
    return columns
