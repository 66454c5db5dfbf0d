"""The parts of a page that a program writes. They are stored in it, so a code host shows them.

A region begins with ``<!-- KIND: ARGUMENTS -->``, and ends with ``<!-- end -->``.
"""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
REGION = re.compile(r"^(<!-- (\w+):?([^>]*)-->\n).*?^<!-- end -->$", re.DOTALL | re.MULTILINE)


def pages():
    return [
        ROOT / "README.md",
        *sorted(ROOT.glob("doc/*.md")),
        *sorted(ROOT.glob("doc/guide/*.md")),
    ]


def region(opening, content):
    return f"{opening}\n{content.strip()}\n\n<!-- end -->"


def fenced(text, language="text"):
    return (
        f"````{language}\n{text.rstrip()}\n````"
        if "```" in text
        else f"```{language}\n{text.rstrip()}\n```"
    )
