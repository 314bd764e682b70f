"""Agents credit the right arm, stay right as their learners change, and refuse by name."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import arraybandits as ab
from faults import interrupted
from test_fit_batches import assert_same_posterior
from zoo import belief, every_model, make, rows, trained


def team(on, kind="normal", tokens="abcd", policy=None, seed=0):
    arms = [ab.Arm(token, learner=make(on, kind)) for token in tokens]
    return ab.ContextualAgent(arms, policy or ab.ThompsonSampling(), seed)


def assert_learned(on, agent, kind, X, y, tokens, weights=None):
    for arm in agent.arms:
        own = np.array([token == arm.action_token for token in tokens])
        expected = make(on, kind)
        if own.any():
            expected.fit(on(X[own]), on(y[own]), None if weights is None else on(weights[own]))
        np.testing.assert_allclose(belief(on, arm.learner), belief(on, expected), atol=1e-11)


def snapshot(on, agent):
    return np.concatenate([belief(on, arm.learner) for arm in agent.arms])


@every_model
@pytest.mark.parametrize("n_rows", [1, 4, 40])
def test_each_row_reaches_the_arm_pulled_for_it(on, kind, n_rows):
    agent, (X, y) = team(on, kind), rows(n_rows)
    tokens = agent.pull(on(X))
    agent.update(on(X), on(y))
    assert_learned(on, agent, kind, X, y, tokens)


@pytest.mark.parametrize("table", [np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sp.coo_array])
def test_logged_rows_go_to_the_arms_named(on, rng, table):
    agent, (X, y) = team(on).to(on([0])), rows(30)
    tokens, weights = rng.choice(list("abd"), 30), rng.random(30)
    shuffled = rng.permutation(30)  # Labels of a series must not be taken for positions.
    agent.update(
        table(X), pd.Series(y, shuffled), pl.Series(weights), arms=pd.Series(tokens, shuffled)
    )
    assert_learned(on, agent, "normal", X, y, tokens, weights)
    assert len(agent.pull(table(X))) == 30


def test_a_selection_holds_until_the_next_pull(on):
    agent, (X, y) = team(on), rows(5)
    agent.pull(on(X))
    agent.select_for_update("c").update(on(X[:2]), on(y[:2]))
    agent.update(on(X[2:4]), on(y[2:4]))
    assert agent.arm_to_update is agent.arm("c")
    indices = agent.pull_indices(on(X[4:]), available=["a"])
    indices += 1
    agent.update(on(X[4:]), on(y[4:]))
    assert_learned(on, agent, "normal", X, y, "cccca")


def test_ambiguous_updates_raise(on):
    agent, (X, y) = team(on), map(on, rows(3))
    with pytest.raises(ValueError, match="has not pulled"):
        agent.update(X, y)
    agent.pull(X[:1, :])
    with pytest.raises(ValueError, match="had 1 contexts, but this update has 3 rows"):
        agent.update(X, y)
    agent.pull(X, top_k=2)
    with pytest.raises(ValueError, match="several arms"):
        agent.update(X, y)
    agent.pull(X, available=["b"])
    agent.remove_arm("b")
    agent.add_arm(ab.Arm("b", learner=make(on, "normal")))
    with pytest.raises(ValueError, match="'b' has been removed"):
        agent.update(X, y)
    assert_learned(on, agent, "normal", *rows(3), "xxx")


def test_credit_survives_a_change_of_other_arms_and_a_pickle(on):
    agent, (X, y) = team(on), rows(9)
    tokens = agent.pull(on(X), available=["c", "d"])
    agent.remove_arm("a")
    agent = pickle.loads(pickle.dumps(agent))
    agent.update(on(X), on(y))
    assert_learned(on, agent, "normal", X, y, tokens)


def test_threads_are_credited_with_their_own_pulls(on):
    agent, barrier = team(on, "gamma"), threading.Barrier(4)

    def work(token):
        for _ in range(25):
            agent.pull(on([[1]]), available=[token])
            barrier.wait(60)
            agent.update(on([[1]]), on(["abcd".index(token)]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    for reward, arm in enumerate(agent.arms):
        on.close(arm.learner.coef_[1], [2 + 25 * reward, 26])


class Counter:
    """A learner of the user's own: the total of its targets, with a little noise."""

    def __init__(self, total=0.0):
        self.total, self.random_state = total, None

    def sample(self, X, size=1):
        return self.total + self.random_state.normal(0, 0.01, (size, X.shape[0]))

    def partial_fit(self, X, y, sample_weight=None):
        self.total += sum(y)
        if self.total > 100:
            raise ValueError("too much")

    def decay(self, decay_rate):
        self.total *= decay_rate


