"""Time and peak memory of ``skdpmi profile`` on whole models. Run it on a quiet machine.

The results of other processors and devices, and of the parts that ``--only`` leaves out, are kept.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Benchmark, device_name
from benchmarks.real_layers import GPT2, PYTHIA, RESNET, SMOLLM, gpt2_neurons
from benchmarks.speed.device_calls import calls_for_a_block
from benchmarks.speed.methods import median_of

# Each prints a line of JSON, last.
COMMAND = """
import json, os, sys, time, skdpmi.cli, skdpmi.profiling
from benchmarks.speed import methods
from skdpmi.extraction import list_sites

def timed(model, *args, profile=skdpmi.profiling.profile, **options):
    list_sites(model)  # loads it
    start = time.perf_counter()
    result = profile(model, *args, **options)
    found.update(profile_seconds=time.perf_counter() - start, n_neurons=len(result.scores))
    found.update(n_observations=result.manifest["n_observations"])
    found.update(stages=result.manifest["seconds"])
    return result

found, skdpmi.profiling.profile = {}, timed
assert skdpmi.cli.main(sys.argv[1:]) == 0
user, kernel = os.times()[:2]
found.update(methods.peaks(), kernel_share=kernel / (user + kernel))
print(json.dumps(found))
"""
FORWARD = """
import json, pathlib, sys
from benchmarks.speed import methods
function, model, corpus, n, options = sys.argv[1:]
print(getattr(methods, function)(model, pathlib.Path(corpus), int(n), **json.loads(options)))
"""
FIRST_USE = """
import time, skdpmi
start = time.perf_counter()
skdpmi.DPMIScorer().score_samples([[0.0, 1.0]])
print(time.perf_counter() - start)
"""
# Neurons of Pythia-70m.
CHOSEN = "0:105,0:166,0:977,0:1722,1:5,1:600,2:685,2:765,3:40,3:669"
LAST_CHOSEN_LAYER = 3  # a profile of them runs no further, and so neither does its forward pass


class Case(NamedTuple):
    model: str
    n_observations: int
    corpus: str = "text"
    neurons: str = ""


CASES = {
    "gpt2": Case(GPT2, 128_000),
    "gpt2-small-sample": Case(GPT2, 20_000),
    "smollm2": Case(SMOLLM, 128_000),
    "resnet": Case(RESNET, 20_000, "images"),
    "pythia": Case(PYTHIA, 128_000, "long-text"),
    "pythia-long": Case(PYTHIA, 1_000_000, "long-text"),
    "pythia-chosen": Case(PYTHIA, 1_000_000, "long-text", CHOSEN),
}
PARTS = [*CASES, "browser", "others"]


def in_process(code, *arguments, cores=2, **environment):
    """Run ``code`` in a new Python with ``cores`` threads."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": str(cores)} | environment
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment)
    return json.loads(printed.splitlines()[-1])


def command(run, case, model, corpus):
    """Return a dict of one profile's costs, from the start of Python to the written report."""
    folder = folder_of(run, case)
    shutil.rmtree(folder, ignore_errors=True)
    flags = ["--images" if case.corpus == "images" else "--text", corpus, "--out", folder]
    flags += ["--max-observations", case.n_observations, "--quiet", *flags_of(run, case)]
    start = time.perf_counter()
    found = in_process(COMMAND, "profile", model, *flags, cores=run.args.cores)
    return found | {
        "command_seconds": time.perf_counter() - start,
        "folder_mb": sum(path.stat().st_size for path in folder.rglob("*")) / 1e6,
    }


def folder_of(run, case):
    name = f"profile-{case.model.rpartition('/')[2]}-{case.n_observations}-{len(case.neurons)}"
    return (run.folder / name).resolve()


def flags_of(run, case):
    """Return the list of a case's flags, beyond its corpus and size. The site is the default."""
    flags = ["--jobs", run.args.cores, "--device", run.args.device]
    if case.neurons:
        flags += ["--neurons", case.neurons]
    if run.quick:
        flags += ["--neurons-per-layer", 20]
    elif case.corpus == "text":
        flags += ["--keep", "source"]
    return flags


