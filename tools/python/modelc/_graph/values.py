"""Writes ONNX nodes with the notation of NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Union

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Shape = tuple[int, ...]
Operand = Union["Value", float, NDArray[Any]]

_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid("modelc", 1)]
_IR_VERSION = 9


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph. Its arithmetic adds nodes."""

    graph: Graph
    name: str
    shape: Shape

    # NumPy then leaves `array * value` to this class.
    __array_ufunc__ = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __add__(self, other: Operand) -> Value:
        return self if _is_number(other, 0) else self.graph.map("Add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self if _is_number(other, 0) else self.graph.map("Sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.graph.map("Sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self if _is_number(other, 1) else self.graph.map("Mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Operand) -> Value:
        return self if _is_number(other, 1) else self.graph.map("Div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.graph.map("Div", other, self)

    def __neg__(self) -> Value:
        return self.apply("Neg")

    def __gt__(self, other: Operand) -> Value:  # type: ignore[misc]
        return self.graph.map("Greater", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.graph.map("GreaterOrEqual", self, other)

    def __lt__(self, other: Operand) -> Value:  # type: ignore[misc]
        return self.graph.map("Less", self, other)

    def __and__(self, other: Value) -> Value:
        return self.graph.map("And", self, other)

    def __matmul__(self, other: Operand) -> Value:
        right = self.graph.value(other)
        batch = np.broadcast_shapes(self.shape[:-2], right.shape[:-2])
        return self.graph.node("MatMul", [self, right], (*batch, self.shape[-2], right.shape[-1]))

    def apply(self, op_type: str, **attributes: Any) -> Value:
        return self.graph.map(op_type, self, **attributes)

    def equals(self, other: Operand) -> Value:
        return self.graph.map("Equal", self, other)

    def at_least(self, other: Operand) -> Value:
        return self if _is_number(other, -math.inf) else self.graph.map("Max", self, other)

    def at_most(self, other: Operand) -> Value:
        return self if _is_number(other, math.inf) else self.graph.map("Min", self, other)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        return self.graph.map("Where", self, if_true, if_false)

    def to_float(self) -> Value:
        return self.apply("Cast", to=onnx.TensorProto.FLOAT)

    def reshape(self, *shape: int) -> Value:
        known = math.prod(extent for extent in shape if extent >= 0)
        full = tuple(extent if extent >= 0 else self.size // known for extent in shape)
        if full == self.shape:
            return self
        return self.graph.node("Reshape", [self, np.array(full, np.int64)], full)

    def expand(self, shape: Shape) -> Value:
        if shape == self.shape:
            return self
        return self.graph.node("Expand", [self, np.array(shape, np.int64)], shape)

    def transpose(self, *order: int) -> Value:
        shape = tuple(self.shape[axis] for axis in order)
        return self.graph.node("Transpose", [self], shape, perm=order)

    def reduce(self, op_type: str, axis: int, *, keep: bool = False) -> Value:
        axis %= len(self.shape)
        shape = self.shape[:axis] + (1,) * keep + self.shape[axis + 1 :]
        return self.graph.node(op_type, [self, np.array([axis])], shape, keepdims=keep)

    def sum(self, axis: int, *, keep: bool = False) -> Value:
        return self.reduce("ReduceSum", axis, keep=keep)

    def pad(self, before: Sequence[int], after: Sequence[int]) -> Value:
        """Adds zeros to each axis. A negative amount cuts elements off."""
        if not any(before) and not any(after):
            return self
        shape = tuple(map(sum, zip(before, self.shape, after)))
        return self.graph.node("Pad", [self, np.array([*before, *after], np.int64)], shape)

    def push(self, newest: Value) -> Value:
        """Moves a window, which is the second axis, on by one step."""
        rest = [0] * (len(self.shape) - 2)
        kept = self.pad([0, -1, *rest], [0, 0, *rest])
        added = newest.reshape(self.shape[0], 1, *self.shape[2:])
        return self.graph.node("Concat", [kept, added], self.shape, axis=1)

    def take(self, indices: NDArray[Any], axis: int = 0) -> Value:
        axis %= len(self.shape)
        shape = self.shape[:axis] + indices.shape + self.shape[axis + 1 :]
        return self.graph.node("Gather", [self, indices.astype(np.int32)], shape, axis=axis)


def _is_number(operand: Operand, number: float) -> bool:
    return not isinstance(operand, Value) and np.ndim(operand) == 0 and bool(operand == number)


class Graph:
    """Nodes and constants. Numbers become float32, and arrays of integers keep their type."""

    def __init__(self, prefix: str = "") -> None:
        """`prefix` keeps its names apart from another graph's."""
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._numbers: dict[bytes, Value] = {}

    def value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        array = np.asarray(operand)
        if array.dtype.kind == "f" or array.ndim == 0:
            array = array.astype(np.float32, copy=False)
        if array.ndim > 0:
            return self._add_constant(array)
        if array.tobytes() not in self._numbers:
            self._numbers[array.tobytes()] = self._add_constant(array)
        return self._numbers[array.tobytes()]

    def node(
        self, op_type: str, inputs: Sequence[Operand], shape: Shape, /, **attributes: Any
    ) -> Value:
        """`op_type` may start with a domain and a dot."""
        domain, _, kind = op_type.rpartition(".")
        names = [self.value(operand).name for operand in inputs]
        result = Value(self, f"{self._prefix}{kind}#{len(self.nodes)}", shape)
        self.nodes.append(
            helper.make_node(kind, names, [result.name], result.name, None, domain, **attributes)
        )
        return result

    def map(self, op_type: str, *inputs: Operand, **attributes: Any) -> Value:
        values = [self.value(operand) for operand in inputs]
        shape = np.broadcast_shapes(*(value.shape for value in values))
        return self.node(op_type, values, shape, **attributes)

    def _add_constant(self, array: NDArray[Any]) -> Value:
        name = f"{self._prefix}constant#{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Value(self, name, array.shape)


def rename(old: str, new: str) -> onnx.NodeProto:
    return helper.make_node("Identity", [old], [new])


def declare(name: str, shape: Sequence[int | str], dtype: Any = np.float32) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    constants: Sequence[onnx.TensorProto],
) -> onnx.ModelProto:
    graph = helper.make_graph(nodes, "modelc", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)
