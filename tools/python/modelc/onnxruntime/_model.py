"""What an ONNX file declares about itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .._compile import compile
from .._errors import CompileError
from .._inference import NodeArg
from .._specializer import Shape
from ._exceptions import Fail, InvalidProtobuf, NoSuchFile

# Before this version, every weight had to be listed as an input.
_OVERRIDABLE_SINCE = 4
_NO_VERSION = 2**63 - 1


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Port:
    name: str
    element: int
    shape: Shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(self.element))

    def describe(self) -> NodeArg:
        return NodeArg(self.name, name_type(self.element), list(self.shape or ()))


def name_type(element: int) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(element).lower()})"


class Declarations:
    def __init__(self, source: Path | bytes, sizes: Mapping[str, int]) -> None:
        """`sizes` replace the symbolic ones of their names."""
        model = _parse(source)
        graph = model.graph
        weights = {tensor.name for tensor in graph.initializer}
        weights |= {tensor.values.name for tensor in graph.sparse_initializer}
        declared = [_declare(value, sizes) for value in graph.input]
        self.inputs = [port for port in declared if port.name not in weights]
        self.overridable = [
            port
            for port in declared
            if port.name in weights and model.ir_version >= _OVERRIDABLE_SINCE
        ]
        self.outputs = [_declare(value, sizes) for value in graph.output]
        self.sizes = {
            axis.dim_param: sizes[axis.dim_param]
            for value in graph.input
            for axis in value.type.tensor_type.shape.dim
            if axis.dim_param in sizes
        }
        self.metadata = ModelMetadata(
            model.producer_name,
            graph.name,
            model.domain,
            model.doc_string,
            graph.doc_string,
            model.model_version if model.HasField("model_version") else _NO_VERSION,
            {entry.key: entry.value for entry in model.metadata_props},
        )


def _parse(source: Path | bytes) -> onnx.ModelProto:
    try:
        contents = source if isinstance(source, bytes) else source.read_bytes()
        model = onnx.load_model_from_string(contents)
        if model.HasField("graph"):
            return model
    except OSError as error:
        raise NoSuchFile(f"cannot read '{source!s}': {error.strerror}") from None
    except DecodeError:
        pass
    if isinstance(source, bytes):
        raise InvalidProtobuf("these bytes are no ONNX model")
    try:
        # The compiler can say what the file is instead.
        compile(source, _quiet=True)
    except CompileError as error:
        raise InvalidProtobuf(str(error)) from None
    raise InvalidProtobuf(f"'{source}' is no ONNX model\n  note: modelc.compile takes it")


def _declare(value: onnx.ValueInfoProto, sizes: Mapping[str, int]) -> Port:
    if value.type.WhichOneof("value") not in (None, "tensor_type"):
        raise Fail(f"'{value.name}' is not a tensor, as modelc's inputs and outputs must be")
    tensor = value.type.tensor_type
    shape = [
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else sizes.get(axis.dim_param, axis.dim_param or None)
        for axis in tensor.shape.dim
    ]
    return Port(value.name, tensor.elem_type, shape if tensor.HasField("shape") else None)
