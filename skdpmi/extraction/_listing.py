"""List the sites that a model offers."""

import pandas as pd

from .._utils import Model
from ..models import ALIASES
from ._image._extractor import ImageReader
from ._options import ReadOptions
from ._reader import Reader
from ._text._extractor import TextReader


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
    if not rows:
        raise _most_telling(refusals)
    return pd.DataFrame(rows, columns=["site", "layer", "module", "capture", "width"])


def locate_neurons(model: Model, neurons: list[str], **options: object) -> Reader:
    """A reader of whichever kind the model takes, which has chosen these neurons."""
    refusals = []
    for kind in (TextReader, ImageReader):
        try:
            reader = kind(ReadOptions.among({"model": model, **options}))
            break
        except ValueError as error:
            refusals.append(error)
    else:
        raise _most_telling(refusals)
    reader.choose(neurons)
    reader.taps = [reader.tap(site) for site in reader.sites]
    reader.labels()  # refuses an index that is too large
    return reader


def _most_telling(refusals: list[ValueError]) -> ValueError:
    """That a model takes another kind of input says least."""
    return min(refusals, key=lambda error: f", not {TextReader.kind}s" in str(error))
