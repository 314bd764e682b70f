"""The contract that every estimator keeps on every backend."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arraybandits as ab
from faults import interrupted
from zoo import (
    GROUPED,
    PLAIN,
    belief,
    every_model,
    make,
    plain_linear_models,
    plain_models,
    rows,
    trained,
)


@every_model
@pytest.mark.parametrize("n_rows", [0, 1, 5])
@pytest.mark.parametrize("fitted", [False, True])
def test_shapes_and_places(on, kind, n_rows, fitted):
    model, X = (trained if fitted else make)(on, kind), on(rows(n_rows)[0])
    classes = (2,) if "dirichlet" in kind else ()
    for result, shape in [
        (model.predict(X), (n_rows,)),
        (model.sample(X), (1, n_rows, *classes)),
        (model.sample(X, size=12), (12, n_rows, *classes)),
        (model.sample_marginal(X, size=3), (3, n_rows, *classes)),
    ]:
        assert tuple(result.shape) == shape
        assert on.owns(result)
    assert hasattr(model, "n_features_") == fitted


@pytest.mark.parametrize(
    ("kind", "mean"), [("normal", 0), ("logit", 0.5), ("poisson", 1), ("gamma", 2)]
)
def test_an_unfitted_model_predicts_from_its_prior(on, kind, mean):
    on.close(make(on, kind).predict(on(rows(2)[0])), [mean, mean])


@every_model
def test_reading_changes_nothing(on, kind):
    read, unread = trained(on, kind), trained(on, kind)
    X, y = map(on, rows(4, seed=5))
    read.predict(X * 7.0), read.sample(X * 7.0, 9), read.sample_marginal(X * 7.0)
    np.testing.assert_array_equal(*(belief(on, m.partial_fit(X, y)) for m in (read, unread)))


@every_model
def test_fit_starts_again_and_an_empty_update_does_nothing(on, kind):
    X, y = map(on, rows(6))
    model = trained(on, kind).fit(X, y).partial_fit(X[:0, :], y[:0])
    np.testing.assert_array_equal(belief(on, model), belief(on, make(on, kind).fit(X, y)))


@plain_models
def test_a_weight_counts_a_row_that_many_times(on, kind):
    (X, y), weights = rows(6), np.array([0, 1, 2, 3, 1, 2])
    weighted = make(on, kind).fit(on(X), on(y), on(weights))
    repeated = make(on, kind).fit(on(X.repeat(weights, axis=0)), on(y.repeat(weights)))
    read = "predict_proba" if "dirichlet" in kind else "predict"
    on.close(getattr(weighted, read)(on(X)), on.host(getattr(repeated, read)(on(X))), atol=1e-12)


@every_model
@pytest.mark.parametrize("n_rows", [1, 3, 30])
def test_callers_cannot_reach_the_state(on, kind, n_rows):
    data = (*rows(n_rows), np.ones(n_rows))
    inputs = [on(part) for part in data]
    model = make(on, kind).fit(*inputs)
    for given, original in zip(inputs, data, strict=True):
        on.close(given, original, rtol=0)
    before = belief(on, model)
    results = [model.predict(inputs[0]), model.sample(inputs[0])]
    if kind in GROUPED:
        groups = model.known_alphas_ if "dirichlet" in kind else model.coef_
        results += [*groups.values(), groups[99], model.prior_]
    else:
        results += [model.coef_, model.cov_inv_]
    for array in inputs + results:
        array *= 0
    np.testing.assert_array_equal(belief(on, model), before)
    model.decay(decay_rate=1e-9)
    twin = make(on, kind).fit(*map(on, data))
    twin.decay(decay_rate=1e-9)
    np.testing.assert_array_equal(belief(on, model), belief(on, twin))


@every_model
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_goes_its_own_way(on, kind, duplicate):
    model, (X, y) = trained(on, kind), rows(2, seed=3)
    twin = duplicate(model)
    for branch, row in ((model, slice(1)), (twin, slice(1, 2))):
        branch.partial_fit(on(X[row]), on(y[row]))
    for branch, row in ((model, slice(1)), (twin, slice(1, 2))):
        expected = trained(on, kind).partial_fit(on(X[row]), on(y[row]))
        np.testing.assert_allclose(belief(on, branch), belief(on, expected), atol=1e-12)


@every_model
def test_moving_keeps_the_posterior(on, kind):
    model, (X, y) = trained(on, kind), rows(2, seed=3)
    before = belief(on, model)
    assert model.to("numpy") is model
    np.testing.assert_allclose(belief(on, model.to(on(X))), before, atol=1e-12)
    assert isinstance(model.to("numpy").partial_fit(X, y).sample(X), np.ndarray)
    assert on.owns(model.to(on(X)).sample(on(X)))
    expected = trained(on, kind).partial_fit(on(X), on(y))
    on.close(model.predict(on(X)), on.host(expected.predict(on(X))))


@every_model
def test_lists_follow_the_model(on, kind):
    X, y = (part.tolist() for part in rows(3))
    assert on.owns(trained(on, kind).partial_fit(X, y, [1, 2, 3]).sample(X))
    assert on.owns(make(on, kind).to(on(X)).fit(X, y).predict(X))


@pytest.mark.only("torch", "strict")
@every_model
def test_foreign_arrays_are_refused_by_name(on, kind):
    X, y = rows(3)
    for call in (
        lambda: trained(on, kind).predict(X),
        lambda: trained(on, kind).partial_fit(on(X), y),
        lambda: trained(on, kind).fit(X, y),
        lambda: trained(None, kind).sample(on(X)),
    ):
        with pytest.raises(ab.BackendError, match=r"(?=.*numpy)(?=.*(torch|strict))"):
            call()


@every_model
def test_float32_state_is_close(on, kind):
    X, read = on(rows(9)[0]), "predict_proba" if "dirichlet" in kind else "predict"
    single, double = trained(on, kind, dtype=np.float32), trained(on, kind)
    on.close(getattr(single, read)(X), on.host(getattr(double, read)(X)), rtol=1e-4, atol=1e-5)
    assert np.isfinite(on.host(single.sample(X, 50))).all()


@plain_models
def test_threads_lose_no_update(on, kind):
    model = make(on, kind)
    X, y = np.ones((1, 200)), np.ones(1)

    def work(_):
        for _ in range(250):
            model.partial_fit(on(X), on(y)).predict(on(X))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    serial = make(on, kind)
    for _ in range(1000):
        serial.partial_fit(on(X), on(y))
    read = "predict_proba" if "dirichlet" in kind else "predict"
    on.close(getattr(model, read)(on(X)), on.host(getattr(serial, read)(on(X))), rtol=1e-12)


@pytest.mark.only("numpy")
@every_model
@pytest.mark.parametrize("n_rows", [1, 3, 20])
def test_an_interrupt_leaves_all_of_an_update_or_none(on, kind, n_rows):
    error = MemoryError if n_rows == 3 else KeyboardInterrupt
    X, y = rows(n_rows, seed=4)
    X[0, 0] = 9  # A new group.
    before, after = trained(on, kind), trained(on, kind).partial_fit(X, y)
    outcomes = [belief(on, model.partial_fit(X[:1] + 1, y[:1])) for model in (before, after)]
    for line in range(
        1, 10_000, 1 if kind in ("dirichlet", "gamma") else 11 if kind in PLAIN else 37
    ):
        model = trained(on, kind)
        if not interrupted(lambda model=model: model.partial_fit(X, y).predict(X), line, error):
            break
        outcome = belief(on, model.partial_fit(X[:1] + 1, y[:1]))
        assert any(np.allclose(outcome, whole, rtol=0, atol=1e-12) for whole in outcomes)
    assert line > 50


@plain_linear_models
def test_linear_attributes(on, kind):
    model = trained(on, kind)
    assert model.n_features_ == model.n_features_in_ == 8
    assert on.owns(model.coef_)
    assert tuple(model.sample_coef(3).shape) == (3, 8)
    on.close(model.cov_.covariance, np.linalg.inv(on.host(model.cov_inv_)), atol=1e-13)


@every_model
def test_score(on, kind):
    model, (X, y) = trained(on, kind), rows(20)
    predicted = on.host(model.predict(on(X)))
    r2 = 1 - np.mean((y - predicted) ** 2) / y.var()
    expected = np.mean(predicted == y) if "dirichlet" in kind else r2
    assert model.score(on(X), on(y)) == pytest.approx(expected)


@every_model
def test_leading_axes(on, kind):
    model, X = trained(on, kind), rows(6)[0]
    for method, size in (("predict", ()), ("sample", (4,)), ("sample_marginal", (4,))):
        results = []
        for table in (X, X.reshape(2, 3, 8)):
            model.random_state = np.random.default_rng(0)
            results.append(on.host(getattr(model, method)(on(table), *size)))
        assert results[1].shape[: len(size) + 2] == (*size, 2, 3)
        np.testing.assert_array_equal(results[0].ravel(), results[1].ravel())
