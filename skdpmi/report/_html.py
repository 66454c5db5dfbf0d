"""Render a profile, or one of its neurons, as a page that needs nothing else."""

import html
import os
from pathlib import Path

import numpy as np

from .._utils import atomic_write
from ..results import Evidence, Profile, by_likeness, catalogue_of, evidence_of
from ._caveats import caveats
from ._packs import Packs
from ._page import N_CLEAREST, render
from ._text_view import describe

MAX_FILE_NEURONS = 50_000  # which make a file of about 40 MB
N_ALIKE = 10


def rows_in_file(evidence: Evidence) -> np.ndarray:
    """All or, in equal numbers from each site, its clearest polysemantic ones and a sample."""
    n_neurons, clearest = len(evidence.neurons), evidence.clearest()
    if n_neurons <= MAX_FILE_NEURONS:
        return np.arange(n_neurons)
    quota, rows = max(1, MAX_FILE_NEURONS // len(evidence.sites)), [clearest[:N_CLEAREST]]
    rng, owners = np.random.default_rng(0), evidence.site_of_rows()
    for site in range(len(evidence.sites)):
        leading = clearest[owners[clearest] == site][: quota // 2]
        others = np.setdiff1d(np.flatnonzero(owners == site), leading)
        rows += [leading, rng.permutation(others)[: quota - len(leading)]]
    return np.unique(np.concatenate(rows))


def _write(page: str, path: str | os.PathLike) -> Path:
    with atomic_write(Path(path)) as file:
        file.write(page.encode(errors="replace"))  # a file's name may not be valid Unicode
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
    return _write(render(Packs(evidence, rows_in_file(evidence)), "file"), path)


def report_notes(profile: Profile) -> list[str]:
    """The warnings at the head of the report."""
    return caveats(evidence_of(profile))


class NeuronView:
    """One neuron's page. A notebook displays it, and ``print`` gives it as plain text."""

    def __init__(self, profile: Profile, neuron: str) -> None:
        self._profile, self._evidence = profile, evidence_of(profile)
        self._row = self._evidence.row(neuron)
        self.neuron: str = self._evidence.neurons.index[self._row]

    def save(self, path: str | os.PathLike) -> Path:
        """Write the page as an HTML file."""
        return _write(self._page(), path)

    def _page(self) -> str:
        rows = np.array([self._row])
        if self._evidence.concepts is not None:  # a few for each of its links to other neurons
            catalogue = catalogue_of(self._profile)
            for concept in np.flatnonzero(catalogue.rows == self._row).tolist():
                alike = by_likeness(self._evidence, catalogue, concept).concepts[:N_ALIKE]
                rows = np.union1d(rows, catalogue.rows[alike])
        return render(Packs(self._evidence, rows), "neuron", row=self._row)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" style="width:100%;height:48rem;border:0" '
            f'srcdoc="{html.escape(self._page())}"></iframe>'
        )

    def __repr__(self) -> str:
        return describe(self._evidence, self._row)


def show_neuron(profile: Profile, neuron: str) -> NeuronView:
    """Return the report's page for any neuron, with its examples.

    Parameters
    ----------
    profile : Profile
        From :func:`~skdpmi.profile` or :func:`~skdpmi.load_profile`.
    neuron : str
        Its label, or ``"<layer>:<index>"``.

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
    context 0, n_contexts 1, dpmi 0.5, n_components 2
    ...
    """
    return NeuronView(profile, neuron)
