"""Tables of speed, accuracy and the context score."""

import numpy as np
import pandas as pd
from result_files import fixed, frame, interval, percent, results, wide

# What a stored result has timed or sized, and a default profile does not do.
NOT_IN_A_PROFILE = ("context", "significance")
# Llama 3.1 8B has so many blocks.
N_LARGE_BLOCKS = 32


def _short(table):
    return table.assign(model=table["model"].str.rpartition("/")[2])


def _labelled(rows, heading="measured"):
    """Return a table with a line for each label and figure in the dict ``rows``."""
    return pd.DataFrame(rows.items(), columns=["", heading])


def speed():
    table = frame("speed", "headline")
    loop = table.query("method == 'scikit-learn' and cores == 1")["ms_per_neuron"].item()
    one, two = (table[table["cores"] == n].set_index("method")["ms_per_neuron"] for n in (1, 2))
    columns = {
        "ms a neuron, 1 core": one.map("{:,.4g}".format),
        "2 cores": two.map("{:,.4g}".format),
        "gain from 2 cores": fixed(one / two),
        "times faster than scikit-learn": (loop / one).map("{:,.1f}".format),
    }
    return pd.DataFrame(columns).reset_index()


def memory_by_size():
    table = frame("speed", "sweep").query("cores == 1")
    cells = [f"{row.peak_mb:.0f} ({row.n_neurons:.0f})" for row in table.itertuples()]
    return wide(table, "method", "n_observations", cells)


def other_timings():
    found = results("speed")
    context = found["context_ms"]
    rows = {
        "Time for ten times the neurons": f"{found['scaling']['neurons']:.1f} times",
        "Time for ten times the observations": f"{found['scaling']['observations']:.1f} times",
        "ContextScorer with its fit, at N = 20,000": f"{context['score_samples']:.2f} ms a neuron",
        "The same with groups": f"{context['describe']:.2f} ms a neuron",
        "Seven values of alpha, five folds, 500 neurons": f"{found['grid_seconds']:.1f} s",
    }
    return pd.DataFrame(rows.items(), columns=["on one core", "measured"])


def coverage():
    table = frame("coverage", "architectures")
    aliases = ["mlp_in", "mlp_pre", "mlp_post", "mlp_out", "residual"]

    def verdict(row):
        faults = [f"{name} is {row[name]}" for name in aliases if row[name] in ("refused", "wrong")]
        read = [name for name in aliases if row[name] == "read"]
        return ", ".join(faults) or ("all five" if read == aliases else ", ".join(read))

    table["aliases that match"] = table.apply(verdict, axis=1)
    groups = table.groupby(["library", "kind", "aliases that match"], sort=False)["name"]
    return groups.agg(count="size", architectures=", ".join).reset_index()


def shards():
    table = frame("corpora", "shards")
    extra = table["seconds"] - table["small_seconds"]
    columns = {
        "shards": table["compression"],
        "seconds from a small file": table["small_seconds"],
        "extra seconds": extra,
        "seconds to parse": table["parsing_seconds"],
        "ratio": extra / table["parsing_seconds"],
        "extra MB": table["extra_mb"],
    }
    return pd.DataFrame(columns)


def orientation():
    table = frame("corpora", "orientation")
    columns = {
        "file GB": table["file_gb"],
        "memory GB": table["memory_gb"],
        "seconds with neurons as rows": table["neurons_seconds"],
        "with inputs as rows": table["inputs_seconds"],
        "ratio": table["inputs_seconds"] / table["neurons_seconds"],
    }
    return pd.DataFrame(columns)


def limits():
    """Return the table of what one more neuron, observation or character costs."""
    table = frame("corpora", "limits")
    table = table[~table["each"].str.startswith(NOT_IN_A_PROFILE)]
    columns = {
        "each": table["each"],
        "bytes of memory": table["memory"].map("{:z,.0f}".format),
        "bytes on disk": table["disk"].map("{:z,.0f}".format, na_action="ignore"),
        "measured between": [f"{a:,} and {b:,}" for a, b in zip(table["from"], table["to"])],
    }
    return pd.DataFrame(columns)


