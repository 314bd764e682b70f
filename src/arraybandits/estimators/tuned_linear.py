"""What the linear models that tune their own priors share."""

from abc import abstractmethod
from typing import Any

from arraybandits.backend.protocols import Backend
from arraybandits.estimators.linear import LinearModel
from arraybandits.estimators.state import State
from arraybandits.inference.batch import Batch
from arraybandits.inference.evidence import Tally, tuned
from arraybandits.inputs import parameters
from arraybandits.posteriors.gaussian import Gaussian

# The rounds of an online tuning. The next one carries on from it.
_ONLINE_ROUNDS = 2


def tally_of(extra: Any) -> Tally:
    """The tally in a tuned model's ``extra``."""
    return Tally(*extra[1:])


class TunedLinearModel(LinearModel):
    """Its ``extra`` is the plain model's, followed by a ``Tally``."""

    alpha: Any
    hyperprior_strength: float
    n_eb_iter: int
    eb_tol: float

    _tunes_noise: bool
    _needs_uniform_forgetting = True

    @property
    def alpha_(self) -> Any:
        """The tuned prior precision, less any decay since it was tuned."""
        gaussian: Gaussian = self._fitted().posterior
        precision = gaussian.base.prior.precision * gaussian.prior_share
        return precision[: self.n_features_] if precision.ndim else float(precision)

    @abstractmethod
    def _tuned_after_fit(self, state: State, *data: Any) -> State: ...

    def _learn(self, state: State | None, backend: Backend, *data: Any) -> State:
        learned = super()._learn(state, backend, *data)
        if state is None:
            return self._tuned_after_fit(learned, *data)
        # As often as the precision is folded anyway; and before that, whenever the rows double.
        tally = tally_of(learned.extra)
        due = min(tally.n_tuned, state.posterior.base.row_budget)
        if tally.n_rows - tally.n_tuned >= due:
            return self._tuned(learned, _ONLINE_ROUNDS)
        return learned

    def _tuned(self, state: State, n_iter: int) -> State:
        strength = parameters.non_negative(self.hyperprior_strength, "hyperprior_strength")
        tol = max(parameters.non_negative(self.eb_tol, "eb_tol"), 1e3 * state.backend.eps)
        n_iter = min(n_iter, parameters.count(self.n_eb_iter, "n_eb_iter"))
        tally = tally_of(state.extra)
        if not tally.low < tally.high or not state.posterior.base.size:
            return state  # Constant targets would call for infinite precisions.
        gaussian, tally = tuned(state.posterior, tally, self._tunes_noise, strength, n_iter, tol)
        return state._replace(posterior=gaussian, extra=(state.extra[0], *tally))

    @staticmethod
    def _tallied(extra: Any, batch: Batch, backend: Backend, misfit: float, weight: float) -> Any:
        tally = tally_of(extra)
        low, high = tally.low, tally.high
        if not low < high:
            targets = backend.to_numpy(batch.targets)
            if batch.weights is not None:
                targets = targets[backend.to_numpy(batch.weights) > 0]
            low, high = float(targets.min(initial=low)), float(targets.max(initial=high))
        rows = tally.n_rows + batch.rows.shape[0]
        misfit, weight = tally.misfit + misfit, tally.weight + weight
        return extra[0], *tally._replace(
            misfit=misfit, weight=weight, n_rows=rows, low=low, high=high
        )

    def _decay_extra(self, extra: Any, factor: float) -> Any:
        return extra[0], *tally_of(extra).decayed(factor)

    def _noise_precision(self) -> None:
        return None

    def _can_pool(self) -> bool:
        return False

    def _merge(self, *args: Any) -> Any:
        raise ValueError(f"cannot merge {type(self).__name__}s, as each has tuned its own prior")
