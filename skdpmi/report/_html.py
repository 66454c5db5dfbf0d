"""Render a profile, or one of its neurons, as a page that needs nothing else."""

import html
import os
import re
from pathlib import Path

import numpy as np

from .._utils import atomic_write
from ..results import Evidence, Profile, by_likeness, catalogue_of, evidence_of
from ._packs import Packs
from ._page import N_CLEAREST, render
from ._text_view import describe

# A report holds at most this many neurons, which make a file of about 55 MB.
MAX_FILE_NEURONS = 50_000
# One neuron's page also holds this many neurons for each concept of its peak, to link to.
N_ALIKE = 10
# A neuron's index, and what a part's name adds to it.
_PART_ENDING = re.compile(r"(:\d+)/(?:\d+|rest)$")


def rows_in_file(evidence: Evidence) -> np.ndarray:
    """Return the rows of the neurons that a report holds, ascending.

    Those are all rows, if they fit. Otherwise each site gets an equal quota, of which up to half
    goes to the neurons that most surely have several concepts, and the rest to a random sample.
    """
    n_neurons = len(evidence.neurons)
    if n_neurons <= MAX_FILE_NEURONS:
        return np.arange(n_neurons)

    clearest = evidence.clearest()
    site_of_rows = evidence.site_of_rows()
    quota = max(1, MAX_FILE_NEURONS // len(evidence.sites))
    rng = np.random.default_rng(0)
    chosen = [clearest[:N_CLEAREST]]  # the overview has a card for each of these
    for site in range(len(evidence.sites)):
        clearest_here = clearest[site_of_rows[clearest] == site]
        leading = clearest_here[: quota // 2]
        others = np.setdiff1d(np.flatnonzero(site_of_rows == site), leading)
        sampled = rng.permutation(others)[: quota - len(leading)]
        chosen += [leading, sampled]
    return np.unique(np.concatenate(chosen))


def _write(page: bytes, path: str | os.PathLike) -> Path:
    """Write a page to a file, wholly or not at all, and return the file's path."""
    with atomic_write(Path(path)) as file:
        file.write(page)
    return Path(path)


def write_report(profile: Profile, path: str | os.PathLike) -> Path:
    """Write the report: one HTML file that works offline.

    It opens on each layer's verdicts and the clearest polysemantic neurons. Every neuron has a
    page with its concepts and examples, and can be found by the words that fire it. Of a profile
    with over 50,000 neurons the file holds that many, and ``skdpmi serve`` shows them all.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    path : path
        The file, which is replaced if it exists.

    Returns
    -------
    Path

    Examples
    --------
    >>> import tempfile, torch
    >>> from skdpmi import profile
    >>> from skdpmi.report import write_report
    >>> result = profile(torch.nn.Sequential(torch.nn.Linear(4, 8)), torch.randn(500, 4), site="0")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(result, f"{folder}/report.html").name
    'report.html'
    """
    evidence = evidence_of(profile)
    packs = Packs(evidence, rows_in_file(evidence))
    return _write(render(packs, "file"), path)


class NeuronView:
    """Shows one neuron. A notebook displays its page, and ``print`` gives it as plain text."""

    def __init__(self, profile: Profile, neuron: str) -> None:
        """Keep the profile, and find in it the ``neuron``, by its own name or by a part's."""
        self._profile = profile
        self._evidence = evidence_of(profile)
        self._row = self._evidence.row(_PART_ENDING.sub(r"\1", str(neuron)))
        self.neuron: str = self._evidence.neurons.index[self._row]

    def save(self, path: str | os.PathLike) -> Path:
        """Write the page as an HTML file, and return the file's path."""
        return _write(self._page(), path)

    def _page(self) -> bytes:
        """Return the neuron's page, as HTML in UTF-8."""
        packs = Packs(self._evidence, self._rows_on_page())
        return render(packs, "neuron", first_row=self._row)

    def _rows_on_page(self) -> np.ndarray:
        """Return the rows of this neuron and of those with peaks most like its, ascending."""
        rows = np.array([self._row])
        if self._evidence.concepts is None:
            return rows
        catalogue = catalogue_of(self._profile)
        is_peak = self._evidence.concepts.table["peak"].to_numpy()
        for concept in np.flatnonzero(is_peak & (catalogue.rows == self._row)).tolist():
            alike = by_likeness(catalogue, concept, only_peak=True).parts
            rows = np.union1d(rows, catalogue.rows[alike[:N_ALIKE]])
        return rows

    def _repr_html_(self) -> str:
        """Return the page in a frame, which keeps its styles and scripts from the notebook's."""
        page = html.escape(self._page().decode())
        return (
            f'<iframe sandbox="allow-scripts" style="width:100%;height:48rem;border:0" '
            f'srcdoc="{page}"></iframe>'
        )

    def __repr__(self) -> str:
        """Return the neuron's scores and examples as plain text."""
        return describe(self._evidence, self._row)


def show_neuron(profile: Profile, neuron: str) -> NeuronView:
    """Return the report's page for any neuron, with its examples.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    neuron : str
        Its label, ``"<layer>:<index>"``, or the name of one of its parts, such as ``"2:685/1"``.

    Returns
    -------
    view
        A notebook displays it, ``print`` gives it as text, and ``view.save(path)`` writes HTML.

    Examples
    --------
    >>> import torch
    >>> from skdpmi import profile
    >>> from skdpmi.report import show_neuron
    >>> switch = torch.arange(1000)[:, None] % 2.0
    >>> result = profile(torch.nn.Sequential(torch.nn.Identity()), switch, site="0")
    >>> print(show_neuron(result, "0:0"))
    0:0
    verdict ...
    dpmi 0.5, n_components 2
    ...
    """
    return NeuronView(profile, neuron)
