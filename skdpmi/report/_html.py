"""Render a profile, or one of its neurons, as a page that needs nothing else."""

import html
import os
from pathlib import Path

import jinja2
import numpy as np

from .._files import atomic_write
from ..profiling import Evidence, Profile, evidence_of
from ._caveats import FLAGS, caveats
from ._data import featured_rows, layer_rows, page_data
from ._examples import Example, NeuronExamples


def _render(
    evidence: Evidence, data: dict[str, object], layers: list[dict[str, object]] | None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("skdpmi.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html.j2").render(
        run=evidence.run,
        caveats=caveats(evidence),
        data=data | {"flags": FLAGS},
        layers=layers,
    )


def _write(page: str, path: str | os.PathLike) -> Path:
    with atomic_write(Path(path)) as file:
        file.write(page.encode(errors="replace"))  # a file's name may not be valid Unicode
    return Path(path)


def write_report(profile: Profile, path: str | os.PathLike) -> Path:
    """Write the report: one HTML file that works offline.

    Every neuron has a row and a page. Examples are included for each layer's highest and lowest
    neurons by either score, and for a random sample; :func:`show_neuron` gives any other's.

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
    data = page_data(evidence, np.arange(len(evidence.neurons)), featured_rows(evidence))
    return _write(_render(evidence, data, layer_rows(evidence)), path)


def report_notes(profile: Profile) -> list[str]:
    """The warnings at the head of the report."""
    return caveats(evidence_of(profile))


class NeuronView:
    """One neuron's page. A notebook displays it, and ``print`` gives it as plain text."""

    def __init__(self, evidence: Evidence, neuron: str) -> None:
        self._evidence, self._row = evidence, evidence.row(neuron)
        self.neuron: str = evidence.neurons.index[self._row]

    def save(self, path: str | os.PathLike) -> Path:
        """Write the page as an HTML file."""
        return _write(self._page(), path)

    def _page(self) -> str:
        rows = np.array([self._row])
        return _render(self._evidence, page_data(self._evidence, rows, rows), layers=None)

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" style="width:100%;height:48rem;border:0" '
            f'srcdoc="{html.escape(self._page())}"></iframe>'
        )

    def __repr__(self) -> str:
        scores = self._evidence.neurons.iloc[self._row]
        numbers = [
            f"{name} {scores[name]:.3g}"
            for name in ("context", "n_contexts", "dpmi", "n_components")
            if name in scores
        ]
        lines = [
            self.neuron,
            ", ".join(numbers),
            *(FLAGS[flag] for flag in FLAGS if flag in scores["flags"]),
        ]
        found = NeuronExamples(self._evidence, self._row, {}).sections()
        titled = {"Strongest inputs": found["strongest"]}
        for number, group in enumerate(found["groups"], 1):
            titled[f"Context group {number} ({group['size']} inputs)"] = group["examples"]
        for number, part in enumerate(
            self._evidence.mixtures.components_of(self._row).itertuples()
        ):
            title = f"Component {number + 1} (weight {part.weight:.1%}, mean {part.mean:.3g})"
            titled[title] = found["components"][number]
        for title, examples in titled.items():
            lines += ["", title, *map(_line, examples)]
        # Control characters in a corpus must not reach the terminal.
        return "\n".join(
            "".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in lines
        )


def _line(example: Example) -> str:
    before, token, after = example.get("text", ["", "", example["place"]])
    shown = f"{before[-55:]}[{token}]{after[:25]}" if token else after[:90]
    return f"{example['value']:>9.3g}  {shown}"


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
    context 0, n_contexts 1, dpmi 0.5, n_components 2
    ...
    """
    return NeuronView(evidence_of(profile), neuron)
