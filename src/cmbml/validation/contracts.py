"""The pandera contract that every stored array of spectra meets when it is loaded."""

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaError

from cmbml.arrays import Array
from cmbml.errors import InputError


def _schema(shape: tuple[int, ...], dtype: type, *, signed: bool) -> pa.SeriesSchema:
    """Return the contract on an array's values, as one series: a column each is 30 times slower."""
    checks = [
        pa.Check(lambda values: values.attrs["shape"] == shape, error=f"shape {shape}"),
        pa.Check(lambda values: np.isfinite(values.to_numpy()).all(), error="finite values"),
    ]
    if not signed:
        checks.append(pa.Check(lambda values: values.min() >= 0, error="no negative values"))
    for check in checks:
        check.ignore_na = False
    return pa.SeriesSchema(dtype, checks, nullable=True)


def check_array(
    array: Array,
    shape: tuple[int, ...],
    source: str,
    *,
    dtype: type = np.float32,
    signed: bool = False,
) -> None:
    """Refuse an array, named `source`, of another shape or dtype, or with impossible values.

    Values must be finite and, unless they are `signed` as logarithms are, not negative.
    """
    values = pd.Series(array.ravel(), copy=False)
    values.attrs["shape"] = array.shape
    try:
        _schema(shape, dtype, signed=signed).validate(values, inplace=True)
    except SchemaError as error:
        expected = error.check.error if isinstance(error.check, pa.Check) else np.dtype(dtype).name
        raise InputError(
            f"{source} ({array.dtype}, shape {array.shape}) breaks its contract: needs {expected}"
        ) from error
