"""The width and column names that a model was fitted with."""

from typing import Any, NamedTuple, NoReturn


def not_a_table(shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        f"X must be 2-dimensional (rows by features), but has shape {tuple(shape)}. Reshape your "
        "data with X.reshape(1, -1) for one row, or X.reshape(-1, 1) for one feature."
    )


def no_rows() -> NoReturn:
    raise ValueError("X has 0 sample(s), but at least one row is needed")


def row_count(table: Any, name: str = "X") -> int:
    try:
        return int(table.shape[0] if hasattr(table, "shape") else len(table))
    except (TypeError, IndexError):
        raise ValueError(f"{name} must have rows, not be {table!r}") from None


class Columns(NamedTuple):
    width: int
    #: None unless the model was fitted with a data frame.
    names: tuple[Any, ...] | None

    @classmethod
    def of(cls, X: Any, shape: tuple[int, ...]) -> "Columns":
        if len(shape) != 2:
            raise not_a_table(shape)
        if shape[1] == 0:
            raise ValueError(
                f"X has 0 feature(s) (shape={tuple(shape)}) while a minimum of 1 is required."
            )
        return cls(shape[1], tuple(X.columns) if hasattr(X, "columns") else None)

    def check(self, X: Any, shape: tuple[int, ...], model: object) -> None:
        if len(shape) != 2:
            raise not_a_table(shape)
        if self.names is not None and hasattr(X, "columns"):
            self._check_names(self.names, tuple(X.columns))
        if shape[1] != self.width:
            raise ValueError(
                f"X has {shape[1]} features, but {type(model).__name__} is expecting "
                f"{self.width} features as input."
            )

    @staticmethod
    def _check_names(expected: tuple[Any, ...], found: tuple[Any, ...]) -> None:
        if found == expected:
            return
        new = sorted(set(found) - set(expected), key=str)[:5]
        missing = sorted(set(expected) - set(found), key=str)[:5]
        problem = f"new: {new}; missing: {missing}" if new or missing else "the order differs"
        raise ValueError(f"The feature names should match those seen during fit ({problem}).")
