"""Find a model's sites and neurons without a corpus, whichever kind of input it takes."""

import pandas as pd

from .._utils import Model
from ..models import ALIASES
from ._core import Choice, ReadOptions
from ._image import ImageRunner
from ._text import TextRunner

# The kinds of model that can be probed without an input, in the order in which they are tried.
_RUNNER_TYPES = (TextRunner, ImageRunner)


def list_sites(model: Model, *, site: str | None = None, **options: object) -> pd.DataFrame:
    """Return a row for each module of each alias, or for each module that matches ``site``.

    The columns are ``site``, ``layer``, ``module``, ``capture`` and ``width``, which is measured
    on one probe. ``options`` are an extractor's.
    """
    names = [site] if site else ALIASES
    rows, refusals = [], []
    for runner_type in _RUNNER_TYPES:
        for name in names:
            # With pooling and a call, a site is listed whatever its positions and its calls are.
            asked = {"model": model, "site": name, "pooling": "mean", "call": 0, **options}
            try:
                taps = Choice.of(runner_type(ReadOptions.among(asked))).taps
            except ValueError as error:  # not every model has every tower and every alias
                refusals.append(error)
                continue
            for tap in taps:
                rows.append((name, tap.site.layer, tap.site.label, tap.site.capture, tap.width))
    if not rows:
        raise _most_telling(refusals)
    return pd.DataFrame(rows, columns=["site", "layer", "module", "capture", "width"])


def locate_neurons(model: Model, neurons: list[str], **options: object) -> Choice:
    """Return the choice of just these neurons, given by label or as ``<layer>:<index>``.

    The result holds the loaded model's ``runner``, the ``sites`` of the neurons, and in ``named``
    their ascending indices at each site. ``options`` are an extractor's parameters.
    """
    choice = _choice_of_any_kind(model, options).with_neurons(neurons)
    choice.labels()  # refuses an index that is too large
    return choice


def _choice_of_any_kind(model: Model, options: dict[str, object]) -> Choice:
    """Return the choice that ``options`` make, for the first kind of input that the model takes.

    ``options`` are an extractor's parameters. Texts are tried before images. The result holds the
    loaded model's ``runner`` and the ``sites`` to read.
    """
    refusals = []
    for runner_type in _RUNNER_TYPES:
        try:
            return Choice.of(runner_type(ReadOptions.among({"model": model, **options})))
        except ValueError as error:
            refusals.append(error)
    raise _most_telling(refusals)


def _most_telling(refusals: list[ValueError]) -> ValueError:
    """Return the first refusal that says more than that the model takes no texts."""
    for error in refusals:
        if ", not texts" not in str(error):
            return error
    return refusals[0]
