import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from skdpmi import ContextScorer, DPMIScorer, KurtosisScorer, spearman_scorer
from skdpmi.datasets import make_planted_neurons
from skdpmi.stats import (
    compare_groups,
    depth_trend,
    evaluate_scorers,
    evaluate_scores,
    partial_spearman,
    score_stability,
)

X, K_TRUE, GROUPS = make_planted_neurons(150, 200, random_state=0, return_groups=True)


def test_spearman_scorer():
    scorer = KurtosisScorer()
    assert spearman_scorer(scorer, X, K_TRUE) == pytest.approx(
        stats.spearmanr(scorer.score_samples(X), K_TRUE)[0]
    )
    assert spearman_scorer(scorer, 0 * X, K_TRUE) == 0
    with pytest.raises(ValueError, match="labels are constant"):
        spearman_scorer(scorer, X, 0 * K_TRUE)


def test_evaluation_matches_scipy_and_scikit_learn():
    table = evaluate_scorers(
        [DPMIScorer(), KurtosisScorer(), ContextScorer()], X, K_TRUE, groups=GROUPS
    )
    scores, row = DPMIScorer().score_samples(X), table.loc["dpmi"]
    assert row["rho"] == pytest.approx(stats.spearmanr(scores, K_TRUE)[0])
    assert row["auroc"] == pytest.approx(roc_auc_score(K_TRUE > 1, scores))
    within = [stats.spearmanr(scores[g == GROUPS], K_TRUE[g == GROUPS])[0] for g in range(5)]
    assert row["rho_within"] == pytest.approx(np.mean(within))
    oracle = stats.bootstrap(
        (scores, K_TRUE),
        lambda a, b: stats.spearmanr(a, b)[0],
        paired=True,
        method="percentile",
        n_resamples=1000,
        rng=0,
    )
    assert row[["rho_low", "rho_high"]].tolist() == pytest.approx(
        oracle.confidence_interval, abs=0.025
    )
    assert table["delta_rho"].to_numpy() == pytest.approx(table["rho"] - row["rho"])
    assert table.loc["kurtosis", "delta_p"] < 0.01 < row["delta_p"]
    assert (table["seconds_per_neuron"] > 0).all()


def test_evaluation_refuses_what_it_cannot_pair():
    with pytest.raises(ValueError, match="names repeat"):
        evaluate_scorers([DPMIScorer(), DPMIScorer(alpha=1)], X, K_TRUE)
    with pytest.raises(ValueError, match="one finite label"):
        evaluate_scores({"a": [1, 2, 3]}, [1, 2])


def test_group_comparison():
    a, b, c = np.random.default_rng(0).normal([[1], [0], [0]], size=(3, 40))
    row = compare_groups(np.concatenate([a, b, c]), np.repeat(list("abc"), 40)).loc["a", "b"]
    assert row["cohens_d"] == pytest.approx(stats.ttest_ind(a, b)[0] * np.sqrt(2 / 40))
    assert row["p_bonferroni"] == pytest.approx(3 * stats.mannwhitneyu(a, b)[1])


def test_depth_trend():
    depths = np.repeat([0, 1, 2], 30)
    scores = 0.5 * depths + np.random.default_rng(0).normal(size=90)
    assert depth_trend(scores, depths)["slope"] == pytest.approx(np.polyfit(depths, scores, 1)[0])
    assert depth_trend(0 * scores, depths).tolist() == [0, 0, 0, 1]


def test_partial_spearman_matches_the_textbook_formula():
    x, y, z = np.random.default_rng(0).normal(size=(3, 80))[::-1].cumsum(axis=0)
    (_, xy, xz), (_, _, yz), _ = stats.spearmanr([x, y, z], axis=1)[0]
    rho = (xy - xz * yz) / np.sqrt((1 - xz**2) * (1 - yz**2))
    p_value = 2 * stats.t.sf(abs(rho) * np.sqrt(77 / (1 - rho**2)), 77)
    assert partial_spearman(x, y, z).tolist() == pytest.approx([rho, p_value])


def test_stability_grows_with_the_observations():
    large = make_planted_neurons(60, 3000, random_state=0)[0]
    few, many = (score_stability(DPMIScorer(), large[:, :n]) for n in (120, 3000))
    assert few["std"].mean() > many["std"].mean()
    assert few.attrs["rank_agreement"] < many.attrs["rank_agreement"] <= 1


def test_neurons_without_a_score_are_in_no_statistic():
    rng = np.random.default_rng(0)
    depths = np.repeat([0, 1], 40)
    truth = rng.integers(1, 4, size=80)
    other = truth + rng.normal(size=80)
    scores = truth + depths + rng.normal(size=80)
    scores[50:70] = np.nan
    kept = ~np.isnan(scores)

    compared = compare_groups(scores, depths).iloc[0]
    assert compared["mean_second"] == pytest.approx(np.nanmean(scores[40:]))
    test = stats.mannwhitneyu(scores[:40], scores[40:], nan_policy="omit")
    assert compared["p_value"] == pytest.approx(test.pvalue)

    slope = np.nanmean(scores[40:]) - scores[:40].mean()
    assert depth_trend(scores, depths)["slope"] == pytest.approx(slope)

    without = partial_spearman(scores[kept], other[kept], truth[kept])
    assert partial_spearman(scores, other, truth).equals(without)

    # The score that has no gap is judged on the same neurons as the one that has.
    table = evaluate_scores({"gaps": scores, "whole": other}, truth, groups=depths, n_resamples=20)
    for name, values in {"gaps": scores[kept], "whole": other[kept]}.items():
        assert table.loc[name, "rho"] == pytest.approx(stats.spearmanr(values, truth[kept])[0])
        assert table.loc[name, "auroc"] == pytest.approx(roc_auc_score(truth[kept] > 1, values))
    assert table.notna().all(axis=None)


def test_too_few_neurons_with_a_score_are_refused():
    with pytest.raises(ValueError, match="3 or more neurons with a score; got 2"):
        depth_trend([1, 2, np.nan, np.nan], [0, 1, 2, 3])
    with pytest.raises(ValueError, match="neurons that have them all"):
        evaluate_scores({"a": [1, np.nan], "b": [np.nan, 1]}, [1, 2])
    with pytest.raises(ValueError, match="labels are constant"):
        evaluate_scores({"a": [1, 2, np.nan]}, [1, 1, 2])


def test_dead_neurons_are_not_stable_and_do_not_raise_the_agreement():
    living = np.random.default_rng(0).exponential(size=(20, 400))
    silent = np.zeros((20, 400))
    silent[:10, 0] = 1
    alone = score_stability(KurtosisScorer(), living)
    together = score_stability(KurtosisScorer(), np.vstack([living, silent]))
    assert together[20:].isna().all(axis=None)
    assert together[:20].equals(alone)
    assert together.attrs["rank_agreement"] == alone.attrs["rank_agreement"]
