"""List the sites that a model offers."""

import pandas as pd

from .._optional import require
from .._typing import Model
from ._base import BaseExtractor
from ._image import ImageActivationExtractor
from ._loading import load_model
from ._options import ReadOptions
from ._sites import ALIASES
from ._text import TextActivationExtractor


def list_sites(model: Model, *, site: str | None = None, **options: object) -> pd.DataFrame:
    """Each alias's modules, or those that match ``site``, with widths measured on one input."""
    loaded = load_model(ReadOptions.among({"model": model, **options}))
    has_images = (
        hasattr(loaded, "vision_model") or getattr(loaded, "main_input_name", "") != "input_ids"
    )
    probes: list[tuple[type[BaseExtractor], object]] = []
    if hasattr(loaded, "text_model") or not has_images:
        probes.append((TextActivationExtractor, "One short text."))
    if has_images:
        probes.append((ImageActivationExtractor, require("PIL.Image").new("RGB", (224, 224))))
    rows, refusal = [], None
    for kind, probe in probes:
        for name in [site] if site else ALIASES:
            try:
                extractor = kind(model, site=name, pooling="mean", call=0, **options)  # type: ignore[call-arg]
                reader, _ = extractor._plan([probe])
            except ValueError as error:  # not every model has every alias
                refusal = error
                continue
            rows += [
                (name, t.site.layer, t.site.path, t.site.capture, t.width) for t in reader.taps
            ]
    if refusal and not rows:
        raise refusal
    return pd.DataFrame(rows, columns=["site", "layer", "module", "capture", "width"])
