"""Tables that put the paper's figures beside ours."""

import pandas as pd
from result_files import NAMES, beside, fixed, frame, interval, percent, results, wide

SHORT = {"dpmi_converged": "converged", "dpmi_paper": "paper's solver"}


def _for_both_solvers(published):
    names = {
        f"{name}_{solver}": value
        for name, value in published.items()
        for solver in ("converged", "paper")
    }
    return {NAMES.get(name, name): value for name, value in (published | names).items()}


def calibration(generator):
    table = frame("calibration", "table").query("generator == @generator and parameter == 'alpha'")
    shares = [f"{row.monosemantic:.0%}; {row.over_segmented:.0%}" for row in table.itertuples()]
    cells = interval(table, "rho") + "; " + pd.Series(shares, table.index)
    published = {
        0.01: "0.43; 94%; 0%",
        0.05: "0.51; 78%; 1%",
        0.1: "0.58; 61%; 2%",
        0.5: "0.67; 34%; 5%",
        1: "0.71; 23%; 8%",
        5: "0.755; 19%; 9%",
        10: "0.749; 15%; 14%",
    }
    return beside(
        wide(table.rename(columns={"value": "alpha"}), "alpha", "scorer", cells), published
    )


def toy():
    table = frame("toy", "table").query("sparsity == 0.9 and generator != 'background'")
    within = fixed(table["rho_within"]).radd("; ").fillna("")
    published = {
        "dpmi": "0.755",
        "count": "0.760",
        "separation": "0.710",
        "monoscore": "0.683",
        "cpe": "0.444 (0.701 in K.1)",
        "w1_eq89": "-0.119",
        "dip": "-0.212",
    }
    return beside(
        wide(table, "scorer", "generator", interval(table, "rho") + within),
        _for_both_solvers(published),
    )


def toy_auroc():
    table = frame("toy", "table").query("sparsity == 0.9")
    published = {
        "dpmi": "0.877; 2000",
        "count": "0.877; 500",
        "separation": "0.853; 1500",
        "monoscore": "0.849; 100",
        "cpe": "0.766; 500",
        "w1_eq89": "0.389; 10",
        "dip": "0.367; 20",
    }
    auroc = wide(
        table.query("generator in ('planted', 'trained')"),
        "scorer",
        "generator",
        interval(table, "auroc"),
    )
    times = table.query("generator == 'trained'").set_index("scorer")["ms_per_neuron"].rename(NAMES)
    return beside(auroc, _for_both_solvers(published)).assign(ms=auroc["scorer"].map(times))


def toy_sparsities():
    table = frame("toy", "table").query("generator != 'planted'")
    pooled = frame("toy", "all_sparsities")
    cells = (
        table.assign(rho=fixed(table["rho"]))
        .groupby(["scorer", "generator"], sort=False)["rho"]
        .agg(" / ".join)
        .reset_index()
    )
    cells["rho"] += [
        f" ({pooled.loc[row.scorer, row.generator]:.2f})" for row in cells.itertuples()
    ]
    published = {
        "dpmi": "0.72 / 0.74 / 0.76 (0.72)",
        "count": "0.72 / 0.74 / 0.76 (0.72)",
        "separation": "0.66 / 0.68 / 0.71 (0.66)",
        "monoscore": "0.68 / 0.69 / 0.68 (0.68)",
        "cpe": "0.25 / 0.29 / 0.44 (0.25)",
        "w1_eq89": "-0.01 / -0.01 / -0.12 (-0.01)",
        "dip": "-0.06 / -0.09 / -0.21 (-0.06)",
    }
    return beside(wide(cells, "scorer", "generator", cells["rho"]), _for_both_solvers(published))


def toy_mixtures():
    table = frame("toy", "mixtures").query("generator != 'planted'").replace(SHORT)
    cells = fixed(table["n_components"], 1) + "; " + fixed(table["distance"], 1)
    return beside(
        wide(table, "sparsity", ["generator", "scorer"], cells),
        {0.5: "2.8; 1.9", 0.7: "2.5; 2.4", 0.9: "2.2; 3.1"},
    )


def circuit():
    table = frame("circuit", "table")
    cells = interval(table, "rho") + "; " + fixed(table["auroc"])
    published = {
        "cpe": "0.364; 0.577",
        "dpmi": "0.255; 0.567",
        "count": "0.168; 0.550",
        "separation": "0.083; 0.481",
        "w1_eq89": "-0.294; 0.436",
    }
    return beside(
        wide(table.assign(layer="layer " + table["layer"].astype(str)), "scorer", "layer", cells),
        _for_both_solvers(published),
    )


