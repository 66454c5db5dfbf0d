"""Time and memory for large inputs: compressed shards, saved activations, and the stated limits.

Without --quick it needs free disk space of twice the activations' size. By default they are
a little larger than the machine's memory.
"""

import gzip
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow

from benchmarks.common import HERE, Benchmark
from benchmarks.stand_in_texts import python_reference

MODEL, N_NEURONS = "distilbert/distilgpt2", 3072
PEAK = """
from pathlib import Path
status = Path("/proc/self/status")
print(1024 * int(status.read_text().split("VmHWM:")[1].split()[0]) if status.exists() else "nan")
"""
COMMAND = "import sys, skdpmi.cli\nassert skdpmi.cli.main(sys.argv[1:]) == 0"
ARRAY_PROFILE = """
import sys, torch, skdpmi
folder, n_neurons, n_observations, *measurements = sys.argv[1:]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(2, int(n_neurons)))
inputs = torch.randn(int(n_observations) // 100, 100, 2)
options = {"max_observations": None, "measurements": measurements or None, "n_jobs": 1}
skdpmi.profile(model, inputs, site="0", out=folder, **options)
"""
LONG_TEXT = f"""
import sys, skdpmi
from benchmarks.stand_in_texts import python_reference
words = " ".join(python_reference())
text = (words * 1000)[: int(sys.argv[1])]
# A uniform sample tokenises the whole text, which takes the most memory.
extractor = skdpmi.TextActivationExtractor(
    "{MODEL}", site="mlp_pre", layers=0, sampling="uniform", max_observations=100
)
extractor.transform([text])
"""


def measured(code, *arguments):
    """Run ``code`` in a new Python, and return its seconds, peak bytes and standard error."""
    start = time.perf_counter()
    command = [sys.executable, "-c", code + PEAK, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=HERE.parent)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    return time.perf_counter() - start, float(done.stdout.split()[-1]), done.stderr


def shard_lines(n_documents):
    """Documents of 400 words, which are drawn as often as Python's reference uses them."""
    rng, words = np.random.default_rng(0), np.array(" ".join(python_reference()).split(), object)
    records = ({"id": n, "text": " ".join(rng.choice(words, 400))} for n in range(n_documents))
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write_shard(path, lines):
    """Each text begins with the file's name, so that no two documents are copies."""
    lines = lines.replace(b'"text": "', b'"text": "%s ' % path.name.encode())
    if path.suffix == ".gz":
        return path.write_bytes(gzip.compress(lines, compresslevel=1))
    return path.write_bytes(pyarrow.compress(lines, "zstd"))


def parsing_seconds(paths):
    start = time.process_time()
    for path in paths:
        stream = gzip.open(path) if path.suffix == ".gz" else pyarrow.input_stream(path)  # noqa: SIM115
        with io.TextIOWrapper(io.BufferedReader(stream, 2**20), "utf-8") as lines:
            for line in lines:
                json.loads(line)
    return time.process_time() - start


def profiled(*arguments):
    """As ``measured``, but in seconds of the processor, which other work disturbs far less."""
    before = os.times()
    _, peak, said = measured(COMMAND, "profile", MODEL, *arguments)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, peak, said


def shards(run, suffix):
    """The same command on a small file and on many shards."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shards").mkdir()
        write_shard(small := folder / f"small.jsonl{suffix}", shard_lines(400))
        lines, paths, n_bytes = shard_lines(run.size(30_000, 500)), [], 0
        while n_bytes < run.size(2 * 10**9, 10**6):
            paths.append(folder / "shards" / f"{len(paths):03}.jsonl{suffix}")
            n_bytes += write_shard(paths[-1], lines)
        flags = ["--layers", 0, "--neurons-per-layer", 64, "--out", folder / "out", "--overwrite"]
        flags += ["--max-observations", run.size(20_000, 200), "--jobs", 1]
        small_seconds, small_peak, _ = profiled("--text", small, *flags)
        seconds, peak, said = profiled("--text", paths[0].parent, *flags)
        if "corpus: 100%" not in said:
            raise RuntimeError("No progress bar followed the shards.")
        return {
            "compression": suffix,
            "compressed_gb": n_bytes / 1e9,
            "parsing_seconds": parsing_seconds(paths),
            "seconds": seconds,
            "small_seconds": small_seconds,
            "extra_mb": (peak - small_peak) / 1e6,
        }


def orientation(run):
    """One file of noise, which is scored as either orientation by changing only its header."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    block = np.random.default_rng(0).standard_normal((run.size(8191, 20), N_NEURONS), np.float32)
    n_bytes = 1e9 * run.args.gigabytes if run.args.gigabytes else 1.02 * memory
    n_blocks = run.size(int(n_bytes) // block.nbytes + 1, 1)
    n_inputs = n_blocks * len(block)
    result = {"file_gb": n_blocks * block.nbytes / 1e9, "memory_gb": memory / 1e9}
    with tempfile.TemporaryDirectory(dir=run.folder) as name:
        path = Path(name, "activations.npy")
        with path.open("wb") as file:
            file.seek(128)  # the header's size
            for number in range(n_blocks):
                file.write(block + np.float32(number / 1000))  # no two blocks are the same
            os.fsync(file.fileno())
        for rows, shape in {
            "neurons": (N_NEURONS, n_inputs),
            "inputs": (n_inputs, N_NEURONS),
        }.items():
            with path.open("r+b") as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            flags = ["--rows", rows, "--out", Path(name, f"{rows}.csv"), "--jobs", run.jobs]
            result[f"{rows}_seconds"] = measured(COMMAND, "score", path, *flags, "--quiet")[0]
    return result


def array_profile(n_neurons, n_observations, *measurements):
    """Return an array of two sizes in bytes: a linear layer's profile in memory, and on disk.

    Without ``measurements`` it is a default profile.
    """
    with tempfile.TemporaryDirectory() as folder:
        _, peak, _ = measured(ARRAY_PROFILE, folder, n_neurons, n_observations, *measurements)
        n_stored = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    return np.array([peak, n_stored])


def slope(name, small, large, bytes_at):
    """Return the row of one limit. ``bytes_at(size)`` gives the peak memory and the disk space."""
    memory, disk = (bytes_at(large) - bytes_at(small)) / (large - small)
    return {"each": name, "from": small, "to": large, "memory": memory, "disk": disk}


def limits(run):
    """Return a list of rows, each with the bytes that one more of something costs."""
    few, many = run.size((4000, 24_000), (10, 20))
    rows = [slope("neuron", few, many, lambda n: array_profile(n, 2000))]
    if run.quick:
        return rows
    small, large = 10**5, 10**7
    rows.append(slope("observation", small, large, lambda n: array_profile(2, n, "mixtures")))
    _, small_peak, _ = measured(LONG_TEXT, small)
    _, large_peak, _ = measured(LONG_TEXT, large)
    memory = (large_peak - small_peak) / (large - small)
    rows.append({"each": "character of one text", "from": small, "to": large, "memory": memory})
    return rows


def main():
    def add_arguments(parser):
        parser.add_argument("--gigabytes", type=float, help="the size of the saved activations")

    run = Benchmark("corpora", __doc__, add_arguments=add_arguments)
    run.save(
        {"model": MODEL, "n_neurons": N_NEURONS, "jobs": run.jobs},
        shards=[
            run.step(f"shards {s}", shards, run, s) for s in run.size((".gz", ".zst"), (".zst",))
        ],
        orientation=[run.step(f"orientation {run.args.gigabytes}", orientation, run)],
        limits=run.step("limits", limits, run),
    )


if __name__ == "__main__":
    main()