def _median_with_range(ascending):
    """Return some runs' median as text, with their range in brackets if there are several."""
    median = f"{ascending[len(ascending) // 2]:.2f}"
    if len(ascending) == 1:
        return median
    return f"{median} ({ascending[0]:.2f} to {ascending[-1]:.2f})"


def whole_model():
    """Return the table of what whole models cost on each processor."""
    table = _short(frame("whole_model", "profiles"))
    columns = {
        "model": table["model"],
        "processor": table["processor"].str.extract("(Xeon|EPYC)")[0].fillna(table["processor"]),
        "neurons": table["n_neurons"].map("{:,}".format),
        "observations": table["n_observations"].map("{:,}".format),
        "forward pass, s": table["forward_seconds"],
        "whole command, in passes": table["passes_of_runs"].map(_median_with_range),
        "in the kernel": percent(table["kernel_share"]),
        "peak GB": table["peak_gb"],
        "folder MB": table["folder_mb"],
    }
    return pd.DataFrame(columns)


def stages():
    """Return the table of GPT-2's stages on the EPYC that took half a second or more."""
    profiles = results("whole_model")["profiles"]
    gpt2 = next(row for row in profiles if row["case"] == "gpt2" and "EPYC" in row["processor"])
    seconds = pd.Series(gpt2["stages"])
    seconds = seconds[~seconds.index.str.startswith(NOT_IN_A_PROFILE)]
    seconds = seconds[seconds >= 0.5]
    passes = fixed(seconds / gpt2["forward_seconds"])
    return pd.DataFrame({"stage": seconds.index, "seconds": seconds, "passes": passes})


def _one_large_block():
    """Return the dict of what one block of a large model cost on a processor."""
    profiles = results("large_block")["profiles"]
    return next(row for row in profiles if row["n_blocks"] == 1 and "device_peak_gb" not in row)


def large_block():
    """Return the table of what one block of a large model costs."""
    found = _one_large_block()
    promoted = found["stages"]["promoted"] / found["forward_seconds"]
    rows = {
        "The block's forward pass": f"{found['forward_seconds']:.0f} s",
        "The profile and its report, in passes": _median_with_range(found["passes_of_runs"]),
        "Of those, the promoted tokens": f"{promoted:.2f}",
        "Peak memory beyond the weights": f"{found['peak_gb'] - found['weights_gb']:.1f} GB",
        "Of that, what the pass keeps": f"{found['checkpoint_gb']:.2f} GB",
        "The folder, with its report": f"{found['folder_mb']:.0f} MB",
    }
    return _labelled(rows)


def large_model():
    """Return the table of what all blocks would cost, which is arithmetic on the cost of one."""
    found = _one_large_block()
    seconds = np.median(found["passes_of_runs"]) * found["forward_seconds"]
    kept = N_LARGE_BLOCKS * found["checkpoint_gb"]
    for_work = found["peak_gb"] - found["weights_gb"] - found["checkpoint_gb"]
    rows = {
        "Time on two cores": f"{N_LARGE_BLOCKS * seconds / 3600:.1f} hours",
        "Memory beyond the weights": f"{kept + for_work:.0f} GB at least",
        "The checkpoint": f"{kept:.0f} GB",
        "The saved profile": f"{N_LARGE_BLOCKS * found['folder_mb'] / 1000:.0f} GB at most",
    }
    return _labelled(rows, "estimate")


def other_costs():
    found = results("whole_model")
    rows = {
        "TransformerLens's run_with_cache on 128,000 tokens": f"{found['lens_seconds']:.0f} s",
        "Compiling DPMI's kernels, once": f"{found['compilation_seconds']['first']:.0f} s",
        "Loading them afterwards": f"{found['compilation_seconds']['cached']:.1f} s",
        "Torch calls to fit one block of levels on a device": f"{found['device_calls']:,}",
    }
    return _labelled(rows)


