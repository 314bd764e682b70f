"""Fitting from batches gives the posterior of one fit, in memory that the rows do not set."""

import tracemalloc

import numpy as np
import pytest

import arraybandits as ab
from patterns import one_hot
from truth import glm_data
from zoo import PLAIN, belief, make, plain_models, rows, trained


def assert_same_posterior(on, model, expected, X):
    read = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    on.close(getattr(model, read)(X), on.host(getattr(expected, read)(X)), atol=1e-10)
    if hasattr(model, "cov_inv_"):
        on.close(model.cov_inv_, on.host(expected.cov_inv_), atol=1e-9)
    assert getattr(model, "b_", 0) == pytest.approx(getattr(expected, "b_", 0), rel=1e-10)


@plain_models
def test_same_as_one_fit(on, rng, kind):
    (X, y), weights = rows(100), rng.random(100)
    cuts = [slice(0), slice(1), slice(1, 4), slice(4, 4), slice(4, 100)]
    batches = [(on(X[cut]), on(y[cut]), on(weights[cut])) for cut in cuts]
    model = trained(on, kind).fit_batches(batches, transform=lambda X: X * 2.0)
    assert_same_posterior(on, model, make(on, kind).fit(on(2 * X), on(y), on(weights)), on(X))


@pytest.mark.parametrize(("x", "y"), [(1, 1e8), (1e5, 8), (1e-4, 50)])
def test_the_mode_is_reached_in_any_units(on, x, y):
    X, targets = on([[x]] * 10), on([y] * 10)
    model = make(on, "poisson").fit_batches([(X[:4, :], targets[:4]), (X[4:, :], targets[4:])])
    on.close(model.coef_, on.host(make(on, "poisson").fit(X, targets).coef_))


@pytest.mark.only("sparse")
def test_batches_that_meet_new_columns(on, rng):
    X, y = one_hot(rng, 300, 2000), rng.integers(2, size=300) * 1.0
    batches = [(on.sparse(X[i : i + 70]), on(y[i : i + 70])) for i in range(0, 300, 70)]
    model = make(on, "logit").fit_batches(batches)
    expected = make(on, "logit").fit(on.sparse(X), on(y))
    on.close(model.coef_, on.host(expected.coef_), atol=1e-6)


class Generated:
    def __init__(self, n_batches, fresh=False):
        self.n_batches, self.seed = n_batches, None if fresh else 0

    def __iter__(self):
        rng = np.random.default_rng(self.seed)
        return (glm_data(rng, "logit", 500, 8) for _ in range(self.n_batches))


@pytest.mark.parametrize("kind", PLAIN[:4])
def test_memory_does_not_grow_with_the_rows(kind):
    tracemalloc.start()
    make(None, kind).fit_batches(Generated(200))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 500 * 8 * 8  # Ten of the 200 batches.


@pytest.mark.parametrize(
    ("batches", "cause"),
    [
        (iter([rows(3)]), "iterator runs out"),
        (Generated(3, fresh=True), "same rows on every pass"),
        ([], "at least one row"),
        ([rows(3)[0]], r"must be \(X, y\)"),
        ([rows(3), (rows(3)[0], [0, 1, np.nan])], "y contains NaN"),
        ([rows(3), rows(3, width=2)], "2 features"),
    ],
)
def test_bad_batches_leave_the_old_fit(batches, cause):
    model = trained(None, "logit")
    before = belief(None, model)
    with pytest.raises(ValueError, match=cause):
        model.fit_batches(batches)
    np.testing.assert_array_equal(belief(None, model), before)


def test_a_pipeline_transforms_each_batch():
    class Double:
        def transform(self, X):
            return 2 * X

    X, y = rows(9)
    pipeline = ab.LearnerPipeline([("double", Double())], ab.BayesianGLM()).fit_batches([(X, y)])
    np.testing.assert_allclose(pipeline.coef_, ab.BayesianGLM().fit(2 * X, y).coef_)
