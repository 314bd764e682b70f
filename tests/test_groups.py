"""The grouped models: exact keys, exact counts, and draws from the right distributions."""

import sys
from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from arraybandits import DirichletClassifier, GammaRegressor
from zoo import grouped_models, make

BIG = 2**53


@pytest.mark.parametrize(
    ("y", "weights", "expected"), [([0.9] * 4, None, [4.6, 5]), ([2.5], [2], [6, 3])]
)
def test_gamma_uses_values_as_given(on, y, weights, expected):
    model = GammaRegressor(1, 1).fit(on([[1]] * len(y)), on(y), on(weights))
    on.close(model.coef_[1], expected)


def test_classes_keep_their_order_and_types(on):
    model = DirichletClassifier({"a": 1, 0: 1}).fit(on([[1]] * 3), on.array([0, 0, 0]))
    on.close(model.known_alphas_[1], [1, 4])
    assert model.classes_.tolist() == ["a", 0]
    assert model.predict(on([[1], [2]])).tolist() == [0, "a"]
    model = DirichletClassifier({0: 1, "a": 1}).fit(on([[1]] * 3), [0, 0, 0])
    on.close(model.known_alphas_[1], [4, 1])


def test_any_stream_matches_a_dictionary(on, rng):
    gamma, dirichlet = GammaRegressor(2, 3), DirichletClassifier({7: 1, 5: 2, 6: 3})
    rates, counts = defaultdict(lambda: np.array([2.0, 3])), defaultdict(lambda: np.arange(1.0, 4))
    for n_rows in [1, 1, 5, 200, 1, 40, 1, 1]:
        X, y = rng.integers(-40, 40, (n_rows, 2)), rng.integers(5, 8, n_rows)
        weights, aged = rng.random(n_rows), rng.integers(-40, 40, (9, 2))
        for model in (gamma, dirichlet):
            model.partial_fit(on.array(X), on.array(y), on(weights))
            model.decay(on.array(aged), decay_rate=0.8)
            model.decay(decay_rate=0.9, steps=2)
        for key, label, weight in zip(X[:, 0], y, weights, strict=True):
            rates[key] += [weight * label, weight]
            counts[key][[7, 5, 6].index(label)] += weight
        for table in (rates, counts):
            for key in table:
                table[key] *= 0.81 * 0.8 ** np.sum(aged[:, 0] == key)
    assert set(gamma.coef_) == set(dirichlet.known_alphas_) == set(rates)
    for key in rates:
        on.close(gamma.coef_[key], rates[key])
        on.close(dirichlet.known_alphas_[key], counts[key])
    X = np.array([[key, 0] for key in (3, 1000, -7, 3)])
    on.close(gamma.predict(on(X)), [rates[key][0] / rates[key][1] for key in X[:, 0]])
    expected = np.array([counts[key] / counts[key].sum() for key in X[:, 0]])
    on.close(dirichlet.predict_proba(on(X)), expected)
    on.close(dirichlet.predict(on(X)), np.array([7, 5, 6])[expected.argmax(axis=1)])


def test_draws_follow_the_posterior(on):
    X, y, asked = on([[1], [1], [1]]), on([0, 2, 2]), on([[1], [9]])
    gamma = GammaRegressor(0.5, 2, random_state=0).fit(X, y)
    dirichlet = DirichletClassifier({0: 0.5, 1: 0.3, 2: 1}, random_state=0).fit(X, y)
    for method in ("sample", "sample_marginal"):
        rates, shares = (on.host(getattr(m, method)(asked, 5000)) for m in (gamma, dirichlet))
        np.testing.assert_allclose(shares.sum(axis=-1), 1)
        for draws, truth in [
            (rates[:, 0], stats.gamma(4.5, scale=1 / 5)),
            (rates[:, 1], stats.gamma(0.5, scale=1 / 2)),
            (shares[:, 0, 2], stats.beta(3, 1.8)),
            (shares[:, 1, 1], stats.beta(0.3, 1.5)),
        ]:
            assert stats.kstest(draws, truth.cdf).pvalue > 1e-3


@grouped_models
def test_rows_of_a_group_share_a_joint_draw(on, kind):
    model, X = make(on, kind).fit(on([[1]]), on([1])), on([[1], [8], [9], [1], [8]])
    joint, marginal = on.host(model.sample(X, 9)), on.host(model.sample_marginal(X, 9))
    np.testing.assert_array_equal(joint[:, :2], joint[:, 3:])
    assert (joint[:, 1] != joint[:, 2]).all()
    assert (marginal[:, :2] != marginal[:, 3:]).all()


def test_tiny_concentrations_draw_from_the_corners(on):
    model = DirichletClassifier({0: 4e-5, 1: 1e-5}, random_state=0)
    draws = on.host(model.sample(on([[1]]), 20_000))[:, 0, 0]
    assert draws.mean() == pytest.approx(0.8, abs=0.012)
    assert np.mean((draws > 0.4) & (draws < 0.6)) < 1e-3