def modalities():
    table = frame("architectures", "modalities").query("first == 'language' and second == 'vision'")
    cells = fixed(table["mean_first"]) + " against " + fixed(table["mean_second"])
    cells += "; d = " + fixed(table["cohens_d"])
    cells += table["p_bonferroni"].map(lambda p: f", p = {p:.0e}" if p else ", p < 1e-300")
    return beside(wide(table, "protocol", "scorer", cells), {"published": "d = 0.803, p < 1e-129"})


def _models(protocol):
    table = frame("architectures", "models").query("protocol == @protocol")
    return table.assign(model=table["model"].str.rpartition("/")[2])


def _with_absent(table):
    absent = [name.rpartition("/")[2] for name in results("architectures")["not_run"]]
    rows = pd.DataFrame("not run", range(len(absent)), table.columns).assign(model=absent)
    return pd.concat([table, rows], ignore_index=True)


def model_means(protocol):
    table = _models(protocol)
    return _with_absent(wide(table, "model", "scorer", interval(table, "mean")))


def depth():
    table = _models("published")
    cells = [f"{row.rho:+.2f}; {row.slope:+.3f}; {row.r_squared:.2f}" for row in table.itertuples()]
    published = {
        "gpt2": "-0.01; -0.006; 0.00",
        "gpt2-medium": "-0.01; -0.003; 0.00",
        "pythia-1.4b": "+0.23; +0.021; 0.02",
        "resnet-50": "-0.33; -0.030; 0.04",
        "vit-base-patch16-224": "+0.19; +0.015; 0.01",
        "clip-vit-base-patch32": "+0.04; +0.004; 0.00",
    }
    return beside(_with_absent(wide(table, "model", "scorer", cells)), published)


def twonn():
    table = _models("published").query("scorer != 'context'")
    cells = [
        f"{row.twonn_rho:.2f}; {row.partial_rho:.2f} (p = {row.partial_p_value:.1g})"
        for row in table.itertuples()
    ]
    published = {
        "gpt2": "0.10; 0.02",
        "gpt2-medium": "0.07; 0.07",
        "resnet-50": "0.15; 0.00",
        "vit-base-patch16-224": "0.11; -0.01",
    }
    return beside(wide(table, "model", "scorer", cells), published)


def variants(solver):
    table = frame("ablation", "variants").query("solver == @solver")
    cells = interval(table, "delta_rho").where(table["scorer"] != "dpmi", interval(table, "rho"))
    published = {
        "dpmi": "0.755",
        "count": "+0.005 (Table 3), -0.107 (Table 13)",
        "separation": "-0.045",
        "dpmi + twonn": "-0.002",
        "count + separation": "-0.001",
        "dpmi x twonn": "0.000 (Table 3), -0.012 (Table 13)",
        "twonn": "about 0 (N.3)",
        "bic": "-0.040",
        "kmeans": "-0.045",
    }
    return beside(wide(table, "scorer", "generator", cells), published)


def sweeps():
    table = frame("ablation", "sweeps").replace(SHORT)
    ends = (
        table.groupby(["parameter", "generator", "scorer"], sort=False)
        .agg(["first", "last"])
        .reset_index()
    )
    flat = pd.DataFrame({name: ends[name] for name in ("parameter", "generator", "scorer")})
    spans = ends["value"].map("{:g}".format).agg(" to ".join, axis=1)
    published = {
        "max_components": "0.71 to 0.75",
        "max_iterations": "flat",
        "tol": "0.76 to 0.75",
        "weight_threshold": "flat",
        "n_jsd_samples": "0.75 to 0.76",
        "n_observations": "0.64 to 0.77",
    }
    cells = ends["rho"].map("{:.2f}".format).agg(" to ".join, axis=1)
    return beside(
        wide(flat.assign(values=spans), ["parameter", "values"], ["generator", "scorer"], cells),
        published,
        2,
    )


def instability():
    table = frame("ablation", "sweeps").query(
        "parameter == 'n_observations' and scorer == 'dpmi_paper'"
    )
    cells = fixed(table["instability"]) + "; " + fixed(table["mean_change"])
    published = {
        50: "0.12; 0.81",
        100: "0.07; 0.52",
        200: "0.03; 0.31",
        500: "0.01; 0.18",
        1000: "0.01; 0.14",
    }
    return beside(
        wide(table.assign(N=table["value"].astype(int)), "N", "generator", cells), published
    )


