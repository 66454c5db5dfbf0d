"""A profile, site by site."""

import numpy as np
import pandas as pd

from ..concepts import SEVERAL, VERDICTS
from ._evidence import Evidence
from ._stored._concepts import StoredConcepts

CLEARLY_SEVERAL = "clearly_several"
DEVIATIONS = 1.96  # on either side, in a 95% interval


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

    concepts, directions = evidence.concepts, evidence.concepts.directions
    shares = _verdict_flags(table, concepts).groupby(site_of_rows).mean()
    by_chance = _verdict_flags(directions, concepts).groupby(directions["site"]).mean()
    for name in shares:
        sites[name] = shares[name]
        sites[f"{name}_low"], sites[f"{name}_high"] = wilson(
            shares[name], effective_count(sites["n_neurons"], concepts)
        )
        sites[f"{name}_random"] = by_chance[name]
    for name in shares:
        bounds = wilson(
            by_chance[name], effective_count(directions.groupby("site").size(), concepts)
        )
        sites[f"{name}_random_low"], sites[f"{name}_random_high"] = bounds
    return sites.set_index("site")


def effective_count(n_neurons: pd.Series, concepts: StoredConcepts) -> pd.Series:
    """As many independent neurons would give a share the same variance.

    All neurons of a layer see the same documents, so the luck of that choice does not average out.
    """
    if concepts.fitted is None:
        return n_neurons
    return 1 / (1 / n_neurons + 1 / (concepts.fitted.neurons_per_document * concepts.n_documents))


def wilson(shares: pd.Series, counts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The 95% interval of each share. scipy's takes only whole counts."""
    spread = DEVIATIONS**2 / counts
    reach = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
    centre = shares + spread / 2
    return ((centre - reach) / (1 + spread)).clip(0, shares), (
        (centre + reach) / (1 + spread)
    ).clip(shares, 1)


def _verdict_flags(judged: pd.DataFrame, concepts: StoredConcepts) -> pd.DataFrame:
    flags = pd.DataFrame({verdict: judged["verdict"] == verdict for verdict in VERDICTS})
    flags[CLEARLY_SEVERAL] = flags[SEVERAL] & concepts.are_clear(judged)
    return flags
