"""Dense models with far more features than rows never form a p × p matrix."""

import numpy as np
import pytest

import arraybandits as ab
from truth import Ridge, assert_moments, laplace

pytestmark = pytest.mark.only("dense")
WIDTH = 400_000  # A square matrix of this side would take over a terabyte.


def embedded(rng, n_rows, rank=12):
    """Wide rows, their coordinates in a small orthonormal basis, and that basis."""
    basis = np.linalg.qr(rng.normal(size=(WIDTH, rank)))[0].T
    small = rng.normal(size=(n_rows, rank))
    return small @ basis, small, basis


# Wide models promise six digits at the worst scale that they accept.
@pytest.mark.parametrize(("scale", "error"), [(1, 1e-10), (1e6, 1e-6)])
def test_regression(on, rng, scale, error):
    X, small, basis = embedded(rng, 20)
    X, small, y = X * scale, small * scale, rng.normal(size=20)
    model = ab.NormalRegressor(random_state=0).fit(on(X[:19]), on(y[:19]))
    model.partial_fit(on(X[19:]), on(y[19:]))
    truth = Ridge.standard(12).update(small, y)
    on.close(model.predict(on(X)), small @ truth.mean, rtol=0, atol=error)
    covariance = small[:3] @ truth.covariance @ small[:3].T
    assert_moments(on.host(model.sample(on(X[:3]), 4000)), small[:3] @ truth.mean, covariance)
    with pytest.raises(MemoryError, match=r"400,000 × 400,000 .* GB"):
        _ = model.cov_inv_
    model.decay(decay_rate=1e-8)
    on.close(model.predict(on(X)), small @ truth.mean, rtol=0, atol=error)
    variance = np.var(on.host(model.sample_marginal(on(basis[:1]), 20_000)))
    floored = 1e-8 * (truth.precision - np.eye(12)) + 1e-6 * np.eye(12)
    assert variance == pytest.approx(np.linalg.inv(floored)[0, 0], rel=0.05)


def test_glm(on, rng):
    X, small, basis = embedded(rng, 20)
    y = rng.integers(2, size=20) * 1.0
    mode, _ = laplace(small, y, "logit", np.zeros(12), np.eye(12))
    on.close(ab.BayesianGLM().fit(on(X), on(y)).coef_, mode @ basis, atol=1e-12)
