"""List the sites that a model offers."""

import pandas as pd

from .._typing import Model
from ._image import ImageReader
from ._options import ReadOptions
from ._sites import ALIASES
from ._text import TextReader


def list_sites(model: Model, *, site: str | None = None, **options: object) -> pd.DataFrame:
    """Each alias's modules, or those that match ``site``, with widths measured on one probe."""
    rows, refusals = [], []
    for kind in (TextReader, ImageReader):
        for name in [site] if site else ALIASES:
            asked = {"model": model, "site": name, "pooling": "mean", "call": 0, **options}
            try:
                reader = kind(ReadOptions.among(asked))
                taps = [reader.tap(found) for found in reader.sites]
            except ValueError as error:  # not every model has every tower and every alias
                refusals.append(error)
                continue
            rows += [(name, t.site.layer, t.site.label, t.site.capture, t.width) for t in taps]
    if not rows:  # that a model takes another kind of input says least
        raise min(refusals, key=lambda error: f", not {TextReader.kind}s" in str(error))
    return pd.DataFrame(rows, columns=["site", "layer", "module", "capture", "width"])
