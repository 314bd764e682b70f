"""Class probabilities for each group."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from arraybandits.backend.protocols import Array
from arraybandits.backend.registry import backend_of
from arraybandits.estimators.grouped import GroupedModel
from arraybandits.estimators.state import State
from arraybandits.inference.forgetting import UniformRule
from arraybandits.inputs.arrays import on_host
from arraybandits.inputs.keys import Keys, factorize, host_values
from arraybandits.inputs.parameters import positive
from arraybandits.inputs.tables import exact_array
from arraybandits.inputs.targets import one_per_row
from arraybandits.posteriors.marginals import Dirichlet


class DirichletClassifier(ClassifierMixin, GroupedModel):  # type: ignore[misc]
    """A Dirichlet posterior over the classes, for each value of the first column of X.

    ``sample`` and ``sample_marginal`` draw class probabilities, in shape
    ``(size, n_rows, n_classes)``.

    Parameters
    ----------
    alphas : mapping from class label to float
        The prior concentration of each class. ``classes_`` and all class columns keep this order.
    learning_rate : float in (0, 1]
        The default rate of :meth:`decay`.
    forgetting : forgetting rule, optional
        Applied as part of each update.
    dtype : float64 or float32
        The type in which the posterior is kept.
    random_state : None, int, or a NumPy or torch generator
        The source of the draws.

    Examples
    --------
    >>> model = DirichletClassifier({"click": 1, "skip": 1})
    >>> model.fit([["ad"]] * 3, ["click", "skip", "skip"]).known_alphas_["ad"]
    array([2., 3.])
    """

    _family = Dirichlet

    def __init__(
        self,
        alphas: Mapping[Any, float],
        *,
        learning_rate: float = 1.0,
        forgetting: UniformRule | None = None,
        dtype: Any = "float64",
        random_state: Any = None,
    ) -> None:
        self.alphas = alphas
        self._set_options(learning_rate, forgetting, dtype, random_state)

    @property
    def classes_(self) -> Any:
        """The class labels, as a NumPy array in the order of ``alphas``."""
        return exact_array(self._fitted().extra[0])

    @property
    def n_classes_(self) -> int:
        return len(self._fitted().extra[0])

    @property
    def known_alphas_(self) -> Mapping[Any, Array]:
        """Each group's concentrations, by key."""
        return self._groups()

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Update the posterior with more rows: all of them or, on an error, none.

        scikit-learn passes ``classes``. They are not needed, but must be among ``alphas``.
        """
        if classes is not None and (
            unknown := set(np.asarray(on_host(classes), object)) - {*self.alphas}
        ):
            raise ValueError(f"classes has {unknown}, which alphas lacks")
        return super().partial_fit(X, y, sample_weight)

    def predict_proba(self, X: Any, return_std: bool = False) -> Array:
        """The posterior mean of the class probabilities, of shape ``(n_rows, n_classes)``.

        Their standard deviations, and the bounds of ``predict_interval``, have that shape too.
        """
        return super().predict(X, return_std)

    def predict(self, X: Any, return_std: bool = False) -> Array:
        """The most probable class of each row. Text labels come as a NumPy array.

        With ``return_std``, also return the standard deviation of each class's probability.
        """
        with self._lock:
            backend, labels = self._backend_for_reading(X), exact_array(self._classes())
            probabilities, deviations = (
                self.predict_proba(X, True) if return_std else (self.predict_proba(X), None)
            )
        xp, best = backend.xp, backend.xp.argmax(probabilities, axis=-1)
        if labels.dtype.kind in "fib":
            chosen = backend.take(
                xp.asarray(labels, device=backend.device), xp.reshape(best, (-1,))
            )
            chosen = xp.reshape(chosen, best.shape)
        else:
            chosen = labels[backend.to_numpy(best)]
        return (chosen, deviations) if return_std else chosen

    def _classes(self) -> list[Any]:
        return list((self._state.extra if self._state else self._prior()[1])[0])

    def _as_rewards(self, function: Any) -> Callable[[Array], Array]:
        if function is not None:
            return super()._as_rewards(function)
        values = exact_array(self._classes())
        if values.dtype.kind not in "fiub":
            raise ValueError("these classes are not numbers, so a reward_function is needed")

        def expected_value(draws: Array) -> Array:
            backend = backend_of(draws, "float64")
            return backend.cast(draws) @ backend.asarray(values.astype(float))

        return expected_value

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of ``predict``."""
        predicted = on_host(self.predict(X))
        labels = one_per_row(np.asarray(on_host(y), dtype=object), len(predicted), "y")
        return float(np.average(predicted == labels, weights=on_host(sample_weight)))

    def _meaning(self, state: State | None) -> dict[str, Any]:
        return {"classes": tuple(state.extra[0] if state else self.alphas)}

    def _prior(self) -> tuple[list[float], Any]:
        if not isinstance(self.alphas, Mapping) or not self.alphas:
            raise ValueError(f"alphas must map each class to a number, not be {self.alphas!r}")
        prior = [positive(alpha, f"alphas[{label!r}]") for label, alpha in self.alphas.items()]
        labels = np.fromiter(self.alphas, object, len(prior))
        return prior, (factorize(labels, "the classes in alphas").distinct,)

    def _statistics(
        self, state: State, keys: Keys, y: Any, weights: Array, exposure: Array | None
    ) -> Array:
        backend, classes = state.backend, state.extra[0]
        labels = factorize(one_per_row(host_values(y, backend, "y"), len(keys.positions), "y"), "y")
        column = dict(zip(classes, range(len(classes)), strict=True))
        try:
            columns = [column[label] for label in labels.distinct]
        except KeyError as error:
            hint = "; a continuous target needs a regressor" if labels.fraction_type else ""
            raise ValueError(
                f"y has {error.args[0]!r}, which is not one of the classes {classes}{hint}"
            ) from None
        if len(keys.positions) == 1:
            counts = backend.zeros(1, len(classes))
            counts[0, columns[0]] = weights[0]
            return counts
        cells = backend.indices(keys.positions * len(classes) + np.take(columns, labels.positions))
        counts = backend.scatter_add(cells, weights, len(keys.distinct) * len(classes))
        return backend.xp.reshape(counts, (-1, len(classes)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # It looks at one column only.
        return tags
