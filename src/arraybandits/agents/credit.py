"""Which arm an update is for, when the caller does not say."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arraybandits.agents.arm import Arm
from arraybandits.inputs.arrays import on_host

_SAY_WHICH = "pass arms=, or call select_for_update"


class Decision(NamedTuple):
    """A thread's latest pull or selection."""

    #: The agent's arms at the time, and the positions chosen among them, on any device.
    arms: Sequence[Arm]
    positions: Any
    #: Whether one arm was named for any number of rows.
    for_any_rows: bool
    available: Any = None


def credited(decision: Decision | None, arms: Sequence[Arm], n_rows: int) -> list[int]:
    """The position among today's ``arms`` of each row's arm."""
    if decision is None:
        raise ValueError(f"this thread has not pulled, or its last pull failed; {_SAY_WHICH}")
    given = decision.positions
    positions: list[Any] = given if type(given) is list else on_host(given).tolist()
    if positions and type(positions[0]) is list:
        if len(positions[0]) > 1:
            raise ValueError(f"the last pull chose several arms for each context; {_SAY_WHICH}")
        positions = [best for (best,) in positions]
    if len(positions) != n_rows:
        if not decision.for_any_rows:
            raise ValueError(
                f"the last pull had {len(positions)} contexts, but this update has "
                f"{n_rows} rows; {_SAY_WHICH}"
            )
        positions = positions * n_rows
    if len(decision.arms) in positions:
        raise ValueError("the last pull failed: a context had no available arm, or was not finite")
    if decision.arms is arms:
        return positions
    now = {id(arm): position for position, arm in enumerate(arms)}
    try:
        return [now[id(decision.arms[position])] for position in positions]
    except KeyError:
        gone = next(decision.arms[i] for i in positions if id(decision.arms[i]) not in now)
        raise ValueError(f"arm {gone.action_token!r} has been removed; {_SAY_WHICH}") from None


def still_available(decision: Decision, arms: Sequence[Arm], by_row: bool) -> Any:
    """Which of today's arms the decision could have chosen, or None if all."""
    if decision.for_any_rows and by_row:  # A selection, which says nothing of the others.
        return None
    if decision.available is None and decision.arms is arms:
        return None
    then = {id(arm): position for position, arm in enumerate(decision.arms)}
    mask = (
        np.ones((1, len(then)), bool) if decision.available is None else on_host(decision.available)
    )
    mask = np.pad(mask, ((0, 0), (0, 1)))[:, [then.get(id(arm), -1) for arm in arms]]
    return mask if by_row and len(mask) > 1 else mask[0]
