"""What holds for every scorer of histograms, beyond scikit-learn's checks."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest

import skdpmi
from skdpmi import DPMIScorer, NeuronSelector, neuron_rows
from skdpmi.datasets import make_planted_neurons
from skdpmi.scorers._base import HistogramScorer

CLASSES = [getattr(skdpmi, name) for name in skdpmi.__all__ if name.endswith("Scorer")]
SCORERS = [kind() for kind in CLASSES if issubclass(kind, HistogramScorer)]
each = pytest.mark.parametrize(
    "scorer", [*SCORERS, DPMIScorer(solver="paper", jsd="monte_carlo")], ids=repr
)


@pytest.fixture
def X():
    return make_planted_neurons(12, 200, random_state=0)[0]


@each
def test_a_score_depends_on_its_own_row_alone(scorer, X):
    scores = scorer.score_samples(X)
    assert [scorer.score_samples(row[None])[0] for row in X] == pytest.approx(scores, abs=1e-12)
    assert clone(scorer).set_params(n_jobs=2).score_samples(X[::-1])[::-1] == pytest.approx(
        scores, abs=1e-12
    )


def test_an_unseeded_scorer_still_treats_rows_alike(X):
    scores = DPMIScorer(solver="paper", random_state=None, n_jobs=2).score_samples(X[[3] * 4])
    assert np.ptp(scores) == 0


@each
@pytest.mark.filterwarnings("error")
def test_degenerate_neurons(scorer):
    assert scorer.score_samples([[0.1] * 50, [0] * 50]).tolist() == [0, 0]
    assert np.isfinite(scorer.score_samples([[0, 1], [1e-30, 0], [1e30, -1e30]])).all()


@each
def test_kinds_of_input_agree(scorer, X):
    tensor = torch.tensor(X.clip(min=0)).bfloat16().requires_grad_()
    X = tensor.detach().double().numpy()
    X.flags.writeable = False
    for other in (
        tensor,
        sparse.csr_array(X),
        sparse.csc_matrix(X),
        np.asfortranarray(X),
        X.tolist(),
    ):
        assert scorer.score_samples(other) == pytest.approx(scorer.score_samples(X), abs=1e-6)


@each
def test_active_and_top_k_observations(scorer, X):
    active = [scorer.score_samples([row[row > 0]])[0] if (row > 0).sum() > 1 else 0 for row in X]
    on_active = clone(scorer).set_params(observations="active")
    assert on_active.score_samples(X) == pytest.approx(active, abs=1e-9)
    assert on_active.score_samples(sparse.csr_array(X.clip(min=0))) == pytest.approx(
        active, abs=1e-9
    )
    top = clone(scorer).set_params(top_k=50).score_samples(X)
    assert top == pytest.approx(scorer.score_samples(np.sort(X)[:, -50:]))


def test_sparse_input_is_densified_only_in_blocks(monkeypatch):
    sizes, original = [], sparse.csr_array.toarray
    monkeypatch.setattr(
        sparse.csr_array, "toarray", lambda self: sizes.append(self.shape[0]) or original(self)
    )
    DPMIScorer().describe(sparse.csr_array(sparse.random(1000, 300, 0.01, random_state=0)))
    assert 0 < max(sizes) <= 256


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_names_its_neuron(bad):
    X = pd.DataFrame([[0, 1, 2], [0, bad, 2]], index=["mlp:0", "mlp:7"])
    with pytest.raises(ValueError, match="Neuron mlp:7 contains NaN or infinity"):
        DPMIScorer().score_samples(X)


def test_the_wrong_orientation_is_refused_with_the_remedy(X):
    neurons = neuron_rows(X.T)
    with pytest.raises(ValueError, match="neuron_rows"):
        DPMIScorer().score_samples(neurons.T)
    for call in (DPMIScorer().score_features, NeuronSelector().fit):
        with pytest.raises(ValueError, match="rows='inputs'"):
            call(neurons)


def test_progress_is_shown_only_on_request(X, capsys):
    DPMIScorer().score_samples(X)
    assert capsys.readouterr().err == ""
    DPMIScorer(verbose=True).score_samples(X)
    assert "12/12" in capsys.readouterr().err


def test_selection_agrees_with_select_k_best(X):
    scorer = skdpmi.KurtosisScorer()
    expected = SelectKBest(scorer.score_features, k=4).fit(X.T, np.zeros(200)).get_support()
    assert np.array_equal(
        NeuronSelector(scorer, k=4, keep="highest").fit(X.T).get_support(), expected
    )
    assert np.array_equal(NeuronSelector(scorer, k=8).fit(X.T).get_support(), ~expected)


def test_constant_neurons_are_selected_last(X):
    X[0] = 0
    assert not NeuronSelector(k=11).fit(X.T).get_support()[0]


def test_fused_scores_and_their_nested_parameters(X):
    fused = skdpmi.FusedScorer(operation="product").set_params(
        scorers__0__alpha=0.1, scorers__1__alpha=0.1
    )
    assert fused.score_samples(X) == pytest.approx(DPMIScorer(alpha=0.1).score_samples(X))
    parts = [skdpmi.DipScorer(), skdpmi.MonoScoreScorer()]
    expected = sum(clone(part).fit(X).score_samples(X) for part in parts)
    assert skdpmi.FusedScorer(parts).fit(X).score_samples(X) == pytest.approx(expected)
