"""Render the browser's page. It is the same in a file, in a notebook and from the server."""

from collections import Counter
from importlib.resources import files
from typing import Literal

import jinja2
import numpy as np

from ..concepts import CONFIDENT
from ..results import (
    CLEAR,
    CONCEPT_COLOURS,
    DEVIATIONS,
    DOUBT,
    LEAST_LIKENESS,
    MAX_TERMS,
    REST_COLOUR,
    Evidence,
    summary_of,
)
from ._caveats import FLAGS, caveats
from ._packs import IMAGES_PER_PACK, Packs

# In the order in which they build on each other.
SCRIPTS = (
    "dom packs neurons address search passages pictures examples histogram neuron table overview "
    "predictions live main"
)
N_CLEAREST, CROP_FACTOR = 12, 1.9

Mode = Literal["file", "neuron", "served"]


def render(packs: Packs, mode: Mode, *, row: int | None = None, no_model: str = "") -> str:
    """``row`` is the neuron that opens first; ``no_model`` says why a server reads no prompts."""
    evidence, rows = packs.evidence, packs.rows
    clearest = evidence.clearest()[:N_CLEAREST]
    settings = {
        "mode": mode,
        "kind": evidence.run.kind,
        "pooled": evidence.run.pooling is not None,
        "sites": _sites(evidence),
        "cropFactor": CROP_FACTOR,
        "chunk": packs.chunk,
        "imagesPerPack": IMAGES_PER_PACK,
        "hasConcepts": evidence.concepts is not None,
        "leastClarity": CLEAR,
        "confident": CONFIDENT,
        "deviations": DEVIATIONS,
        "hasConfidence": "confidence" in evidence.neurons,
        "clearest": rows.searchsorted(clearest[np.isin(clearest, rows)]).tolist(),
        "nLeftOut": len(evidence.neurons) - len(rows),
        "first": None if row is None else evidence.neurons.index[row],
        "addedColumns": evidence.added,
        "maxTerms": MAX_TERMS,
        "leastLikeness": LEAST_LIKENESS,
        "leastSize": 0 if evidence.concepts is None else evidence.concepts.least_size(),
        "doubt": DOUBT,
        "flags": FLAGS,
        "colours": CONCEPT_COLOURS,
        "restColour": REST_COLOUR,
        "noModel": no_model,
        "noPromotions": evidence.run.no_promotions,
    }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skdpmi.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = files("skdpmi.report") / "templates"
    scripts = [(folder / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS.split()]
    return environment.get_template("report.html.j2").render(
        run=evidence.run,
        settings=settings,
        caveats=caveats(evidence),
        layers=[] if mode == "neuron" else _layers(evidence),
        n_neurons=len(evidence.neurons),
        packs={} if mode == "served" else packs.encoded(),
        later_packs=("details", "centres", "images"),
        script="\n".join(scripts),
    )


def crop_share(cell: float) -> float:
    """The share of an image's side to show around a cell that takes the share ``cell`` of it.

    A coarser map lies deeper in its network, where a position sees more.
    """
    return min(1.0, CROP_FACTOR * cell**0.5)


def _sites(evidence: Evidence) -> list[dict[str, object]]:
    """``short`` stands before a neuron's index. Its layer alone will do if it has one site."""
    n_in_layer = Counter(site.layer for site in evidence.sites)
    names = [f"{site.layer} {site.path.rpartition('.')[2]}" for site in evidence.sites]
    n_named = Counter(names)
    described = []
    for site, name in zip(evidence.sites, names):
        short = name if n_named[name] == 1 else site.path
        if n_in_layer[site.layer] == 1:
            short = str(site.layer)
        described.append({"path": site.path, "layer": site.layer, "short": short})
    return described


def _layers(evidence: Evidence) -> list[dict[str, object]]:
    return summary_of(evidence).reset_index().to_dict("records")
