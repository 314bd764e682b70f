"""Estimators and agents as parts of a PyTorch module."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import torch

from arraybandits.agents.base import BaseAgent
from arraybandits.agents.pipelines import unwrapped


class BayesianHead(torch.nn.Module):
    """An estimator as the last layer of a network.

    It follows its parent's ``to(device)``, keeps its own dtype under ``half()`` and the like,
    and is part of the parent's ``state_dict()``. It has no parameters for an optimiser:
    gradients pass through it to the features.

    Parameters
    ----------
    estimator : estimator or agent
        Moved to torch in place. For an agent, ``forward`` is ``pull_indices``.
    """

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator = estimator
        self._decides = isinstance(unwrapped(estimator), BaseAgent)
        if getattr(unwrapped(estimator)._bound(), "name", None) != "torch":
            estimator.to("torch")

    def forward(self, *X: torch.Tensor, **options: Any) -> Any:
        """The estimator's ``predict``."""
        if self._decides:
            return self.estimator.pull_indices(*X, **options)
        return self.estimator.predict(*X, **options)

    def sample(self, X: torch.Tensor, size: int = 1, **options: Any) -> Any:
        return self.estimator.sample(X, size, **options)

    def fit(self, X: torch.Tensor, y: Any, sample_weight: Any = None, **options: Any) -> Self:
        self.estimator.fit(X, y, sample_weight, **options)
        return self

    def partial_fit(
        self, X: torch.Tensor, y: Any, sample_weight: Any = None, **options: Any
    ) -> Self:
        self.estimator.partial_fit(X, y, sample_weight, **options)
        return self

    def fit_batches(self, batches: Iterable[Any], **options: Any) -> Self:
        """The estimator's ``fit_batches``, with gradients off."""
        with torch.no_grad():
            self.estimator.fit_batches(batches, **options)
        return self

    def extra_repr(self) -> str:
        return repr(self.estimator)

    def get_extra_state(self) -> Any:
        return self.estimator.state_dict()

    def set_extra_state(self, state: Any) -> None:
        self.estimator.load_state_dict(state)

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        # All of a module's moves and casts come through here. Follow only the move.
        probe = torch.empty(0, device=unwrapped(self.estimator)._bound().device)
        if (device := fn(probe).device) != probe.device:
            self.estimator.to("torch", device)
        return self
