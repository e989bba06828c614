"""Writes TFLite models through LiteRT's own schema.

model = Model()
x = model.main.input("x", np.float32, [1, 5])
model.main.output(model.main.apply("SOFTMAX", x, beta=1.0), "y")
content = model.serialize()
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID

# The tables that are not named after their operator.
_OPTIONS = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "L2Norm": "L2_NORMALIZATION",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
}


@dataclass(frozen=True)
class Quantized:
    """An element type whose values stand for `(value - zero) * scale`."""

    dtype: Any
    scale: Any
    zero: Any = 0
    axis: int = 0


@dataclass(frozen=True)
class Value:
    number: int
    kind: Any
    tensor: Any


class Subgraph:
    def __init__(self, model: Model) -> None:
        self.number = len(model.root.subgraphs)
        self._model = model
        self._graph = schema.SubGraphT()
        self._graph.tensors, self._graph.operators = [], []
        self._graph.inputs, self._graph.outputs = [], []
        model.root.subgraphs.append(self._graph)

    def tensor(self, kind: Any, shape: Sequence[int] = (), name: str = "") -> Value:
        """`kind` is a NumPy type, a Quantized or a type's name. An extent of -1 is symbolic."""
        number = len(self._graph.tensors)
        tensor = schema.TensorT()
        tensor.name = name or f"t{self.number}_{number}"
        tensor.shape = [abs(extent) for extent in shape]
        tensor.shapeSignature = list(shape) if -1 in shape else None
        dtype = kind.dtype if isinstance(kind, Quantized) else kind
        type_name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        tensor.type = getattr(schema.TensorType, type_name.upper())
        if isinstance(kind, Quantized):
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.ravel(kind.scale).tolist()
            zeros = np.broadcast_to(kind.zero, np.shape(kind.scale))
            tensor.quantization.zeroPoint = np.ravel(zeros).tolist()
            tensor.quantization.quantizedDimension = kind.axis
        self._graph.tensors.append(tensor)
        return Value(number, kind, tensor)

    def input(self, name: str, kind: Any, shape: Sequence[int]) -> Value:
        value = self.tensor(kind, shape, name)
        self._graph.inputs.append(value.number)
        return value

    def variable(self, kind: Any, shape: Sequence[int], name: str = "") -> Value:
        value = self.tensor(kind, shape, name)
        value.tensor.isVariable = True
        return value

    def constant(self, values: Any, kind: Any = None) -> Value:
        """Python's numbers become int32 and float32."""
        array = np.asarray(values)
        if not hasattr(values, "dtype") and array.dtype != bool:
            array = array.astype(np.int32 if array.dtype.kind == "i" else np.float32)
        value = self.tensor(kind or array.dtype, array.shape)
        value.tensor.buffer = len(self._model.root.buffers)
        self._model.root.buffers.append(schema.BufferT())
        self._model.root.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return value

    def output(self, value: Value, name: str = "") -> None:
        value.tensor.name = name or value.tensor.name
        self._graph.outputs.append(value.number)

    def add(
        self,
        code: str,
        operands: Sequence[Any],
        results: Sequence[Value],
        custom: bytes | None = None,
        **options: Any,
    ) -> Any:
        """An operand is a Value, a constant's values, or None to leave it out."""
        operator = schema.OperatorT()
        operator.opcodeIndex = self._model.find_code(code)
        operator.inputs = [self._number(operand) for operand in operands]
        operator.outputs = [result.number for result in results]
        operator.customOptions = None if custom is None else list(custom)
        if options:
            table = _find_options(code)
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            operator.builtinOptions = getattr(schema, f"{table}T")(**options)
        self._graph.operators.append(operator)
        return operator

    def apply(
        self, code: str, *operands: Any, kind: Any = None, shape: Sequence[int] = (), **options: Any
    ) -> Value:
        """An operator with one result, which is of the first operand's kind unless it is given."""
        result = self.tensor(kind or operands[0].kind, shape)
        self.add(code, operands, [result], **options)
        return result

    def _number(self, operand: Any) -> int:
        if operand is None:
            return -1
        return (operand if isinstance(operand, Value) else self.constant(operand)).number


class Model:
    def __init__(self) -> None:
        self.root = schema.ModelT()
        self.root.version = 3
        self.root.subgraphs, self.root.operatorCodes, self.root.signatureDefs = [], [], []
        self.root.buffers = [schema.BufferT()]
        self._codes: dict[str, int] = {}
        self.main = Subgraph(self)

    def find_code(self, name: str) -> int:
        """A name that is no builtin's is a custom operator's."""
        if name not in self._codes:
            self._codes[name] = len(self._codes)
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.version = 2 if name == "BROADCAST_TO" else 1
            code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
            self.root.operatorCodes.append(code)
        return self._codes[name]

    def add_signature(
        self, key: str, graph: Subgraph, inputs: dict[str, Value], outputs: dict[str, Value]
    ) -> None:
        def describe(ports: dict[str, Value]) -> list[Any]:
            return [schema.TensorMapT(name, value.number) for name, value in ports.items()]

        self.root.signatureDefs.append(
            schema.SignatureDefT(describe(inputs), describe(outputs), key, graph.number)
        )

    def serialize(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _find_options(code: str) -> str:
    stem = next((table for table, codes in _OPTIONS.items() if code in codes.split()), code)
    wanted = f"{stem}Options".replace("_", "").lower()
    return str(next(name for name in vars(schema.BuiltinOptions) if name.lower() == wanted))
