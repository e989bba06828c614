"""From what a caller gives to NumPy's arrays, and from those to the runtime's tensors."""

from __future__ import annotations

import ctypes
import functools
import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._errors import Error

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What NumPy, and the libraries that it asks for their memory, raise.
CONVERSION_ERRORS = (AttributeError, BufferError, RuntimeError, TypeError, ValueError)


def to_input(name: str, value: Any, dtype: str | None) -> NDArray[Any]:
    """A dense array in native byte order. Only plain Python values change their type."""
    try:
        array = to_array(value, None if dtype is None else numpy_type(dtype))
    except CONVERSION_ERRORS as error:
        raise Error(f"input '{name}' is not an array: {error}") from None
    if array.flags.c_contiguous and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def to_array(value: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """Only plain Python values take on `dtype`."""
    if not hasattr(value, "__array__") and hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    array = np.asarray(value)
    return array if dtype is None or hasattr(value, "dtype") else _adopt_type(array, dtype)


def _adopt_type(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Converts numbers that came without a type, unless that would do more than round them."""
    if array.dtype.kind not in "iuf":
        return array
    if "float" in dtype.name or array.size == 0:
        return array.astype(dtype)
    if "int" in dtype.name and array.dtype.kind != "f":
        limits = (np if dtype.kind in "iu" else importlib.import_module("ml_dtypes")).iinfo(dtype)
        if limits.min <= int(array.min()) and int(array.max()) <= limits.max:
            return array.astype(dtype)
    return array


@functools.cache
def numpy_type(name: str) -> np.dtype[Any]:
    try:
        return np.dtype(name)
    except TypeError:
        pass
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), name)
    except (ImportError, AttributeError):
        raise Error(
            f"NumPy has no {name}\n  note: install ml_dtypes 0.5 or newer, which adds it"
        ) from None
    return np.dtype(scalar)


@functools.cache
def _type_code(dtype: np.dtype[Any]) -> int | None:
    # Cached because dtype.name takes microseconds.
    return _native.type_codes().get(dtype.name)


def to_tensor(name: str, array: NDArray[Any]) -> _native.Tensor:
    code = _type_code(array.dtype)
    if code is None:
        raise Error(f"input '{name}' has type {array.dtype}, which no model takes")
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    return _native.Tensor(_native.encode(str(name)), code, array.ndim, shape, array.ctypes.data)
