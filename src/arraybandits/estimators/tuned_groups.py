"""Grouped models that learn one prior from all their groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from arraybandits.backend.protocols import Backend
from arraybandits.estimators.batches import Batches
from arraybandits.estimators.dirichlet import DirichletClassifier
from arraybandits.estimators.gamma import GammaRegressor
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.estimators.state import State
from arraybandits.inference.forgetting import UniformRule
from arraybandits.inference.pooled_prior import (
    Evidence,
    best_prior,
    dirichlet_evidence,
    gamma_evidence,
)
from arraybandits.inputs import parameters
from arraybandits.inputs.columns import row_count
from arraybandits.posteriors.groups import GroupTable


class TunedGroupedModel(GroupedModel):
    """Each row of its table ends in a hidden column: what decay has left of the prior in it.

    Its ``extra`` is the plain model's, the rows seen in all, and those at the last tuning.
    """

    hyperprior_strength: float
    n_eb_iter: int
    eb_tol: float

    _evidence: Evidence
    _hidden = (1.0,)

    @property
    def log_evidence_(self) -> float:
        """The log marginal likelihood of all groups' data, at ``prior_``.

        For counts, it leaves out the terms that depend on the data alone, such as log y!.
        """
        with self._lock, (state := self._fitted()).backend.scope():
            prior, _, statistics = _taken_apart(state.posterior)
            return self._evidence(prior, statistics)[0]

    def _prior(self) -> tuple[list[float], Any]:
        prior, extra = super()._prior()  # type: ignore[safe-super]  # The plain model's.
        return prior, (*extra, 0, 0)

    def _learn(self, state: State | None, backend: Backend, X: Any, *data: Any) -> State:
        learned = super()._learn(state, backend, X, *data)
        *plain, n_rows, n_tuned = learned.extra
        n_rows += row_count(X)
        learned = learned._replace(extra=(*plain, n_rows, n_tuned))
        # A tuning visits every group, so it waits for rows in proportion to them.
        due = min(n_tuned / 2, 1000 + learned.posterior.size)
        return self._tuned(learned) if n_rows - n_tuned >= due else learned

    def _learn_batches(self, batches: Batches) -> State:
        state = super()._learn_batches(batches)
        with state.backend.scope():
            return self._tuned(state)

    def _tuned(self, state: State) -> State:
        strength = parameters.non_negative(self.hyperprior_strength, "hyperprior_strength")
        settings = (
            parameters.count(self.n_eb_iter, "n_eb_iter"),
            parameters.non_negative(self.eb_tol, "eb_tol"),
        )
        table: GroupTable = state.posterior
        state = state._replace(extra=(*state.extra[:-1], state.extra[-2]))
        prior, shares, statistics = _taken_apart(table)
        if np.count_nonzero(statistics.sum(axis=1) > 1e3 * state.backend.eps * prior.sum()) < 2:
            return state  # One group's prior would only count its data twice.
        prior = best_prior(self._evidence, statistics, self._prior()[0], strength, *settings)
        rows = np.maximum(statistics + shares * prior, state.backend.tiny)
        values = state.backend.asarray(np.block([[prior, 1.0], [rows, shares]]))
        return state._replace(posterior=table.with_values(values))

    def _merge(self, *args: Any) -> Any:
        raise ValueError(f"cannot merge {type(self).__name__}s, as each has tuned its own prior")


def _taken_apart(table: GroupTable) -> tuple[Any, Any, Any]:
    """The prior, a column of its share in each group, and each group's statistics, on the host."""
    values = table.backend.to_numpy(table.snapshot()).astype(np.float64)
    prior, shares = values[0, :-1], values[1:, -1:]
    return prior, shares, np.maximum(values[1:, :-1] - shares * prior, 0.0)


class EmpiricalBayesDirichletClassifier(TunedGroupedModel, DirichletClassifier):
    """A :class:`DirichletClassifier` whose prior, ``prior_``, is fitted to all its groups.

    New and small groups then borrow strength from the others (Minka 2000). ``fit`` tunes the
    prior, and ``partial_fit`` keeps tuning now and then, once there are two groups.

    Parameters
    ----------
    alphas : mapping from class label to float
        Where tuning starts.
    hyperprior_strength : float
        The precision of a normal prior on the logarithm of each parameter, about the start.
        It keeps them sane on little data; zero maximises the evidence alone.
    n_eb_iter : int
        The most steps of one tuning.
    eb_tol : float
        Stop when the evidence's slope in each log parameter is below this.
    """

    _evidence = staticmethod(dirichlet_evidence)

    def __init__(
        self,
        alphas: Mapping[Any, float],
        *,
        hyperprior_strength: float = 0.1,
        n_eb_iter: int = 100,
        eb_tol: float = 1e-4,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self.hyperprior_strength = hyperprior_strength
        self.n_eb_iter = n_eb_iter
        self.eb_tol = eb_tol
        self._set_options(learning_rate, forgetting, dtype, random_state)


class EmpiricalBayesGammaRegressor(TunedGroupedModel, GammaRegressor):
    """A :class:`GammaRegressor` whose prior, ``prior_``, is fitted to all its groups.

    ``alpha`` and ``beta`` are where tuning starts. The other parameters are those of
    :class:`EmpiricalBayesDirichletClassifier`.
    """

    _evidence = staticmethod(gamma_evidence)

    def __init__(
        self,
        alpha: float,
        beta: float,
        *,
        hyperprior_strength: float = 0.1,
        n_eb_iter: int = 100,
        eb_tol: float = 1e-4,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.hyperprior_strength = hyperprior_strength
        self.n_eb_iter = n_eb_iter
        self.eb_tol = eb_tol
        self._set_options(learning_rate, forgetting, dtype, random_state)
