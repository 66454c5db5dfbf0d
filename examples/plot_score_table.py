"""
A table of scores
=================

A union of scorers gives one column for each, and ``evaluate_scores`` judges them against a truth.
"""

from sklearn.pipeline import make_union

from skdpmi import BICGMMScorer, CPEScorer, DipScorer, DPMIScorer, KurtosisScorer
from skdpmi.datasets import make_planted_neurons
from skdpmi.report import plot_correlation, plot_roc
from skdpmi.stats import evaluate_scores

X, k_true = make_planted_neurons(random_state=0)
scorers = [DPMIScorer(), CPEScorer(), BICGMMScorer(), DipScorer(), KurtosisScorer()]
union = make_union(*scorers, verbose_feature_names_out=False).set_output(transform="pandas")
table = union.fit_transform(X)
print(evaluate_scores(table, k_true)[["rho", "rho_low", "rho_high", "auroc", "delta_p"]].round(3))

# %%
# Planted modes are the case that DPMI assumes. On real neurons the ranking is another.
plot_roc(table, k_true)
plot_correlation(table.assign(k_true=k_true))