def browser():
    file, server = (results("whole_model")[key] for key in ("file", "server"))
    rows = {
        f"Size of the report of {file['n_neurons']:,} neurons": f"{file['file_mb']:.1f} MB",
        "Time to open it": f"{file['open_seconds']:.1f} s",
        "The slowest search": f"{file['slowest_search_ms']:.0f} ms",
        "The slowest call of Profile.find": f"{file['slowest_find_seconds']:.2f} s",
        "Words that lead to their own neuron": f"{file['n_found']} of {file['n_words']}",
        "Words with the results of Python": f"{file['n_as_in_python']} of {file['n_words']}",
        "Words that find all neurons showing them": f"{file['n_complete']} of {file['n_drawn']}",
        f"Start of a server, {server['n_neurons']:,} neurons": f"{server['start_seconds']:.0f} s",
        "Time to open its page": f"{server['open_seconds']:.1f} s",
        "Its first search": f"{server['first_search_ms'] / 1000:.1f} s",
        "A later search": f"{server['later_search_ms']:.0f} ms",
        'A search for "the"': f"{server['commonest_search_ms'] / 1000:.1f} s",
    }
    return _labelled(rows)


def known_mixtures():
    table = frame("accuracy", "known_mixtures")
    columns = {
        "modes": table["modes"],
        "N": table["n_observations"].map("{:,}".format),
        "right": percent(table["right"]),
        "right with the paper's solver": percent(table["paper_right"]),
        "its mean DPMI": table["paper_dpmi"],
    }
    return pd.DataFrame(columns)


def real_neurons():
    table = frame("accuracy", "real_neurons").set_index("site")
    streamed = frame("accuracy", "streaming").pivot_table("error", "site", "corpus")
    error = "{:.1e}".format
    rows = {
        f"Within 0.01 after: {name}": percent(table[name])
        for name in ("shift", "scale", "negate", "reorder")
    } | {
        "Within 0.02 with one value 10,000 times larger": percent(table["outlier"]),
        "Mean error against unbinned values": table["unbinned_error"].map(error),
        **{f"Mean error of streaming: {name}": streamed[name].map(error) for name in streamed},
        "Same count on the torch engine": percent(table["torch_same_count"]),
        "Mean error of the torch engine": table["torch_error"].map(error),
    }
    return pd.DataFrame(rows).T[table.index].rename_axis("DPMI").reset_index()


def merged():
    table = _short(frame("context", "merged")).query("scorer != 'context_matched'")
    return wide(table, "scorer", "model", interval(table, "rho"))


def matched():
    every, untied = (
        _short(frame("context", key)).query("scorer == 'context_matched'").set_index("model")
        for key in ("merged", "untied")
    )
    columns = {
        "rho": interval(every, "rho"),
        "cost": interval(every, "lead", 3),
        "neurons without ties": percent(untied["share"]),
        "cost among those": interval(untied, "lead", 3),
    }
    return pd.DataFrame(columns).reset_index()


def concepts_and_labels():
    built = _short(frame("context", "concepts")).query("scorer != 'n_contexts'")
    labelled = frame("context", "labelled").set_index("scorer")
    table = wide(
        built.assign(model="AUROC, concepts in " + built["model"]),
        "scorer",
        "model",
        interval(built, "auroc"),
    )
    return table.assign(**{"rho with the labels": interval(labelled, "rho").to_numpy()})


def group_counts():
    table = _short(frame("context", "counts"))
    columns = {
        "count is K": percent(table["exact"]),
        "one group when K = 1": percent(table["one_of_one"]),
    }
    return table[["model", "test"]].assign(**columns)


def unmerged():
    table = frame("context", "unmerged")
    names = ["real", "untrained", "input_directions", "mixed_neurons"]
    quartiles = table[names].map(lambda q: f"{q[1]:.2f} ({q[0]:.2f} to {q[2]:.2f})")
    return table[["layer", "stability"]].join(quartiles)
