import ast
import importlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import interface
import pytest

import skdpmi
from skdpmi._utils import require

ROOT = Path(skdpmi.__file__).parent
MAY_IMPORT = {
    "mixture": set(),
    "concepts": set(),
    "datasets": set(),
    "corpus": set(),
    "models": set(),
    "extraction": {"corpus", "models", "concepts"},
    "scorers": {"mixture", "concepts"},
    "stats": {"scorers"},
    "sae": {"scorers"},
    "results": {"mixture", "concepts", "scorers", "stats"},
}
for upper in ("profiling", "effects", "report"):
    MAY_IMPORT[upper] = set(MAY_IMPORT)
MAY_IMPORT["cli"] = set(MAY_IMPORT)
MAY_IMPORT = {"_utils": set()} | {name: used | {"_utils"} for name, used in MAY_IMPORT.items()}


SOURCES = sorted(ROOT.rglob("*.py"))


def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def package_of(path):
    return path.relative_to(ROOT).parts[0]


def imported_names(path):
    """What a module imports from our packages, each as the parts of its name after ``skdpmi``."""
    package = ("skdpmi", *path.relative_to(ROOT).parts[:-1])
    for node in nodes(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            base = [*package[: len(package) - level + 1 if level else 0], *filter(None, [module])]
            for alias in node.names:
                parts = ".".join([*base, alias.name]).split(".")
                if parts[0] == "skdpmi" and parts[1] != "_version":
                    yield parts[1:]


def imported_packages(path):
    return [parts[0] for parts in imported_names(path)]


def test_a_package_is_used_only_through_its_init():
    crossing = [
        (path, parts)
        for path in SOURCES
        for parts in imported_names(path)
        if parts[0] != package_of(path) and len(parts) > 1
    ]
    assert len(crossing) > 50
    for path, (package, name, *deeper) in crossing:
        assert not deeper, path
        assert name in vars(importlib.import_module(f"skdpmi.{package}")), path
        assert not name.startswith("_"), path


def test_no_package_touches_the_private_attributes_of_another():
    defined, used = defaultdict(set), []
    for path in SOURCES:
        for node in nodes(path):
            if isinstance(node, ast.FunctionDef):
                defined[package_of(path)].add(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined[package_of(path)].add(node.id)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                defined[package_of(path)].add(node.attr)
            elif isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr):
                used.append((package_of(path), node.attr))
    assert len(used) > 100
    named_tuples = {"_asdict", "_fields", "_replace"}
    assert [use for use in used if use[1] not in defined[use[0]] | named_tuples] == []


def test_few_annotations_are_any():
    annotations = [
        ast.unparse(annotation)
        for path in SOURCES
        for node in nodes(path)
        for annotation in (getattr(node, "annotation", None), getattr(node, "returns", None))
        if annotation is not None
    ]
    vague = [text for text in annotations if re.search(r"\b(Any|Manifest)\b", text)]
    assert len(vague) < 0.05 * len(annotations)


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


def modules_imported_by(path):
    """Also those that are imported within a function, or only for annotations."""
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                named = [base / alias.name, base]
                files = [f for n in named for f in (n.with_suffix(".py"), n / "__init__.py")]
                yield next(file for file in files if file.is_file())


def test_modules_form_no_cycle():
    graph = {path: set(modules_imported_by(path)) for path in SOURCES}
    assert sum(map(len, graph.values())) > 300
    TopologicalSorter(graph).prepare()


def test_no_folder_holds_more_than_twenty_modules():
    assert max(Counter(path.parent for path in SOURCES).values()) <= 20


def test_the_root_holds_only_the_entry_points_and_the_version():
    assert {path.stem for path in ROOT.glob("*.py")} == {"__init__", "__main__", "_version"}


def test_importing_is_light():
    code = (
        "import sys, skdpmi.cli; print({'torch', 'matplotlib', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install ".\[dask\]"'):
        require("distributed", "dask")


def test_every_public_name_has_an_example_and_a_reference_entry():
    public = interface.public_objects()
    assert [name for name, value in public.items() if ">>>" not in value.__doc__] == []
    assert {f"skdpmi.{name}" for name in skdpmi.__all__} - public.keys() == {"skdpmi.__version__"}
