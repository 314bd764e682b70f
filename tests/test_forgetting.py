"""Each forgetting rule follows its formula, and stays finite for ever."""

import copy

import numpy as np
import pytest
from scipy import linalg

import arraybandits as ab
from test_fit_batches import assert_same_posterior
from truth import Ridge, laplace
from zoo import belief, make, plain_models, rows, trained

RULES = {
    "exponential": ab.ExponentialForgetting,
    "stabilized": ab.StabilizedForgetting,
    "towards 3": lambda rate: ab.StabilizedForgetting(rate, alpha=3.0),
    "feature-wise": ab.FeatureWiseForgetting,
    "sift": ab.SiftForgetting,
}
every_rule = pytest.mark.parametrize("rule", RULES)


def forgotten(rule, rate, precision, X, alpha):
    """The precision before the batch, and the weights of its rows."""
    n_rows, width = X.shape
    if rule == "feature-wise":
        factors = rate ** ((X != 0).sum(axis=0) / 2)
        return precision * np.outer(factors, factors), np.ones(n_rows)
    if rule == "sift":
        basis = linalg.orth(X.T)
        pulled = precision @ basis
        return precision - (1 - rate) * pulled @ np.linalg.solve(
            basis.T @ pulled, pulled.T
        ), np.ones(n_rows)
    target = {"exponential": 0, "stabilized": alpha, "towards 3": 3}[rule] * np.eye(width)
    return rate**n_rows * precision + (1 - rate**n_rows) * target, rate ** np.arange(n_rows)[::-1]


def stream(rng, width, sizes):
    for n_rows in sizes:
        X = rng.normal(size=(n_rows, width)) * (rng.random((n_rows, width)) < max(0.02, 3 / width))
        yield X, rng.integers(2, size=n_rows) * 1.0


@every_rule
@pytest.mark.parametrize("width", [6, 60, 420])
def test_regression_follows_the_formula(on, rng, rule, width):
    model = on.model(ab.NormalRegressor, alpha=2, forgetting=RULES[rule](0.99))
    truth = Ridge.standard(width, alpha=2)
    for X, y in stream(rng, width, [1, 2, 1, 130, *[1] * (60 if width < 99 else 6), 3, 12, 1]):
        model.partial_fit(on(X), on(y))
        truth.precision, weights = forgotten(rule, 0.99, truth.precision, X, 2)
        truth.update(X, y, weights)
    for twin in (model, copy.deepcopy(model)):
        on.close(twin.coef_, truth.mean, atol=1e-10)
        on.close(twin.cov_inv_, truth.precision, atol=1e-10)
        on.close(twin.cov_.covariance, truth.covariance, atol=1e-10)
        assert twin.cov_.log_pdet == pytest.approx(-np.linalg.slogdet(truth.precision)[1])


@every_rule
def test_the_glm_follows_the_formula(on, rng, rule):
    model = on.model(ab.BayesianGLM, forgetting=RULES[rule](0.9))
    mean = np.zeros(9)
    precision = np.eye(9)
    for X, y in stream(rng, 9, [1, 3, 1, 20, 1, 2]):
        model.partial_fit(on(X), on(y))
        precision, weights = forgotten(rule, 0.9, precision, X, 1)
        mean, precision = laplace(X, y, "logit", mean, precision, weights)
    on.close(model.coef_, mean, atol=1e-9)
    on.close(model.cov_inv_, precision, atol=1e-9)


@pytest.mark.parametrize("kind", ["normal", "nig", "dirichlet", "gamma"])
@pytest.mark.parametrize("rate", [0.8, 0.99])
def test_an_exponential_batch_equals_its_rows_in_turn(on, rng, kind, rate):
    (X, y), weights = rows(40), rng.random(40)
    batch, single = (
        trained(on, kind).set_params(forgetting=ab.ExponentialForgetting(rate)) for _ in range(2)
    )
    decayed = trained(on, kind)
    batch.partial_fit(on(X), on(y), on(weights))
    for row in np.arange(40)[:, None]:
        single.partial_fit(on(X[row]), on(y[row]), on(weights[row]))
        decayed.decay(on(X[row]), decay_rate=rate)
        decayed.partial_fit(on(X[row]), on(y[row]), on(weights[row]))
    assert_same_posterior(on, batch, single, on(X))
    assert_same_posterior(on, batch, decayed, on(X))


