"""The files that several commands write: a report, and what ``--out`` names."""

from pathlib import Path

from .._utils import check_writable
from ..report import write_report
from ..results import (
    REPORT,
    Profile,
    check_is_profile,
    foreign_file,
    is_our_page,
    is_saved_in,
    load_profile,
    sole_writer,
)


def prepare_output(path: Path, overwrite: bool) -> None:
    """Refuse a file that cannot or may not be written, before any work, and make its folder.

    A file that exists at ``path`` is refused unless ``overwrite`` is set.
    """
    if path.is_dir():
        raise ValueError(f"{path} is a folder; --out takes a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists. Choose another file, or pass overwrite.")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)


def check_is_not_foreign(page: Path) -> None:
    """Refuse to replace a file with a page, unless skdpmi wrote that file."""
    if page.exists() and not is_our_page(page):
        raise foreign_file(page)


def report(folder: Path, just_saved: Profile | None = None) -> None:
    """Write the report of the profile in a folder, and print its path.

    ``just_saved`` is the profile that the command has saved there, so it need not be read again.
    """
    check_is_profile(folder)
    page = folder / REPORT
    # Under the lock, the page cannot show a result that another run has just replaced.
    with sole_writer(folder):
        check_is_not_foreign(page)
        if just_saved is None or not is_saved_in(just_saved, folder):
            write_report(load_profile(folder), page)
        elif not page.exists():  # saving renews a report that is already there
            write_report(just_saved, page)
    print(f"Report: {page}")
