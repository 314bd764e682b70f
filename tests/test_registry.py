"""Backends are chosen by array type, and imported only when used."""

import subprocess
import sys

import numpy as np
import pytest

import arraybandits as ab
from arraybandits.backend.registry import backend_of


def run(program):
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )


@pytest.mark.only("dense")
def test_numpy_work_never_imports_torch(on):
    program = """
import sys, arraybandits
arraybandits.BayesianGLM(random_state=0).fit([[1]], [1]).sample([[1]])
print("torch" in sys.modules)
"""
    assert run(program).stdout.strip() == "False"


def test_a_missing_backend_says_how_to_install_it():
    program = """
import arraybandits, sys
sys.modules["torch"] = None
try:
    arraybandits.NormalRegressor().to("torch")
except arraybandits.BackendError as error:
    print(error)
"""
    assert "[torch] extra" in run(program).stdout


def test_registration_is_checked():
    with pytest.raises(TypeError, match="subclass of Backend"):
        ab.register_backend(object)
    with pytest.raises(ValueError, match="already registered"):
        ab.register_backend(type("Second", (ab.Backend,), {"name": "numpy"}))


@pytest.mark.only("dense")
@pytest.mark.parametrize("size", [1, 127, 128, 300, 2100])
def test_factors_solve_with_the_cholesky_factor(on, rng, size):
    rows = rng.normal(size=(size + 3, size))
    matrix, backend = rows.T @ rows + np.eye(size), backend_of(on(rows), "float64")
    lower = backend.cholesky(backend.gram(on(rows)) + backend.eye(size))
    expected = np.linalg.cholesky(matrix)
    on.close(lower, expected, atol=1e-10)
    for right in (rows[0], rows[:3]):
        on.close(
            backend.factor(lower).whiten(on(right)),
            np.linalg.solve(expected, right.T).T,
            atol=1e-10,
        )
        on.close(
            backend.factor(lower).unwhiten(on(right)),
            np.linalg.solve(expected.T, right.T).T,
            atol=1e-10,
        )


@pytest.mark.only("dense")
def test_cholesky_is_backward_stable_on_a_nearly_singular_matrix(on, rng):
    rows = rng.normal(size=(60, 300))
    matrix = rows.T @ rows + 1e-8 * np.eye(300)
    lower = on.host(backend_of(on(rows), "float64").cholesky(on(matrix)))
    assert np.abs(lower @ lower.T - matrix).max() < 1e-14 * matrix.max()


@pytest.mark.only("strict")
def test_another_device_is_refused_by_name(on):
    model = ab.NormalRegressor().fit(on([[1]]), on([1]))
    with pytest.raises(ab.BackendError, match=r"CPU_DEVICE.*device1"):
        model.predict(on.xp.asarray([[1.0]]))
