"""The two linear regressions against dense algebra and high precision."""

import copy

import numpy as np
import pytest
from scipy import stats

from arraybandits import AccuracyError, NormalInverseGammaRegressor, NormalRegressor
from truth import Ridge, assert_moments, exact_ridge


def test_precision_has_both_triangles(on):
    model = on.model(NormalRegressor).fit(on([[1, 2], [3, 4], [5, 7]]), on([1, 2, 3]))
    on.close(model.cov_inv_, [[36, 49], [49, 70]], rtol=0)


@pytest.mark.parametrize("width", [1, 3, 20, 140])
@pytest.mark.parametrize("seed", range(2))
def test_any_stream_matches_dense_algebra(on, width, seed):
    rng = np.random.default_rng(seed)
    root, mu = rng.normal(size=(width, width)), rng.normal(size=width)
    lam = root @ root.T + np.eye(width) if seed else rng.uniform(0.5, 2, width)
    model = on.model(NormalInverseGammaRegressor, mu=mu, lam=lam, a=2, b=3)
    truth = Ridge(mu, lam if seed else np.diag(lam), a=2, b=3)
    for n_rows in rng.choice(
        [1, 1, 1, 1, 2, 7, 30, 200], 60, p=[0.2] * 4 + [0.07] * 2 + [0.03] * 2
    ):
        X, y = rng.normal(size=(n_rows, width)), rng.normal(size=n_rows)
        weights = rng.choice([0, 0.5, 3], n_rows) if rng.random() < 0.5 else None
        model.partial_fit(on(X), on(y), on(weights))
        truth.update(X, y, weights)
        if rng.random() < 0.3:
            model.decay(decay_rate=0.9)
            truth.decay(0.9)
        on.close(model.coef_, truth.mean, atol=1e-10)
    on.close(model.cov_inv_, truth.precision, atol=1e-10)
    on.close(model.cov_.covariance, truth.covariance, atol=1e-12)
    assert (model.a_, model.b_) == pytest.approx((truth.a, truth.b), rel=1e-10)


@pytest.mark.parametrize("n_rows", [1, 4, 3000])
def test_beta_is_the_noise_precision(on, rng, n_rows):
    X, y, weights = rng.normal(size=(n_rows, 9)), rng.normal(size=n_rows), rng.random(n_rows)
    model = on.model(NormalRegressor, alpha=3, beta=7).fit(on(X), on(y), on(weights))
    truth = Ridge.standard(9, alpha=3).update(X, y, 7 * weights)
    on.close(model.predict(on(X)), X @ truth.mean, atol=1e-13)
    on.close(model.cov_inv_, truth.precision, atol=1e-10)


def streamed(on, rng, kind, width, **options):
    X, y = rng.normal(size=(45, width)), rng.normal(size=45)
    model = on.model(kind, random_state=0, **options).fit(on(X[:40]), on(y[:40]))
    model.partial_fit(on(X[40:44]), on(y[40:44])).partial_fit(on(X[44:]), on(y[44:]))
    model.decay(decay_rate=0.5)
    truth = Ridge.standard(width, a=options.get("a", 1), b=options.get("b", 1)).update(X, y)
    truth.decay(0.5)
    return model, truth


@pytest.mark.parametrize("n_rows", [1, 4, 20])
def test_joint_draws_have_the_posterior_moments(on, rng, n_rows):
    model, truth = streamed(on, rng, NormalRegressor, 12)
    X = rng.normal(size=(n_rows, 12))
    X[-1] = X[0]
    draws = on.host(model.sample(on(X), 20_000))
    assert_moments(draws, X @ truth.mean, X @ truth.covariance @ X.T)
    np.testing.assert_allclose(draws[:, -1], draws[:, 0], atol=1e-12)


def test_marginal_and_weight_draws_have_the_posterior_moments(on, rng):
    model, truth = streamed(on, rng, NormalRegressor, 12)
    X = np.repeat(rng.normal(size=(3, 12)), 2, axis=0)
    variances = np.diag(np.diag(X @ truth.covariance @ X.T))
    assert_moments(on.host(model.sample_marginal(on(X), 20_000)), X @ truth.mean, variances)
    assert_moments(on.host(model.sample_coef(20_000)), truth.mean, truth.covariance)


