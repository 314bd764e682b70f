"""Tuned priors are where a direct search finds the greatest evidence."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import arraybandits as ab
from patterns import one_hot
from truth import Ridge, glm_data, laplace
from zoo import make, rows, trained

EXACT = {"hyperprior_strength": 0, "eb_tol": 1e-8, "n_eb_iter": 500}
tuned_models = pytest.mark.parametrize(
    "kind", ["tuned normal", "tuned logit", "tuned dirichlet", "tuned gamma"]
)


def maximum(evidence, start):
    options = {"xatol": 1e-7, "fatol": 1e-10}
    found = optimize.minimize(
        lambda logs: -evidence(*np.exp(logs)), np.log(start), method="Nelder-Mead", options=options
    )
    return np.exp(found.x), -found.fun


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
@pytest.mark.parametrize("shape", [(80, 10), (40, 60)])
def test_regression(on, rng, unit, shape):
    X = rng.normal(size=shape)
    y = (X @ rng.normal(size=shape[1]) * 0.3 + rng.normal(size=shape[0]) * 2) * unit

    def evidence(alpha, beta):
        return stats.multivariate_normal(cov=X @ X.T / alpha + np.eye(len(y)) / beta).logpdf(y)

    model = on.model(ab.EmpiricalBayesNormalRegressor, **EXACT).fit(on(X), on(y))
    best, value = maximum(evidence, [unit**-2] * 2)
    assert [model.alpha_, model.beta_] == pytest.approx(best, rel=1e-4)
    assert model.log_evidence_ == pytest.approx(value, abs=1e-6)
    truth = Ridge.standard(shape[1], model.alpha_).update(X, y, np.full(len(y), model.beta_))
    on.close(model.coef_, truth.mean, rtol=1e-7)


def test_regression_keeps_tuning_online(on, rng):
    X = rng.normal(size=(400, 12))
    y = X @ (5 + rng.normal(size=12) * 0.1) + 100 + rng.normal(size=400) * 0.2
    online, whole = (
        on.model(ab.EmpiricalBayesNormalRegressor, prior_mean=5.0, fit_intercept=True)
        for _ in range(2)
    )
    for row in np.arange(400)[:, None]:
        online.partial_fit(on(X[row]), on(y[row]))
    whole.fit(on(X), on(y))
    assert [online.alpha_, online.beta_] == pytest.approx([whole.alpha_, whole.beta_], rel=0.1)
    assert [whole.alpha_, whole.beta_] == pytest.approx([100, 25], rel=0.6)
    weak = on.host(online.cov_inv_)[-1, -1] - 400 * online.beta_
    covariance = X @ X.T / online.alpha_ + np.eye(400) / online.beta_ + 1 / (1e-8 * online.alpha_)
    assert abs(weak) < 1e-5
    expected = stats.multivariate_normal(
        X.sum(axis=1) * 5, stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    ).logpdf(y)
    assert online.log_evidence_ == pytest.approx(expected, abs=1e-3)


def test_noise_is_tracked_under_forgetting(on, rng):
    model = on.model(ab.EmpiricalBayesNormalRegressor, forgetting=ab.ExponentialForgetting(0.995))
    for noise in (0.1, 3):
        for _ in range(300):
            X = rng.normal(size=(10, 3))
            model.partial_fit(on(X), on(X.sum(axis=1) + noise * rng.normal(size=10)))
        assert model.beta_ == pytest.approx(noise**-2, rel=0.3)


@pytest.mark.only("sparse")
def test_many_columns_use_an_estimated_trace(on, rng):
    X = one_hot(rng, 6000, 40_000)
    y = X @ rng.normal(size=40_000) * 0.5 + rng.normal(size=6000) * 0.25
    model = on.model(ab.EmpiricalBayesNormalRegressor).to(on([0])).fit(X, on(y))
    assert len(np.unique(X.indices)) > 1500
    assert [model.alpha_, model.beta_] == pytest.approx([4, 16], rel=0.1)


@pytest.mark.parametrize("link", ["logit", "log"])
def test_glm(on, rng, link):
    X, y = glm_data(rng, link, 400, 15)

    def evidence(alpha):
        mode, precision = laplace(X, y, link, np.zeros(15), alpha * np.eye(15))
        family = (
            stats.bernoulli(special.expit(X @ mode))
            if link == "logit"
            else stats.poisson(np.exp(X @ mode))
        )
        return (
            family.logpmf(y).sum()
            - (alpha * mode @ mode + np.linalg.slogdet(precision / alpha)[1]) / 2
        )

    model = on.model(ab.EmpiricalBayesGLM, link=link, **EXACT).fit(on(X), on(y))
    assert model.log_evidence_ == pytest.approx(evidence(model.alpha_), abs=1e-6)
    # MacKay's fixed point leaves out how the curvature moves with the mode.
    (best,), value = maximum(evidence, [1])
    assert model.alpha_ == pytest.approx(best, rel=0.1)
    assert model.log_evidence_ == pytest.approx(value, abs=0.02)
    online = on.model(ab.EmpiricalBayesGLM, link=link)
    for part in np.arange(400).reshape(-1, 5):
        online.partial_fit(on(X[part]), on(y[part]))
    assert online.alpha_ == pytest.approx(best, rel=0.35)


@pytest.mark.parametrize("online", [False, True])
def test_dirichlet(on, rng, online):
    counts = np.array([rng.multinomial(30, shares) for shares in rng.dirichlet([2, 5, 1], 60)])
    keys, labels = rng.permutation(np.argwhere(np.ones((60, 3))).repeat(counts.ravel(), axis=0)).T
    model = ab.EmpiricalBayesDirichletClassifier({0: 1, 1: 1, 2: 1}, **EXACT)
    for part in np.split(np.arange(1800), 90 if online else 1):
        model.partial_fit(on(keys[part, None]), on(labels[part]))
    orderings = (special.gammaln(31) - special.gammaln(counts + 1).sum(axis=1)).sum()

    def evidence(*alphas):
        return stats.dirichlet_multinomial(alphas, 30).logpmf(counts).sum() - orderings

    prior = on.host(model.prior_)
    assert prior == pytest.approx(maximum(evidence, [1, 1, 1])[0], rel=0.3 if online else 1e-4)
    assert model.log_evidence_ == pytest.approx(evidence(*prior))
    on.close(model.known_alphas_[7], counts[7] + prior)
    on.close(model.predict_proba(on([[999]])), [prior / prior.sum()])


def test_gamma(on, rng):
    exposure = rng.uniform(1, 20, 200)
    y = rng.poisson(rng.gamma(3, 1 / 7, 200) * exposure)
    model = ab.EmpiricalBayesGammaRegressor(1, 1, **EXACT)
    model.fit(on(np.arange(200)[:, None]), on(y), exposure=on(exposure))
    best, value = maximum(lambda a, b: stats.nbinom(a, b / (b + exposure)).logpmf(y).sum(), [1, 1])
    on.close(model.prior_, best, rtol=1e-4)
    assert model.log_evidence_ == pytest.approx(
        value - (y * np.log(exposure) - special.gammaln(y + 1)).sum()
    )
    means = on.host(model.predict(on([[0], [1]])))
    model.decay(decay_rate=0.5)
    on.close(model.predict(on([[0], [1]])), means)


@tuned_models
@pytest.mark.parametrize("case", ["one row", "one group", "zeros", "ones", "two rows"])
def test_sane_on_little_or_constant_data(on, kind, case):
    X, y = rows({"one row": 1, "two rows": 2}.get(case, 200))
    X[:, 0] *= case != "one group"
    y = {"zeros": y * 0, "ones": y * 0 + 1, "two rows": np.arange(2.0)}.get(case, y)
    model = make(on, kind).fit(on(X), on(y)).partial_fit(on(X), on(y))
    draws = on.host(model.sample(on(rows(3)[0] + 9), 2000))
    assert np.isfinite(model.log_evidence_)
    assert 1e-4 < draws.std(axis=0).min() <= draws.std(axis=0).max() < 1e3


@pytest.mark.parametrize("kind", ["tuned normal", "tuned dirichlet", "tuned gamma"])
def test_batches_reach_the_same_prior(on, kind):
    X, y = rows(200)
    y = (X[:, 0] + y > 0) * 1.0
    whole = make(on, kind, eb_tol=1e-9).fit(on(X), on(y))
    batches = make(on, kind, eb_tol=1e-9).fit_batches((on(X[i::4]), on(y[i::4])) for i in range(4))
    assert batches.log_evidence_ == pytest.approx(whole.log_evidence_, abs=1e-4)


@tuned_models
def test_what_tuned_models_refuse(on, kind):
    with pytest.raises(ValueError, match="tuned its own prior"):
        ab.merge([trained(on, kind), trained(on, kind)])
    with pytest.raises(ValueError, match="not SiftForgetting"):
        trained(on, kind, forgetting=ab.SiftForgetting(0.9))


@pytest.mark.parametrize("kind", ["tuned normal", "tuned logit"])
@pytest.mark.parametrize("batches", [1, 30])
def test_features_in_tiny_units(on, rng, kind, batches):
    X = rng.normal(size=(600, 4))
    y = (X @ [1, -2, 0.5, 0] + rng.normal(size=600) > 0) * 1.0
    plain, tiny = make(on, kind).fit(on(X), on(y)), make(on, kind)
    for part in np.split(np.arange(600), batches):
        tiny.partial_fit(on(X[part] * 1e-3), on(y[part]))
    # An online GLM keeps the early rows as it first saw them, so it only comes close.
    margin = 0.05 if (kind, batches) == ("tuned logit", 30) else 0.002
    assert tiny.score(on(X * 1e-3), on(y)) > plain.score(on(X), on(y)) - margin


@tuned_models
def test_a_row_of_no_weight_tunes_nothing(on, kind):
    X, y = on([[1], [1], [2]]), on([1, 1, 0])
    with_it, without = make(on, kind).fit(X, y, on([1, 1, 0])), make(on, kind).fit(X[:2, :], y[:2])
    assert with_it.log_evidence_ == pytest.approx(without.log_evidence_)
