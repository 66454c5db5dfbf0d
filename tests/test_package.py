import ast
import subprocess
import sys
from pathlib import Path

import pytest

import skdpmi
from skdpmi import datasets, extraction, report, sae, stats
from skdpmi._optional import require

ROOT = Path(skdpmi.__file__).parent
MAY_IMPORT = {
    "mixture": set(),
    "scorers": {"mixture"},
    "stats": {"scorers"},
    "datasets": set(),
    "extraction": set(),
    "sae": {"scorers"},
    "profiling": {"extraction", "scorers", "stats", "mixture"},
    "report": {"profiling", "scorers"},
}
MAY_IMPORT["cli"] = set(MAY_IMPORT)


def imported_packages(path):
    package = ("skdpmi", *path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            base = [*package[: len(package) - level + 1 if level else 0], *filter(None, [module])]
            for alias in node.names:
                parts = ".".join([*base, alias.name]).split(".")
                if parts[0] == "skdpmi" and not parts[1].startswith("_"):
                    yield parts[1]


def test_imports_follow_the_layout():
    found = {
        folder.name: {name for path in folder.rglob("*.py") for name in imported_packages(path)}
        for folder in ROOT.iterdir()
        if (folder / "__init__.py").exists()
    }
    assert found.keys() == MAY_IMPORT.keys()
    assert "mixture" in found["scorers"]
    assert {name: used - {name} - MAY_IMPORT[name] for name, used in found.items()} == {
        name: set() for name in found
    }


def test_shared_helpers_import_no_package():
    helpers = [path for path in ROOT.glob("_*.py") if not path.name.startswith("__")]
    assert [list(imported_packages(path)) for path in helpers] == [[]] * 5


def test_importing_is_light():
    code = (
        "import sys, skdpmi.cli; print({'torch', 'matplotlib', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install ".\[dask\]"'):
        require("distributed", "dask")


@pytest.mark.parametrize("module", [skdpmi, datasets, extraction, report, sae, stats])
def test_every_public_name_has_an_example_and_a_reference_entry(module):
    reference = (ROOT.parent / "doc" / "api.rst").read_text().split()
    names = [name for name in module.__all__ if name != "__version__"]
    assert [name for name in names if ">>>" not in getattr(module, name).__doc__] == []
    assert [name for name in names if name not in reference] == []
