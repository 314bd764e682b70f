"""Policies choose with the probabilities that their definitions give, and report them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import arraybandits as ab
from zoo import ALL, GROUPED, every_model, make, rows, trained

POLICIES = [
    ab.ThompsonSampling(),
    ab.UpperConfidenceBound(),
    ab.EpsilonGreedy(0.3),
    ab.EXP3A(gamma=0.2, eta=2),
    ab.EXP3A(),
    ab.InformationDirectedSampling(200),
]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: type(policy).__name__)
MEANS, DEVIATIONS = np.array([0.0, 0.5, 0.4]), np.array([2.0, 0.5, 1.0])


def gaussian_arms(on, policy, means=MEANS, deviations=DEVIATIONS):
    """In context [1], each arm's mean reward is normal to within 1e-9."""
    models = (
        on.model(ab.NormalInverseGammaRegressor, mu=mean, lam=deviation**-2, a=1e12, b=1e12)
        for mean, deviation in zip(means, deviations, strict=True)
    )
    return ab.ContextualAgent([ab.Arm(i, learner=m) for i, m in enumerate(models)], policy, 0)


def frequencies(on, agent, n_contexts, **options):
    indices = agent.pull_indices(on(np.ones((n_contexts, 1))), **options)
    assert on.owns(indices)
    return np.bincount(on.host(indices), minlength=len(agent.arms)) / n_contexts


class Spy:
    def __init__(self, question):
        self.question = question

    def scores(self, beliefs):
        self.answer = self.question(beliefs)
        return beliefs.uniform(*beliefs.shape)


def ask(on, arms, X, question):
    agent = ab.ContextualAgent(arms, Spy(question), 0)
    agent.pull(X)
    return on.host(agent.policy.answer)


def chance_to_be_best(arm):
    others = np.arange(3) != arm
    best = stats.norm(MEANS[arm], DEVIATIONS[arm])
    return best.expect(lambda x: special.ndtr((x - MEANS[others]) / DEVIATIONS[others]).prod())


@pytest.mark.parametrize(
    ("policy", "expected", "error"),
    [
        (ab.ThompsonSampling(), [chance_to_be_best(arm) for arm in range(3)], 0.015),
        (ab.UpperConfidenceBound(0.55), [0, 1, 0], 0),
        (ab.UpperConfidenceBound(0.6), [0, 0, 1], 0),
        (ab.UpperConfidenceBound(0.9), [1, 0, 0], 0),
        (ab.EpsilonGreedy(0.3), [0.1, 0.8, 0.1], 1e-12),
        (ab.EXP3A(gamma=0.3, eta=4), 0.7 * special.softmax(4 * MEANS) + 0.1, 1e-12),
        (ab.EXP3A(eta=4), special.softmax(4 * MEANS), 1e-12),
    ],
)
def test_probabilities_follow_the_definition(on, policy, expected, error):
    agent = gaussian_arms(on, policy)
    on.close(agent.action_probabilities(on([[1]]), samples=20_000), [expected], 0, error)
    np.testing.assert_allclose(frequencies(on, agent, 20_000), expected, rtol=0, atol=0.015)


def test_information_directed_sampling_minimises_the_ratio(on, rng):
    means, deviations = np.array([1.0, 0.0, -3.0]), np.array([0.01, 0.8, 0.5])
    draws = rng.normal(means, deviations, (1_000_000, 3))
    best, regret = draws.argmax(axis=1), draws.max(axis=1).mean() - draws.mean(axis=0)
    gain = sum(np.mean(best == a) * (draws[best == a].mean(axis=0) - means) ** 2 for a in (0, 1))
    optimum = optimize.minimize_scalar(
        lambda q: (regret[:2] @ [1 - q, q]) ** 2 / (gain[:2] @ [1 - q, q]), bounds=(0, 1)
    ).x
    assert 0.01 < optimum < 0.2
    agent = gaussian_arms(on, ab.InformationDirectedSampling(20_000), means, deviations)
    on.close(agent.action_probabilities(on([[1]])), [[1 - optimum, optimum, 0]], 0, 0.02)


@every_policy
@pytest.mark.parametrize("available", [None, [0, 2]])
def test_pulls_match_the_reported_probabilities(on, policy, available):
    agent = gaussian_arms(on, policy)
    reported = on.host(agent.action_probabilities(on(np.ones((8, 1))), available=available))
    np.testing.assert_allclose(reported.sum(axis=1), 1)
    pulled = frequencies(on, agent, 2000, available=available)
    np.testing.assert_allclose(pulled, reported.mean(axis=0), atol=0.06)
    assert available is None or pulled[1] == reported[0, 1] == 0


