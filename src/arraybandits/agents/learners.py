"""How agents deal with learners: this library's estimators, and any others."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from arraybandits.estimators.base import Estimator
from arraybandits.estimators.state import State


def is_native(learner: object) -> bool:
    """Whether an agent may work on the learner's state, and skip its public methods."""
    kind: Any = type(learner)
    return _is_native(kind)


@cache
def _is_native(kind: type) -> bool:
    methods = ("sample", "sample_marginal", "partial_fit", "decay")
    return issubclass(kind, Estimator) and all(
        getattr(kind, name).__module__.startswith("arraybandits.") for name in methods
    )


@contextmanager
def locked(learners: Sequence[Estimator]) -> Iterator[None]:
    with ExitStack() as locks:
        for learner in sorted(learners, key=id):  # One order, so no deadlock.
            locks.enter_context(learner._lock)
        yield


def change_all(
    learners: Sequence[Any],
    propose: Callable[[int], State | None],
    change: Callable[[int], object],
) -> None:
    """Change every learner or none.

    A native learner takes the state from ``propose(i)``. Any other is changed in place by
    ``change(i)``, and is put back from a copy if a later one fails.
    """
    if len(learners) == 1:
        if not is_native(learner := learners[0]):
            change(0)
            return
        with learner._lock:
            learner._state = propose(0)
        return
    native = [i for i, learner in enumerate(learners) if is_native(learner)]
    with locked([learners[i] for i in native]):
        proposals = {i: propose(i) for i in native}
        before = [
            {"_state": learner._state} if i in proposals else _copy_of_attributes(learner)
            for i, learner in enumerate(learners)
        ]
        try:
            for i, learner in enumerate(learners):
                if i in proposals:
                    learner._state = proposals[i]
                else:
                    change(i)
        except BaseException:
            for learner, attributes in zip(learners, before, strict=True):
                if not is_native(learner):
                    vars(learner).clear()
                vars(learner).update(attributes)
            raise


def _copy_of_attributes(learner: Any) -> dict[str, Any]:
    shared = {id(source): source for source in [getattr(learner, "random_state", None)]}
    return dict(vars(copy.deepcopy(learner, shared)))
