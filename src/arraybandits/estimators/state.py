"""An estimator's state: where it lives, how it is copied and saved, and its random stream."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from arraybandits.backend.protocols import Backend
from arraybandits.backend.registry import backend_of, destination, get_backend
from arraybandits.backend.stateful import Stateful
from arraybandits.backend.stream import Stream
from arraybandits.backend.trees import check_header, header, to_host
from arraybandits.inputs import parameters
from arraybandits.inputs.columns import Columns


class State(NamedTuple):
    """All that a model has learned. An update builds a new one and swaps it in."""

    backend: Backend
    columns: Columns
    posterior: Any
    #: Plain values that belong to one kind of model.
    extra: Any = None
    #: Grows with every decay. Models can be merged only at the same age.
    age: float = 0.0
    #: What feature-wise forgetting has left of each coordinate's prior.
    wear: Any = None


class Holder(Stateful, BaseEstimator):  # type: ignore[misc]
    """The part of an estimator that holds its state."""

    learning_rate: float
    forgetting: Any
    dtype: Any
    random_state: Any

    _state: State | None = None
    # Where `to` has put a model that is not yet fitted.
    _home: Backend | None = None
    _stream: Stream | None = None
    _revision: object = None

    def _set_options(
        self, learning_rate: float, forgetting: Any, dtype: Any, random_state: Any
    ) -> None:
        self.learning_rate = learning_rate
        self.forgetting = forgetting
        self.dtype = dtype
        self.random_state = random_state

    @abstractmethod
    def _export_posterior(self, posterior: Any) -> dict[str, Any]: ...

    @abstractmethod
    def _restore_posterior(self, saved: dict[str, Any], backend: Backend) -> Any: ...

    def _meaning(self, state: State | None) -> dict[str, Any]:
        """The settings that give a state its meaning: those of this one, or of the next fit."""
        return {}

    def __setattr__(self, name: str, value: Any) -> None:
        # Agents cache what they know of a model for as long as its revision is the same.
        object.__setattr__(self, name, value)
        self.__dict__["_revision"] = object()

    def to(self, target: Any, device: Any = None) -> Self:
        """Move the model in place, and return it.

        Parameters
        ----------
        target
            A backend's name (``"numpy"``, ``"torch"``), a torch device (``"cuda:0"``), or an
            array whose backend and device to take.
        device : optional
            The device, when ``target`` names a backend.
        """
        with self._lock:
            state = self._state
            dtype = state.backend.dtype_name if state else parameters.dtype_name(self.dtype)
            backend = destination(target, device, dtype)
            if state is None:
                self._home = backend
            else:
                self._state = self._moved(backend)
        return self

    def _moved(self, backend: Backend) -> State:
        with self._lock:
            state = self._fitted()
            if backend is state.backend:
                return state
            return self._restore(to_host(self._export(state)), backend)

    @property
    def n_features_(self) -> int:
        """The number of columns of X."""
        return self._fitted().columns.width

    n_features_in_ = n_features_

    @property
    def feature_names_in_(self) -> Any:
        """The column names, if the model was fitted with a data frame that has text names."""
        names = self._fitted().columns.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the model was not fitted with named columns")
        return np.array(names, dtype=object)

    def _backend_for(self, X: Any) -> Backend:
        """Where a posterior that starts from the prior belongs."""
        dtype = parameters.dtype_name(self.dtype)
        home = self._bound()
        return get_backend(home.name, home.device_name, dtype) if home else backend_of(X, dtype)

    def _bound(self) -> Backend | None:
        return self._state.backend if self._state else self._home

    def _backend_for_reading(self, X: Any) -> Backend:
        return self._state.backend if self._state else self._backend_for(X)

    def _fitted(self) -> State:
        if self._state is None:
            raise NotFittedError(f"this {type(self).__name__} has not been fitted yet")
        return self._state

    def _rng(self, backend: Backend) -> Any:
        source = self.random_state
        return (source if isinstance(source, Stream) else self._own_stream()).on(backend)

    def _own_stream(self) -> Stream:
        source, stream = self.random_state, self._stream
        if stream is None or (stream.seed is not source and stream.seed != source):
            stream = self._stream = Stream(source)
        return stream

    def _export(self, state: State) -> dict[str, Any]:
        with state.backend.scope():
            posterior = self._export_posterior(state.posterior)
        plain = {"columns": state.columns._asdict(), "extra": state.extra, "age": state.age}
        return plain | {"posterior": posterior, "wear": state.wear}

    def _restore(self, saved: dict[str, Any], backend: Backend) -> State:
        with backend.scope():
            posterior = self._restore_posterior(saved["posterior"], backend)
        return State(
            backend,
            Columns(**saved["columns"]),
            posterior,
            saved["extra"],
            saved["age"],
            saved["wear"],
        )

    def _saved(self) -> dict[str, Any]:
        stream = self.random_state if isinstance(self.random_state, Stream) else self._own_stream()
        return self._saved_without_stream() | {"stream": stream.export()}

    def _saved_without_stream(self) -> dict[str, Any]:
        home = self._bound()
        place = home and (home.name, home.device_name, home.dtype_name)
        return header(self) | {"place": place, "state": self._state and self._export(self._state)}

    def _adopt(self, saved: dict[str, Any], place: Backend | None, checked: bool) -> None:
        stream = Stream.restore(saved["stream"])
        home, state = self._revived(saved, place, checked)
        seeded = {} if stream.seed is None else {"random_state": stream.seed, "_stream": stream}
        self.__dict__.update(seeded, _home=home, _state=state, _revision=object())

    def _revived(
        self, saved: dict[str, Any], place: Backend | None, checked: bool
    ) -> tuple[Backend | None, State | None]:
        check_header(saved, self)
        if saved["place"] is not None:
            name, device, dtype = saved["place"]
            place = get_backend(
                *((place.name, place.device_name) if place else (name, device)),
                parameters.dtype_name(dtype),
            )
        if not (place and saved["state"]):
            return place, None
        state = self._restore(saved["state"], place)
        found = self._meaning(state)
        if checked and found not in (self._meaning(None), self._meaning(self._state)):
            raise ValueError(f"the state has {found}, but this model has {self._meaning(None)}")
        return place, state

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            contents = super().__getstate__()
            contents.pop("_revision", None)
            home = self._bound()
            contents["_home"] = home and (home.name, home.device_name, home.dtype_name)
            contents["_state"] = self._state and self._export(self._state)
            return contents

    def __setstate__(self, contents: dict[str, Any]) -> None:
        self.__dict__.update(contents)
        self._home = contents["_home"] and get_backend(*contents["_home"])
        if self._home is not None and contents["_state"] is not None:
            self._state = self._restore(contents["_state"], self._home)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None
