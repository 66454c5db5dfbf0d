"""Time and peak memory of ``skdpmi profile`` on all of GPT-2. Run it on a quiet machine."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Benchmark
from playwright.sync_api import sync_playwright
from real_layers import GPT2
from speed_methods import forward_seconds

COMMAND = """
import sys, skdpmi.cli, speed_methods
status = skdpmi.cli.main(sys.argv[1:])
print(speed_methods.peak_bytes())
sys.exit(status)
"""
FIRST_USE = """
import time, skdpmi
start = time.perf_counter()
skdpmi.DPMIScorer().score_samples([[0.0, 1.0]])
print(time.perf_counter() - start)
"""


def last_number(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parent, env=os.environ | environment
    )
    return float(printed.split()[-1])


def profile(run, n_observations):
    """The whole command, from the start of Python to the written report."""
    flags = run.size(
        ["--text", run.corpora["text"] and run.corpora["text"].resolve()], ["--layers", 0]
    )
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        peak = last_number(
            COMMAND,
            "profile",
            GPT2,
            *flags,
            "--max-observations",
            n_observations,
            "--out",
            folder,
            "--quiet",
        )
        seconds, report = time.perf_counter() - start, Path(folder, "report.html")
        return {
            "n_observations": n_observations,
            "seconds": seconds,
            "peak_gb": peak / 1e9,
            "forward_seconds": forward_seconds(GPT2, run.texts(), n_observations, os.cpu_count())
            if n_observations <= 20_000
            else None,
            "folder_mb": sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6,
            "report_mb": report.stat().st_size / 1e6,
            "report_seconds": seconds_to_open(report),
        }


def seconds_to_open(report):
    if not (chromium := shutil.which("chromium")):
        return None
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#neurons td")
        return time.perf_counter() - start


def compilation():
    with tempfile.TemporaryDirectory() as cache:
        return {use: last_number(FIRST_USE, NUMBA_CACHE_DIR=cache) for use in ("first", "cached")}


def main():
    run = Benchmark("whole_model", __doc__, corpora=["text"])
    run.save(
        {"model": GPT2},
        profiles=[
            run.step(f"profile {n}", profile, run, n)
            for n in run.size((5000, 20_000, 200_000), (200,))
        ],
        compilation_seconds=run.step("compilation", compilation),
    )


if __name__ == "__main__":
    main()
