"""The generalised linear model reaches the mode, in any units."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from arraybandits import BayesianGLM, ConvergenceError, LaplaceApproximator, PosteriorApproximator
from truth import Ridge, glm_data, laplace

X4 = [[1], [2], [3], [4]]
COUNTS, EXPOSURE = np.array([2, 5, 12, 30]), np.array([1, 2, 5, 10])
IRLS = LaplaceApproximator(n_iter=5, line_search=False)
links = pytest.mark.parametrize("link", ["logit", "log"])


@pytest.mark.parametrize(
    ("options", "y", "expected"),
    [
        ({}, [0, 0, 1, 1], [0.56154064, 0.62124455, 0.67748791, 0.72902237]),
        ({"link": "log"}, [1, 2, 5, 8], [1.66212174, 2.76264867, 4.59185841, 7.63222768]),
        (
            {"link": "log", "approximator": IRLS},
            [1, 2, 5, 8],
            [1.72636481, 2.98033545, 5.14514623, 8.88239939],
        ),
        (
            {"alpha": 0.1, "approximator": LaplaceApproximator(n_iter=500, tol=1e-6)},
            [0, 0, 1, 1],
            [0.57027497, 0.63782727, 0.70034041, 0.75618799],
        ),
    ],
)
def test_four_rows(on, options, y, expected):
    model = on.model(BayesianGLM, **options).fit(on(X4), on(y))
    on.close(model.predict(on(X4)), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    ("approximator", "expected"),
    [
        (None, [1.32755873, 3.52482434, 11.69852826, 31.06096653]),
        (IRLS, [1.32755877, 3.52482459, 11.69852952, 31.06097099]),
    ],
)
def test_exposure_as_weights(on, approximator, expected):
    model = on.model(BayesianGLM, link="log", approximator=approximator)
    model.fit(on(X4), on(COUNTS / EXPOSURE), on(EXPOSURE))
    on.close(model.predict(on(X4)) * on(EXPOSURE), expected, rtol=0, atol=1e-8)


def test_one_step_for_each_row(on):
    model = on.model(BayesianGLM, approximator=LaplaceApproximator(n_iter=1))
    for x, y in zip(X4, [0, 0, 1, 1], strict=True):
        model.partial_fit(on([x]), on([y]))
    on.close(model.predict(on(X4)), [0.59667319, 0.68637901, 0.76402365, 0.82728258], rtol=1e-8)


@pytest.mark.parametrize(
    ("n_rows", "x", "y", "expected", "rtol"),
    [
        (10, 1, 50, 49.6095816, 1e-9),
        (1, 1, 1e6, 999986.184503, 1e-12),
        (10, 1, 1e8, 99999998.1579, 1e-12),
        (10, 1e5, 8, 8.0, 1e-9),
        (1, 1e12, 8, 8.0, 1e-9),
        (3, 1, 1e60, 1e60, 1e-9),
    ],
)
def test_counts_in_any_units(on, n_rows, x, y, expected, rtol):
    model = on.model(BayesianGLM, link="log").fit(on([[x]] * n_rows), on([y] * n_rows))
    on.close(model.predict(on([[x]])), [expected], rtol=rtol)


@pytest.mark.parametrize(
    ("link", "x", "y", "weight", "precision"),
    [
        ("logit", np.ones(100_000), np.arange(100_000) < 10, -8.59010984, 19.586654),
        ("logit", [-20, -10, 10, 20], [0, 0, 1, 1], 0.39452992, 5.0227944),
        ("log", [1, 2, 3, 4], [1, 2, 5, 8], np.log(1.66212174), 177.155085),
    ],
)
def test_curvature_is_taken_at_the_mode(on, link, x, y, weight, precision):
    model = on.model(BayesianGLM, link=link).fit(on(np.reshape(x, (-1, 1))), on(y))
    on.close(model.coef_, [weight], rtol=2e-8)
    on.close(model.cov_inv_, [[precision]], rtol=3e-8)


def test_a_saturated_prediction_can_be_reversed(on):
    model = on.model(BayesianGLM).fit(on([[100]]), on([1])).partial_fit(on([[100]]), on([0]))
    on.close(model.predict(on([[100]])), [0.0097494], rtol=0, atol=5e-8)


@links
@pytest.mark.parametrize("x", [1e2, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("n_rows", [1, 2, 9])
def test_start_far_above_the_targets(on, link, x, n_rows):
    model = on.model(BayesianGLM, link=link).fit(
        on([[1, 0, 0, 0]]), on([1 if link == "logit" else 9])
    )
    mean, precision = on.host(model.coef_)[0], on.host(model.cov_inv_)[0, 0]
    model.partial_fit(on([[x, 0, 0, 0]] * n_rows), on([0] * n_rows))
    response = special.expit if link == "logit" else np.exp
    eta = optimize.brentq(lambda e: n_rows * x * response(e) + precision * (e / x - mean), -99, 9)
    assert on.host(model.coef_)[0] * x == pytest.approx(eta, rel=1e-6)


def test_a_firm_prior_holds_the_mode_far_above_the_targets(on):
    model = on.model(BayesianGLM, link="log").fit(on([[1]]), on([1e12]), on([1e6]))
    model.partial_fit(on([[1]]), on([0]))
    on.close(model.predict(on([[1]])), [1e12 / (1 + 1e-6)], rtol=1e-11)


@links
@pytest.mark.parametrize("width", [2, 15, 70])
def test_any_stream_matches_scipy(on, rng, link, width):
    model = on.model(BayesianGLM, alpha=2.0, link=link)
    mean, precision = np.zeros(width), 2 * np.eye(width)
    for n_rows in [1, 3, 1, 7, 30, 1, 30, 1, 150, 1, 2]:
        X, y = glm_data(rng, link, n_rows, width)
        weights = rng.choice([0, 0.5, 3], n_rows) if rng.random() < 0.5 else None
        model.partial_fit(on(X), on(y), on(weights)).decay(decay_rate=0.95)
        mean, precision = laplace(X, y, link, mean, precision, weights)
        precision *= 0.95
        on.close(model.coef_, mean, atol=1e-9)
        on.close(model.cov_inv_, precision, atol=1e-8)


@links
@pytest.mark.parametrize("rare", [False, True])
def test_a_large_fit_converges_from_subsampled_hessians(on, rng, link, rare):
    X, y = glm_data(rng, link, 12_000, 40)
    if rare:  # Columns that a strided subsample misses altogether.
        X[::2, :5], X[::3, :5], X[200:, :5] = 0, 0, 0
        X[:, :5] *= 30
    model = on.model(BayesianGLM, link=link).fit(on(X), on(y))
    mean, precision = laplace(X, y, link, np.zeros(40), np.eye(40))
    error = on.host(model.coef_) - mean
    assert error @ precision @ error < 1e-6**2
    on.close(model.cov_inv_, precision, rtol=1e-6, atol=1e-4)


@links
def test_timestamps_as_features(on, rng, link):
    X, y = glm_data(rng, link, 200, 2)
    X = np.round(X * 50)
    shifted = np.column_stack([X[:, 0] + 1.7e9, np.full(200, 1.7e9)])
    # The same model in well-scaled coordinates: u = (w₁, 1.7e9 (w₁ + w₂)).
    to_weights = np.array([[1, 0], [-1, 1 / 1.7e9]])
    centred = np.column_stack([X[:, 0], np.ones(200)])
    mode, _ = laplace(centred, y, link, np.zeros(2), to_weights.T @ to_weights)
    model = on.model(BayesianGLM, link=link).fit(on(shifted), on(y))
    response = special.expit if link == "logit" else np.exp
    on.close(model.predict(on(shifted)), response(centred @ mode), rtol=1e-6)


@links
def test_draws_pass_through_the_link(on, rng, link):
    X, y = glm_data(rng, link, 20, 3)
    model = on.model(BayesianGLM, link=link, random_state=0).fit(on(X), on(y))
    mean, precision = laplace(X, y, link, np.zeros(3), np.eye(3))
    eta = stats.norm(X[0] @ mean, np.sqrt(X[0] @ np.linalg.solve(precision, X[0])))
    for method in (model.sample, model.sample_marginal):
        draws = on.host(method(on(X[:2]), 5000))[:, 0]
        assert (
            stats.kstest((special.logit if link == "logit" else np.log)(draws), eta.cdf).pvalue
            > 1e-3
        )


def test_divergence_raises(on):
    model = on.model(BayesianGLM, link="log", approximator=IRLS)
    with pytest.raises(ConvergenceError, match="line search"):
        model.fit(on([[1]]), on([1e6]))
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("bad", [{"n_iter": 0}, {"n_iter": 1.5}, {"tol": -1}, {"tol": np.nan}])
def test_bad_approximator_settings(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        LaplaceApproximator(**bad)


class LeastSquares:
    """Ignores the link, and scribbles on its arguments."""

    def __init__(self, on):
        self.on = on

    def update_posterior(self, X, y, prior_mean, prior_precision, link, sample_weight):
        host = self.on.host
        truth = Ridge(host(prior_mean), host(prior_precision)).update(host(X), host(y))
        y *= 0.0
        prior_mean *= 0.0
        return self.on(truth.mean), self.on(truth.precision)


def test_a_strategy_of_the_users_own(on, rng):
    X, y = glm_data(rng, "logit", 9, 4)
    targets, strategy = on(y), LeastSquares(on)
    assert isinstance(strategy, PosteriorApproximator)
    model = on.model(BayesianGLM, approximator=strategy)
    model.fit(on(X), targets).partial_fit(on(X), targets)
    on.close(model.coef_, Ridge.standard(4).update(X, y).update(X, y).mean)


class Tempered(LaplaceApproximator):
    def update_posterior(self, X, y, prior_mean, prior_precision, link, sample_weight=None):
        return super().update_posterior(X, y, prior_mean, prior_precision, link, y * 0.0 + 0.5)


def test_an_overriding_subclass_is_called(on, rng):
    X, y = glm_data(rng, "logit", 9, 4)
    model = on.model(BayesianGLM, approximator=Tempered()).fit(on(X), on(y))
    mean, precision = laplace(X, y, "logit", np.zeros(4), np.eye(4), np.full(9, 0.5))
    on.close(model.coef_, mean)
    on.close(model.cov_inv_, precision)


@pytest.mark.parametrize(
    ("mean", "precision", "cause"),
    [
        ([np.nan, 0], np.eye(2), "mean must be finite"),
        ([0, 0], [[1, 2], [2, 1]], "positive definite"),
        ([0, 0, 0], np.eye(2), "shape"),
    ],
)
def test_a_strategys_answer_is_checked(on, mean, precision, cause):
    class Broken:
        def update_posterior(self, *_):
            return on(mean), on(precision)

    with pytest.raises(ValueError, match=cause):
        on.model(BayesianGLM, approximator=Broken()).fit(on([[1, 2]]), on([1]))


def test_long_decay_with_a_strategy_of_the_users_own(on):
    model = on.model(BayesianGLM, approximator=Tempered())
    for step in range(200):
        model.decay(decay_rate=0.8)
        model.partial_fit(on([[1e5, 1e5 * (step % 2), 1e5 * (1 - step % 2)]]), on([0.25]))
    on.close(model.predict(on([[1e5, 1e5, 0]])), [0.25], rtol=1e-3)


def test_float32_counts_on_collinear_rows(on):
    X = on([[1, 1, 0], [1, 0, 1]] * 5)
    single, double = (on.model(BayesianGLM, link="log", dtype=t) for t in ("float32", "float64"))
    y = on([1e4, 1e4 + 7] * 5)
    on.close(single.fit(X, y).predict(X), on.host(double.fit(X, y).predict(X)), rtol=1e-5)


def test_the_link_stays_with_the_weights(on):
    model = on.model(BayesianGLM).fit(on(X4), on([0, 0, 1, 1]))
    expected = on.host(model.predict(on(X4)))
    on.close(model.set_params(link="log").predict(on(X4)), expected)
