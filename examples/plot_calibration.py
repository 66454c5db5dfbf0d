"""
Calibrate the priors
====================

Calibration is a plain grid search on neurons whose number of features is known.
"""

import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold

from skdpmi import DPMIScorer, spearman_scorer
from skdpmi.datasets import make_planted_neurons
from skdpmi.report import plot_calibration

X, k_true, groups = make_planted_neurons(random_state=0, return_groups=True)
grid = {"alpha": [0.01, 0.05, 0.1, 0.5, 1, 5, 10], "variance_prior": [0.2, 2]}
search = GridSearchCV(DPMIScorer(), grid, scoring=spearman_scorer, cv=GroupKFold(5))
plot_calibration(search.fit(X, k_true, groups=groups))

# %%
# The bars show the spread over folds. Candidates within one deviation of the best tie with it.
results = pd.DataFrame(search.cv_results_)
best = results.loc[search.best_index_]
tied = results[results["mean_test_score"] >= best["mean_test_score"] - best["std_test_score"]]
print(f"{len(tied)} of {len(results)} candidates tie with the best, {search.best_params_}:")
print(tied.groupby("param_variance_prior")["param_alpha"].agg(list).to_string())

# %%
# The paper's Algorithm 4 pools all neurons. A scorer learns nothing in ``fit``, so one "fold"
# that holds everything is sound.
everything = list(range(len(X)))
pooled = GridSearchCV(
    DPMIScorer(), {"alpha": grid["alpha"]}, scoring=spearman_scorer, cv=[(everything, everything)]
)
print(pooled.fit(X, k_true).cv_results_["mean_test_score"].round(3))
