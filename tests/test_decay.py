"""Decay widens a posterior, never moves its mean, and stays finite for ever."""

import numpy as np
import pytest

import arraybandits as ab
from zoo import belief, every_model, linear_models, make, plain_linear_models, rows, trained


def long_run(on, steps):
    """The full length on NumPy. The logic is shared, so slower backends take a prefix."""
    return steps if on.traits >= {"numpy", "dense"} else min(steps, 1500)


@every_model
def test_fitting_never_discounts(on, kind):
    plain, forgetful = trained(on, kind), trained(on, kind, learning_rate=0.5)
    np.testing.assert_array_equal(belief(on, forgetful), belief(on, plain))


@linear_models
def test_one_step_for_each_row(on, kind):
    model = trained(on, kind, learning_rate=0.9)
    mean, precision = on.host(model.coef_), on.host(model.cov_inv_)
    model.decay(on(rows(3)[0]))
    model.decay(decay_rate=0.5, steps=2)
    model.decay()
    on.close(model.coef_, mean, rtol=0)
    on.close(model.cov_inv_, precision * 0.9**4 * 0.25, atol=1e-14)


@every_model
def test_decay_leaves_an_unfitted_model_unfitted(on, kind):
    model = make(on, kind)
    model.decay(decay_rate=0.5)
    assert not hasattr(model, "n_features_")


@plain_linear_models
@pytest.mark.parametrize("steps", [1, 100_000])
def test_the_priors_share_is_exact_down_to_the_floor_and_then_held(on, kind, steps):
    model = trained(on, kind, random_state=0)
    mean, precision = on.host(model.coef_), on.host(model.cov_inv_)
    model.decay(decay_rate=1e-6)
    on.close(model.cov_inv_, precision * 1e-6, atol=1e-20)  # Some entries cancel to zero.
    model.decay(decay_rate=1e-30, steps=steps)
    on.close(model.cov_inv_, 1e-6 * np.eye(8), atol=1e-20)
    on.close(model.coef_, mean, rtol=0)
    assert np.isfinite(on.host(model.sample(on(rows(5)[0]), 100))).all()


def test_collinear_rows_under_endless_decay(on):
    X = on([[1, 1, 0], [1, 0, 1]])
    model = on.model(ab.NormalRegressor)
    steps = long_run(on, 100_000)
    for step in range(steps):
        model.decay(decay_rate=0.9)
        level = 5.0 if step > steps - 300 else 1.0
        model.partial_fit(X[step % 2 : step % 2 + 1, :], on([level + step % 2]))
    on.close(model.predict(X), [5, 6], rtol=1e-5)
    assert np.isfinite(on.host(model.sample_coef(10))).all()


@pytest.mark.parametrize("scale", [1e3, 1e6, 1e11])
def test_large_collinear_rows_under_decay(on, scale):
    X, model = on(np.array([[1, 1, 0], [1, 0, 1]]) * scale), on.model(ab.NormalRegressor)
    for _ in range(100):
        model.decay(decay_rate=0.5)
        model.partial_fit(X, on([1, 2]))
    on.close(model.predict(X), [1, 2], rtol=1e-6)


def test_an_idle_coefficient_keeps_its_value(on):
    model = on.model(ab.NormalRegressor).fit(on([[0, 1]]), on([4]))
    for _ in range(long_run(on, 10_000)):
        model.decay(decay_rate=0.9)
        model.partial_fit(on([[1, 0]]), on([1]))
    on.close(model.coef_, [1, 2])


def test_groups_keep_their_means(on):
    X = on([[1]] * 3)
    dirichlet = ab.DirichletClassifier({0: 1, 1: 1}).fit(X, on([0, 0, 0]))
    gamma = ab.GammaRegressor(1, 1).fit(X[:1, :], on([7]))
    for _ in range(long_run(on, 8000)):
        dirichlet.decay(decay_rate=0.9)
        gamma.decay(X[:1, :], decay_rate=0.9)
    on.close(dirichlet.known_alphas_[1], [0.8 * 2e-6, 0.2 * 2e-6])
    on.close(dirichlet.predict_proba(X[:1, :]), [[0.8, 0.2]])
    on.close(gamma.predict(X[:1, :]), [4])
    for model in (dirichlet, gamma):
        assert np.isfinite(on.host(model.sample(X, 1000))).all()


def test_a_class_that_never_returns_stays_drawable(on):
    model = ab.DirichletClassifier({0: 1, 1: 1})
    for _ in range(100):
        model.partial_fit(on([[1]]), on([0]), on([100])).decay(decay_rate=1e-6)
    on.close(model.sample(on([[1]]), 50)[:, 0, 0], np.ones(50))


def test_a_saturated_logit_recovers(on):
    model = on.model(ab.BayesianGLM)
    for y in [0] * 1000 + [1] + [0, 1] * 100:
        model.decay(decay_rate=0.9)
        model.partial_fit(on([[1]]), on([y]))
    on.close(model.predict(on([[1]])), [0.526], rtol=0, atol=5e-4)


def test_the_noise_shape_stops_at_its_prior(on):
    X, y = map(on, rows(20))
    model = on.model(ab.NormalInverseGammaRegressor, random_state=0).fit(X, y)
    variance = model.b_ / model.a_
    for _ in range(100):
        model.decay(decay_rate=0.9)
    assert (model.a_, model.b_ / model.a_) == pytest.approx((0.1, variance))
    for draw in (model.sample, model.sample_marginal):
        assert np.isfinite(on.host(draw(X, 5000))).all()
