"""A simulation is the loop that one would write by hand; and the pictures of it."""

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import arraybandits as ab
from arraybandits import plot
from test_agents import team
from zoo import make, rows, trained


def test_it_matches_a_loop_by_hand(on, rng):
    X, table = rows(23)[0], rng.normal(size=(23, 4))
    by_hand, tokens = team(on), []
    for start in range(0, 23, 5):
        tokens += (pulled := by_hand.pull(on(X[start : start + 5])))
        by_hand.update(
            on(X[start : start + 5]),
            on([table[start + i, "abcd".index(t)] for i, t in enumerate(pulled)]),
        )
    agent = team(on)
    result = ab.simulate(
        agent, on(X), pd.DataFrame(table, columns=list("abcd"))[list("dbca")], batch_size=5
    )
    assert [result.tokens[choice] for choice in result.choices[0]] == tokens
    np.testing.assert_array_equal(result.rewards[0], table[np.arange(23), result.choices[0]])
    np.testing.assert_array_equal(result.regret, table.max(axis=1) - result.rewards)
    for ours, theirs in zip(agent.arms, by_hand.arms, strict=True):
        on.close(ours.learner.coef_, on.host(theirs.learner.coef_))


@pytest.mark.parametrize(
    ("batch_size", "delay", "known"),
    [(1, 0, range(7)), (1, 2, [0, 0, 0, 1, 2, 3, 4]), (3, 1, [0, 0, 0, 2, 2, 2, 5])],
)
def test_rewards_arrive_after_the_delay(batch_size, delay, known):
    learner, seen = ab.GammaRegressor(1, 1), []

    class Watcher:
        def scores(self, beliefs):
            seen.append(learner.coef_[1][1] - 1 if hasattr(learner, "coef_") else 0)
            return beliefs.draw()

    ab.simulate(
        ab.Agent([ab.Arm(0, learner=learner)], Watcher()),
        None,
        np.ones((7, 1)),
        batch_size=batch_size,
        delay=delay,
    )
    assert (seen, learner.coef_[1][1]) == (list(known), 8)


def shop(policy, tokens=("$5 or $6", "_9")):
    learners = (ab.DirichletClassifier({"buy": 1, "leave": 1}) for _ in tokens)
    return ab.Agent(
        [ab.Arm(t, lambda d: d[..., 0], m) for t, m in zip(tokens, learners, strict=True)], policy
    )


@pytest.fixture
def results(rng):
    chances = np.tile([0.2, 0.7], (150, 1))
    bought = rng.random((150, 2)) < chances
    agents = {
        "$x^$ Thompson": shop(ab.ThompsonSampling()),
        "_uniform": shop(ab.EpsilonGreedy(1, 2)),
    }
    options = {
        "expected_rewards": chances,
        "outcomes": np.where(bought, "buy", "leave"),
        "seeds": [0, 1, 0],
    }
    results = ab.simulate(agents, None, bought, **options)
    assert not hasattr(agents["_uniform"].arms[0].learner, "classes_")
    return results


def test_seeds_run_copies(results):
    good, uniform = results.values()
    assert good.choices[0].tolist() == good.choices[2].tolist() != good.choices[1].tolist()
    np.testing.assert_allclose(good.regret, 0.5 * (good.choices == 0))
    assert good.regret.sum() < uniform.regret.sum() / 3


def test_a_list_of_agents_with_progress(on, capsys):
    found = ab.simulate(
        [team(on), team(on)], on(rows(3)[0]), np.ones((3, 4)), seeds=2, progress=True
    )
    assert [result.regret.shape for result in found] == [(2, 3)] * 2
    assert "seed 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rewards": np.ones((3, 3))}, r"shape \(3, 4\)"),
        ({"rewards": np.full((3, 4), np.nan)}, "NaN"),
        ({"rewards": pd.DataFrame(np.ones((3, 4)), columns=list("abcz"))}, "must be the tokens"),
        ({"contexts": None}, "contexts must be None for an Agent"),
        ({"delay": -1}, "delay"),
        ({"batch_size": 0}, "batch_size"),
        ({"seeds": []}, "seeds"),
    ],
)
def test_bad_simulations(on, change, cause):
    with pytest.raises(ValueError, match=cause):
        ab.simulate(team(on), **{"contexts": on(rows(3)[0]), "rewards": np.ones((3, 4))} | change)


@pytest.fixture
def ax():
    figure = matplotlib.figure.Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # A label that was read as a formula would raise here.


def labels(texts):
    assert not any(text.get_parse_math() for text in texts)
    return [text.get_text() for text in texts]


def test_regret_picture(results, ax):
    assert plot.plot_regret(results, ax=ax) is ax
    assert labels(ax.get_legend().get_texts()) == list(results)
    np.testing.assert_allclose(
        ax.lines[1].get_ydata(), results["_uniform"].regret.cumsum(axis=1).mean(axis=0)
    )
    assert len(ax.collections) == 2


@pytest.mark.parametrize(("n_arms", "last"), [(2, "_1"), (12, "3 others")])
def test_shares_picture(ax, n_arms, last):
    choices = np.array([[0, 0, 0, 1]])
    result = ab.Simulation(None, None, choices, [f"_{arm}" for arm in range(n_arms)], None)
    plot.plot_arm_shares(result, windows=2, ax=ax)
    assert labels(ax.get_legend().get_texts())[0] == last
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {0, 0.5, 1}


def test_posterior_pictures(on, ax):
    model = ab.GammaRegressor(1, 1, random_state=0).to(on([0])).fit([["$x^$"], ["b"]], [50, 9])
    assert labels(plot.plot_posteriors(model, ax=ax).get_yticklabels()) == ["$x^$", "b"]
    np.testing.assert_allclose(
        ax.lines[0].get_xdata(), stats.gamma([51, 10], scale=0.5).median(), rtol=0.02
    )
    assert labels(plot.plot_posteriors(team(on), on(rows(1)[0]), ax=ax).get_yticklabels()) == list(
        "abcd"
    )
    with pytest.raises(ValueError, match="1 to 60 posteriors, not 61"):
        plot.plot_posteriors(make(on, "normal"), on(rows(61)[0]), ax=ax)


@pytest.mark.parametrize("kind", ["logit", "intercept"])
def test_coefficient_picture(on, ax, kind):
    model = trained(on, kind)
    weights, variances = on.host(model.coef_), np.diag(on.host(model.cov_.covariance))
    largest = np.argmax(abs(weights))
    plot.plot_coefficients(model, names=[f"${i}^$" for i in range(8)], top=3, ax=ax)
    assert labels(ax.get_yticklabels())[0] == f"${largest}^$"
    expected = stats.norm(weights[largest], variances[largest] ** 0.5).interval(0.95)
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], expected)