@every_model
def test_a_refused_update_changes_no_arm(on, kind):
    agent, (X, y) = team(on, kind), rows(8)
    agent.update(on(X), on(y), arms=list("abcdabcd"))
    before = snapshot(on, agent)
    for cause, targets, tokens in [
        ("NaN", [*y[:-1], np.nan], list("abcdabcd")),
        ("no arm has the token 'z'", y, list("abcdabcz")),
        ("arms has 2 values, but there are 8 rows", y, ["a", "b"]),
        ("y has 7 values", y[1:], list("abcdabcd")),
        ("collection of tokens", y, "abcdabcd"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.update(on(X), on(targets), arms=tokens)
    np.testing.assert_array_equal(snapshot(on, agent), before)


def test_foreign_learners_are_put_back_too(on):
    arms = [
        ab.Arm(0, learner=trained(on, "normal")),
        *(ab.Arm(i, learner=Counter()) for i in (1, 2)),
    ]
    agent, X = ab.ContextualAgent(arms, ab.ThompsonSampling(), 0), on(rows(3)[0])
    before = belief(on, arms[0].learner)
    with pytest.raises(ValueError, match="too much"):
        agent.update(X, [1, 50, 200], arms=[0, 1, 2])
    assert [arm.learner.total for arm in arms[1:]] == [0, 0]
    np.testing.assert_array_equal(belief(on, arms[0].learner), before)
    agent.update(X, [1, 50, 20], arms=[0, 1, 2])
    assert agent.pull(X, top_k=2) == [[1, 2]] * 3
    agent.decay(decay_rate=0.5)
    assert [arm.learner.total for arm in arms[1:]] == [25, 10]


@pytest.mark.only("numpy")
@pytest.mark.parametrize("kind", ["normal", "gamma"])
def test_an_interrupt_changes_every_arm_or_none(on, kind):
    X, y = rows(2)

    def updated(line):
        agent = team(on, kind, "ab")
        agent.update(X, 1 - y, arms=["a", "b"])
        agent.pull(X)
        stopped = interrupted(lambda: agent.update(X, y, arms=["b", "a"]), line)
        agent.rng = 0
        return stopped, np.append(snapshot(on, agent), agent.action_probabilities(X, samples=20))

    outcomes = [updated(1)[1], updated(10**9)[1]]
    for line in range(2, 10_000, 2):
        stopped, outcome = updated(line)
        assert any(np.allclose(outcome, whole, rtol=0, atol=1e-12) for whole in outcomes)
        if not stopped:
            break
    assert line > 100


@every_model
def test_direct_changes_to_a_learner_are_seen(on, kind):
    agent, X = team(on, kind, "ab", ab.EpsilonGreedy(0)), on(np.ones((20, 8)))
    on.close(agent.action_probabilities(X[:1, :]), [[0.5, 0.5]])
    agent.arm("a").learner.partial_fit(X, on(np.ones(20)), on(np.full(20, 9)))
    agent.arm("b").learner.partial_fit(X, on(np.zeros(20)))
    assert agent.pull(X[:1, :]) == ["a"]
    agent.arm("a").reward_function = lambda draws: (
        -(draws[..., 1] if draws.ndim == 3 else draws) - 1
    )
    assert agent.pull(X[:1, :]) == ["b"]
    agent.arm("b").learner = ab.NormalInverseGammaRegressor(mu=-9)
    assert agent.pull(X[:1, :]) == ["a"]
    agent.arm("b").learner.set_params(mu=9)
    assert agent.pull(X[:1, :]) == ["b"]


def test_an_overriding_subclass_is_called(on):
    class Lucky(ab.NormalRegressor):
        def sample_marginal(self, X, size=1):
            return super().sample_marginal(X, size) + 1000.0

    arms = [ab.Arm("plain", learner=ab.NormalRegressor()), ab.Arm("lucky", learner=Lucky())]
    assert set(ab.ContextualAgent(arms, ab.ThompsonSampling()).pull(on(rows(30)[0]))) == {"lucky"}


def test_the_agents_seed_governs_its_learners(on):
    def run(seed, learner_seed):
        learners = [trained(on, "normal", random_state=learner_seed) for _ in range(3)]
        learners[0].sample(X := on(rows(50)[0]))
        agent = ab.ContextualAgent([ab.Arm(0, learner=learners[0])], ab.ThompsonSampling(), 9)
        agent.add_arm(ab.Arm(1, learner=ab.LearnerPipeline([], learners[1])))
        agent.add_arm(ab.Arm(2, learner=Counter()))
        agent.rng = seed
        return agent.pull(X), on.host(learners[0].sample(X)).tolist(), agent.rng.random()

    assert run(1, 5) == run(np.random.default_rng(1), None) != run(2, 5)


@pytest.mark.parametrize("seed", [0, None])
def test_only_a_seeded_copy_repeats_the_pulls(on, seed):
    agent, X = team(on, seed=seed), on(rows(50)[0])
    agent.pull(X)
    assert (copy.deepcopy(agent).pull(X) == agent.pull(X)) == (seed is not None)


def test_decay_reaches_a_shared_learner_once(on):
    shared, other = trained(on, "normal"), trained(on, "normal")
    arms = [ab.Arm(0, learner=shared), ab.Arm(1, learner=shared), ab.Arm(2, learner=other)]
    expected = on.host(shared.cov_inv_) / 8
    agent = ab.ContextualAgent(arms, ab.ThompsonSampling())
    agent.decay(on(rows(2)[0]), decay_rate=0.5)
    agent.decay(decay_rate=0.5)
    for learner in (shared, other):
        on.close(learner.cov_inv_, expected, atol=1e-13)


def test_errors_name_the_token(on):
    agent, X = team(on), on(rows(2)[0])
    for call in (agent.arm, agent.remove_arm, agent.select_for_update):
        with pytest.raises(KeyError, match="no arm has the token 'z'"):
            call("z")
    with pytest.raises(ValueError, match="two arms have the token 'a'"):
        agent.add_arm(ab.Arm("a", learner=make(on, "normal")))
    with pytest.raises(ValueError, match="'e' has no learner"):
        agent.add_arm(ab.Arm("e"))
    assert len(agent.arms) == 4
    for function, cause in [(lambda d: d * np.nan, "not finite"), (lambda d: d[0, ...], "shape")]:
        agent.arm("c").reward_function = function
        for agent.policy in (ab.ThompsonSampling(), ab.UpperConfidenceBound()):
            with pytest.raises(ValueError, match=f"'c'.*{cause}"):
                agent.pull(X)


@pytest.mark.parametrize("kind", ["normal", "logit"])
@pytest.mark.parametrize("method", ["pull", "pull_indices", "action_probabilities"])
def test_bad_contexts(on, kind, method):
    agent = team(on, kind)
    agent.arm("d").learner.fit(pd.DataFrame({"x": [1], "y": [2]}), [1]).to(on([0]))
    for X, cause in [
        (on([[1, np.inf]]), "X contains infinity"),
        (on([[1, 2, 3]]), "3 features"),
        (on([1, 2]), "2-dimensional"),
        (pd.DataFrame({"y": [1], "x": [2]}), "order differs"),
    ]:
        assert len(agent.pull(on([[1, 2]]))) == 1
        with pytest.raises(ValueError, match=cause):
            getattr(agent, method)(X)


def test_no_contexts(on):
    agent, X = team(on), on(np.zeros((0, 8)))
    assert agent.pull(X, top_k=2) == agent.pull(X) == []
    agent.update(X, on([]))
    assert tuple(agent.action_probabilities(X).shape) == (0, 4)


@every_model
@pytest.mark.parametrize(
    "policy", [ab.ThompsonSampling(), ab.UpperConfidenceBound(0.95), ab.EXP3A(eta=9)]
)
def test_an_agent_without_context_finds_the_best_arm(on, rng, kind, policy):
    agent = ab.Agent([ab.Arm(p, learner=make(on, kind)) for p in (0.1, 0.9, 0.2)], policy, 0)
    for _ in range(40):
        (chance,) = agent.pull()
        agent.update(on(rng.random(5) < chance))
    assert on.owns(agent.pull_indices())
    assert on.host(agent.action_probabilities())[0, 1] > 0.8


def test_a_refused_choice_cancels_the_one_before(on):
    agent, (X, y) = team(on), map(on, rows(1))
    for refused in (lambda: agent.pull(X, available=[]), lambda: agent.select_for_update("z")):
        agent.pull(X)
        with pytest.raises(ValueError, match="no arm"):
            refused()
        with pytest.raises(ValueError, match="last pull failed"):
            agent.update(X, y)


def test_a_first_fit_must_suit_the_other_arms(on):
    agent = team(on)
    agent.update(on([[1, 2]]), on([1]), arms=["a"])
    with pytest.raises(ValueError, match="3 features"):
        agent.update(on([[1, 2, 3]]), on([1]), arms=["b"])
    assert len(agent.pull(on([[1, 2]]))) == 1


def test_an_arm_that_overrides_what_agents_never_call_is_refused():
    class Logging(ab.Arm):
        def update(self, X, y, sample_weight=None):
            print(y)

    with pytest.raises(ValueError, match="do not call Logging's own"):
        ab.Agent([Logging(0, learner=Counter())], ab.ThompsonSampling())


@pytest.mark.parametrize("kind", ["normal", "nig", "intercept", "exponential", "tuned normal"])
@pytest.mark.parametrize("scale", [1, 1e7])
def test_many_arms_learn_together_what_they_would_apart(on, rng, kind, scale):
    learners = [
        [
            trained(on, kind).set_params(**{"beta": i + 1.0} if kind == "normal" else {})
            for i in range(9)
        ]
        for _ in range(2)
    ]
    agent = ab.ContextualAgent(
        [ab.Arm(i, learner=x) for i, x in enumerate(learners[0])], ab.ThompsonSampling()
    )
    (X, y), tokens, weights = rows(60), rng.integers(8, size=60), rng.random(60)
    X[0] *= scale
    for learner in (learners[0][3], learners[1][3]):
        learner.decay(decay_rate=0.5)
    with pytest.raises(ValueError, match="sample_weight must not be negative"):
        agent.update(on(X), on(y), on(-weights), arms=tokens)
    agent.update(on(X), on(y), on(weights), arms=tokens)
    for token, (together, apart) in enumerate(zip(*learners, strict=True)):
        apart.partial_fit(*(on(part[tokens == token]) for part in (X, y, weights)))
        assert_same_posterior(on, together, apart, on(X[1:]))
