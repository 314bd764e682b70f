"""Sparse models match dense algebra, and cost only what the columns seen cost."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import arraybandits as ab
from patterns import PATTERNS, from_columns, one_hot
from truth import Ridge, assert_moments, laplace
from zoo import belief, linear_models, make, plain_linear_models, rows

pytestmark = pytest.mark.only("sparse")
patterns = pytest.mark.parametrize("pattern", PATTERNS)


@patterns
def test_a_stream_that_keeps_meeting_new_columns(on, rng, pattern):
    model = on.model(ab.NormalInverseGammaRegressor, mu=0.5, lam=2.0, a=1, b=1, random_state=0)
    truth = Ridge(np.full(900, 0.5), 2 * np.eye(900))
    for n_rows in [1, 2, 1, 30, 30, 1, 700, 1, 9, 400, 1, 1, 20]:
        X = PATTERNS[pattern](rng, n_rows, 900)
        y = rng.normal(size=n_rows)
        weights = rng.random(n_rows)
        model.partial_fit(on.sparse(X), on(y), on(weights)).decay(decay_rate=0.9)
        truth.update(X.toarray(), y, weights).decay(0.9)
        on.close(model.coef_, truth.mean, atol=1e-11)
    on.close(model.cov_inv_, truth.precision, atol=1e-11)
    on.close(model.cov_.covariance, truth.covariance, atol=1e-11)
    assert model.cov_.log_pdet == pytest.approx(-np.linalg.slogdet(truth.precision)[1])
    assert model.b_ == pytest.approx(truth.b)
    X = PATTERNS[pattern](rng, 6, 900)
    on.close(model.predict(on.sparse(X)), X @ truth.mean, atol=1e-11)


@patterns
@pytest.mark.parametrize("link", ["logit", "log"])
def test_glm_matches_scipy(on, rng, pattern, link):
    model, mean, precision = on.model(ab.BayesianGLM, link=link), np.zeros(400), np.eye(400)
    for n_rows in [1, 600, 1, 12]:
        X, y = PATTERNS[pattern](rng, n_rows, 400), rng.integers(2, size=n_rows) * 1.0
        model.partial_fit(on.sparse(X), on(y))
        mean, precision = laplace(X.toarray(), y, link, mean, precision)
        on.close(model.coef_, mean, atol=1e-6)
    on.close(model.cov_inv_, precision, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("size", [2, 4000])
def test_draws_share_unseen_columns_between_rows(on, rng, size):
    X, y = one_hot(rng, 300, 2000), rng.normal(size=300)
    model = on.model(ab.NormalRegressor, random_state=0).fit(on.sparse(X[:290]), on(y[:290]))
    model.partial_fit(on.sparse(X[290:]), on(y[290:])).decay(decay_rate=0.5)
    truth = Ridge.standard(2000).update(X.toarray(), y)
    unseen = np.flatnonzero(X.sum(axis=0) == 0)[:2]
    asked = from_columns(
        np.array([[1, unseen[0]], [501, unseen[0]], unseen]), np.ones((3, 2)), 2000
    )
    covariance = 2 * asked @ np.linalg.solve(truth.precision, asked.T.toarray())
    draws = [on.host(model.sample(on.sparse(asked), size)) for _ in range(min(600, 4000 // size))]
    assert_moments(np.concatenate(draws), asked @ truth.mean, covariance)
    marginal = on.host(model.sample_marginal(on.sparse(asked), 4000))
    assert_moments(marginal, asked @ truth.mean, np.diag(np.diag(covariance)))


def scrambled(X):
    """Each entry split in two, and each row's columns in reverse."""
    X = sp.csr_array(X[:, ::-1])
    parts = X.data.repeat(2) / 2, X.shape[1] - 1 - X.indices.repeat(2), X.indptr * 2
    return sp.csr_array(parts, shape=X.shape)


def wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


FORMATS = {
    f"{name}_{style}": getattr(sp, f"{name}_{style}")
    for name in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
    for style in ("array", "matrix")
} | {"scrambled": scrambled, "wide": wide_indices, "int8": lambda X: sp.csr_array(X, dtype=np.int8)}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("layout", [{}, {"sparse": False, "solver": "auto"}])
def test_every_format_gives_the_dense_result(on, form, layout):
    given, clean = make(on, "logit", **layout).to(on([0])), make(None, "logit")
    for n_rows in (30, 1, 3):
        X, y = rows(n_rows)
        matrix = FORMATS[form](X)
        before = pickle.dumps([getattr(matrix, name, None) for name in ("data", "indices")])
        given.partial_fit(matrix, on(y)).sample(matrix)
        clean.partial_fit(X, y)
        assert pickle.dumps([getattr(matrix, name, None) for name in ("data", "indices")]) == before
    on.close(given.predict(matrix), clean.predict(X))
    on.close(given.cov_inv_, clean.cov_inv_, atol=1e-12)