def top_k():
    table = frame("ablation", "top_k")
    return wide(
        table, "top_k", "scorer", interval(table, "rho") + "; " + fixed(table["variance"], 3)
    )


def sae():
    table = frame("sae", "table")
    published = {
        "Q1": "-0.009; -0.013",
        "Q2": "-0.003; -0.001",
        "Q3": "-0.008; +0.003",
        "Q4": "+0.010; +0.008",
        "overall": "-0.001; 0.000",
    }
    return beside(wide(table, "group", "grouping", interval(table, "gain", 3)), published)


def sae_levels():
    table = frame("sae", "table")
    cells = [
        f"{row.r2_uniform:.3f}; {row.dead_share_uniform:.0%}, {row.dead_share_guided:.0%}"
        for row in table.itertuples()
    ]
    published = {
        "Q1": "0.558; 74%, 67%",
        "Q2": "0.576; 73%, 71%",
        "Q3": "0.455; 65%, 68%",
        "Q4": "0.457; 66%, 74%",
        "overall": "0.516; 69%, 70%",
    }
    return beside(wide(table, "group", "grouping", cells), published)


def collapse(generator):
    table = frame("robustness", "collapse").query("generator == @generator")
    rest = ("; " + fixed(table["collapse"]) + "; " + fixed(table["rho_without"])).fillna("")
    published = {
        50: "0.64; 0.19; 0.71",
        100: "0.71; 0.11; 0.75",
        200: "0.76; 0.05; 0.77",
        500: "0.76; 0.02; 0.77",
    }
    return beside(wide(table, "n_observations", "scorer", interval(table, "rho") + rest), published)


def discoveries():
    table = frame("robustness", "discoveries").melt(["layer", "site"], ["gaussian", "unimodal"])
    published = dict(zip(range(0, 12, 2), (281, 351, 362, 405, 441, 483)))
    return beside(wide(table, "layer", ["site", "variable"], table["value"]), published)


def error_rates():
    rates, shuffled = frame("robustness", "error_rates"), frame("robustness", "permutation_test")
    ours = {
        "test": "null=" + rates["null"],
        "false discovery rate": interval(rates, "mean", 3),
        "power": percent(rates["power"]),
    }
    theirs = {
        "test": "H.2 on " + shuffled["scorer"].map(NAMES),
        "power": percent(shuffled["called"]),
    }
    return pd.concat([pd.DataFrame(ours), pd.DataFrame(theirs)])


def initialisation():
    table = frame("robustness", "initialisation")
    cells = [
        f"{row.cv_dpmi:.2f}; {row.changes:.2f} ({row.n_neurons})" for row in table.itertuples()
    ]
    published = {
        1: "0.00; 0.00 (189)",
        2: "0.03; 0.04 (301)",
        3: "0.05; 0.06 (198)",
        4: "0.08; 0.09 (67)",
        5: "0.10; 0.12 (13)",
    }
    return beside(
        wide(table, "n_components", "scorer", cells).sort_values("n_components"), published
    )


def failure_modes():
    table = frame("robustness", "failure_modes")
    case = table["mode"] + " " + table["setting"].map("{:g}".format)
    published = {
        "overlap 0.5": "0.05; 66%",
        "sparse 0.5": "0.12; 4%",
        "sparse 0.7": "0.17; 7%",
        "sparse 0.9": "0.21; 14%",
        "sparse 0.95": "0.26; 22%",
        "sparse 0.99": "0.33; 41%",
        "cosines 1": "two components",
        "cosines 3": "one or two",
    }
    cells = (
        interval(table, "mean")
        + "; "
        + table["several"].map("{:.0%}".format)
        + "; "
        + fixed(table["n_components"], 1)
    )
    return beside(wide(table.assign(case=case), "case", "scorer", cells), published)


def monte_carlo():
    (found,) = results("robustness")["monte_carlo"]
    rows = [
        ("mean", 0.0018, found["mean"]),
        ("95th percentile", 0.0061, found["p95"]),
        ("largest", 0.021, found["max"]),
    ]
    return pd.DataFrame(rows, columns=["absolute error", "published", "measured"])