def test_unseen_groups_give_the_prior_and_are_not_stored(on):
    model = GammaRegressor(2, 3).fit(on([[1]]), on([4]))
    model.sample(on([[5]])), model.predict(on([[6]])), model.decay(on([[7]]), decay_rate=0.5)
    on.close(model.coef_[8], [2, 3])
    assert (list(model.coef_), len(model.coef_), 8 in model.coef_) == ([1], 1, False)


@pytest.mark.parametrize(
    "table",
    [
        np.array([[BIG], [BIG + 1]]),
        np.array([[2**64 - 1], [2**64 - 2]], dtype=np.uint64),
        np.array([[BIG], [BIG + 1]], dtype=object),
        [[BIG, 0.5], [BIG + 1, 0.5]],
        [[10**30], [10**30 + 1]],
        [[1], ["1"]],
        pd.DataFrame({"key": pd.array([BIG, BIG + 1], dtype="Int64"), "other": [0.5, np.nan]}),
        pd.DataFrame({"key": pd.Categorical([BIG, BIG + 1])}),
        pl.DataFrame({"key": [BIG, BIG + 1], "other": [0.5, None]}),
        np.array([["01"], ["1"]]),
        pd.DataFrame({"key": ["01", "1"]}),
        pl.DataFrame({"key": ["01", "1"]}, schema={"key": pl.Categorical}),
    ],
)
def test_close_keys_are_different_groups(on, table):
    model = GammaRegressor(1, 1).to(on([0]))
    if isinstance(table, np.ndarray) and table.dtype.kind in "iu":
        table = on.array(table)
    on.close(model.fit(table, [1, 9]).predict(table), [1, 5])


def test_equal_numbers_are_one_group_in_any_type(on):
    model = GammaRegressor(1, 1).fit(on.array([[3]], np.int8), on([9]))
    for dtype in (np.int64, np.float32, np.float64):
        on.close(model.predict(on.array([[3]], dtype)), [5])


@pytest.mark.parametrize("key", [0.1, 1 / 3])
@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_a_rounded_key_never_gets_the_prior_silently(on, key, types):
    model = GammaRegressor(1, 1).fit(on.array([[key]], types[0]), on([9]))
    on.close(model.predict(on.array([[key]], types[0])), [5])
    with pytest.raises(ValueError, match=r"float\d\d keys with fractions"):
        model.predict(on.array([[key]], types[1]))


def test_floats_too_large_to_be_exact_keys_are_refused(on):
    with pytest.raises(ValueError, match="merges neighbouring integers"):
        GammaRegressor(1, 1).fit(on.array([[2**24 + 1]], np.float32), on([1]))


@pytest.mark.parametrize(
    "table",
    [
        [[None], [1]],
        [[np.nan], ["a"]],
        pd.DataFrame({"key": pd.array([None, 1], dtype="Int64")}),
        pd.DataFrame({"key": pd.array([None, "a"], dtype="string")}),
        pd.DataFrame({"key": pd.Categorical([None, "a"])}),
        pl.DataFrame({"key": [None, "a"]}),
        pl.DataFrame({"key": [None, 1]}),
        np.ma.array([[1], [2]], mask=[[True], [False]]),
    ],
)
def test_missing_keys_are_refused(on, table):
    with pytest.raises(ValueError, match="missing"):
        GammaRegressor(1, 1).to(on([0])).fit(table, [1, 1])


@pytest.mark.only("numpy", "torch")
@pytest.mark.parametrize("kind", ["dirichlet", "gamma"])
def test_python_work_does_not_grow_with_rows_or_groups(on, kind):
    def lines_run(n_rows):
        X, y, count = on.array(np.arange(n_rows)[:, None] // 2), on(np.arange(n_rows) % 2), 0

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            model = make(on, kind, random_state=0).fit(X, y)
            model.predict(X), model.sample(X), model.decay(X, decay_rate=0.5)
        finally:
            sys.settrace(previous)
        return count

    lines_run(10)
    assert lines_run(10_000) < lines_run(10) + 100


def test_listed_rows_keep_their_precision():
    model = GammaRegressor(1, 1).fit(list(np.full((3, 1), 0.1, np.float32)), [9, 9, 9])
    with pytest.raises(ValueError, match="float32 keys with fractions"):
        model.predict([[0.1]])
    with pytest.raises(ValueError, match="mix fractions"):
        model.fit([[np.float32(0.1)], [0.2]], [1, 1])


@pytest.mark.only("torch")
def test_bfloat16_keys_are_held_to_their_own_precision(on):
    with pytest.raises(ValueError, match="bfloat16 merges"):
        GammaRegressor(1, 1).fit(on([[256], [257]]).bfloat16(), [9, 1])


def test_labels_are_never_coerced():
    model = DirichletClassifier({2**63 + 1: 2, 1: 1})
    assert model.predict([[1]]).tolist() == [2**63 + 1]
    assert (
        DirichletClassifier({0: 1, "a": 1}).partial_fit([[1]], [0], classes=[0, "a"]).n_classes_
        == 2
    )
