"""Every public signature and flag, as text.

After adding to them, run ``python tests/support/interface.py > tests/released/interface.json``.
"""

import argparse
import importlib
import inspect
import json
import re
from pathlib import Path

import skdpmi
from skdpmi.cli._arguments import build_parser

REFERENCE = Path(skdpmi.__file__).parents[1] / "doc" / "api.md"


def public_objects():
    """What the API reference lists, by full name."""
    objects = {}
    for listed in re.findall(r"<!-- api: (.*) -->", REFERENCE.read_text(encoding="utf-8")):
        module, *names = listed.split()
        for name in names:
            objects[f"{module}.{name}"] = getattr(importlib.import_module(module), name)
    return objects


def parameters(function):
    """Each parameter as its name, its kind and its default, or "required"."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        described.append(f"{parameter.name} {parameter.kind.name} {default}")
    return described


def signatures():
    found = {}
    for name, value in public_objects().items():
        if value is not skdpmi.Profile:  # users never construct one
            found[name] = parameters(value)
        if inspect.isclass(value):
            for method, function in inspect.getmembers(value, inspect.isfunction):
                if not method.startswith("_") and function.__module__.startswith("skdpmi"):
                    found[f"{name}.{method}"] = parameters(function)
    return found


def flags():
    (commands,) = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    found = {}
    for command, parser in commands.choices.items():
        for action in parser._actions:
            for flag in action.option_strings or [action.dest]:
                found[f"{command} {flag}"] = {
                    "default": repr(action.default),
                    "nargs": action.nargs,
                    "required": action.required,
                    "choices": sorted(action.choices or []),
                }
    return found


if __name__ == "__main__":
    print(json.dumps({"signatures": signatures(), "flags": flags()}, indent=1))
