"""Run the code of the README and the guide, in one empty folder, as a reader would.

Every Python block runs, and every console block that an output region follows.
"""

import argparse
import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile

from regions import ROOT, fenced, region

BLOCK = re.compile(
    r"^(```(python|console)\n(.*?)^```\n)(\n<!-- output -->\n.*?^<!-- end -->)?",
    re.DOTALL | re.MULTILINE,
)
MAX_LINES = 24


def guide():
    """In the order of the manual's first page, since later pages use earlier results."""
    index = (ROOT / "doc" / "index.md").read_text(encoding="utf-8")
    return [ROOT / "doc" / path for path in re.findall(r"\((guide/\w+\.md)\)", index)]


def run_console(code):
    printed = ""
    for line in code.replace("\\\n", "").splitlines():
        _, *words = shlex.split(line, comments=True)
        command = [sys.executable, "-m", *words]
        printed += subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return printed


def run_page(text):
    names = {}

    def run(found):
        block, language, code, has_output = found.groups()
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        else:
            printed = run_console(code) if has_output else ""
        if not has_output:
            return block
        if not printed.strip():
            raise ValueError(f"This printed nothing:\n{code}")
        lines = [line.rstrip() for line in printed.splitlines()]
        shown = lines[:MAX_LINES] + ["..."] * (len(lines) > MAX_LINES)
        return f"{block}\n" + region("<!-- output -->\n", fenced("\n".join(shown)))

    return BLOCK.sub(run, text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="store what the code printed")
    write = parser.parse_args().write
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in [*guide(), ROOT / "README.md"]:
            print(page.name, flush=True)
            with_outputs = run_page(page.read_text(encoding="utf-8"))
            if write:
                page.write_text(with_outputs, encoding="utf-8")
