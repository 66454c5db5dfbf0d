"""The docstrings of public names, as Markdown."""

import importlib
import inspect
import re

from numpydoc.docscrape import NumpyDocString
from regions import fenced

_ROLE = re.compile(r":\w+:`(?:~[\w.]*\.)?([\w.]+)`")
_LEFT_OUT = ("get_params", "set_params", "set_output")
# Only skdpmi makes these, so their signatures are not shown.
_NEVER_CALLED = ("Circuit", "Profile", "ProfileNote", "Reading")


def describe(module, *names):
    """Return the Markdown of these ``names`` of a module, each followed by its methods."""
    owner = importlib.import_module(module)
    sections = []
    for name in names:
        value = getattr(owner, name)
        has_call = name not in _NEVER_CALLED
        sections.append(_section(f"### {name}", f"{module}.{name}", value, has_call=has_call))
        for method, function in _methods(value):
            sections.append(_section(f"#### {name}.{method}", method, function, has_call=True))
    return "\n\n".join(sections)


def _methods(value):
    """Those that a class adds. All scorers, and all extractors, share those of the first listed."""
    if not inspect.isclass(value):
        return
    shows_all = value.__name__ in (
        "ConceptScorer",
        "DPMIScorer",
        "TextActivationExtractor",
        "TopKSAE",
    )
    for name, function in inspect.getmembers(value, inspect.isroutine):
        is_ours = (getattr(function, "__module__", None) or "").startswith("skdpmi.")
        is_public = not name.startswith("_") and name not in _LEFT_OUT
        if is_ours and is_public and (shows_all or name in vars(value)):
            yield name, function


def _section(heading, name, value, *, has_call):
    """Return the Markdown of one class or function, with its signature if it ``has_call``."""
    parsed = NumpyDocString(inspect.getdoc(value) or "")
    parts = [heading]
    if has_call:
        parts.append(f"`{name}({_arguments(value)})`")
    parts += [_markdown(parsed[key]) for key in ("Summary", "Extended Summary")]
    for key in ("Parameters", "Attributes", "Returns"):
        if parsed[key]:
            parts += [f"{key}:", "\n".join(map(_item, parsed[key]))]
    if parsed["Examples"]:
        parts.append(fenced("\n".join(parsed["Examples"]), "pycon"))
    return "\n\n".join(filter(None, parts))


def _arguments(value):
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))[1:-1]


def _item(entry):
    title = (
        f"`{entry.name}` ({entry.type})"
        if entry.name and entry.type
        else f"`{entry.name or entry.type}`"
    )
    description = _markdown(entry.desc).replace("\n", "\n  ").replace("\n  \n", "\n\n")
    return f"- {title}: {description}" if description else f"- {title}"


def _markdown(lines):
    return _ROLE.sub(r"`\1`", "\n".join(lines)).replace("``", "`")
