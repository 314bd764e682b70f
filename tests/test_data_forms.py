"""Data as users hold it gives the same result as a clean array."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.exceptions import DataConversionWarning

from zoo import belief, every_model, make, rows


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def pandas(array, dtype=None):
    return (pd.DataFrame if array.ndim == 2 else pd.Series)(array, dtype=dtype)


FOLLOWERS = {
    "list": np.ndarray.tolist,
    "pandas": pandas,
    "nullable": lambda array: pandas(array, "Int64"),
    "objects": lambda array: pandas(array, object),
    "polars": lambda array: (pl.DataFrame if array.ndim == 2 else pl.Series)(array),
    "sparse": lambda array: scipy.sparse.coo_matrix(array) if array.ndim == 2 else array.tolist(),
}
NUMPY_VIEWS = {
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "read-only": read_only,
    "big-endian": lambda array: array.astype(">f8"),
    "half": lambda array: array.astype(np.float16),
    "long": lambda array: array.astype(np.longdouble),
    "unmasked": np.ma.array,
}


def assert_same_as_clean(on, kind, convert, prepare=lambda X: X):
    given, clean = make(on, kind).to(on([0])), make(on, kind)
    for n_rows in (30, 1, 3):
        X, y = rows(n_rows)
        data = prepare(X), y, np.ones(n_rows)
        given.partial_fit(*map(convert, data))
        clean.partial_fit(*map(on, data))
    np.testing.assert_allclose(belief(on, given), belief(on, clean), atol=1e-11)
    assert on.host(given.sample(convert(data[0]))).dtype in (np.float64, np.float32)


@every_model
@pytest.mark.parametrize("form", FOLLOWERS)
def test_lists_and_frames(on, kind, form):
    assert_same_as_clean(on, kind, FOLLOWERS[form])


@pytest.mark.only("numpy")
@every_model
@pytest.mark.parametrize("form", NUMPY_VIEWS)
def test_views(on, kind, form):
    assert_same_as_clean(on, kind, NUMPY_VIEWS[form])


@every_model
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_dtypes(on, kind, dtype):
    # 200² overflows a byte.
    largest = 1 if dtype is bool else 200
    assert_same_as_clean(
        on, kind, lambda array: on.array(array, dtype), lambda X: largest * (X > 0)
    )


@pytest.mark.only("numpy")
@every_model
def test_numpy_results_are_float64(on, kind):
    X, y = (part.astype(np.float32) for part in rows(5))
    assert make(on, kind, dtype="float32").fit(X, y).sample(X).dtype == np.float64


@every_model
def test_a_column_of_targets_is_flattened(on, kind):
    X, y = rows(5)
    with pytest.warns(DataConversionWarning):
        model = make(on, kind).fit(on(X), on(y[:, None]))
    np.testing.assert_array_equal(belief(on, model), belief(on, make(on, kind).fit(on(X), on(y))))