@pytest.mark.parametrize(("alpha", "expected"), [(None, [3, 2.25]), (5.0, [6, 4.5])])
def test_groups_forget_towards_the_prior(on, alpha, expected):
    model = ab.GammaRegressor(1, 2).fit(on([[1]]), on([8]))
    model.decay(ab.StabilizedForgetting(0.5, alpha), steps=2)
    on.close(model.coef_[1], expected)
    model.forgetting = ab.StabilizedForgetting(0.5, alpha)
    target = np.array([alpha or 1, alpha or 2])
    on.close(model.partial_fit(on([[1]]), on([3])).coef_[1], (expected + target) / 2 + [3, 1])


def test_decay_takes_a_rule(on):
    model = trained(on, "nig", lam=np.arange(1.0, 9))
    mean, precision = on.host(model.coef_), on.host(model.cov_inv_)
    agent = ab.ContextualAgent([ab.Arm(0, learner=model)], ab.ThompsonSampling())
    agent.decay(ab.ExponentialForgetting(0.5))
    model.decay(on(rows(2)[0]), forgetting=ab.StabilizedForgetting(0.5))
    on.close(model.cov_inv_, precision / 8 + 0.75 * np.diag(np.arange(1.0, 9)), atol=1e-13)
    on.close(model.coef_, mean)


@every_rule
@pytest.mark.parametrize("weight", [0, 1])
def test_long_runs_stay_finite(on, rule, weight):
    X = on([[1, 1, 0, 0], [1, 0, 1, 0]])
    model = on.model(ab.NormalRegressor).fit(on([[0, 0, 0, 1]]), on([4]))
    model.forgetting = RULES[rule](0.3)
    for step in range(700):
        model.partial_fit(X[step % 2 : step % 2 + 1, :], on([5 + step % 2]), on([weight]))
    model.partial_fit(on([[1, 1, 0, 0], [1, 0, 1, 0]] * 900), on([5, 6] * 900))
    on.close(
        model.predict(X),
        [5, 6],
        rtol=0.2 if rule in ("stabilized", "towards 3") and weight else 0.8,
    )
    on.close(model.coef_[3], 2)
    assert np.abs(on.host(model.sample_coef(100))).max() < 1e5


@plain_models
def test_rules_that_do_not_apply_are_refused_by_name(on, kind):
    model = trained(on, kind)
    before = belief(on, model)
    for rule in (ab.SiftForgetting(0.9), ab.FeatureWiseForgetting(0.9)):
        with pytest.raises(ValueError, match=f"decay.*not {type(rule).__name__}"):
            model.decay(rule)
        if kind in ("dirichlet", "gamma"):
            with pytest.raises(ValueError, match=f"not {type(rule).__name__}"):
                make(on, kind, forgetting=rule).fit(*map(on, rows(3)))
    with pytest.raises(ValueError, match="not both"):
        model.decay(ab.ExponentialForgetting(0.9), decay_rate=0.9)
    with pytest.raises(ValueError, match=r"ExponentialForgetting.*not 0\.9"):
        make(on, kind, forgetting=0.9).fit(*map(on, rows(3)))
    with pytest.raises(ValueError, match=r"rate must be in \(0, 1\]"):
        ab.StabilizedForgetting(1.5)
    np.testing.assert_array_equal(belief(on, model), before)


@pytest.mark.only("sparse")
def test_sift_refuses_to_fill_in_a_sparse_precision(on):
    model = on.model(ab.NormalRegressor, forgetting=ab.SiftForgetting(0.9))
    with pytest.raises(ValueError, match="would fill in"):
        model.fit(on(np.ones((1, 5000))), on([1]))