@every_policy
@pytest.mark.parametrize("top_k", [None, 2])
def test_fresh_arms_split_evenly(on, policy, top_k):
    agent = ab.ContextualAgent([ab.Arm(i, learner=make(on, "logit")) for i in range(4)], policy, 0)
    pulled = np.reshape(agent.pull(on([[1, 40, 200]] * 1000), top_k), (1000, -1))
    for column in pulled.T:
        assert stats.chisquare(np.bincount(column, minlength=4)).pvalue > 1e-3


@every_policy
def test_a_certain_winner_leads_the_ranking(on, policy):
    agent, X = gaussian_arms(on, policy, [0, 900, 500, -400], [1e-3] * 4), on(np.ones((200, 1)))
    ranked = agent.pull(X, top_k=9, available=[0, 1, 2])
    assert all(sorted(row) == [0, 1, 2] for row in ranked)
    assert ranked.count([1, 2, 0]) > (60 if getattr(policy, "gamma", 0) else 120)
    assert (on.host(agent.pull_indices(X, top_k=4, available=[0, 1, 2]))[:, 3] == 4).all()


def test_ways_to_say_what_is_available(on):
    tokens = ["a", ("b", 1), 7]
    agent = ab.ContextualAgent([ab.Arm(t, learner=make(on, "normal")) for t in tokens], POLICIES[0])
    X, mask = on([[1], [2]]), np.array([[True, False, False], [False, False, True]])
    for available in ([["a"], [7]], [{"a"}, np.array([7])], mask, mask.tolist(), on.array(mask)):
        assert agent.pull(X, available=available) == ["a", 7]
    for available in ([("b", 1)], {("b", 1)}, [False, True, False], on.array([False, True, False])):
        assert agent.pull(X, available=available) == [("b", 1)] * 2
    labelled = {7: True, "a": False}
    for available in (labelled, pd.Series(labelled), pd.DataFrame([labelled] * 2)):
        assert agent.pull(X, available=available) == [7, 7]
    for available, cause in [
        ([0, 0, 1], "looks like a mask"),
        ([["a"], []], "no arm is available in row 1"),
        ([], "no arm is available"),
        (["z"], "no arm has the token 'z'"),
        ([["a"]], "available must cover"),
        ([True, False], "must cover 3 arms"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.pull(X, available=available)


@every_model
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: ab.LearnerPipeline([], model)])
def test_closed_forms_agree_with_the_learners_draws(on, kind, wrap):
    arms = [ab.Arm(0, learner=wrap(trained(on, kind))), ab.Arm(1, learner=wrap(make(on, kind)))]
    X = on(rows(3)[0] / (1 if kind in GROUPED else 4))
    means = ask(on, arms, X, lambda beliefs: beliefs.mean(1))
    quantiles = ask(on, arms, X, lambda beliefs: beliefs.quantile(0.8, 40_000))
    for index, arm in enumerate(arms):
        draws = on.host(arm.sample(X, 40_000))
        assert (abs(draws.mean(axis=0) - means[:, index]) < 5 * draws.std(axis=0) / 200).all()
        np.testing.assert_allclose((draws < quantiles[:, index]).mean(axis=0), 0.8, atol=0.012)


@pytest.mark.parametrize("x", [0.1, 3, 200])
def test_the_mean_of_a_logit_arm_is_the_integral(on, x):
    model = on.model(ab.BayesianGLM).fit(on([[1]]), on([1]))
    eta = stats.norm(x * on.host(model.coef_)[0], x * on.host(model.cov_inv_)[0, 0] ** -0.5)
    expected = integrate.quad(lambda e: stats.logistic.pdf(e) * eta.sf(e), -40, 40, points=[0])[0]
    mean = ask(on, [ab.Arm(0, learner=model)], on([[x]]), lambda beliefs: beliefs.mean())
    assert mean[0, 0] == pytest.approx(expected, abs=1e-8)


