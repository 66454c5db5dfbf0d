import numpy as np
import pytest
from scipy import special
from sklearn.mixture import BayesianGaussianMixture

from skdpmi.mixture import Prior, Sketch, fit_converged, fit_paper
from skdpmi.mixture._dirichlet import _mixtures
from skdpmi.mixture._kernels import newton
from skdpmi.mixture._kernels.special import exp, log, log_gamma_and_digamma
from skdpmi.mixture._kernels.variational import Scratch, update

PRIORS = [Prior(), Prior(0.3, 0.5, 0.2, 3.0, 0.4)]


def sample(seed, n):
    """Return n standardised values around three levels, with heavy tails."""
    rng = np.random.default_rng(seed)
    x = rng.choice(rng.normal(size=3), n) + 0.3 * rng.standard_t(5, n)
    return (x - x.mean()) / x.std()


def random_stats(x, k, seed):
    """Return the statistics, as (k, 3), of ``x`` shared at random among k components."""
    responsibilities = np.random.default_rng(seed).dirichlet(np.ones(k), len(x))
    return responsibilities.T @ np.vander(x, 3, increasing=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("seed", range(3))
def test_updates_match_scikit_learn_from_the_same_start(prior, seed):
    x, k = sample(seed, 700), 6
    oracle = BayesianGaussianMixture(
        n_components=k,
        weight_concentration_prior=prior.alpha,
        mean_prior=[prior.mean],
        mean_precision_prior=prior.mean_precision,
        degrees_of_freedom_prior=prior.degrees_of_freedom,
        covariance_prior=[[prior.variance]],
        reg_covar=0,
        tol=0,
        max_iter=1,
        warm_start=True,
        random_state=seed,
    ).fit(x[:, None])
    # The oracle's responsibilities are our start, and what its next M-step will use.
    stats = oracle.predict_proba(x[:, None]).T @ np.vander(x, 3, increasing=True)
    oracle.set_params(max_iter=41).fit(x[:, None])
    for _ in range(40):
        update(x, np.ones(len(x)), stats, k, prior, Scratch.allocate(k), stats)
    ours = _mixtures(
        stats=stats[None],
        present=np.ones(k, bool),
        prior=prior,
        location=np.zeros(1),
        scale=np.ones(1),
        converged=np.ones(1, bool),
        bounds=np.zeros(1),
    )
    assert ours.weights[0] == pytest.approx(oracle.weights_, abs=1e-6)
    assert ours.means[0] == pytest.approx(oracle.means_[:, 0], abs=1e-6)
    assert ours.deviations[0] ** 2 == pytest.approx(oracle.covariances_[:, 0, 0], abs=1e-6)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("seed", range(10))
def test_the_bound_never_falls(prior, seed):
    x, k, w = sample(seed, 250), 2 + seed % 5, np.full(250, 8.0)
    scratch = Scratch.allocate(k)
    first = 8 * random_stats(x, k, seed)
    stats = first.copy()
    plain = [update(x, w, stats, k, prior, scratch, stats) for _ in range(200)]
    accelerated = [
        newton.converge(
            x, w, first.copy(), k, prior, n, 1e-6, scratch, newton.NewtonScratch.allocate(k)
        )[1]
        for n in range(1, 40)
    ]
    assert np.diff(plain).min() > -1e-6
    assert np.diff(accelerated).min() > -1e-6
    assert plain[-1] > plain[0] + 1


def test_one_component_bound_is_the_exact_evidence():
    x, prior = sample(0, 50), PRIORS[1]
    fit = fit_converged(Sketch.of(x[None]), prior, max_components=1, max_iter=1, tol=0.01)
    # The Normal-Gamma evidence, times the chance that all values take the first stick.
    beta, nu = prior.mean_precision + 50, prior.degrees_of_freedom + 50
    scatter = prior.variance + 50 + prior.mean_precision * 50 / beta * prior.mean**2
    evidence = special.gammaln(nu / 2) - special.gammaln(prior.degrees_of_freedom / 2)
    evidence += (prior.degrees_of_freedom * np.log(prior.variance) - nu * np.log(scatter)) / 2
    evidence += np.log(prior.mean_precision / beta) / 2 - 25 * np.log(np.pi)
    assert fit.objective[0] == pytest.approx(
        evidence + np.log(prior.alpha * special.beta(51, prior.alpha))
    )


def test_the_paper_solver_keeps_its_best_start():
    X = np.array([sample(seed, 300) for seed in range(5)])
    draws = np.random.default_rng(0).random((3, 15))

    def bounds(starts):
        return fit_paper(X, Prior(), starts, max_iter=20, tol=0.05).objective

    by_start = [bounds(start[None]) for start in draws]
    assert np.array_equal(bounds(draws), np.max(by_start, axis=0))


def test_special_functions_match_scipy():
    for x in np.geomspace(1e-3, 1e8, 200):
        assert log(x) == pytest.approx(np.log(x), abs=1e-13)
        assert log_gamma_and_digamma(x) == pytest.approx(
            (special.gammaln(x), special.digamma(x)), abs=1e-9, rel=1e-12
        )
    for x in np.linspace(-99, 0, 200):
        assert exp(x) == pytest.approx(np.exp(x), rel=1e-10, abs=0)
