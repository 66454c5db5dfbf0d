"""Time and memory of a profile of one or more blocks of Llama 3.1 8B's shape, with random weights.

Run it on a quiet machine with 10 GB of memory. The results of other machines are kept.
"""

import json
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

from joblib import effective_n_jobs

from benchmarks.common import Benchmark, device_name
from benchmarks.real_layers import GPT2
from benchmarks.speed import methods
from skdpmi import ProfileNote, profile
from skdpmi.profiling._run._checkpoint import remove_checkpoint
from skdpmi.report import write_report

LLAMA_8B = {
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128_256,
}
TINY = LLAMA_8B | {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 50_400}
# The forward passes are timed on this many of the profile's batches.
N_TIMED = 8


def tokenizer_of_size(n_tokens):
    """Return GPT-2's tokenizer, with so many unused tokens that it has ``n_tokens``."""
    from tokenizers import Tokenizer
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    original = AutoTokenizer.from_pretrained(GPT2)
    description = json.loads(original.backend_tokenizer.to_str())
    unused = {f"<unused{number}>": number for number in range(len(original), n_tokens)}
    description["model"]["vocab"] |= unused
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(json.dumps(description)),
        bos_token=original.bos_token,
        eos_token=original.eos_token,
    )


def random_model(shape, n_blocks, device):
    """Return a language model of some blocks: in float32 on a processor, and else in bfloat16."""
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    torch.manual_seed(0)
    config = LlamaConfig(num_hidden_layers=n_blocks, **shape)
    dtype = torch.float32 if device == "cpu" else torch.bfloat16
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def seconds_as_far_as(site, model, texts, **options):
    """Return the time in which the model takes a profile's sample to ``site`` in its last block."""
    n_tokens = options.pop("max_observations")
    reader, batches = methods.planned(model, texts, n_tokens, site=site, **options)
    run = partial(methods.run_as_far_as, reader, reader.taps[-1].site)
    return methods.seconds_for_all(run, batches, N_TIMED)


def profile_with_checkpoint_size(model, texts, **options):
    """Return a profile, and the bytes of its last checkpoint, which holds what the pass kept."""
    sizes = []

    def noting_size(path):
        sizes.append(path.stat().st_size if path.exists() else 0)
        remove_checkpoint(path)

    with mock.patch("skdpmi.profiling._saving.remove_checkpoint", noting_size):
        return profile(model, texts, **options), max(sizes)


def measure(run, shape, n_tokens):
    """Return a dict of the profile's times and sizes, and the times of two forward passes.

    A profile stops at the neurons of the last block, so the way there is timed apart.
    """
    model, texts = random_model(shape, run.args.blocks, run.args.device), run.texts()
    options = {"tokenizer": tokenizer_of_size(shape["vocab_size"]), "max_observations": n_tokens}
    forward = {
        site: seconds_as_far_as(site, model, texts, **options) for site in ("mlp_post", "residual")
    }
    without_notes = warnings.catch_warnings(action="ignore", category=ProfileNote)
    with tempfile.TemporaryDirectory() as name, without_notes:
        folder, start = Path(name), time.perf_counter()
        options |= {"out": folder, "n_jobs": run.jobs}
        result, n_kept_bytes = profile_with_checkpoint_size(model, texts, **options)
        write_report(result, folder / "report.html")
        seconds = time.perf_counter() - start
        folder_mb = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    return {
        "processor": device_name(run.args.device),
        "cores": effective_n_jobs(run.jobs),
        "n_blocks": run.args.blocks,
        "n_observations": result.manifest["n_observations"],
        "n_neurons": len(result.scores),
        "forward_seconds": forward["residual"],
        "forward_to_neurons_seconds": forward["mlp_post"],
        "profile_seconds": seconds,
        "stages": result.manifest["seconds"],
        "weights_gb": sum(weight.nbytes for weight in model.parameters()) / 1e9,
        **methods.peaks(),
        "checkpoint_gb": n_kept_bytes / 1e9,
        "folder_mb": folder_mb,
    }


def measure_when_warm(run, shape, n_tokens):
    measure(run, TINY, 2000)  # this compiles or loads the kernels
    return measure(run, shape, n_tokens)


def passes_of(found):
    """Return a profile's time in forward passes, with the end of the last block, which it skips."""
    skipped = found["forward_seconds"] - found["forward_to_neurons_seconds"]
    return (found["profile_seconds"] + skipped) / found["forward_seconds"]


def add_arguments(parser):
    parser.add_argument("--runs", type=int, default=3, help="the median is kept")
    parser.add_argument("--blocks", type=int, default=1, help="of the model's 32")
    parser.add_argument("--device", default="cpu", help="on which the model runs")


def main():
    run = Benchmark("large_block", __doc__, corpora=["text"], add_arguments=add_arguments)
    shape, n_tokens = run.size((LLAMA_8B, 128_000), (TINY, 2000))
    runs = []
    for number in range(run.size(run.args.runs, 1)):
        label = f"{run.args.blocks} on {run.args.device} {number}"
        timed = partial(methods.in_new_process, measure_when_warm)
        runs.append(run.step(label, timed, run, shape, n_tokens))
    found = methods.median_of(runs, passes_of)
    rows = [*run.stored_results().get("profiles", []), found]
    latest = {(row["processor"], row["n_blocks"]): row for row in rows}
    run.save(shape, profiles=list(latest.values()))


if __name__ == "__main__":
    main()
