"""Bad input gets an error that names the cause, and leaves the model as it was."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import arraybandits as ab
from zoo import LINEAR, belief, every_model, linear_models, make, rows, trained

# One size for each route that an update can take.
any_batch = pytest.mark.parametrize("n_rows", [1, 3, 60])


def assert_refused(on, model, cause, *data, error=ValueError):
    before = belief(on, model)
    for method in (model.partial_fit, model.fit):
        with pytest.raises(error, match=cause):
            method(*data)
    np.testing.assert_array_equal(belief(on, model), before)


@every_model
@any_batch
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinit"), (1e200, "")])
def test_values_that_are_not_finite(on, kind, n_rows, value, cause):
    model = trained(on, kind)
    for position, name in enumerate(["X", "y", "sample_weight"]):
        data = [*rows(n_rows), np.zeros(n_rows)]
        data[position][-1] = value
        assert_refused(on, model, f"{name}.*{cause}", *map(on, data))
    for read in (model.predict, model.sample, model.sample_marginal):
        with pytest.raises(ValueError, match=f"X.*{cause}"):
            read(on(np.full((n_rows, 8), value)))


@every_model
@any_batch
def test_negative_weights(on, kind, n_rows):
    weights = np.ones(n_rows)
    weights[-1] = -1e-3
    data = map(on, (*rows(n_rows), weights))
    assert_refused(on, trained(on, kind), "sample_weight must not be negative", *data)


@any_batch
@pytest.mark.parametrize(
    ("kind", "target", "cause"),
    [
        ("logit", -1, r"\[0, 1\].*-1"),
        ("logit", 2, r"\[0, 1\].*2"),
        ("poisson", -1, "negative"),
        ("gamma", -1, "negative"),
        ("dirichlet", 3, "3.*not one of the classes"),
    ],
)
def test_targets_outside_the_likelihood(on, kind, target, cause, n_rows):
    X, y = rows(n_rows)
    y[-1] = target
    assert_refused(on, trained(on, kind), cause, on(X), on(y))


@every_model
def test_wrong_shapes(on, kind):
    model, (X, y) = trained(on, kind), rows(4)
    assert_refused(on, model, "y must have one value for each of the 4 rows", on(X), on(y[:1]))
    assert_refused(on, model, "sample_weight must have one value", on(X), on(y), on([1]))
    assert_refused(on, model, "2-dimensional", on(X[0]), on(y))
    assert_refused(on, model, "y is None", on(X), None)
    assert_refused(on, model, "rectangular|2-dimensional", [[1, 2], [3]], [0, 1])
    for call in (lambda X: model.partial_fit(X, on(y)), model.predict, model.sample):
        with pytest.raises(ValueError, match=r"X has 7 features, but \w+ is expecting 8"):
            call(on(X[:, :7]))


@every_model
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_changed_columns(on, kind, frame):
    model = make(on, kind).to(on([0])).fit(frame({"a": [1], "b": [2]}), [1])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="order differs"):
        model.partial_fit(frame({"b": [2], "a": [1]}), [1])
    with pytest.raises(ValueError, match=r"new: \['c'\]; missing: \['b'\]"):
        model.predict(frame({"a": [1], "c": [2]}))


@linear_models
@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([["1.5"]], "text"),
        (pd.DataFrame({"a": [1], "b": ["02134"]}), "the text '02134'"),
        (pl.DataFrame({"a": [1], "b": ["02134"]}), "the text '02134'"),
        (pd.DataFrame({"a": pd.to_datetime(["2020-01-01"])}), "dates"),
        (pd.DataFrame({"a": [1.0], "b": pd.array([None], dtype="Int64")}), "missing"),
        (pl.DataFrame({"a": [None]}, schema={"a": pl.Int64}), "missing"),
        (pl.DataFrame({"a": [datetime(2020, 1, 1)], "b": [1.0]}), "dates"),
        ([[np.datetime64("NaT", "s"), 1.0]], "dates"),
        ([[None]], "missing"),
        ([[1j]], "Complex"),
        ([[10**400]], "too large"),
    ],
)
def test_features_that_are_not_numbers(on, kind, X, cause):
    with pytest.raises(ValueError, match=cause):
        make(on, kind).to(on([0])).fit(X, [1])


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("normal", {"alpha": 0}, "alpha must be positive"),
        ("normal", {"beta": -1}, "beta must be positive"),
        ("normal", {"alpha": "1"}, "alpha must"),
        ("normal", {"dtype": "float16"}, "dtype must be float32 or float64"),
        ("normal", {"learning_rate": 0}, r"learning_rate must be in \(0, 1\]"),
        ("logit", {"alpha": np.inf}, "alpha must be.*finite"),
        ("logit", {"link": "probit"}, "link must be"),
        ("logit", {"approximator": "laplace"}, "update_posterior"),
        ("logit", {"approximator": ab.LaplaceApproximator}, "update_posterior"),
        ("normal", {"alpha": 1e-50, "dtype": "float32"}, "must lie in"),
        ("gamma", {"alpha": 1e-50, "dtype": "float32"}, "must lie in"),
        ("nig", {"mu": 1e200}, "prior mean"),
        ("nig", {"a": 0}, "a must be positive"),
        ("nig", {"b": np.nan}, "b must be positive"),
        ("nig", {"mu": [1, 2, 3]}, "mu must be a number or have shape"),
        ("nig", {"lam": [1, 0]}, "lam must be positive"),
        ("nig", {"lam": [[1, 0.5], [0, 1]]}, "lam must be symmetric"),
        ("nig", {"lam": [[1, 2], [2, 1]]}, "positive definite"),
        ("gamma", {"beta": 0}, "beta must be positive"),
        ("dirichlet", {"alphas": {0: 1, 1: 0}}, r"alphas\[1\] must be positive"),
        ("dirichlet", {"alphas": [1, 1]}, "alphas must map"),
    ],
)
def test_bad_parameters(on, kind, options, cause):
    with pytest.raises(ValueError, match=cause):
        make(on, kind, **options).fit(on([[1, 2]]), on([1]))


@every_model
def test_bad_arguments(on, kind):
    model, X = trained(on, kind), on(rows(2)[0])
    before = belief(on, model)
    for rate in (0, -0.5, 1.01, np.nan):
        with pytest.raises(ValueError, match=r"decay_rate must be in \(0, 1\]"):
            model.decay(decay_rate=rate)
    with pytest.raises(ValueError, match="steps"):
        model.decay(steps=-1)
    for bad in (0.9, "text", on(np.ones(8)), on(np.ones((1, 7))), on(np.full((1, 8), np.nan))):
        with pytest.raises(ValueError, match="X"):
            model.decay(bad, decay_rate=0.5)
    for size in (0, -1, 2.5):
        with pytest.raises(ValueError, match="size must be a positive integer"):
            model.sample(X, size)
    for draw in (model.sample, model.sample_marginal):
        with pytest.raises(MemoryError, match=r"size=10,000,000,000,000 .* GB"):
            draw(X, 10**13)
    if kind in LINEAR:
        with pytest.raises(MemoryError, match="size=10,000,000,000,000"):
            model.sample_coef(10**13)
    with pytest.raises(ab.BackendError, match="cannot move to 'jax'"):
        model.to("jax")
    np.testing.assert_array_equal(belief(on, model), before)
