"""Each format's own engine, run so that inner values can be read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._errors import needs_extra

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Node:
    name: str
    """As the compiler calls it."""
    kind: str
    value: str | None
    """Its first result, if `--keep` can name that."""


class Reference(Protocol):
    name: str
    nodes: list[Node]
    """In an order in which they can run."""

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays: ...


class OnnxRuntime:
    name = "ONNX Runtime"

    def __init__(self, path: Path) -> None:
        with needs_extra("onnx"):
            import onnx
            import onnxruntime
        self._engine, self._folder = onnxruntime, path.absolute().parent
        self._model = onnx.load(path, "protobuf", load_external_data=False)
        nodes = [node for node in self._model.graph.node if node.output]
        self.nodes = [Node(n.name or n.output[0], n.op_type, n.output[0] or None) for n in nodes]

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays:
        outputs = self._model.graph.output
        for name in set(values) - {output.name for output in outputs}:
            outputs.add(name=name)
        options = self._engine.SessionOptions()
        options.graph_optimization_level = self._engine.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        setting = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(setting, str(self._folder))
        model = self._model.SerializeToString()
        session = self._engine.InferenceSession(model, options, ["CPUExecutionProvider"])
        return dict(zip(values, session.run(values, dict(inputs))))


class LiteRt:
    name = "LiteRT"

    def __init__(self, path: Path, signature: str | None) -> None:
        with needs_extra("tflite"):
            from ai_edge_litert import interpreter
        self._engine = engine = interpreter.Interpreter(
            str(path),
            experimental_preserve_all_tensors=True,
            experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._tensors = {tensor["name"]: tensor["index"] for tensor in engine.get_tensor_details()}
        names = {index: name for name, index in self._tensors.items()}
        results = [(names.get(op["outputs"][0]), op["op_name"]) for op in engine._get_ops_details()]
        self.nodes = [Node(name, kind, name) for name, kind in results if name]
        keys = list(engine.get_signature_list())
        self._runner = engine.get_signature_runner(signature or keys[0]) if keys else None
        if self._runner and self._runner._subgraph_index != 0:
            # LiteRT lists the operators of the first subgraph alone.
            self.nodes = []

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays:
        engine, known = self._engine, {}
        if self._runner and set(inputs) == set(self._runner.get_input_details()):
            known = self._runner(**inputs)
        else:
            for name, array in inputs.items():
                engine.resize_tensor_input(self._tensors[name], array.shape)
            engine.allocate_tensors()
            for name, array in inputs.items():
                engine.set_tensor(self._tensors[name], array)
            engine.invoke()
        engine.reset_all_variables()
        return {n: known[n] if n in known else engine.get_tensor(self._tensors[n]) for n in values}


class OpenCv:
    name = "OpenCV"

    def __init__(self, prototxt: Path, caffemodel: str | None) -> None:
        with needs_extra("caffe"):
            import cv2
        self._net: Any = cv2.dnn.readNetFromCaffe(str(prototxt), caffemodel or "")
        self._net.enableFusion(False)
        self._net.enableWinograd(False)
        layers = _list_layers(prototxt.read_text(errors="replace"))
        # A layer that works in place leaves no trace of the blob's earlier values.
        self._writers = {
            top: name if place == 0 else top
            for name, _, tops in layers
            for place, top in enumerate(tops)
        }
        self.nodes = [
            Node(name, kind, tops[0] if self._writers[tops[0]] == name else None)
            for name, kind, tops in layers
            if tops and kind != "Input"
        ]

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays:
        for name, array in inputs.items():
            self._net.setInput(array, name)
        results = self._net.forward([self._writers[name] for name in values])
        return dict(zip(values, map(np.array, results)))


def _list_layers(prototxt: str) -> list[tuple[str, str, list[str]]]:
    """The name, type and tops of each."""
    layers: list[dict[str, list[str]]] = []
    depth = 0
    tokens = r"""#.*|(\w+)\s*:\s*(?:"([^"]*)"|'([^']*)'|(\w+))|([{}])"""
    for key, *forms, brace in re.findall(tokens, prototxt):
        depth += {"{": 1, "}": -1}.get(brace, 0)
        if depth == 1 and brace == "{":
            layers.append({"name": [], "type": [], "top": []})
        elif depth == 1 and key in layers[-1]:
            layers[-1][key].append("".join(forms))
    return [("".join(x["name"]), "".join(x["type"]), x["top"]) for x in layers]


def open_reference(path: Path, caffemodel: str | None, signature: str | None) -> Reference:
    """For a model that the compiler has taken."""
    with path.open("rb") as file:
        start = file.read(4096)
    if start[4:8] == b"TFL3":
        return LiteRt(path, signature)
    if caffemodel or not re.search(rb"[\0-\x08]", start):
        return OpenCv(path, caffemodel)
    return OnnxRuntime(path)
