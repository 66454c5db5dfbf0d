"""What every benchmark shares: arguments, resumable steps, and the result file."""

import argparse
import hashlib
import importlib.metadata
import json
import os
import platform
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
from scipy import stats

import skdpmi
from benchmarks.stand_in_texts import python_reference
from skdpmi import CPEScorer, DPMIScorer
from skdpmi.corpus import list_images, read_texts

HERE = Path(__file__).parent
PACKAGES = ("skdpmi", "numpy", "scipy", "scikit-learn", "numba", "torch", "transformers")


class Benchmark:
    """One run of a script. ``--quick`` shrinks it, and keeps its files apart from the results."""

    def __init__(self, name, description, *, corpora=(), sizes=None, add_arguments=None):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--quick", action="store_true", help="a small run, to test the script")
        parser.add_argument("--fresh", action="store_true", help="ignore finished steps")
        parser.add_argument("--jobs", type=int, default=-1, help="cores for scoring")
        for corpus in corpora:
            parser.add_argument(f"--{corpus}", type=Path, help="required without --quick")
        if add_arguments:
            add_arguments(parser)
        self.name, self.args = name, parser.parse_args()
        self.quick, self.jobs = self.args.quick, self.args.jobs
        self.corpora = {name: getattr(self.args, name.replace("-", "_")) for name in corpora}
        if not self.quick and (missing := [k for k, path in self.corpora.items() if not path]):
            parser.error(f"--{missing[0]} is required without --quick")
        self.folder = HERE / ".cache" / ("quick" if self.quick else "")
        self.folder.mkdir(parents=True, exist_ok=True)
        chosen = {name: self.size(*pair) for name, pair in (sizes or {}).items()}
        self.sizes = SimpleNamespace(**chosen)
        self.state = _state(self.corpora.values())

    def size(self, full, quick):
        return quick if self.quick else full

    def texts(self, name="text"):
        """Return a corpus as a list of strings or, if none was given, half of the stand-ins."""
        path = self.corpora[name]
        if path:
            return list(read_texts(path))
        # The main corpus and any second one share no text.
        if name == "text":
            return python_reference()[::2]
        return python_reference()[1::2]

    def images(self):
        path = self.corpora["images"]
        return list_images(path) if path else noise_images(12)

    def checkpoint(self, label, suffix):
        """A file for this code and these corpora. Those that other code left are removed."""
        stem = f"{self.name}-{label.replace('/', '-').replace(' ', '-')}"
        path = self.folder / f"{stem}@{self.state}{suffix}"
        for outdated in set(self.folder.glob(f"{stem}@*{suffix}")) - {path}:
            outdated.unlink()
        return path

    def step(self, label, function, *args, **kwargs):
        """``function(*args, **kwargs)``, or its stored result if this step has finished before."""
        path = self.checkpoint(label, ".pkl")
        if path.exists() and not self.args.fresh:
            return joblib.load(path)
        print(f"{self.name}: {label}", flush=True)
        result = function(*args, **kwargs)
        joblib.dump(result, path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
        return result

    def stored_results(self):
        """Return the results that the last full run saved, as a dict. A quick run has none."""
        if self.quick or not self._result_file().exists():
            return {}
        return json.loads(self._result_file().read_text())["results"]

    def _result_file(self):
        return (self.folder if self.quick else HERE / "results") / f"{self.name}.json"

    def save(self, parameters, **results):
        record = {
            "format_version": 1,
            "parameters": parameters | {k: path and path.name for k, path in self.corpora.items()},
            "versions": {name: importlib.metadata.version(name) for name in PACKAGES},
            "machine": {"processor": processor_name(), "cores": os.cpu_count()},
            "results": results,
        }
        path = self._result_file()
        path.write_text(json.dumps(_plain(record), indent=1, allow_nan=False) + "\n")
        print(f"wrote {path}")


def noise_images(n_images):
    """What a quick run sees in place of photographs."""
    from PIL import Image

    noise = np.random.default_rng(0).integers(256, size=(n_images, 8, 8, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((224, 224)) for pixels in noise]


def source_files():
    """Return the paths of the benchmark modules that are imported, and of the package's files."""
    scripts = set()
    for module in list(sys.modules.values()):
        name = getattr(module, "__dict__", {}).get("__file__")
        if not name:
            continue
        path = Path(name).resolve()
        if HERE.resolve() in path.parents and path.is_file():
            scripts.add(path)
    package = Path(skdpmi.__file__).parent
    return sorted(scripts) + sorted([*package.rglob("*.py"), *package.rglob("*.json")])


def _state(corpora):
    """A digest of everything that a step's result depends on."""
    digest = hashlib.sha256()
    for path in source_files():
        digest.update(path.read_bytes())
    for name in PACKAGES:
        digest.update(importlib.metadata.version(name).encode())
    for corpus in filter(None, corpora):
        for path in [corpus, *sorted(corpus.rglob("*"))]:
            digest.update(f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    return digest.hexdigest()[:12]


def processor_name():
    """Return the name of this machine's processor."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


def device_name(device):
    """Return the name of the GPU that torch knows as ``device``, or else of the processor."""
    if not device.startswith("cuda"):
        return processor_name()
    import torch

    return torch.cuda.get_device_name(device)


def _plain(value):
    """JSON's own types, with four significant digits."""
    if isinstance(value, pd.DataFrame):
        value = value.reset_index(drop=not any(value.index.names)).to_dict("records")
    if isinstance(value, dict | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return float(f"{value:.4g}") if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


def by_module(frame):
    """Split an extractor's frame into one frame for each site, in order."""
    modules = frame.index.str.rpartition(":").get_level_values(0)
    return [part for _, part in frame.groupby(modules, sort=False)]


def solvers(n_jobs, **parameters):
    """DPMI with each solver, under the names that all results use."""
    return {
        f"dpmi_{solver}": DPMIScorer(solver=solver, n_jobs=n_jobs, **parameters)
        for solver in ("converged", "paper")
    }


def mean_interval(values):
    """The mean, with its 95% Student-t interval."""
    mean, reach = np.mean(values), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return {"mean": mean, "mean_low": mean - reach, "mean_high": mean + reach}


def mixture_scores(dpmi, X):
    """DPMI, its two factors and CPE, named after the solver."""
    described = dpmi.describe(X)
    scores = {
        "dpmi": described["dpmi"],
        "count": 1 - 1 / described["n_components"],
        "separation": described["separation"],
        "cpe": CPEScorer(**dpmi.get_params()).score_samples(X),
    }
    return {f"{name}_{dpmi.solver}": np.asarray(values) for name, values in scores.items()}
