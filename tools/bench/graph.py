"""Writes ONNX graphs, for the models that no exporter makes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MICROSOFT, CLASSICAL = "com.microsoft", "ai.onnx.ml"


class Graph:
    def __init__(self, opset: int = 23) -> None:
        self._opset = opset
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, shape: Sequence[int | str], dtype: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(
        self, operator: str, *operands: Any, name: str = "", results: int = 1, **attributes: Any
    ) -> str:
        """Returns the node's first result. An operand that is not a name becomes a constant."""
        name = name or f"{operator}{len(self._nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        outputs = [name, *(f"{name}.{index}" for index in range(1, results))]
        self._nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        return name

    def length(self, x: str, axis: int) -> str:
        return self.add("Squeeze", self.add("Shape", x, start=axis, end=axis + 1))

    def finish(self, *results: str, integers: Sequence[str] = ()) -> onnx.ModelProto:
        """The outputs are the float32 `results`, and then the int64 `integers`."""
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
        outputs += [helper.make_tensor_value_info(x, TensorProto.INT64, None) for x in integers]
        graph = helper.make_graph(self._nodes, "model", self._inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", self._opset), helper.make_opsetid(MICROSOFT, 1)]
        if any(node.domain == CLASSICAL for node in self._nodes):
            opsets.append(helper.make_opsetid(CLASSICAL, 3))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
