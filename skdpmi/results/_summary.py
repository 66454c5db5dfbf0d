"""A profile, site by site."""

import numpy as np
import pandas as pd

from ..concepts import CONFIDENT, RARE, SEVERAL, VERDICTS
from ._evidence import Evidence
from ._stored._concepts import StoredConcepts

CLEARLY_SEVERAL = "clearly_several"
# A 95% interval reaches this many standard errors to either side.
DEVIATIONS = 1.96
# The columns of the scores, and the flags, of which each site gets the mean.
AVERAGED_SCORES = ("explained", "spread", "dpmi", "n_components", "significant")
AVERAGED_FLAGS = ("sparse", "dead")


def summary_of(evidence: Evidence) -> pd.DataFrame:
    """Return a row for each site, with the columns that ``Profile.summary`` documents.

    The index is the site's path. The columns are its ``layer`` and ``n_neurons``, its mean scores,
    its shares of ``sparse`` and ``dead`` neurons, and any verdicts' shares with their intervals.
    """
    scores = evidence.scores_with_evidence()
    averaged = {name: scores[name] for name in AVERAGED_SCORES if evidence.has_measured(name)}
    for flag in AVERAGED_FLAGS:
        averaged[flag] = evidence.has_flag(flag)
    means = pd.DataFrame(averaged).groupby(evidence.site_of_rows()).mean()

    sites = pd.DataFrame(evidence.sites).rename(columns={"path": "site"}).drop(columns="capture")
    summary = sites.join(means)
    if evidence.concepts is not None:
        summary = summary.join(_verdict_columns(evidence, evidence.concepts))
    return summary.set_index("site")


def _verdict_columns(evidence: Evidence, concepts: StoredConcepts) -> pd.DataFrame:
    """Return, by a site's index, the verdicts' shares of its neurons and random directions.

    Each verdict, and ``clearly_several``, has its share of the neurons under its name, and that of
    the random directions in ``_random``. Both have a 95% interval in ``_low`` and ``_high``.
    ``concepts`` are those of ``evidence``.
    """
    by_site = _verdict_indicators(evidence.neurons).groupby(evidence.site_of_rows())
    shares = by_site.mean()
    counts = effective_count(by_site.size(), concepts)

    directions = concepts.directions
    random_by_site = _verdict_indicators(directions).groupby(directions["site"])
    random_shares = random_by_site.mean()
    random_counts = effective_count(random_by_site.size(), concepts)

    table = pd.DataFrame(index=shares.index)
    for name in shares:
        table[name] = shares[name]
        table[f"{name}_low"], table[f"{name}_high"] = wilson(shares[name], counts)
        table[f"{name}_random"] = random_shares[name]
    for name in shares:
        low, high = wilson(random_shares[name], random_counts)
        table[f"{name}_random_low"] = low
        table[f"{name}_random_high"] = high
    return table


def _verdict_indicators(judged: pd.DataFrame) -> pd.DataFrame:
    """Return whether each neuron or direction has each verdict, and is clearly several.

    ``judged`` has a row for each, with its ``verdict`` and ``confidence``. The result has the same
    rows, a column of truth values for each verdict, and ``clearly_several``. The last is NaN if
    there are verdicts but no confidence in any.
    """
    indicators = pd.DataFrame({verdict: judged["verdict"] == verdict for verdict in VERDICTS})
    indicators[CLEARLY_SEVERAL] = indicators[SEVERAL] & (judged["confidence"] >= CONFIDENT)
    if judged["confidence"].isna().all() and not indicators[RARE].all():
        indicators[CLEARLY_SEVERAL] = np.nan
    return indicators


def effective_count(n_neurons: pd.Series, concepts: StoredConcepts) -> pd.Series:
    """Return, for each count of neurons, how many independent ones would vary as much in a share.

    All neurons of a layer see the same documents, so the luck of that choice does not average out.

    ``concepts`` say how many documents there were, and as how many neurons each counts. The result
    has the index of ``n_neurons``, and its counts need not be whole.
    """
    documents_as_neurons = concepts.neurons_per_document * concepts.n_documents
    return 1 / (1 / n_neurons + 1 / documents_as_neurons)


def wilson(shares: pd.Series, counts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the low and the high end of Wilson's 95% interval for each share of a count.

    ``shares`` run from 0 to 1, and ``counts``, with the same index, are the numbers of trials. They
    may be fractions, while scipy's function takes only whole counts.
    """
    spread = DEVIATIONS**2 / counts
    centre = shares + spread / 2
    reach = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
    low = (centre - reach) / (1 + spread)
    high = (centre + reach) / (1 + spread)
    # Rounding could put a share of 0 or 1 outside its interval.
    return low.clip(0, shares), high.clip(shares, 1)
