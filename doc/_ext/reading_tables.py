"""Tables of the verdict against readings, and of the way from a concept to the output."""

import pandas as pd
from result_files import fixed, frame, results

PEERS = {
    "polysemanticity": "skdpmi",
    "mean_cosine": "Mean cosine of the peak",
    "semanticlens_clarity": "SemanticLens's clarity",
    "semanticlens": "SemanticLens's polysemanticity",
    "token_variety": "Token variety",
}


def _percent(values):
    return values.map("{:.0%}".format, na_action="ignore")


def _model(names):
    return names.str.rpartition("/")[2]


def reading_peers():
    columns = {}
    for kind in ("text", "image"):
        peers = frame(f"readings_{kind}", "peers").set_index("score").reindex(PEERS)
        peers.loc["Chance"] = 0.0
        peers.loc["A second reading", "kappa"] = results(f"readings_{kind}")["overall"][
            "kappa_of_readings"
        ]
        columns |= {f"{kind.title()}: {name}": fixed(peers[name]) for name in ("rho", "kappa")}
    return pd.DataFrame(columns).rename(index=PEERS).rename_axis("").reset_index()


def reading_confidence():
    columns = {"Confidence": ["under 0.6", "0.6 to 0.8", "0.8 or more"]}
    for kind in ("text", "image"):
        bands = frame(f"readings_{kind}", "calibration")
        columns[f"{kind.title()}: verdicts"] = _percent(bands["n"] / bands["n"].sum())
        columns[f"{kind.title()}: a reading agrees"] = _percent(bands["right"])
    return pd.DataFrame(columns)


def reading_sizes():
    tables = []
    for kind, unit in {"text": "tokens", "image": "images"}.items():
        sizes = frame(f"readings_{kind}", "sizes")
        columns = {
            "Sample": [f"{size:,.0f} {unit}" for size in sizes["size"]],
            "Mean confidence": fixed(sizes["confidence"]),
            "A reading agrees": fixed(sizes["right"]),
            "Kappa": fixed(sizes["kappa"]),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def reading_models():
    table = pd.concat([frame(f"readings_{kind}", "agreement") for kind in ("text", "image")])
    columns = {
        "Model": _model(table["model"]),
        "Units": table["units"],
        "n": table["n"].astype(int),
    }
    titles = {"rho": "Rho", "mean_error": "Mean error", "kappa": "Kappa"}
    titles |= {"kappa_of_readings": "Of two readings", "ari_of_groups": "ARI of groups"}
    titles |= {"ari_of_parts": "ARI of parts"}
    return pd.DataFrame(columns | {title: fixed(table[name]) for name, title in titles.items()})


def reading_directions():
    table = pd.concat(
        [frame(f"readings_{kind}", "directions") for kind in ("text", "image")], ignore_index=True
    )
    cells = table["layer"].astype(str) + ": " + _percent(table["diffuse"])
    by_model = cells.groupby(_model(table["model"]), sort=False).agg("; ".join)
    return by_model.rename_axis("Model").reset_index(
        name="Random directions that are diffuse, by layer"
    )


def spot_checks():
    found = results("spot_checks")
    rows = {
        "Descriptions that are true of most examples": ("description", "is_true"),
        "The same, for another concept's description": ("control", "is_true"),
        "DistilGPT2's clearest neurons that show two concepts": ("leading", "has_two"),
        "Those of them that rest on punctuation": ("leading", "rests_on_punctuation"),
    }
    cells = {
        title: f"{found[kind][name]} of {found[kind]['n']}" for title, (kind, name) in rows.items()
    }
    return pd.DataFrame(cells.items(), columns=["", "Blind reading"])


def stability():
    whole = frame("stability", "whole").set_index("layer")
    moves = frame("stability", "half_less_whole").drop(columns="half").abs().groupby("layer").max()
    columns = {
        "Mean score": fixed(whole["polysemanticity"]) + "; " + fixed(moves["polysemanticity"], 3)
    }
    for name in ("one", "several", "diffuse"):
        chance = " (" + _percent(whole[f"{name}_random"]) + "); "
        columns[name.title()] = _percent(whole[name]) + chance + fixed(100 * moves[name], 1)
    return pd.DataFrame(columns).rename_axis("Layer").reset_index()


def finding_searches():
    table = frame("finding", "searches")
    columns = {
        "Query": table["query"],
        "Mostly from that source, of 10": table["n_right"],
        "Its share of the documents": table["by_chance"].map("{:.1%}".format),
        "The tenth match": fixed(table["least_match"]),
        "Layers": table["n_layers"],
    }
    return pd.DataFrame(columns)


def finding_rankings():
    """Return the table of how well the first results of a search match on unseen text."""
    table = frame("finding", "rankings")
    columns = {
        "Model": table["model"].str.rpartition("/")[2],
        "Queries": table["n_queries"].astype(str) + " " + table["kind"],
        "Match": fixed(table["match"]),
        "True F1": fixed(table["true"]),
        "That of any result": fixed(table["unranked"]),
        "That of the best five": fixed(table["best"]),
    }
    return pd.DataFrame(columns)


def finding_removals():
    table = frame("finding", "removals")
    cells = fixed(table["loss_change"], 4) + " ± " + fixed(table["high"] - table["loss_change"], 4)
    table = table.assign(cell=cells).pivot_table("cell", "removed", "source", "first", sort=False)
    return table.rename_axis("Ten are removed").reset_index()


def finding_steering():
    table = frame("finding", "steering")
    strengths = table["strength"].map("{:g}".format, na_action="ignore").fillna("unsteered")
    texts = "`" + table["text"].str.split().str.join(" ").str.replace("`", "'") + "`"
    return pd.DataFrame({"Strength": strengths, "Continuation": texts})
