"""The sparse solvers, their traps, and the choice between them."""

import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

import arraybandits as ab
from arraybandits.backend.registry import backend_of, get_solver
from patterns import PATTERNS
from truth import Ridge

named_solvers = pytest.mark.only("cholmod", "superlu", "elimination")


def factor(on, matrix):
    solve = get_solver(on.options.get("solver", "auto"))
    with (backend := backend_of(on([0]), "float64")).scope():
        return solve(sp.csr_array(matrix), backend)


@pytest.mark.only("sparse")
@pytest.mark.parametrize("pattern", PATTERNS)
def test_half_solves_are_a_square_root(on, rng, pattern):
    X = PATTERNS[pattern](rng, 2000, 1000)
    # Scales far apart would tempt an LU to equilibrate, or to pivot off the diagonal.
    scales = sp.diags_array(10.0 ** rng.uniform(-4, 4, 1000))
    plain = X.T @ X + sp.eye_array(1000)
    root = factor(on, scales @ plain @ scales)
    white, coloured = (on.host(solve(on(np.eye(1000)))) for solve in (root.whiten, root.unwhiten))
    np.testing.assert_allclose(scales @ white, scales @ coloured.T, atol=1e-12)
    np.testing.assert_allclose(scales @ white @ white.T @ scales @ plain, np.eye(1000), atol=1e-10)
    on.close(root.whiten(on(np.eye(1000)[3])), white[3], atol=1e-12 * abs(white[3]).max())
    assert (root.pivots <= (scales @ plain @ scales).diagonal() * (1 + 1e-12)).all()
    log_det = np.linalg.slogdet(plain.toarray())[1] + 2 * np.log(scales.diagonal()).sum()
    assert np.log(root.pivots).sum() == pytest.approx(log_det)


@named_solvers
@pytest.mark.parametrize("off_diagonal", [2.0, 1.0, np.nan])
@pytest.mark.parametrize("copies", [1, 2000])
def test_a_matrix_that_is_not_positive_definite_shows_in_the_pivots(on, off_diagonal, copies):
    matrix = sp.block_diag([sp.coo_array([[1, off_diagonal], [off_diagonal, 1]])] * copies)
    assert not (factor(on, matrix).pivots > 0).all()


@named_solvers
def test_a_widening_pattern_with_mixed_index_widths_and_pickles(on, rng):
    model, truth = on.model(ab.NormalRegressor), Ridge.standard(300)
    for step, pattern in enumerate(["words", "chain", "one_hot", "grid", "words"]):
        X, y = PATTERNS[pattern](rng, 400, 300), rng.normal(size=400)
        kind = [np.int32, np.int64][step % 2]
        X.indices, X.indptr = X.indices.astype(kind), X.indptr.astype(kind)
        model.partial_fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:])
        truth.update(X.toarray(), y)
        model = pickle.loads(pickle.dumps(model)) if step == 2 else model
        on.close(model.cov_.covariance, truth.covariance, atol=1e-12)
    assert model.solver_ == on.options["solver"]


@pytest.mark.only("cholmod", "superlu")
@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_default_follows_the_structure(on, rng, pattern):
    direct = "cholmod" if importlib.util.find_spec("sksparse") else "superlu"
    X = sp.hstack([PATTERNS[pattern](rng, 20_000, 2000), np.ones((20_000, 1))])
    model = ab.NormalRegressor(sparse=True).fit(X, np.ones(20_000))
    assert model.solver_ == (direct if pattern in ("chain", "grid") else "elimination")


@pytest.mark.only("sparse")
def test_a_core_too_large_for_the_device_goes_to_the_host(on, rng, monkeypatch):
    X, y = PATTERNS["words"](rng, 1500, 1000), rng.normal(size=1500)
    monkeypatch.setattr(backend_of(on(y), "float64"), "memory", 2e6)
    model = ab.NormalRegressor(sparse=True).fit(on.sparse(X), on(y))
    assert model.solver_ in ("cholmod", "superlu")
    assert on.owns(model.sample(on.sparse(X[:2])))
    on.close(model.coef_, Ridge.standard(1000).update(X.toarray(), y).mean, atol=1e-11)
    with pytest.raises(MemoryError, match="core of block elimination"):
        ab.NormalRegressor(sparse=True, solver="elimination").fit(on.sparse(X), on(y))


def test_a_missing_solver_says_how_to_install_it():
    program = """
import sys, arraybandits, numpy
sys.modules["sksparse"] = None
chain = numpy.eye(99) + numpy.eye(99, k=1)
print(arraybandits.NormalRegressor(sparse=True).fit(chain, chain[0]).solver_)
arraybandits.NormalRegressor(sparse=True, solver="cholmod").fit([[1]], [1])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "superlu"
    assert "[cholmod] extra" in done.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"sparse": True, "solver": "qr"}, "solver must be"), ({"solver": "superlu"}, "sparse=True")],
)
def test_bad_solver_names(options, cause):
    with pytest.raises(ValueError, match=cause):
        ab.NormalRegressor(**options).fit([[1]], [1])
