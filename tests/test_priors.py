"""Prior means, a precision for each feature, intercepts, offsets and exposures."""

import numpy as np
import pytest
from scipy import special, stats

import arraybandits as ab
from truth import Ridge, glm_data, laplace

batch_sizes = pytest.mark.parametrize("n_rows", [1, 3, 80])


@batch_sizes
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("vector", [False, True])
def test_a_mean_and_a_precision_for_each_feature(on, rng, n_rows, intercept, vector):
    X, y = glm_data(rng, "logit", n_rows, 60)
    mean, alpha = (rng.normal(size=60) / 9, rng.uniform(1, 9, 60)) if vector else (0.1, 2.0)
    options = {"alpha": alpha, "prior_mean": mean, "fit_intercept": intercept}
    design = np.column_stack([X, np.ones(n_rows)])[:, : 60 + intercept]
    full_mean = np.append(np.full(60, mean), 0)[: 60 + intercept]
    for kind, weak in ((ab.NormalRegressor, 1e-8), (ab.BayesianGLM, 0.01)):
        model = on.model(kind, **options).fit(on(X), on(y))
        prior = np.diag(np.append(np.full(60, alpha), weak)[: 60 + intercept])
        weights, precision = laplace(design, y, "logit", full_mean, prior)
        if kind is ab.NormalRegressor:
            truth = Ridge(full_mean, prior).update(design, y)
            weights, precision = truth.mean, truth.precision
        on.close(model.coef_, weights[:60], atol=1e-8)
        assert model.intercept_ == pytest.approx(weights[60] if intercept else 0, abs=1e-8)
        on.close(model.cov_inv_, precision, atol=1e-8)
        assert model.n_features_ == 60


def test_an_intercept_beside_a_matrix_prior(on, rng):
    X, y, lam = rng.normal(size=(30, 2)), rng.normal(size=30) + 50, np.array([[2.0, 1], [1, 2]])
    model = on.model(ab.NormalInverseGammaRegressor, lam=lam, fit_intercept=True).fit(on(X), on(y))
    prior = np.pad(lam, (0, 1)) + np.diag([0, 0, 1e-16])
    truth = Ridge(np.zeros(3), prior, 0.1, 0.1).update(np.column_stack([X, np.ones(30)]), y)
    assert (model.intercept_, model.b_) == pytest.approx((truth.mean[2], truth.b))


def test_an_intercept_beats_a_constant_on_rare_clicks(on, rng):
    group = rng.integers(100, size=60_000)
    chance = special.expit(-5.6 + 0.8 * rng.normal(size=100))
    y = rng.random(60_000) < chance[group]
    model = on.model(ab.BayesianGLM, fit_intercept=True).fit(on(np.eye(100)[group]), on(y))

    def loss(predicted):
        return -np.mean(chance * np.log(predicted) + (1 - chance) * np.log1p(-predicted))

    assert loss(on.host(model.predict(on(np.eye(100))))) < loss(y.mean())


@batch_sizes
@pytest.mark.parametrize("link", ["logit", "log"])
def test_an_offset_joins_the_predictor(on, rng, n_rows, link):
    (X, y), offset = glm_data(rng, link, n_rows, 60), rng.normal(size=n_rows) * 3
    model = on.model(ab.BayesianGLM, link=link).fit(on(X), on(y), offset=on(offset))
    mean, _ = laplace(X, y, link, np.zeros(60), np.eye(60), offset=offset)
    response, inverse = (special.expit, special.logit) if link == "logit" else (np.exp, np.log)
    on.close(model.predict(on(X), offset=on(offset)), response(X @ mean + offset), rtol=1e-7)
    for method in (model.sample, model.sample_marginal):
        draws = []
        for options in ({}, {"offset": offset.tolist()}):
            model.random_state = np.random.default_rng(0)
            draws.append(inverse(on.host(method(on(X / 9), 2, **options))))
        np.testing.assert_allclose(draws[1] - draws[0], [offset] * 2, atol=1e-8)
    for bad, cause in (
        (offset * np.nan, "offset contains NaN"),
        (np.append(offset, 0), "one value"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(on(X), on(y), offset=on(bad))
        with pytest.raises(ValueError, match=cause):
            model.predict(on(X), offset=on(bad))


def test_exposure(on):
    X, exposure = on([[1], [1], [1]]), on([2, 0.5, 0])
    model = ab.GammaRegressor(1, 1, random_state=0).fit(
        X, on([4, 1, 0]), on([1, 2, 1]), exposure=exposure
    )
    on.close(model.coef_[1], [7, 4])
    on.close(model.predict(X, exposure=exposure), [3.5, 0.875, 0])
    for method in (model.sample, model.sample_marginal):
        draws = on.host(method(X, 4000, exposure=exposure))
        assert stats.kstest(draws[:, 0], stats.gamma(7, scale=2 / 4).cdf).pvalue > 1e-3
        assert not draws[:, 2].any()
    for bad, cause in (
        ([1, 1, -1], "exposure must not be negative"),
        ([1, 1, 0], "exposure of zero"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(X, on([1, 1, 1]), exposure=on(bad))


@pytest.mark.parametrize("batches", [1, 300])
def test_a_large_intercept_is_not_taken_for_noise(on, rng, batches):
    X, noise = rng.normal(size=(300, 3)), rng.normal(size=300)
    models = [on.model(ab.NormalInverseGammaRegressor, fit_intercept=True) for _ in range(2)]
    for part in np.split(np.arange(300), batches):
        for model, level in zip(models, (0, 1e7), strict=True):
            model.partial_fit(on(X[part]), on(noise[part] + level))
    assert models[1].b_ == pytest.approx(models[0].b_, rel=1e-4)


def test_rows_are_compared_with_their_offsets(on):
    on.close(on.model(ab.BayesianGLM).probability_best(on([[1], [1]]), offset=on([0, 0.1])), [0, 1])
    single = on.model(ab.BayesianGLM, 1e4, prior_mean=[14, 16], dtype="float32")
    on.close(single.probability_best(on(np.eye(2))), [0, 1])
