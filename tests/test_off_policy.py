"""Off-policy estimates follow their formulas, and their intervals cover the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import arraybandits as ab

LOG = {
    "actions": [0, 1, 1],
    "rewards": [1, 0, 2],
    "propensities": [0.5, 0.25, 0.5],
    "target": [[1, 0], [0.5, 0.5], [0.75, 0.25]],
}


@pytest.mark.parametrize(
    ("method", "value"), [("ips", 3 / 3), ("snips", 3 / 4.5), ("dr", 0.75 / 3)]
)
def test_by_hand(on, method, value):
    predictions = on([[1, 1], [0, 1], [1, 2]]) if method == "dr" else None
    # Doubly robust terms: 1 + 2·0, 0.5 + 2·(−1), and 1.25 + 0.5·0.
    result = ab.off_policy_value(*map(on, LOG.values()), method=method, predictions=predictions)
    assert (result.value, result.effective_sample_size) == pytest.approx((value, 4.5**2 / 8.25))


@pytest.mark.parametrize("clicks", [0, 1, 30, 200])
def test_on_policy_clicks_get_wilsons_interval(clicks):
    result = ab.off_policy_value(
        np.zeros(200), np.arange(200) < clicks, np.ones(200), np.ones((200, 1))
    )
    wilson = stats.binomtest(clicks, 200).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson), abs=1e-12)


@pytest.mark.parametrize("method", ["snips", "ips", "dr"])
@pytest.mark.parametrize(
    ("rate", "n_rows", "sharpness"),
    [(0.3, 500, 1), (0.005, 1000, 1), (0.005, 4000, 3), (0.005, 20_000, 1), (None, 500, 2)],
)
def test_intervals_cover_the_truth(rng, method, rate, n_rows, sharpness):
    quality = rng.normal(size=(20, 5))
    means = quality * 3 + 10 if rate is None else rate * special.expit(quality) * 2
    logging = special.softmax(rng.normal(size=(20, 5)), axis=1)
    target = special.softmax(sharpness * quality, axis=1)
    truth, covered, widths, values = (target * means).sum() / 20, 0, [], []
    for _ in range(500):
        context = rng.integers(20, size=n_rows)
        actions = (logging.cumsum(axis=1)[context] < rng.random((n_rows, 1))).sum(axis=1)
        mean = means[context, actions]
        rewards = rng.normal(mean, 2) if rate is None else rng.random(n_rows) < mean
        predictions = means[context] * 0.8 if method == "dr" else None
        value, (low, high), _ = ab.off_policy_value(
            actions,
            rewards,
            logging[context, actions],
            target[context],
            method=method,
            predictions=predictions,
        )
        covered += low <= truth <= high
        widths.append(high - low)
        values.append(value)
    assert covered >= stats.binom(500, 0.95).ppf(0.001)
    assert np.median(widths) < 2 * 3.92 * np.std(values)


def test_tokens_and_labelled_columns():
    target = pd.DataFrame(LOG["target"], columns=["a", "b"])[["b", "a"]]
    named = LOG | {"actions": pd.Series(["a", "b", "b"]), "target": target}
    assert ab.off_policy_value(**named, tokens=["a", "b"]) == ab.off_policy_value(**LOG)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"propensities": [0.5, 0, 0.5]}, r"\(0, 1\], but row 1"),
        ({"propensities": [0.5, 1, 1.2]}, r"\(0, 1\], but row 2"),
        ({"propensities": [0.5, 1, np.nan]}, "propensities contains NaN"),
        ({"rewards": [1, 2]}, r"rewards must have shape \(3,\)"),
        ({"actions": [0, 1, 2]}, "from 0 to 1"),
        ({"actions": [0, -1, 1]}, "from 0 to 1"),
        ({"actions": [0, 0.5, 1]}, "whole numbers"),
        ({"actions": ["a", "b", "b"]}, "pass tokens="),
        ({"actions": ["a", "b", "c"], "tokens": ["a", "b"]}, "token 'c'"),
        ({"target": [[1, 0], [1, 1], [1, 0]]}, "row 1 is not"),
        ({"target": [[1, 0], [1, 0], [2, -1]]}, "row 2 is not"),
        ({"target": [[0, 1], [1, 0], [1, 0]]}, "no chance to any logged action"),
        ({"method": "dr"}, "needs predictions"),
        ({"predictions": LOG["target"]}, "take none"),
        ({"method": "dm"}, "method must be"),
    ],
)
def test_bad_logs_are_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        ab.off_policy_value(**LOG | change)


def test_rewards_that_never_vary_give_no_false_certainty():
    log = np.zeros(200), np.full(200, -0.2), np.ones(200), np.ones((200, 1))
    assert ab.off_policy_value(*log).interval == (-np.inf, np.inf)
    wilson = np.array(stats.binomtest(0, 200).proportion_ci(method="wilson"))
    assert ab.off_policy_value(*log, reward_range=(-0.2, 19.8)).interval == pytest.approx(
        20 * wilson - 0.2
    )


def test_numbered_columns_go_by_their_labels():
    assert ab.off_policy_value(
        **LOG | {"target": pd.DataFrame(LOG["target"])[[1, 0]]}
    ) == ab.off_policy_value(**LOG)