@pytest.mark.parametrize("method", ["sample", "sample_marginal"])
@pytest.mark.parametrize("n_rows", [1, 2, 9])
def test_unknown_noise_gives_student_draws(on, rng, method, n_rows):
    X, y = rng.normal(size=(n_rows, 6)), np.array([1.0])
    model = on.model(NormalInverseGammaRegressor, a=1, b=4, random_state=0).fit(on(X[:1]), on(y))
    truth = Ridge.standard(6, a=1, b=4).update(X[:1], y)
    scale = np.sqrt(truth.b / truth.a * X[-1] @ truth.covariance @ X[-1])
    draws = on.host(getattr(model, method)(on(X), 20_000))[:, -1]
    assert stats.kstest(draws, stats.t(2 * truth.a, X[-1] @ truth.mean, scale).cdf).pvalue > 1e-3


def test_weights_share_one_noise_variance_in_a_draw(on, rng):
    model, truth = streamed(on, rng, NormalInverseGammaRegressor, 12, a=1, b=1)
    errors = on.host(model.sample_coef(20_000)) - truth.mean
    distances = np.einsum("si,ij,sj->s", errors, truth.precision, errors) * truth.a / truth.b
    assert stats.kstest(distances / 12, stats.f(12, 2 * truth.a).cdf).pvalue > 1e-3
    on.close(model.shape_.covariance, truth.covariance * truth.b / truth.a, atol=1e-13)


def test_covariance_operator(on, rng):
    model, truth = streamed(on, rng, NormalRegressor, 12)
    covariance, z = copy.deepcopy(model.cov_), rng.normal(size=(2, 3, 12))
    model.partial_fit(on(z[0]), on([1, 2, 3]))
    on.close(covariance.whiten(covariance.colorize(on(z))), z)
    assert covariance.log_pdet == pytest.approx(np.linalg.slogdet(truth.covariance)[1])
    assert (covariance.shape, covariance.rank) == ((12, 12), 12)


@pytest.mark.only("numpy")
def test_covariance_works_in_scipy(on, rng):
    model, truth = streamed(on, rng, NormalRegressor, 12)
    ours = stats.multivariate_normal(model.coef_, model.cov_)
    points = ours.rvs(5, random_state=0)
    on.close(
        ours.logpdf(points), stats.multivariate_normal(truth.mean, truth.covariance).logpdf(points)
    )


@pytest.mark.parametrize("centre", [0.0, 1e4, 1e8])
@pytest.mark.parametrize("batch", [1, 4])
def test_noise_scale_survives_large_targets(on, centre, batch):
    model = on.model(NormalInverseGammaRegressor, mu=centre, a=1, b=1)
    for y in (centre + np.array([-1.0, 0, 1, 2])).reshape(-1, batch):
        model.partial_fit(on(np.ones((batch, 1))), on(y))
    assert model.b_ == pytest.approx(3.6, rel=1e-8)


def test_one_row_of_timestamps(on):
    model = on.model(NormalRegressor).fit(on([[1.7e9, 1.7e9 + 60]]), on([1]))
    on.close(model.coef_, [2.941176e-10] * 2, rtol=1e-6)


@pytest.mark.parametrize("batch", [1, 2, 60])
@pytest.mark.parametrize("trouble", ["timestamps", "scales"])
def test_badly_scaled_columns_keep_their_digits(on, rng, batch, trouble):
    X, y = rng.normal(size=(63, 5)), rng.normal(size=60)
    if trouble == "scales":
        X[:, :2] *= 1e7
    else:
        X[:, :2] = 1.7e9 + rng.integers(100, size=(63, 2))
    model = on.model(NormalRegressor)
    for start in range(0, 60, batch):
        model.partial_fit(on(X[start : start + batch]), on(y[start : start + batch]))
    _, means, variances = exact_ridge(X[:60], y, X[60:])
    on.close(model.predict(on(X[60:])), means, rtol=0, atol=1e-6)
    root = X[60:] @ on.host(model.cov_.colorize(on(np.eye(5)))).T
    np.testing.assert_allclose((root**2).sum(axis=1), variances, rtol=1e-6)


def test_lost_accuracy_is_refused_by_name(on):
    model = on.model(NormalRegressor).fit(on([[1, 0, 0]]), on([1]))
    with pytest.raises(AccuracyError, match=r"column 2 has a weighted scale of 3e\+20"):
        model.partial_fit(on([[0, 1e20, 3e20]]), on([1]))
    on.close(model.coef_, [0.5, 0, 0])


def test_float32_state_survives_many_collinear_rows(on, rng):
    group = rng.integers(2, size=100_000)
    X, y = np.column_stack([np.ones(100_000), group, 1 - group]), group + 1.0
    model = on.model(NormalRegressor, dtype="float32").fit(on(X), on(y))
    on.close(model.coef_, Ridge.standard(3).update(X, y).mean, rtol=0, atol=1e-3)
