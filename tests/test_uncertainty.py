"""Standard deviations, intervals and A/B/n answers, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import arraybandits as ab
from truth import Ridge
from zoo import every_model, make, rows, trained


def assert_summaries(on, model, X, truth, **options):
    on.close(model.predict(X, return_std=True, **options)[1], truth.std(), rtol=1e-9)
    for bound, expected in zip(
        model.predict_interval(X, 0.8, **options), truth.interval(0.8), strict=True
    ):
        assert on.owns(bound)
        on.close(bound, expected, rtol=1e-9)


def test_linear_models(on, rng):
    X, y = rng.normal(size=(9, 3)), rng.poisson(2, 9) * 1.0
    truth = Ridge.standard(3, a=3, b=2).update(X, y)
    mean, deviation = X @ truth.mean, np.sqrt(np.diag(X @ truth.covariance @ X.T))
    assert_summaries(on, make(on, "normal").fit(on(X), on(y)), on(X), stats.norm(mean, deviation))
    student = stats.t(2 * truth.a, mean, deviation * np.sqrt(truth.b / truth.a))
    assert_summaries(on, make(on, "nig").fit(on(X), on(y)), on(X), student)
    model = make(on, "poisson").fit(on(X), on(y))
    deviation = np.sqrt(np.diag(X @ np.linalg.solve(on.host(model.cov_inv_), X.T)))
    lognormal = stats.lognorm(deviation, scale=np.exp(X @ on.host(model.coef_) + y))
    assert_summaries(on, model, on(X), lognormal, offset=on(y))


def test_heavy_tails_have_no_standard_deviation(on):
    model = on.model(ab.NormalInverseGammaRegressor)
    on.close(model.predict(on([[1], [0]]), return_std=True)[1], [np.inf, 0])


@pytest.mark.parametrize("deviation", [1e-4, 0.5, 1.9, 2.1, 50])
@pytest.mark.parametrize("mean", [0, -6, 9])
def test_logit(on, mean, deviation):
    model = on.model(ab.BayesianGLM, deviation**-2, prior_mean=mean)
    eta = stats.norm(-abs(mean), deviation)
    z = np.linspace(-12, 12, 200_001)
    values, weights = special.expit(eta.mean() + deviation * z), special.softmax(-(z**2) / 2)
    on.close(
        model.predict(on([[1]]), True)[1],
        [np.sqrt(weights @ (values - weights @ values) ** 2)],
        rtol=1e-4,
    )
    on.close(
        model.predict_interval(on([[1]]))[0],
        [special.expit(mean + deviation * special.ndtri(0.025))],
    )


def test_grouped_models(on):
    X, y = on([[1], [1], [2]]), on([1, 1, 0])
    exposure = np.array([1, 2, 3])
    truth = stats.gamma([4, 4, 2], scale=exposure / [3, 3, 2])
    assert_summaries(on, make(on, "gamma").fit(X, y), X, truth, exposure=on(exposure))
    alphas = np.array([[1, 4], [1, 4], [2, 2]])
    assert_summaries(on, make(on, "dirichlet").fit(X, y), X, stats.beta(alphas, alphas[:, ::-1]))


@every_model
def test_intervals_hold_their_share_of_the_draws(on, kind):
    model, X = trained(on, kind, random_state=0), on(rows(6)[0].reshape(2, 3, 8) / 2)
    lower, upper = map(on.host, model.predict_interval(X, 0.7))
    draws = on.host(model.sample(X, 10_000))
    np.testing.assert_allclose(((lower < draws) & (draws < upper)).mean(axis=0), 0.7, atol=0.025)
    np.testing.assert_allclose(on.host(model.predict(X, True)[1]), draws.std(axis=0), rtol=0.15)
    with pytest.raises(ValueError, match=r"level must be in \(0, 1\)"):
        model.predict_interval(X, 95)


def test_a_b_test_of_groups_and_of_arms(on):
    first, second = stats.beta(13, 89), stats.beta(19, 83)
    better = integrate.quad(lambda x: second.pdf(x) * first.cdf(x), 0, 1)[0]
    best = integrate.quad(lambda x: 1 - first.cdf(x) * second.cdf(x), 0, 1)[0]
    keys, y, weights = [0, 0, 1, 1], on([1, 0, 1, 0]), on([12, 88, 18, 82])
    model = ab.DirichletClassifier({0: 1, 1: 1}, random_state=0).fit(on(np.c_[keys]), y, weights)
    agent = ab.Agent(
        [ab.Arm(key, learner=ab.DirichletClassifier({0: 1, 1: 1})) for key in (0, 1)], ab.EXP3A(), 0
    )
    for key in (0, 1):
        agent.arm(key).update(on([[1], [1]]), y[:2], weights[2 * key : 2 * key + 2])
    losses = [best - first.mean(), best - second.mean()]
    on.close(
        model.probability_best(on([[0], [1], [1]])), [1 - better, better / 2, better / 2], 0, 0.015
    )
    on.close(model.expected_loss(on([[0], [1]])), losses, 0, 0.002)
    on.close(
        model.probability_best(on([[0], [1]]), reward_function=lambda d: d[..., 0]),
        [better, 1 - better],
        0,
        0.015,
    )
    on.close(agent.probability_best(), [[1 - better, better]], 0, 0.015)
    on.close(agent.expected_loss(), [losses], 0, 0.002)


def test_rows_of_a_linear_model_are_compared_jointly(on):
    model = trained(on, "normal", random_state=0)
    X = np.array([[50.0] * 7 + [0], [50] * 7 + [1]])
    gap = stats.norm(on.host(model.coef_)[7], on.host(model.cov_.covariance)[7, 7] ** 0.5)
    on.close(model.probability_best(on(X)), [gap.cdf(0), gap.sf(0)], 0, 0.02)
    arms, policy = [ab.Arm(0), ab.Arm(1)], ab.ThompsonSampling()
    agent = ab.LipschitzContextualAgent(
        arms, policy, ab.ArmColumnFeaturizer(), model, random_seed=0
    )
    expected = [gap.expect(lb=0), -gap.expect(ub=0)]
    on.close(agent.expected_loss(on(X[:, :7])), [expected] * 2, 0, 0.003)


def test_text_classes_cannot_be_compared_without_a_reward():
    with pytest.raises(ValueError, match="reward_function is needed"):
        ab.DirichletClassifier({"a": 1, "b": 1}).probability_best([[1], [2]])
