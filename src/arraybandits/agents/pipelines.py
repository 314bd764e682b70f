"""Transformers in front of a learner or an agent."""

import inspect
from collections.abc import Sequence
from typing import Any


class _Pipeline:
    """Applies its steps to X, and passes every other attribute through."""

    _TAKE_CONTEXTS: tuple[str, ...]

    def __init__(self, steps: Sequence[tuple[str, Any]], last: Any) -> None:
        self._steps, self._last = tuple(steps), last
        if len(self.named_steps) != len(self.steps):
            raise ValueError(f"step names must be unique, not {[name for name, _ in self.steps]}")
        for name, step in self.steps:
            if not hasattr(step, "transform"):
                raise ValueError(f"step {name!r} has no transform method")

    @property
    def steps(self) -> list[tuple[str, Any]]:
        return list(self._steps)

    @property
    def named_steps(self) -> dict[str, Any]:
        return dict(self.steps)

    def transform(self, X: Any) -> Any:
        """X after all the steps."""
        for _, step in self._steps:
            X = step.transform(X)
        return X

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        attribute = getattr(self._last, name)
        if not callable(attribute):
            return attribute

        def call(*args: Any, **kwargs: Any) -> Any:
            if name in self._TAKE_CONTEXTS:
                if args and is_table(args[0]):
                    args = self.transform(args[0]), *args[1:]
                elif is_table(kwargs.get("X")):
                    kwargs["X"] = self.transform(kwargs["X"])
            elif name == "fit_batches":
                before = kwargs.get("transform") or (lambda X: X)
                kwargs["transform"] = lambda X: self.transform(before(X))
            result = attribute(*args, **kwargs)
            return self if result is self._last else result

        if inspect.ismethod(attribute) or isinstance(self._last, _Pipeline):
            return call
        return attribute

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif hasattr(type(self), name):
            raise AttributeError(f"{name} cannot be changed; build a new pipeline")
        else:
            setattr(self._last, name, value)


class LearnerPipeline(_Pipeline):
    """A learner that sees its rows through some transformers.

    It has the learner's methods and attributes.

    Parameters
    ----------
    steps : list of (name, transformer)
        Stateless or already fitted: only their ``transform`` is called, because features
        that changed their meaning would spoil what has been learned.
    learner : estimator
    """

    _TAKE_CONTEXTS = (
        *("fit", "partial_fit", "decay", "score"),
        *("predict", "predict_proba", "sample", "sample_marginal"),
        *("predict_interval", "probability_best", "expected_loss"),
    )

    def __init__(self, steps: Sequence[tuple[str, Any]], learner: Any) -> None:
        super().__init__(steps, learner)

    @property
    def learner(self) -> Any:
        return self._last


class AgentPipeline(_Pipeline):
    """An agent that sees its contexts through some transformers.

    It has the agent's methods and attributes.

    Parameters
    ----------
    steps : list of (name, transformer)
        Stateless or already fitted: only their ``transform`` is called.
    final_agent : ContextualAgent or LipschitzContextualAgent
    """

    _TAKE_CONTEXTS = (
        *("pull", "pull_indices", "action_probabilities", "update", "decay"),
        *("probability_best", "expected_loss", "sample"),
    )

    def __init__(self, steps: Sequence[tuple[str, Any]], final_agent: Any) -> None:
        if not getattr(final_agent, "contextual", False):
            raise ValueError(f"final_agent must take contexts, and {final_agent!r} does not")
        super().__init__(steps, final_agent)

    @property
    def final_agent(self) -> Any:
        return self._last


def is_table(value: object) -> bool:
    return hasattr(value, "shape") or hasattr(value, "__len__")


def innermost(learner: Any) -> Any:
    """The learner at the end of any pipelines."""
    while type(learner) is LearnerPipeline:
        learner = learner.learner
    return learner


def transformers(learner: Any) -> list[Any]:
    if not isinstance(learner, _Pipeline):
        return []
    return [*learner.named_steps.values(), *transformers(learner._last)]


def as_seen_by_innermost(learner: Any, X: Any) -> Any:
    while type(learner) is LearnerPipeline:
        learner, X = learner.learner, learner.transform(X)
    return X


def unwrapped(obj: Any) -> Any:
    """The estimator or agent at the end of any pipelines."""
    while isinstance(obj, _Pipeline):
        obj = obj._last
    return obj
