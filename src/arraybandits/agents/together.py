"""Updates many arms with small conjugate learners at once, instead of one after another."""

from collections.abc import Sequence
from typing import Any

from arraybandits.estimators.state import State
from arraybandits.inference.batch import Batch
from arraybandits.inference.stacked import condition_each

#: With fewer arms, or wider ones, the separate updates cost no more.
FEWEST, _WIDEST = 6, 48


def proposals(
    learners: Sequence[Any], data: tuple[Any, Any, Any], order: Any, counts: Any
) -> list[State] | None:
    """The learners' next states, or None if they must go one by one.

    They are of one bank, and ``order`` sorts X, y and the weights by learner.
    """
    first = learners[0]
    if len(learners) < FEWEST or not all(x._state for x in learners):
        return None
    noise_precisions = [learner._noise_precision() for learner in learners]
    states: list[State] = [learner._state for learner in learners]
    backend, columns = states[0].backend, states[0].columns
    if (
        None in noise_precisions
        or columns.width > _WIDEST
        or any(s.columns != columns for s in states)
    ):
        return None
    with backend.scope():
        rows, targets, weights, _ = first._read_batch(states[0], backend, *data)[2]
        index = backend.indices(order)
        weights = None if weights is None else backend.take(weights, index)
        batch = Batch(backend.take(rows, index), backend.take(targets, index), weights)
        updates = condition_each(
            [state.posterior for state in states], batch, counts, noise_precisions
        )
    if updates is None:
        return None
    return [
        State(
            backend, columns, update.gaussian, learner._extra_after(state.extra, update), *state[4:]
        )
        for learner, state, update in zip(learners, states, updates, strict=True)
    ]
