"""Tensors and their bindings. All are in the host's memory."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray

from . import _exceptions
from ._model import name_type


def _require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise _exceptions.NotImplemented(
            f"modelc has no '{device_type}' memory\n  note: use the device type 'cpu'"
        )


def _to_dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    if isinstance(element_type, int):
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(element_type))
    return np.dtype(element_type)


def _view(address: int, shape: Sequence[int], element_type: DTypeLike | int) -> NDArray[Any]:
    dtype = _to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not address:
        raise _exceptions.InvalidArgument("a tensor that is not empty needs an address")
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


class OrtValue:
    """It shares the memory of the array that it is made from."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = np.asarray(array, order="C")

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        _require_cpu(device_type)
        return cls(array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, array: NDArray[Any], /, onnx_element_type: int
    ) -> OrtValue:
        return cls(array.view(_to_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> OrtValue:
        _require_cpu(device_type)
        return cls(np.zeros(shape, _to_dtype(element_type)))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self._array.astype(self._array.dtype if dtype is None else dtype, copy=bool(copy))

    def update_inplace(self, array: NDArray[Any]) -> None:
        if array.dtype != self._array.dtype or array.size != self._array.size:
            raise RuntimeError("the array's type or size differs from the value's")
        self._array[...] = array.reshape(self._array.shape)

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def element_type(self) -> int:
        return int(onnx.helper.np_dtype_to_tensor_dtype(self._array.dtype))

    def data_type(self) -> str:
        return name_type(self.element_type())

    def data_ptr(self) -> int:
        return int(self._array.ctypes.data)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False


class IOBinding:
    """The inputs and outputs of `run_with_iobinding`. Outputs keep the order of their binding."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, NDArray[Any]] = {}
        self._targets: dict[str, NDArray[Any] | None] = {}
        self._results: list[NDArray[Any]] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self._inputs[name] = _view(buffer_ptr, shape, element_type)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        if buffer_ptr is None:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError("an output at an address needs an element_type and a shape")
        else:
            self._targets[name] = _view(buffer_ptr, shape, element_type)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue.numpy()

    def get_outputs(self) -> list[OrtValue]:
        return [OrtValue(array) for array in self._results]

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [array.copy() for array in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs = {}

    def clear_binding_outputs(self) -> None:
        self._targets, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """A run reads them itself."""

    def synchronize_outputs(self) -> None:
        """A run has written them when it returns."""

    def _receive(self, results: Sequence[NDArray[Any]]) -> None:
        pairs = list(zip(self._targets.items(), results))
        for (name, target), result in pairs:
            if target is not None and (target.dtype, target.shape) != (result.dtype, result.shape):
                raise RuntimeError(
                    f"output '{name}' is {result.dtype}{list(result.shape)}, but is bound to "
                    f"{target.dtype}{list(target.shape)}"
                )
        for (_, target), result in pairs:
            if target is not None:
                target[...] = result
        self._results = [result if target is None else target for (_, target), result in pairs]
