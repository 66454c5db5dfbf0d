"""What a frame carries besides its activations, so that a scorer sees what a profile would."""

import math

import numpy as np
import pandas as pd

from ..concepts import Observed
from ._plan import Plan
from ._reader import Reader

VALUES = "values"
# The layers' inputs may take 1 GiB, or as much as the frame itself.
MAX_UNIT_VALUES = 2**28


def _rows_in_frame(reader: Reader, tap: int) -> slice | None:
    """Where the frame itself holds all units of a tap, if it does."""
    counts = [len(reader.neurons(n, own.width)) for n, own in enumerate(reader.chosen_taps())]
    if tap >= len(counts) or counts[tap] < reader.taps[tap].width:
        return None
    return slice(sum(counts[:tap]), sum(counts[: tap + 1]))


def room_for_units(reader: Reader, values: np.ndarray) -> dict[int, np.ndarray]:
    """By each describing tap that the frame lacks, an array with a row for each observation."""
    lacking = [tap for tap in set(reader.describing) if _rows_in_frame(reader, tap) is None]
    shapes = {tap: (values.shape[1], reader.taps[tap].width) for tap in lacking}
    if sum(map(math.prod, shapes.values())) > max(MAX_UNIT_VALUES, values.size):
        return {}
    return {tap: np.empty(shape, np.float32) for tap, shape in shapes.items()}


def carried(
    digest: str, reader: Reader, plan: Plan, labels: pd.Index, arrays: dict[str, np.ndarray]
) -> Observed:
    by_tap = {}
    for tap in set(reader.describing):
        if (rows := _rows_in_frame(reader, tap)) is not None:
            by_tap[tap] = arrays[VALUES][rows]
        elif f"units{tap}" in arrays:
            by_tap[tap] = arrays[f"units{tap}"].T
    observed = Observed(digest)
    observed.labels, observed.passages = labels, reader.passages(plan, reader.taps[0])
    observed.surroundings = reader.surroundings(plan, list(plan.locate(np.arange(len(plan)))))
    sites = zip(reader.chosen_taps(), reader.describing)
    observed.units = {own.site.label: by_tap.get(tap) for own, tap in sites}
    return observed
