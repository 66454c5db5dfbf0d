"""A profile, site by site."""

import numpy as np
import pandas as pd
from scipy import stats

from ..concepts import CLEAR, SEVERAL, VERDICTS
from ._evidence import Evidence

CLEARLY_SEVERAL = "clearly_several"


def summary_of(evidence: Evidence) -> pd.DataFrame:
    """The table that ``Profile.summary`` documents."""
    table, site_of_rows = evidence.neurons, evidence.site_of_rows()
    scores = ("dpmi", "n_components", "context", "significant")
    columns = {name: table[name] for name in scores if name in table}
    columns |= {flag: table["flags"].str.contains(flag) for flag in ("sparse", "dead")}
    sites = pd.DataFrame(evidence.sites).rename(columns={"path": "site"}).drop(columns="capture")
    sites = sites.join(pd.DataFrame(columns).groupby(site_of_rows).mean())
    if evidence.concepts is None:
        return sites.set_index("site")

    directions = evidence.concepts.directions
    counts = _verdict_flags(table).groupby(site_of_rows).sum()
    by_chance = _verdict_flags(directions).groupby(directions["site"]).mean()
    for name in counts:
        tests = map(stats.binomtest, counts[name], sites["n_neurons"])
        low, high = np.transpose([test.proportion_ci(method="wilson") for test in tests])
        sites[name] = counts[name] / sites["n_neurons"]
        sites[f"{name}_low"], sites[f"{name}_high"] = low, high
        sites[f"{name}_random"] = by_chance[name]
    return sites.set_index("site")


def _verdict_flags(judged: pd.DataFrame) -> pd.DataFrame:
    flags = pd.DataFrame({verdict: judged["verdict"] == verdict for verdict in VERDICTS})
    flags[CLEARLY_SEVERAL] = flags[SEVERAL] & (judged["clarity"] >= CLEAR)
    return flags
