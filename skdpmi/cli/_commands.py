"""The table of commands, and the short ones among them. A command's parameters are its flags."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._utils import check_writable, write_csv
from ..extraction import list_sites
from ..report import serve as serve_profile
from ..report import show_neuron
from ..results import load_profile, neuron_page_name
from ._circuit import circuit
from ._find import find
from ._outputs import check_is_not_foreign, prepare_output, report
from ._printing import print_changes, print_controls, print_json, print_table
from ._profile import profile
from ._scoring import rescore, score


def layers(model: str, **options: Any) -> None:
    """Print a model's sites and their widths. ``options`` go to ``list_sites``."""
    print_table(list_sites(model, **options))


def serve(folder: Path, *, host: str, port: int, **options: Any) -> None:
    """Serve the profile in a folder until Ctrl-C. ``options`` say how to load its model."""
    given = {name: value for name, value in options.items() if value is not None}
    with suppress(KeyboardInterrupt):  # the usual way to end it
        serve_profile(load_profile(folder), host=host, port=port, **given)


def show(folder: Path, neuron: str, *, json: bool, out: Path | None, overwrite: bool) -> None:
    """Print one neuron of the profile in ``folder``, as text or JSON, and write its page.

    ``neuron`` is any name that ``show_neuron`` takes. The page goes to ``out``, which ``overwrite``
    lets be replaced. Without ``out`` it goes into ``folder``, unless JSON was asked for.
    """
    if out:
        prepare_output(out, overwrite)
    result = load_profile(folder)
    view = show_neuron(result, neuron)
    if json:
        print_json(result, view.neuron)
        if out:
            view.save(out)
        return

    print(view)
    if out is None:
        out = folder / neuron_page_name(view.neuron)
        try:
            check_writable(folder)
            check_is_not_foreign(out)
        except OSError:
            print(f"\nIts page cannot be written to {out}. To get it, pass --out.")
            return
    print(f"\nPage: {view.save(out)}")


def compare(
    folder: Path, other: Path, *, as_control: bool, out: Path | None, overwrite: bool
) -> None:
    """Print the changes from one profile to another, and write each neuron's to the CSV ``out``.

    The changes run from the profile in ``folder`` to that in ``other``. Without ``out`` nothing is
    written, and ``overwrite`` lets it be replaced. With ``as_control`` the other profile, which is
    of another corpus, is saved as a control of the first.
    """
    if out:
        prepare_output(out, overwrite)
    first = load_profile(folder)
    second = load_profile(other)
    by_neuron = first.compare(second)
    by_layer = first.compare(second, summary=True)
    print(f"Change from {folder} to {other}, with its 95% interval:")
    print_changes(by_neuron, by_layer)
    if out:
        write_csv(by_neuron, out)
        print(f"Changes: {out}")
    if as_control:
        controlled = first.with_other_corpus(second)
        controlled.save(folder, overwrite=True)
        print()
        print_controls(controlled.summary().reset_index())
        print(f"The control was saved in {folder}.")


# The function that runs each command.
COMMANDS: dict[str, Callable[..., None]] = {
    "profile": profile,
    "layers": layers,
    "score": score,
    "rescore": rescore,
    "report": report,
    "serve": serve,
    "find": find,
    "show": show,
    "compare": compare,
    "circuit": circuit,
}
