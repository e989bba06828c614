"""Runs bundles."""

from __future__ import annotations

import ctypes
import functools
import importlib
import math
import operator
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._buffers import Buffer, OutputPool, copy_into, copy_out
from ._bundle import Bundle
from ._devices import with_device
from ._errors import Error
from ._models import load_model
from ._threads import ProcessLock

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_FOREVER = 2**64 - 1
_SELF_CHECK_VERDICTS = (None, "passed", "remembered")
# What NumPy, and the libraries that it asks for their memory, raise.
_CONVERSION_ERRORS = (AttributeError, BufferError, RuntimeError, TypeError, ValueError)


class Session:
    """A bundle loaded on a device. Threads may share it; their runs take turns.

    Sessions of one bundle and device share their weights.
    """

    bundle: Bundle
    device: str
    """The device's name."""
    target: str
    """The target of the bundle's program that runs."""
    reason: str
    """Why the programs before that one do not run. Empty if it is the first."""
    self_check: str | None
    """Either "passed", "remembered" from the cache, or None for a bundle that has no self-check."""

    def __init__(
        self,
        bundle: Bundle,
        device: int | str | None = None,
        *,
        cache: str | os.PathLike[str] | None = None,
        reserve: bool = False,
    ) -> None:
        """`device` is an index or part of a name. The default prefers a real GPU.

        `cache` is a file that keeps the pipelines and the self-check's verdict between processes.
        Memory grows with the runs, unless `reserve` allocates it for the largest sizes at once.
        """
        if not isinstance(bundle, Bundle):
            raise Error(
                f"a Session takes a modelc.Bundle, not {type(bundle).__name__}\n"
                "  note: modelc.compile and modelc.load return one"
            )
        c = _native.library()
        cache_path = None if cache is None else _native.encode(os.fsdecode(cache))

        def load(opened: _native.Handle) -> _native.Handle:
            self._device = opened
            self.device = _native.decode(c.modelc_device_get_info(opened)[0].name)
            self._model, self._is_shared = load_model(opened, bundle._handle, cache_path)
            options = _native.SessionOptions(ctypes.sizeof(_native.SessionOptions), not reserve)
            return _native.Handle(
                c.modelc_session_create, c.modelc_session_release, self._model, options
            )

        self._handle = with_device(device, load)
        self.bundle = bundle
        info = c.modelc_model_get_info(self._model)[0]
        self._program_index = info.program_index
        self.target = _native.decode(info.target)
        self.reason = _native.decode(info.reason).strip()
        self.self_check = _SELF_CHECK_VERDICTS[info.self_check]
        if self.self_check and self._is_shared and cache is not None:
            self.self_check = "remembered"
        if info.system_memory_bytes:
            warnings.warn(
                f"the memory of {self.device} is full, so {info.system_memory_bytes} bytes of the "
                "model are in system memory, which is much slower",
                RuntimeWarning,
                stacklevel=2,
            )

        self._c = c
        self._types = {tensor.name: tensor.dtype for tensor in bundle.inputs + bundle.states}
        self._pools = [OutputPool(self._device) for _ in bundle.outputs]
        self._lock = ProcessLock()

    @property
    def memory(self) -> int:
        """The bytes of device memory that this session holds now, weights aside."""
        with self._lock():
            info = self._c.modelc_session_get_info(self._handle)[0]
            return int(info.state_bytes + info.scratch_bytes)

    def run(
        self, inputs: Mapping[str, ArrayLike], *, outputs: Mapping[str, ArrayLike] | None = None
    ) -> dict[str, NDArray[Any]]:
        """Runs the model, and returns arrays by output name, in the model's order.

        They are new, except that an output which `outputs` names is written into that array.
        """
        return self._run(inputs, 0, 0, self._view_outputs(outputs or {}))

    def map_input(self, name: str, shape: Sequence[int] | None = None) -> NDArray[Any]:
        """A new array of zeros, of the input's type, that a run takes without a copy on the host.

        `shape` is needed if the input has symbolic axes. Fill the array, and pass it to `run`.
        """
        inputs = {info.name: info for info in self.bundle.inputs}
        if name not in inputs:
            raise Error(f"the model has no input '{name}'\n  note: the inputs are {list(inputs)}")
        given: Any = inputs[name].shape if shape is None else shape
        if shape is None and not all(isinstance(extent, int) for extent in given):
            raise Error(f"input '{name}' has the sizes {list(given)}, so map_input needs a shape")
        if not isinstance(given, (Sequence, np.ndarray)):
            raise Error(f"the shape must be a sequence of sizes, not {given!r}")
        extents = tuple(_to_count("a size", extent, 0) for extent in given)
        dtype = _numpy_type(inputs[name].dtype)
        size = math.prod(extents) * dtype.itemsize
        if math.prod(filter(None, extents)) * dtype.itemsize > sys.maxsize:
            raise Error(f"the shape {list(extents)} is too large")
        buffer = Buffer(self._device, size)
        ctypes.memset(buffer.address, 0, size)
        return buffer.lend(extents, dtype, size)

    def run_steps(
        self, inputs: Mapping[str, ArrayLike], steps: int, *, last: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """Runs the model `steps` times, with no wait between.

        An input with one more axis in front gives each step its slice, and any other serves them
        all. Each output gains an axis in front, for all the steps or for the `last` ones.
        """
        steps = _to_count("steps", steps, 1)
        kept = steps if last is None else min(_to_count("last", last, 1), steps)
        rings = self._run(inputs, steps, kept, {})
        oldest = steps % kept
        return {name: np.roll(r, -oldest, axis=0) if oldest else r for name, r in rings.items()}

    def read_state(self, name: str) -> NDArray[Any]:
        """A copy of a state. A growing one has its present length."""
        state = ctypes.POINTER(_native.Tensor)()
        with self._lock():
            _native.check(
                self._c.modelc_session_read_state(self._handle, _native.encode(str(name)), state)
            )
            return copy_out(state[0], _numpy_type(self._types[name]))

    def write_state(self, name: str, value: ArrayLike) -> None:
        """Replaces a state. A growing one takes the array's length."""
        array = self._to_array(name, value)
        with self._lock():
            _native.check(self._c.modelc_session_write_state(self._handle, _to_tensor(name, array)))

    def reset_state(self) -> None:
        """Makes every state zero, and every growing one empty."""
        with self._lock():
            _native.check(self._c.modelc_session_reset_state(self._handle))

    def state_length(self, name: str) -> int:
        """How far a growing state has grown."""
        length = ctypes.c_int64()
        with self._lock():
            _native.check(
                self._c.modelc_session_get_state_length(
                    self._handle, _native.encode(str(name)), length
                )
            )
        return length.value

    def truncate_state(self, length: int, name: str | None = None) -> None:
        """Shortens every growing state, or the named one and those that share its length."""
        chosen = None if name is None else _native.encode(str(name))
        length = _to_count("length", length, 0)
        with self._lock():
            _native.check(self._c.modelc_session_truncate_state(self._handle, chosen, length))

    def _view_outputs(self, outputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        if not isinstance(outputs, Mapping):
            raise Error(f"outputs takes a dict of arrays by name, not {type(outputs).__name__}")
        views = {}
        for name, given in outputs.items():
            types = {info.name: info.dtype for info in self.bundle.outputs}
            if name not in types:
                note = f"note: the outputs are {list(types)}"
                raise Error(f"the model has no output '{name}'\n  {note}")
            try:
                view = given if isinstance(given, np.ndarray) else np.from_dlpack(given)  # type: ignore[arg-type]
            except _CONVERSION_ERRORS as error:
                raise Error(f"output '{name}' needs an array to write to: {error}") from None
            if view.dtype != _numpy_type(types[name]) or not view.flags.writeable:
                raise Error(f"output '{name}' needs a writable array of {types[name]}")
            views[name] = view
        return views

    def _run(
        self,
        inputs: Mapping[str, ArrayLike],
        steps: int,
        ring_slots: int,
        into: Mapping[str, NDArray[Any]],
    ) -> dict[str, NDArray[Any]]:
        if not isinstance(inputs, Mapping):
            raise Error(f"run takes a dict of arrays by input name, not {type(inputs).__name__}")
        # `arrays` keeps alive the memory that `tensors` points to.
        arrays = [(name, self._to_array(name, value)) for name, value in inputs.items()]
        tensors = (_native.Tensor * len(arrays))(*[_to_tensor(*item) for item in arrays])
        outputs = ctypes.POINTER(_native.Tensor)()
        c, handle = self._c, self._handle
        with self._lock():
            offered = [pool.offer() for pool in self._pools]
            if steps == 0 and not any(offered):
                _native.check(c.modelc_session_run(handle, tensors, len(arrays), outputs))
            else:
                buffers = (ctypes.c_void_p * len(offered))(
                    *[each.handle._as_parameter_ if each else ctypes.c_void_p() for each in offered]
                )
                size = ctypes.sizeof(_native.RunOptions)
                options = _native.RunOptions(size, steps, ring_slots, buffers)
                try:
                    _native.check(c.modelc_session_start(handle, tensors, len(arrays), options))
                finally:
                    # A KeyboardInterrupt must not leave the session running.
                    status = c.modelc_session_wait(handle, _FOREVER, outputs)
                _native.check(status)
            made = outputs[: len(offered)]
            results = list(zip(self.bundle.outputs, self._pools, offered, made))
            for info, _, _, tensor in results if into else ():
                _check_shape(info.name, tensor, into.get(info.name))
            return {
                info.name: copy_into(into[info.name], tensor)
                if info.name in into
                else pool.take(tensor, _numpy_type(info.dtype), buffer)
                for info, pool, buffer, tensor in results
            }

    def _to_array(self, name: str, value: ArrayLike) -> NDArray[Any]:
        """A dense array in native byte order. Only plain Python values change their type."""
        try:
            array = to_array(value, _numpy_type(self._types[name]) if name in self._types else None)
        except _CONVERSION_ERRORS as error:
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


def _check_shape(name: str, tensor: _native.Tensor, array: NDArray[Any] | None) -> None:
    shape = tensor.shape[: tensor.rank]
    if array is not None and list(array.shape) != shape:
        raise Error(f"output '{name}' has the shape {shape}, but its array has {list(array.shape)}")


def _to_count(name: str, value: int, least: int) -> int:
    """ctypes would silently wrap a number that does not fit."""
    if not hasattr(value, "__index__") or not least <= operator.index(value) < 2**31:
        raise Error(f"{name} must be a whole number from {least} to below 2**31, not {value!r}")
    return operator.index(value)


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
