"""What the speed benchmarks time. Each method fits every row of X on the given cores."""

import math
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from scipy.stats import zscore
from sklearn.mixture import BayesianGaussianMixture
from threadpoolctl import threadpool_limits

from skdpmi import DPMIScorer
from skdpmi.extraction import open_source
from skdpmi.models import capture, run_padded

# Batches are alike, so a forward pass over many is timed on this many.
N_TIMED_BATCHES = 16
PAPER_RECIPE = {
    "mean_prior": [0],
    "mean_precision_prior": 0.01,
    "degrees_of_freedom_prior": 2,
    "covariance_prior": [[2]],
    "init_params": "k-means++",
    "tol": 0.05,
    "n_init": 3,
}


def ours(X, cores, **options):
    DPMIScorer(n_jobs=cores, **options).score_samples(X)


def _fit_one(x, options):
    mixture = BayesianGaussianMixture(
        n_components=15, weight_concentration_prior=5, max_iter=150, random_state=0, **options
    )
    with warnings.catch_warnings(action="ignore"):
        mixture.fit(zscore(x.astype(float))[:, None])


def scikit_learn(X, cores, **options):
    Parallel(cores)(delayed(_fit_one)(x, options) for x in X)


def gmm_gpu(X, cores, device="cpu"):
    import torch
    from gmm_gpu.gmm import GMM

    torch.set_num_threads(cores)
    GMM(15, device=device, random_seed=0).fit(
        torch.tensor(zscore(X, axis=1))[:, :, None].to(device)
    )


# Name: (function, values that take it a few seconds, the largest N that it is given).
METHODS = {
    "converged": (ours, 2**26, 10**6),
    "paper": (partial(ours, solver="paper"), 600_000, 10**6),
    "scikit-learn": (scikit_learn, 60_000, 50_000),
    "scikit-learn, the paper's recipe": (partial(scikit_learn, **PAPER_RECIPE), 30_000, 5000),
    "gmm-gpu": (gmm_gpu, 500_000, 50_000),
    "converged, cuda": (partial(ours, device="cuda"), 2**26, 10**6),
    "paper, cuda": (partial(ours, solver="paper", device="cuda"), 2**23, 10**6),
    "gmm-gpu, cuda": (partial(gmm_gpu, device="cuda"), 2**23, 50_000),
}


def peak_bytes():
    """This process's peak resident memory. Linux's own figure, unlike rusage, is not inherited."""
    if sys.platform != "linux":
        return float("nan")
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def peaks():
    """Return a dict of this process's peak memory in GB: on the host, and on a GPU that it used."""
    import torch

    found = {"peak_gb": peak_bytes() / 1e9}
    if torch.cuda.is_initialized():
        found["device_peak_gb"] = torch.cuda.max_memory_allocated() / 1e9
    return found


def in_new_process(function, *arguments):
    """Return what ``function`` gives in a process of its own, whose peak memory is that call's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def median_of(runs, passes_of):
    """Return the dict of the run that took the median number of passes, with all runs' numbers.

    ``passes_of`` gives a run's time in forward passes.
    """
    ordered = sorted(runs, key=passes_of)
    return ordered[len(runs) // 2] | {"passes_of_runs": [passes_of(found) for found in ordered]}


def time_method(name, X, cores):
    """Seconds, after a small run that loads kernels and starts workers; and the peak memory."""
    function = METHODS[name][0]
    with threadpool_limits(cores):
        function(X[:2, :200].repeat(4, axis=0), cores)
        start = time.perf_counter()
        function(X, cores)
        seconds = time.perf_counter() - start
    get_reusable_executor(reuse=True).shutdown()  # idle workers would hold up this process's exit
    return seconds, peak_bytes()


def planned(model, inputs, n_observations, **options):
    """Return the reader of a profile with these options, and the batches that it would run."""
    source = open_source(model, inputs, "text", {"site": "residual"} | options)
    reader, plan = source.plan(n_observations)
    return reader, [batch for step in plan.steps(2048) for batch in reader.batches(step)]


def seconds_for_all(function, batches, n_timed=N_TIMED_BATCHES):
    """Return the seconds that ``function`` takes on all ``batches``.

    At most ``n_timed`` of them are run, evenly spaced and after a first call to warm up. Their time
    is scaled up by the batches' sizes, padding included.
    """
    import torch

    def clock():
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    def size(batches):
        return sum(len(batch) * batch[0].length for batch in batches)

    timed = batches[:: math.ceil(len(batches) / n_timed)]
    with torch.no_grad():
        function(batches[0])
        start = clock()
        for batch in timed:
            function(batch)
        return (clock() - start) * size(batches) / size(timed)


def run_as_far_as(reader, site, batch):
    """Run a reader's model on one batch, and stop at ``site``."""
    runner = reader.runner
    capture(runner.model, [site], lambda: runner.forward(batch), lambda _, seen: seen)


def forward_seconds(model, inputs, n_observations, last_layer=None, *, cores=None, device="cpu"):
    """The blocks alone, on the batches that a profile runs: no loading, hooks or output layer."""
    import torch

    torch.set_num_threads(cores or torch.get_num_threads())
    reader, batches = planned(model, inputs, n_observations, device=device)
    runner = reader.runner
    if last_layer is not None:
        return seconds_for_all(
            partial(run_as_far_as, reader, reader.taps[last_layer].site), batches
        )
    if runner.kind == "image":  # a classifier's head costs next to nothing
        return seconds_for_all(runner.forward, batches)
    blocks = runner.model.get_submodule(runner.model.base_model_prefix)

    def run_blocks(batch):
        run_padded(blocks, [piece.data.tokens for piece in batch])

    return seconds_for_all(run_blocks, batches)


def lens_seconds(model, inputs, n_observations):
    """TransformerLens's ``run_with_cache``, which only collects what a profile reads."""
    import torch

    _, batches = planned(model, inputs, n_observations)
    source = open_source(f"transformer_lens:{model}", ["a text"], "text", {"site": "mlp_pre"})
    sites = source.choice.with_describing_sites().sites
    lens = source.choice.runner
    names = [
        name for name, path in lens.anatomy.hook_paths.items() if path in {s.path for s in sites}
    ]

    def collect(batch):
        rows = [torch.as_tensor(piece.data.tokens).long() for piece in batch]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        _, cache = lens.model.run_with_cache(
            tokens, names_filter=names, stop_at_layer=lens.model.cfg.n_layers
        )
        assert len(cache) >= lens.model.cfg.n_layers

    return seconds_for_all(collect, batches)
