"""Rules that forget the same everywhere, and so need no data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Array
from arraybandits.inference.decay import decay_gaussian, decay_groups, reweighted
from arraybandits.inputs import parameters
from arraybandits.posteriors.gaussian import Gaussian
from arraybandits.posteriors.groups import GroupTable


@dataclass(frozen=True)
class ForgettingRule:
    rate: float

    def __post_init__(self) -> None:
        parameters.rate(self.rate, "rate")


@dataclass(frozen=True)
class ExponentialForgetting(ForgettingRule):
    """Multiply the posterior's strength by ``rate`` before each row, down to the floor of decay.

    Parameters
    ----------
    rate : float in (0, 1]
        The model remembers about ``1 / (1 - rate)`` rows.
    """

    def _age(self, gaussian: Gaussian, factor: float) -> Gaussian:
        return decay_gaussian(gaussian, factor)

    def _age_groups(self, rows: Array, factor: Array | float, table: GroupTable) -> Array:
        return decay_groups(rows, factor, table)


@dataclass(frozen=True)
class StabilizedForgetting(ForgettingRule):
    """Forget towards the prior: Λ ← rate·Λ + (1 − rate)·alpha·I (Kulhavý and Zarrop 1993).

    Uncertainty never grows past the prior's. A linear model keeps its mean. A group's
    parameters, and with them its mean, move towards the prior's.

    Parameters
    ----------
    rate : float in (0, 1]
    alpha : float, optional
        The precision, or the value of each of a group's parameters, to forget towards.
        By default, the model's own prior.
    """

    alpha: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha is not None:
            parameters.positive(self.alpha, "alpha")

    def _age(self, gaussian: Gaussian, factor: float) -> Gaussian:
        if factor == 1.0:
            return gaussian
        base, prior, top_up = gaussian.base, gaussian.base.prior, 1.0 - factor
        if self.alpha is None:
            return reweighted(gaussian, factor, top_up, often=True)
        if prior.precision.ndim == 0:
            return reweighted(gaussian, factor, top_up * self.alpha / float(prior.precision), True)
        if base.size < prior.n_features:
            raise ValueError(
                "on a sparse model with a prior for each feature, StabilizedForgetting forgets "
                "towards that prior; leave out its alpha"
            )
        return reweighted(gaussian, factor, top_up * self.alpha / base.prior_diagonal())

    def _age_groups(self, rows: Array, factor: Array | float, table: GroupTable) -> Array:
        target = table.values[0, :]
        if self.alpha is not None:
            hidden = table.values.shape[1] - table.width
            target = table.backend.asarray([self.alpha] * table.width + [0.0] * hidden)
        return rows * factor + target * (1.0 - factor)


#: The rules that ``decay`` and the grouped models take.
UniformRule = ExponentialForgetting | StabilizedForgetting


def check_rule(rule: Any, where: str, uniform: bool) -> None:
    if uniform and not isinstance(rule, UniformRule):
        raise ValueError(
            f"{where} takes ExponentialForgetting or StabilizedForgetting, not {rule!r}"
        )
    if not isinstance(rule, ForgettingRule):
        raise ValueError(f"forgetting must be a rule such as ExponentialForgetting, not {rule!r}")


def steps_left(groups: Any) -> tuple[Any, Any]:
    """For each row, how many later rows are in its group; and the size of each group."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    left = np.empty_like(groups)
    left[order] = np.repeat(sizes.cumsum(), sizes) - np.arange(1, len(groups) + 1)
    return left, sizes