def test_mixed_learners_keep_their_columns(on):
    kinds = [*ALL, *ALL, "normal"]
    arms = [ab.Arm(i, learner=trained(on, kind)) for i, kind in enumerate(kinds)]
    for arm in arms[::5]:
        arm.learner.partial_fit(*map(on, rows(9, seed=arm.action_token)))
    arms[6].reward_function = lambda draws, X: draws * 0 + X[:, 0]
    X = on(rows(5)[0])
    together = ask(on, arms, X, lambda beliefs: beliefs.mean())
    alone = [ask(on, [arm], X, lambda beliefs: beliefs.mean())[:, 0] for arm in arms]
    np.testing.assert_allclose(together.T, alone, atol=1e-12)
    np.testing.assert_allclose(together[:, 6], rows(5)[0][:, 0])


def test_wide_learners_give_the_same_quantile(on):
    X, y = rows(20, width=150)
    models = [make(on, "normal").fit(on(X[i::2]), on(y[i::2])) for i in range(2)]
    arms = [ab.Arm(i, learner=model) for i, model in enumerate(models)]
    found = ask(on, arms, on(X[:3]), lambda beliefs: beliefs.quantile(special.ndtr(1)))
    for column, model in zip(found.T, models, strict=True):
        variances = np.diag(X[:3] @ np.linalg.solve(on.host(model.cov_inv_), X[:3].T))
        np.testing.assert_allclose(column, X[:3] @ on.host(model.coef_) + variances**0.5)


@pytest.mark.parametrize("alphas", [{5: 1, -1: 3}, {0: 1, 10: 2, 2.5: 5}])
def test_numeric_classes_are_their_own_reward(on, alphas):
    arms = [ab.Arm(0, learner=ab.DirichletClassifier(alphas))]
    draws = stats.dirichlet(list(alphas.values())).rvs(100_000, 0) @ list(alphas)
    expected = np.average(list(alphas), weights=list(alphas.values()))
    assert ask(on, arms, on([[1]]), lambda beliefs: beliefs.mean()) == pytest.approx(expected)
    quantile = ask(on, arms, on([[1]]), lambda beliefs: beliefs.quantile(0.9, 20_000))
    assert np.mean(draws < quantile[0, 0]) == pytest.approx(0.9, abs=0.01)


def test_text_classes_need_a_reward_function():
    arm = ab.Arm("red", learner=ab.DirichletClassifier({"buy": 1, "1": 1}))
    with pytest.raises(ValueError, match="'red' needs a reward_function"):
        ab.Agent([arm], ab.ThompsonSampling()).pull()


@pytest.mark.parametrize("delayed", [False, True])
def test_exp3_weights_rewards_by_their_rarity(on, delayed):
    arms = [ab.Arm(i, learner=ab.GammaRegressor(i + 1, 1)) for i in range(3)]
    agent = ab.Agent(arms, ab.EXP3A(eta=0.5), 0)
    (token,) = agent.pull(available=[0, 2])
    agent.add_arm(ab.Arm(3, learner=ab.GammaRegressor(1, 1)))
    options = {"arms": [token] * 2, "available": [0, 2]} if delayed else {}
    agent.update(on([4, 4]), on([1, 2]), **options)
    weight = 3 / (special.softmax([0.5, 1.5])[token // 2] + 0.25)
    on.close(arms[token].learner.coef_[1], [token + 1 + 4 * weight, 1 + weight])


def test_a_policy_of_the_users_own_gets_probabilities(on):
    class Pessimist:
        def scores(self, beliefs):
            return -beliefs.draw()

    chances = gaussian_arms(on, Pessimist(), -MEANS).action_probabilities(on([[1]]), samples=600)
    on.close(chances, [[chance_to_be_best(arm) for arm in range(3)]], 0, 0.07)


@pytest.mark.only("numpy")
@pytest.mark.parametrize("policy", [ab.ThompsonSampling(), ab.InformationDirectedSampling(100)])
def test_probabilities_take_bounded_memory(on, policy):
    agent = gaussian_arms(on, policy, np.zeros(5), np.ones(5))
    n_contexts = 10_000 if isinstance(policy, ab.ThompsonSampling) else 2000
    tracemalloc.start()
    agent.action_probabilities(np.ones((n_contexts, 1)), samples=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        (ab.UpperConfidenceBound, {"alpha": 1}),
        (ab.EpsilonGreedy, {"epsilon": -0.1}),
        (ab.EXP3A, {"eta": 0}),
        (ab.InformationDirectedSampling, {"samples": 0}),
    ],
)
def test_bad_settings(kind, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        kind(**bad)