def measure(run, case):
    """Return a dict of one profile's times, memory and size, with a bare forward pass's time."""
    corpus = run.corpora[case.corpus]
    if corpus is None:
        corpus = run.folder / "corpus.txt"
        corpus.write_text("\n".join(" ".join(text.split()) for text in run.texts()), "utf-8")
    corpus = corpus.resolve()
    model = with_random_weights(run, case) if run.args.random_weights else case.model
    options = {"device": run.args.device, "last_layer": LAST_CHOSEN_LAYER if case.neurons else None}
    timed = ["forward_seconds", model, corpus, case.n_observations, json.dumps(options)]
    # This comes just before each profile, since a machine's speed drifts.
    forward = in_process(FORWARD, *timed, cores=run.args.cores)
    return {"model": case.model, "forward_seconds": forward} | command(run, case, model, corpus)


def with_random_weights(run, case):
    """Return a folder with a case's model, as its configuration initialises it."""
    import torch
    import transformers

    folder = (run.folder / f"random-{case.model.rpartition('/')[2]}").resolve()
    config = transformers.AutoConfig.from_pretrained(case.model)
    torch.manual_seed(0)
    getattr(transformers, config.architectures[0])(config).save_pretrained(folder)
    if case.corpus == "images":
        transformers.AutoImageProcessor.from_pretrained(case.model).save_pretrained(folder)
    else:
        transformers.AutoTokenizer.from_pretrained(case.model).save_pretrained(folder)
    return folder


def compilation():
    with tempfile.TemporaryDirectory() as cache:
        return {
            use: in_process(FIRST_USE, cores=1, NUMBA_CACHE_DIR=cache)
            for use in ("first", "cached")
        }


def median_run(run, name, case):
    """Return the measurements of the run whose whole command took the median number of passes."""
    n_runs = run.size(run.args.runs, 1)
    runs = [run.step(f"{name} {number}", measure, run, case) for number in range(n_runs)]
    setting = {
        "case": name,
        "processor": device_name(run.args.device),
        "cores": run.args.cores,
        "random_weights": run.args.random_weights,
    }
    return setting | median_of(runs, passes_of)


def passes_of(found):
    """Return the time of a run's whole command, in forward passes."""
    return found["command_seconds"] / found["forward_seconds"]


def other_costs(run, case):
    """Return a dict of the calls that a device gets, a peer's time, and the time to compile."""
    X = gpt2_neurons(run, "mlp_post", [run.size(6, 0)], run.size(400, 5), run.size(5000, 200))
    results = {"device_calls": run.step("device calls", calls_for_a_block, X.to_numpy())}
    if not run.quick:
        timed = ("lens_seconds", GPT2, run.corpora["text"].resolve(), case.n_observations, "{}")
        results["lens_seconds"] = run.step("lens", in_process, FORWARD, *timed)
        results["compilation_seconds"] = run.step("compilation", compilation)
    return results


def browser_costs(run, case):
    """Return a dict of the report's and the server's figures, on the profile that a case left."""
    from benchmarks.speed import browser  # the other parts need neither a server nor Playwright

    folder = folder_of(run, case)
    return {
        "file": run.step("file", browser.measure_file, folder, run.size(50, 2)),
        "server": run.step("server", browser.measure_server, folder, run.size(14, 2)),
    }


def add_arguments(parser):
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="parts to run")
    parser.add_argument("--runs", type=int, default=3, help="of each case; the median is kept")
    parser.add_argument("--cores", type=int, default=2, help="that a profile may use")
    parser.add_argument("--device", default="cpu", help="on which the models run")
    parser.add_argument(
        "--random-weights", action="store_true", help="where the models' own cannot be had"
    )


def main():
    corpora = ["text", "long-text", "images"]
    run = Benchmark("whole_model", __doc__, corpora=corpora, add_arguments=add_arguments)
    cases = run.size(CASES, {"gpt2": Case(GPT2, 2000)})
    results = run.stored_results()
    profiles = {(row["case"], row["processor"]): row for row in results.get("profiles", [])}
    for name, case in cases.items():
        if name in run.args.only:
            profiles[name, device_name(run.args.device)] = median_run(run, name, case)
    results["profiles"] = sorted(profiles.values(), key=lambda row: PARTS.index(row["case"]))
    if "others" in run.args.only:
        results |= other_costs(run, cases["gpt2"])
    if "browser" in run.args.only and shutil.which("chromium"):
        results |= browser_costs(run, cases["gpt2"])
    run.save({}, **results)


if __name__ == "__main__":
    main()
