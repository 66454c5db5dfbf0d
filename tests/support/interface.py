"""What the API reference promises to users."""

import importlib
import re
from pathlib import Path

import skdpmi

REFERENCE = Path(skdpmi.__file__).parents[1] / "doc" / "api.md"


def public_objects():
    """What the API reference lists, by full name."""
    objects = {}
    for listed in re.findall(r"<!-- api: (.*) -->", REFERENCE.read_text(encoding="utf-8")):
        module, *names = listed.split()
        for name in names:
            objects[f"{module}.{name}"] = getattr(importlib.import_module(module), name)
    return objects
