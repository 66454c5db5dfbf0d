import ast
import importlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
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
# Each of these may import all that stand before it.
for upper in ("profiling", "effects", "report", "cli"):
    MAY_IMPORT[upper] = set(MAY_IMPORT)
MAY_IMPORT = {"_utils": set()} | {name: used | {"_utils"} for name, used in MAY_IMPORT.items()}
# The one import against the layout, which is deferred: a save renews the pages that it outdates.
RENEWS_PAGES = ROOT / "results" / "_profile.py"

SOURCES = sorted(ROOT.rglob("*.py"))


def nodes(path):
    """Return every node of a Python file's syntax tree."""
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def package_of(path):
    """Return the name of the package of skdpmi that holds a file."""
    return path.relative_to(ROOT).parts[0]


def imported_names(path):
    """Yield what a module imports from our packages, as the parts of its name after ``skdpmi``."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in nodes(path):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            top, *parts = name.split(".")
            if top == "skdpmi" and parts[0] != "_version":
                yield parts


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
    named_tuples = {"_asdict", "_fields", "_make", "_replace"}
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
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == MAY_IMPORT.keys()
    against_layout = set()
    for package, allowed in MAY_IMPORT.items():
        for path in (ROOT / package).rglob("*.py"):
            imported = {parts[0] for parts in imported_names(path)}
            against_layout |= {(path, name) for name in imported - allowed - {package}}
    assert against_layout == {(RENEWS_PAGES, "report")}


def modules_imported_by(path):
    """Yield the files that a module imports, also within a function or only for annotations."""
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                yield module_file(base / alias.name) or module_file(base)


def module_file(stem):
    """Return the file of the module or package at a path without its suffix, or None."""
    for file in (stem.with_suffix(".py"), stem / "__init__.py"):
        if file.is_file():
            return file
    return None


def test_modules_form_no_cycle():
    graph = {path: set(modules_imported_by(path)) for path in SOURCES}
    graph[RENEWS_PAGES].remove(ROOT / "report" / "__init__.py")
    assert sum(len(imported) for imported in graph.values()) > 300
    TopologicalSorter(graph).prepare()


def test_no_variable_or_argument_is_called_own():
    paths = list(ROOT.parent.glob("*.py"))
    for folder in ("skdpmi", "tests", "examples", "benchmarks", "doc"):
        paths += (ROOT.parent / folder).rglob("*.py")
    assert len(paths) > len(SOURCES)
    uses = []
    for path in paths:
        if "auto_examples" in path.parts:  # the manual's build copies the examples there
            continue
        for node in nodes(path):
            is_variable = isinstance(node, ast.Name) and node.id == "own"
            is_argument = isinstance(node, ast.arg) and node.arg == "own"
            if is_variable or is_argument:
                uses.append(f"{path.relative_to(ROOT.parent)}:{node.lineno}")
    assert uses == []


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
