"""Reference answers that share no code with the library."""

import mpmath
import numpy as np
from scipy import optimize, special


class Ridge:
    """The normal-inverse-gamma posterior by dense textbook algebra."""

    def __init__(self, mean, precision, a=1.0, b=1.0):
        self.mean, self.precision = np.array(mean, float), np.array(precision, float)
        self.a, self.b, self.prior_a = a, b, a

    @classmethod
    def standard(cls, width, alpha=1.0, **noise):
        return cls(np.zeros(width), alpha * np.eye(width), **noise)

    def update(self, X, y, weights=None):
        weights = np.ones(len(y)) if weights is None else weights
        precision = self.precision + X.T @ (weights[:, None] * X)
        mean = np.linalg.solve(precision, self.precision @ self.mean + X.T @ (weights * y))
        step = mean - self.mean
        self.a += weights.sum() / 2
        self.b += (weights @ (y - X @ mean) ** 2 + step @ self.precision @ step) / 2
        self.mean, self.precision = mean, precision
        return self

    def decay(self, factor):
        self.precision = self.precision * factor
        factor = max(factor, self.prior_a / self.a)
        self.a, self.b = self.a * factor, self.b * factor

    @property
    def covariance(self):
        return np.linalg.inv(self.precision)


def laplace(X, y, link, mean, precision, weights=None, offset=0.0):
    """The mode and its curvature, by SciPy's trust-region method and a root polish."""
    weights = np.ones(len(y)) if weights is None else weights
    logit = link == "logit"
    response = special.expit if logit else np.exp

    def loss(w):
        eta = X @ w + offset
        cumulant = np.logaddexp(0, eta) if logit else np.exp(eta)
        return weights @ (cumulant - y * eta) + (w - mean) @ precision @ (w - mean) / 2

    def gradient(w):
        return X.T @ (weights * (response(X @ w + offset) - y)) + precision @ (w - mean)

    def hessian(w):
        mu = response(X @ w + offset)
        return precision + X.T @ ((weights * mu * (1 - mu if logit else 1))[:, None] * X)

    near = optimize.minimize(loss, mean, jac=gradient, hess=hessian, method="trust-exact").x
    mode = optimize.root(gradient, near, jac=hessian, tol=1e-14).x
    return mode, hessian(mode)


def exact_ridge(X, y, queries, alpha=1):
    """Weights, and the mean and variance at the queries, in 80-digit arithmetic."""
    with mpmath.workdps(80):
        X, y, queries = (mpmath.matrix(np.asarray(part).tolist()) for part in (X, y, queries))
        covariance = (alpha * mpmath.eye(X.cols) + X.T * X) ** -1
        weights, joint = covariance * X.T * y, queries * covariance * queries.T
        variances = [joint[i, i] for i in range(joint.rows)]
        return [np.array(list(part), float) for part in (weights, queries * weights, variances)]


def glm_data(rng, link, n_rows, width):
    X = rng.normal(size=(n_rows, width))
    eta = X @ rng.normal(size=width) / np.sqrt(width)
    y = rng.logistic(size=n_rows) < eta if link == "logit" else rng.poisson(np.exp(eta / 2))
    return X, y.astype(float)


def assert_moments(draws, mean, covariance):
    """Draws have this mean and covariance, to five standard errors of a Gaussian sample."""
    n_draws, deviations = len(draws), np.sqrt(np.diag(covariance))
    assert np.abs((draws.mean(axis=0) - mean) / deviations).max() < 5 / np.sqrt(n_draws)
    error = (np.cov(draws.T) - covariance) / np.outer(deviations, deviations)
    assert np.abs(error).max() < 5 * np.sqrt(2 / n_draws)
