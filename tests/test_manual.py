"""The check that ``make docs`` makes of the examples' outputs."""

import importlib
from pathlib import Path

import pytest

PAGE = "```python\nprint({!r})\n```\n\n<!-- output{} -->\n\n```text\n{}\n```\n\n<!-- end -->"


@pytest.mark.parametrize(
    ("shown", "printed", "kind", "holds"),
    [
        ("1:20 share 0.51 (45%), 1,000", "1:20  share 0.53 (47%), 1,010", "", True),
        ("share 0.51", "share 0.71", "", False),
        ("45%", "60%", "", False),
        ("1:20 several", "1:21 several", "", False),
        ("several", "one", "", False),
        ("a\nb", "b\na", "", False),
        ("a\nb\nc", "b\nd\na", ": ranking", True),
        ("a\nb\nc", "b\nd\nf", ": ranking", False),
        ("part match\na", "part match\nb", ": sample", True),
        ("part match\na", "part share\na", ": sample", False),
        ("part match\na\nb", "part match\na", ": sample", False),
    ],
)
def test_an_outdated_output_is_found(shown, printed, kind, holds, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "doc" / "_ext")
    outdated = []
    importlib.import_module("run_examples").run_page(PAGE.format(printed, kind, shown), outdated)
    assert (not outdated) == holds
