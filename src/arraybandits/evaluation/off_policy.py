"""The value of one policy, estimated from the logs of another."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from arraybandits.agents.tokens import by_token, positions_of
from arraybandits.inputs.arrays import host_numbers, on_host

_Z = float(ndtri(0.975))


class OffPolicyValue(NamedTuple):
    """An estimate of a policy's mean reward."""

    value: float
    #: A 95% confidence interval.
    interval: tuple[float, float]
    #: How many rows of the policy's own would be as informative. Below a few hundred, doubt it.
    effective_sample_size: float


def off_policy_value(
    actions: Any,
    rewards: Any,
    propensities: Any,
    target: Any,
    *,
    method: Literal["snips", "ips", "dr"] = "snips",
    predictions: Any = None,
    tokens: Sequence[Any] | None = None,
    reward_range: tuple[float, float] | None = None,
) -> OffPolicyValue:
    """Estimate the mean reward that a policy would have earned in the logged contexts.

    The logging policy must have given a chance to every arm that the target can choose, and
    the target and the predictions must not have been fitted to these rows.

    Parameters
    ----------
    actions : vector
        The arm that was logged in each row: its column in ``target``, or its token.
    rewards : vector
    propensities : vector in (0, 1]
        The chance with which the logging policy chose that arm.
    target : contexts × arms
        The chances under the policy to judge, as from ``action_probabilities``.
    method : "snips", "ips" or "dr"
        Self-normalised inverse propensity, plain inverse propensity, or doubly robust.
    predictions : contexts × arms
        A model's expected reward of each arm. Only ``"dr"`` takes it, and needs it.
    tokens : sequence, optional
        The token of each column, if ``actions`` holds tokens.
    reward_range : (low, high), optional
        The rewards that are possible. By default, those in the log, or 0 and 1 if it has no
        others. Give it when the largest is so rare that the log may hold none.
    """
    if method not in ("snips", "ips", "dr"):
        raise ValueError(f"method must be 'snips', 'ips' or 'dr', not {method!r}")
    if (method == "dr") != (predictions is not None):
        raise ValueError("method='dr' needs predictions, and the other methods take none")
    target = _chances(by_token(target, tokens, "target"))
    n_rows, n_arms = target.shape
    rewards = _finite(rewards, "rewards", (n_rows,)).astype(np.float64, copy=False)
    propensities = _finite(propensities, "propensities", (n_rows,))
    if not 0.0 < propensities.min() <= propensities.max() <= 1.0:
        row = np.argmax((propensities <= 0) | (propensities > 1))
        raise ValueError(f"propensities must be in (0, 1], but row {row} has {propensities[row]}")
    logged = np.arange(n_rows), _columns(actions, tokens, n_rows, n_arms)
    weights = np.divide(target[logged], propensities, dtype=np.float64)
    total, squares = float(weights.sum()), float(weights @ weights)
    if not 0.0 < squares < math.inf:
        raise ValueError("the target gives no chance to any logged action, or the weights overflow")

    if method == "snips":
        value = float(weights @ rewards) / total
        influence, count = weights * (rewards - value), total
    else:
        terms = weights * rewards
        if method == "dr":
            predictions = _finite(
                by_token(predictions, tokens, "predictions"), "predictions", target.shape
            )
            terms += np.einsum("ij,ij->i", target, predictions) - weights * predictions[logged]
        value = float(terms.mean())
        influence, count = terms - value, n_rows
    size, bounds = total * total / squares, _bounds(rewards, reward_range)
    return OffPolicyValue(value, _interval(value, influence, count, bounds, size, method), size)


def _bounds(rewards: Any, given: tuple[float, float] | None) -> tuple[float, float]:
    low, high = float(rewards.min()), float(rewards.max())
    if given is None:
        return (0.0, 1.0) if {low, high} <= {0.0, 1.0} else (low, high)
    if not -math.inf < given[0] <= low <= high <= given[1] < math.inf:
        raise ValueError(f"reward_range must be finite and hold the rewards, {low:g} to {high:g}")
    return given


def _interval(
    value: float,
    influence: Any,
    count: float,
    bounds: tuple[float, float],
    size: float,
    method: str,
) -> tuple[float, float]:
    """A score interval: each end is judged by the variance that the estimate would have there.

    With rare rewards, the variance rises with the value, so a normal interval is too short
    above, and has no width at all without a click. For plain clicks this is Wilson's interval.
    """
    low, high = bounds
    if low == high:
        return -math.inf, math.inf  # Equal rewards show nothing of what others are possible.
    squared = influence * influence
    variance = float(squared.sum()) / count**2
    # The variance's slope in the value: as seen, and if rewards came on rows of typical weight.
    seen = float(squared @ influence) / count**3 / variance if variance else 0.0
    typical = (low + high - 2.0 * min(max(value, low), high)) / size

    def reach(slope: float) -> float:
        half, shrink = _Z**2 * slope / 2, 1.0 + _Z**2 / size if method == "snips" else 1.0
        return (half + math.sqrt(half * half + _Z**2 * variance * shrink)) / shrink

    return value - reach(-min(seen, typical)), value + reach(max(seen, typical))


def _finite(values: Any, name: str, shape: tuple[int, ...]) -> Any:
    array = host_numbers(on_host(values), name)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape} to match target, not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def _chances(target: Any) -> Any:
    target = host_numbers(on_host(target), "target")
    if target.ndim != 2 or not target.size:
        raise ValueError(f"target must be a table of contexts × arms, not of shape {target.shape}")
    # Loose enough for probabilities that were kept in half precision.
    errors = abs(target @ np.ones(target.shape[1], np.result_type(target, np.float32)) - 1.0)
    if not (errors.max() <= 0.01 and target.min() >= 0):
        row = np.argmax(~(errors <= 0.01) | (target < 0).any(axis=1))
        raise ValueError(
            f"each row of target must be probabilities that sum to 1; row {row} is not"
        )
    return target


def _columns(actions: Any, tokens: Sequence[Any] | None, n_rows: int, n_arms: int) -> Any:
    if tokens is not None:
        positions = {token: position for position, token in enumerate(tokens)}
        if len(positions) != n_arms:
            raise ValueError(f"tokens must name each of the {n_arms} columns of target once")
        actions = positions_of(actions, positions, "actions")
    if np.asarray(actions := on_host(actions)).dtype.kind not in "fiub":
        raise ValueError("actions must be column numbers of target; for tokens, also pass tokens=")
    actions = _finite(actions, "actions", (n_rows,))
    columns = actions.astype(np.intp, copy=False)
    if not 0 <= columns.min() <= columns.max() < n_arms or (
        columns is not actions and (columns != actions).any()
    ):
        raise ValueError(f"actions must be whole numbers from 0 to {n_arms - 1}; or pass tokens=")
    return columns
