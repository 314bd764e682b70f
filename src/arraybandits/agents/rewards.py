"""From the outcomes of a team of arms to their rewards."""

from typing import Any

from arraybandits.agents.arm import Arm, call_with_contexts, class_values
from arraybandits.agents.roster import Team
from arraybandits.agents.views import View, to_backend
from arraybandits.backend.protocols import Array, Backend
from arraybandits.posteriors.marginals import Dirichlet, Gamma


def rewards(team: Team, outcomes: Array, X: Any, backend: Backend) -> Array:
    """Draws × contexts × arms, with no axis of classes."""
    if not team.has_reward_functions:
        return _plain(team, outcomes, backend) if outcomes.ndim > 3 else outcomes
    columns = [_of_arm(arm, outcomes[:, :, i, ...], X, backend) for i, arm in enumerate(team.arms)]
    return backend.xp.stack(columns, axis=2)


def _plain(team: Team, by_class: Array, backend: Backend) -> Array:
    return by_class @ backend.asarray(team.class_values)


def _of_arm(arm: Arm, outcomes: Array, X: Any, backend: Backend) -> Array:
    if arm.reward_function is None:
        return outcomes @ backend.asarray(class_values(arm)) if outcomes.ndim > 2 else outcomes
    values = to_backend(call_with_contexts(arm.reward_function, X, outcomes), backend)
    if values.shape != outcomes.shape[:2]:
        raise ValueError(
            f"the reward function of arm {arm.action_token!r} must return shape "
            f"{tuple(outcomes.shape[:2])} (draws, contexts), not {tuple(values.shape)}"
        )
    return values


def exact_mean(team: Team, view: View) -> Array | None:
    if team.has_reward_functions or view.marginals is None:
        return None
    mean = view.arranged(view.marginals.mean())
    return _plain(team, mean, view.backend) if mean.ndim > 2 else mean


def exact_quantile(team: Team, view: View, level: float) -> Array | None:
    if team.has_reward_functions or (marginals := view.marginals) is None:
        return None
    if isinstance(marginals, Dirichlet | Gamma) and view.backend.is_accelerator:
        return None  # Their inverse distribution functions exist only on the host.
    if not isinstance(marginals, Dirichlet):
        return view.arranged(marginals.quantile(level))
    if len(values := team.class_values) != 2:
        return None
    low, high = sorted(values)
    return low + (high - low) * view.arranged(marginals.quantile(level))[..., values.index(high)]