@pytest.mark.parametrize("layout", [{}, {"sparse": False, "solver": "auto"}])
def test_duplicates_are_summed_without_overflow(on, layout):
    X = sp.coo_array((np.array([100, 100], np.int8), ([0, 0], [1, 1])), shape=(1, 2))
    model = make(on, "normal", **layout).fit(on.sparse(X), on([1]))
    on.close(model.cov_inv_, [[1, 0], [0, 40_001]])


@plain_linear_models
def test_empty_rows_and_a_reused_buffer(on, kind):
    nothing, X = sp.csr_array((60, 8)), sp.csr_array(rows(2)[0])
    model = make(on, kind).to(on([0])).fit(nothing, [1] * 60).partial_fit(nothing[:1], [0])
    on.close(model.cov_inv_, np.eye(8))
    assert np.isfinite(on.host(model.sample(nothing, 2))).all()
    before = belief(on, model.partial_fit(X, [0, 1]))
    X.data[:], X.indices[:], X.indptr[:] = 0, 0, 0
    np.testing.assert_array_equal(belief(on, model), before)


def test_a_column_index_out_of_range_is_refused(on):
    X = sp.csr_array(([1.0], [9], [0, 1]), shape=(1, 3))
    with pytest.raises(ValueError, match="column index outside"):
        make(on, "normal").fit(X, [1])


def test_a_sparse_prior_matrix(on, rng):
    lam = sp.diags_array([np.arange(40) // 20 * -0.4, np.full(41, 2.0)], offsets=[1, 0])
    lam, mu = (lam + lam.T).tocsc(), rng.normal(size=41)
    X, y = PATTERNS["chain"](rng, 9, 41), rng.normal(size=9)
    model = on.model(ab.NormalInverseGammaRegressor, mu=mu, lam=lam).fit(on.sparse(X), on(y))
    on.close(model.coef_, Ridge(mu, lam.toarray()).update(X.toarray(), y).mean)
    model.decay(decay_rate=1e-30)
    on.close(model.cov_inv_, 1e-6 * lam.toarray(), atol=1e-20)


@pytest.mark.only("numpy")
@linear_models
def test_cost_follows_the_columns_seen(on, rng, kind):
    def work(width):
        model, columns = make(on, kind), np.random.default_rng(0).zipf(1.3, (400, 4)) % 2**20
        X = from_columns(columns, np.ones(columns.shape), width)
        for part in (slice(390), slice(390, 391), slice(391, 395)):
            model.partial_fit(X[part], np.ones(X[part].shape[0])).decay(decay_rate=1e-3)
            model.predict(X), model.sample(X[-3:], 9), model.sample_marginal(X[-3:])
        return len(pickle.dumps(model))

    tracemalloc.start()
    size = work(2**40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fill = 10 if kind == "sift" else 1  # It links all 400 columns seen to each other.
    assert size < 200_000 * fill
    assert peak < 20e6 * fill


@pytest.mark.only("numpy")
def test_the_precision_is_a_csc_array(on):
    assert type(make(on, "normal").fit(*rows(9)).cov_inv_) is sp.csc_array


def test_long_decay_never_fails_on_a_block_too_large_for_qr(on):
    columns = np.column_stack([np.zeros(4200, int), np.arange(1, 4201)])
    X = on.sparse(from_columns(columns, np.full(columns.shape, 100.0), 5000))
    y = np.arange(4200.0) % 3
    model = on.model(ab.NormalRegressor)
    for _ in range(6):
        model.partial_fit(X, on(y)).decay(decay_rate=0.01)
    on.close(model.predict(X), y, atol=1e-6)


@pytest.mark.only("torch")
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr", "sparse_csc"])
@pytest.mark.parametrize("sparse", [False, True])
def test_sparse_tensors(on, layout, sparse):
    X, y = rows(30)
    tensor = on(X).float().to_sparse(layout=getattr(on.torch, layout))
    model = make(on, "normal", sparse=sparse).fit(tensor, on(y))
    on.close(model.coef_, Ridge.standard(8).update(X, y).mean)
    assert on.owns(draws := model.sample(tensor))
    assert draws.dtype == on.torch.float32


def test_a_sparse_frame_is_never_made_dense(on, monkeypatch):
    frame = pd.get_dummies(pd.Series(list("abca")), sparse=True)
    monkeypatch.delattr(pd.core.generic.NDFrame, "__array__")
    on.close(make(on, "normal").to(on([0])).fit(frame, [1, 2, 3, 5]).coef_, [2, 1, 1.5])


@pytest.mark.parametrize("width", [2**14, 2**30])
def test_large_batches_number_their_columns_alike(on, rng, width):
    columns, model = rng.integers(9000, size=(2, 6000, 1)), make(on, "normal").to(on([0]))
    for part in columns:
        model.partial_fit(from_columns(part, np.ones(part.shape), width), np.ones(6000).tolist())
    counts, every = np.bincount(columns.ravel(), minlength=9000), np.arange(9000)[:, None]
    on.close(model.predict(from_columns(every, np.ones(every.shape), width)), counts / (counts + 1))
