"""scikit-learn's contract, for every public estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils import estimator_checks, get_tags

import skdpmi
from skdpmi import sae, spearman_scorer
from skdpmi.datasets import make_planted_neurons

PUBLIC = {
    name: value
    for module in (skdpmi, sae)
    for name in module.__all__
    if isinstance(value := getattr(module, name), type) and issubclass(value, BaseEstimator)
}
QUICK = {"TopKSAE": {"n_steps": 3}, "BudgetedSAE": {"sae": sae.TopKSAE(n_steps=3)}}
EXTRACTORS = [name for name in PUBLIC if name.endswith("Extractor")]
ON_MATRICES = [PUBLIC[name](**QUICK.get(name, {})) for name in PUBLIC if name not in EXTRACTORS]
SCORERS = [estimator for estimator in ON_MATRICES if hasattr(estimator, "score_samples")]
BY_COLUMN = [estimator for estimator in ON_MATRICES if estimator not in SCORERS]


def test_discovery_finds_them_all():
    assert (len(SCORERS), len(BY_COLUMN), len(EXTRACTORS)) == (15, 4, 3)


@pytest.mark.parametrize("estimator", [*ON_MATRICES, skdpmi.DPMIScorer(solver="paper")], ids=repr)
def test_scikit_learn_checks(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []
    assert len(results) >= (36 if get_tags(estimator).no_validation else 44)


@pytest.mark.parametrize("scorer", [s for s in SCORERS if get_tags(s).no_validation], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_complex_data,
        estimator_checks.check_dtype_object,
        estimator_checks.check_estimators_empty_data_messages,
        estimator_checks.check_estimators_nan_inf,
        estimator_checks.check_transformer_data_not_an_array,
        estimator_checks.check_n_features_in,
        estimator_checks.check_fit1d,
        estimator_checks.check_fit2d_predict1d,
    ],
)
def test_validation_checks_that_the_tag_skips(scorer, check):
    check(type(scorer).__name__, scorer)


@pytest.mark.parametrize("scorer", SCORERS, ids=repr)
def test_scorer_in_scikit_learn_tools(scorer):
    X, k_true = make_planted_neurons(20, 120, random_state=0)
    X = pd.DataFrame(X, index=[f"mlp:{i}" for i in range(20)])
    fitted = clone(scorer).fit(X)
    scores = fitted.score_samples(X)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).score_samples(X), scores)
    assert fitted.score_features(X.T) == pytest.approx(scores)
    union = make_union(clone(scorer), skdpmi.KurtosisScorer()).set_output(transform="pandas")
    table = union.fit_transform(X)
    assert table.index.equals(X.index)
    assert table.iloc[:, 0].to_numpy() == pytest.approx(scores)
    grid = {"operation": ["sum"]} if hasattr(scorer, "operation") else {"n_jobs": [1, 2]}
    search = GridSearchCV(
        scorer, grid, scoring=spearman_scorer, cv=2, n_jobs=2, error_score="raise"
    )
    assert np.ptp(search.fit(X, k_true).cv_results_["mean_test_score"]) < 1e-12


@pytest.mark.parametrize("estimator", BY_COLUMN, ids=repr)
def test_transformer_in_scikit_learn_tools(estimator):
    A = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 12))).add_prefix("mlp:")
    union = make_union(clone(estimator)).set_output(transform="pandas").fit(A)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(union)).transform(A), union.transform(A)
    )
    pipeline = make_pipeline(estimator, LogisticRegression())
    search = GridSearchCV(
        pipeline, {"logisticregression__C": [1, 2]}, cv=2, n_jobs=2, error_score="raise"
    )
    assert search.fit(A, np.arange(60) % 2).predict(A).shape == (60,)


@pytest.fixture(params=EXTRACTORS)
def extractor_and_inputs(request, gpt2_folder, resnet_folder, texts, images):
    model, inputs, site = {
        "TextActivationExtractor": (gpt2_folder, texts[:8], "mlp_pre"),
        "ImageActivationExtractor": (resnet_folder, images, "residual"),
        "ActivationExtractor": (torch.nn.Sequential(torch.nn.Linear(8, 5)), np.eye(8), "0"),
    }[request.param]
    return PUBLIC[request.param](model, site=site, pooling="mean", rows="inputs"), inputs


def test_extractor_passes_the_checks_that_need_no_matrix(extractor_and_inputs):
    extractor, _ = extractor_and_inputs
    results = estimator_checks.check_estimator(extractor, on_fail=None, on_skip=None)
    assert results
    assert {result["status"] for result in results} == {"passed"}
    for name in ("no_attributes_set_in_init", "get_params_invariance", "estimator_repr"):
        getattr(estimator_checks, f"check_{name}")(type(extractor).__name__, extractor)


def test_extractor_in_scikit_learn_tools(extractor_and_inputs):
    extractor, inputs = extractor_and_inputs
    parameters = extractor.get_params()
    expected = extractor.fit(inputs).transform(inputs)
    assert extractor.get_params() == parameters
    assert clone(extractor).model is extractor.model
    pickled = pickle.dumps(extractor)
    assert len(pickled) < 10_000
    pd.testing.assert_frame_equal(pickle.loads(pickled).transform(inputs), expected)
    assert list(extractor.get_feature_names_out()) == list(expected)
    union = make_union(extractor).set_output(transform="pandas")
    assert np.array_equal(union.fit_transform(inputs), expected)
    pipeline = make_pipeline(extractor, skdpmi.NeuronSelector(k=3), LogisticRegression())
    search = GridSearchCV(
        pipeline, {"neuronselector__k": [2, 3]}, cv=2, n_jobs=2, error_score="raise"
    )
    assert search.fit(inputs, [0, 1] * 4).predict(inputs).shape == (8,)
