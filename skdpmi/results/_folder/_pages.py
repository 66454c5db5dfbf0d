"""The HTML pages beside a profile, which must show the profile that the folder holds."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ._layout import REPORT
from ._ownership import is_our_page


class Pages(NamedTuple):
    """Lists the pages that skdpmi wrote in a folder, by what a new profile can do for them."""

    report: Path | None
    of_neurons: dict[Path, str]  # with the label of each one's neuron
    orphans: list[Path]  # named as neurons' pages, but after no neuron of the new profile

    def renewable(self) -> list[Path]:
        """Return the paths of the pages that the new profile can give again."""
        if self.report is None:
            return list(self.of_neurons)
        return [self.report, *self.of_neurons]


def neuron_page_name(label: str) -> str:
    """Return the name of the file, in a profile's folder, for the page of a neuron's label."""
    safe_label = re.sub(r"[^\w.]", "-", label)
    return f"neuron-{safe_label}.html"


def pages_in(folder: Path, labels: pd.Index) -> Pages:
    """Return the pages in a folder that is about to get a profile of the neurons ``labels``.

    Only pages that skdpmi wrote count. ``report`` is the report's path, or None if there is none.
    ``of_neurons`` has each neuron's label by the path of its page, and ``orphans`` are the paths of
    the pages that are named after none of ``labels``.
    """
    report = folder / REPORT if is_our_page(folder / REPORT) else None
    paths = sorted(path for path in folder.glob("neuron-*.html") if is_our_page(path))
    if not paths:  # spares naming what may be millions of neurons
        return Pages(report=report, of_neurons={}, orphans=[])
    label_of = {neuron_page_name(label): label for label in labels}
    return Pages(
        report=report,
        of_neurons={path: label_of[path.name] for path in paths if path.name in label_of},
        orphans=[path for path in paths if path.name not in label_of],
    )
