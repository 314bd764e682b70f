"""Rows that describe a context together with an arm, for a learner that all arms share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from arraybandits.backend.registry import backend_of
from arraybandits.inputs.columns import row_count
from arraybandits.inputs.tables import take_rows, with_column


class ArmFeaturizer(ABC):
    """Subclass this to write a featurizer."""

    @abstractmethod
    def transform(self, X: Any, *, action_tokens: Sequence[Any]) -> Any:
        """A row for each arm and context: all contexts for the first arm, then the next.

        An agent passes all its tokens. If it gains or loses arms, the rows of the others must
        stay as they were, so encode an arm by its token and not by its position.
        """


class ArmColumnFeaturizer(ArmFeaturizer):
    """Append the action token as a last column.

    Follow it with an encoder in a ``LearnerPipeline``, unless the tokens are quantities.

    Parameters
    ----------
    column_name : str
        The new column's name in a data frame, or its key in rows that are dictionaries.
    """

    def __init__(self, column_name: str = "arm_token") -> None:
        self.column_name = column_name

    def transform(self, X: Any, *, action_tokens: Sequence[Any]) -> Any:
        n_contexts, n_arms = row_count(X), len(action_tokens)
        repeated = take_rows(X, np.tile(np.arange(n_contexts), n_arms))
        return with_column(
            repeated, self.column_name, action_tokens, np.arange(n_arms).repeat(n_contexts)
        )


class FunctionArmFeaturizer(ArmFeaturizer):
    """Build the rows with a function.

    Parameters
    ----------
    func : callable
        ``func(X, action_tokens)`` returns an array of shape ``(contexts, features, arms)``, or
        a table (which may be sparse) in the order of :meth:`ArmFeaturizer.transform`.
    """

    def __init__(self, func: Callable[[Any, Sequence[Any]], Any]) -> None:
        self.func = func

    def transform(self, X: Any, *, action_tokens: Sequence[Any]) -> Any:
        rows = self.func(X, action_tokens)
        if len(getattr(rows, "shape", ())) != 3:
            return rows
        n_contexts, width, n_arms = rows.shape
        if (n_contexts, n_arms) != (row_count(X), len(action_tokens)):
            raise ValueError(
                f"func must return shape ({row_count(X)}, features, {len(action_tokens)}), "
                f"not {tuple(rows.shape)}"
            )
        xp = backend_of(rows, "float64").xp
        return xp.reshape(xp.permute_dims(rows, (2, 0, 1)), (n_arms * n_contexts, width))
