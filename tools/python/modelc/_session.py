"""Runs bundles."""

from __future__ import annotations

import ctypes
import functools
import importlib
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._bundle import Bundle
from ._errors import Error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Session:
    """A bundle loaded on a device. Threads may share it; their runs take turns."""

    bundle: Bundle
    device: str
    """The device's name."""
    target: str
    """The target of the bundle's program that runs."""

    def __init__(self, bundle: Bundle, device: int | str | None = None) -> None:
        """`device` is an index or part of a name. The default prefers a real GPU."""
        if not isinstance(bundle, Bundle):
            raise Error(
                f"a Session takes a modelc.Bundle, not {type(bundle).__name__}\n"
                "  note: modelc.compile and modelc.load return one"
            )
        c = _native.library()
        selector = None if device is None else _native.encode(str(device))
        options = _native.DeviceOptions(ctypes.sizeof(_native.DeviceOptions), selector)
        # The session keeps these two alive in C.
        opened = _native.Handle(c.modelc_device_create, c.modelc_device_release, options)
        model = _native.Handle(
            c.modelc_model_create, c.modelc_model_release, opened, bundle._handle, None
        )
        self._handle = _native.Handle(
            c.modelc_session_create, c.modelc_session_release, model, None
        )
        self.bundle = bundle
        self.device = _native.decode(c.modelc_device_get_info(opened)[0].name)
        self.target = _native.decode(c.modelc_model_get_info(model)[0].target)

        self._run = c.modelc_session_run
        self._input_types = {tensor.name: tensor.dtype for tensor in bundle.inputs}
        self._lock = threading.Lock()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Runs the model, and returns new arrays by output name, in the model's order."""
        if not isinstance(inputs, Mapping):
            raise Error(f"run takes a dict of arrays by input name, not {type(inputs).__name__}")
        # `arrays` keeps alive the memory that `tensors` points to.
        arrays = [(name, self._to_array(name, value)) for name, value in inputs.items()]
        tensors = (_native.Tensor * len(arrays))(*[_to_tensor(*item) for item in arrays])
        outputs = ctypes.POINTER(_native.Tensor)()
        with self._lock:
            _native.check(self._run(self._handle, tensors, len(arrays), outputs))
            return {
                info.name: _copy_out(outputs[index], info.dtype)
                for index, info in enumerate(self.bundle.outputs)
            }

    def _to_array(self, name: str, value: ArrayLike) -> NDArray[Any]:
        """A dense array in native byte order. Only plain Python values change their type."""
        try:
            array = np.asarray(value)
            if not hasattr(value, "dtype") and name in self._input_types:
                array = _adopt_type(array, _numpy_type(self._input_types[name]))
        except (TypeError, ValueError) as error:
            raise Error(f"input '{name}' is not an array: {error}") from None
        if array.flags.c_contiguous and array.dtype.isnative:
            return array
        return array.astype(array.dtype.newbyteorder("="), order="C")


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
def _numpy_type(name: str) -> np.dtype[Any]:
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


def _to_tensor(name: str, array: NDArray[Any]) -> _native.Tensor:
    code = _type_code(array.dtype)
    if code is None:
        raise Error(f"input '{name}' has type {array.dtype}, which no model takes")
    shape = (ctypes.c_int64 * array.ndim)(*array.shape)
    return _native.Tensor(_native.encode(str(name)), code, array.ndim, shape, array.ctypes.data)


def _copy_out(tensor: _native.Tensor, dtype: str) -> NDArray[Any]:
    array = np.empty(tensor.shape[: tensor.rank], _numpy_type(dtype))
    ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    return array
