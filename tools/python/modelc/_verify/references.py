"""Each format's own engine, run so that inner values can be read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._errors import needs_extra
from .._files import encode_text, open_text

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
    files: list[Path]
    """Those that the model names."""

    def reset(self) -> None:
        """Forgets what the model itself keeps from run to run."""

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays: ...


def _walk(message: Any, kind: type) -> Iterator[Any]:
    """The protobuf messages of that kind, at any depth."""
    if isinstance(message, kind):
        yield message
    for field in message.DESCRIPTOR.fields:
        if field.message_type:
            value = getattr(message, field.name)
            is_single = hasattr(value, "DESCRIPTOR")
            for inner in [value] * message.HasField(field.name) if is_single else value:
                yield from _walk(inner, kind)


class OnnxRuntime:
    name = "ONNX Runtime"

    def __init__(self, path: Path, wanted: Sequence[str]) -> None:
        with needs_extra("onnx"):
            import onnx
            import onnxruntime
        self._onnx, self._engine = onnx, onnxruntime
        self._model = onnx.load(path, "protobuf", load_external_data=False)
        self._resolve_links(path.absolute().parent)
        self._cut(wanted)
        nodes = self._model.graph.node
        self.nodes = [Node(n.name or n.output[0], n.op_type, n.output[0] or None) for n in nodes]

    def _resolve_links(self, folder: Path) -> None:
        """ONNX Runtime refuses a link that leaves the model's folder, as a download cache's do."""
        tensors = _walk(self._model, self._onnx.TensorProto)
        entries = [e for tensor in tensors for e in tensor.external_data if e.key == "location"]
        self.files = [(folder / os.path.normpath(entry.value)).resolve() for entry in entries]
        self._folder = os.path.commonpath([file.parent for file in self.files] or [folder])
        for entry, file in zip(entries, self.files):
            entry.value = str(file.relative_to(self._folder))

    def _cut(self, wanted: Sequence[str]) -> None:
        """Leaves what these values need, as --keep does."""
        graph = self._model.graph
        writers = {name: node for node in graph.node for name in node.output if name}
        needed, pending = set(), list(wanted)
        while pending:
            name = pending.pop()
            if name not in needed and name in writers:
                # A subgraph may read, or return, any value of the graph around it.
                node, onnx = writers[name], self._onnx
                pending += [x for inner in _walk(node, onnx.NodeProto) for x in inner.input]
                pending += [x.name for inner in _walk(node, onnx.GraphProto) for x in inner.output]
            needed.add(name)
        for at in reversed(range(len(graph.node))):
            if needed.isdisjoint(filter(None, graph.node[at].output)):
                del graph.node[at]
        needed.update(initializer.name for initializer in graph.initializer)
        for ports in (graph.input, graph.output):
            for at in reversed(range(len(ports))):
                if ports[at].name not in needed:
                    del ports[at]

    def reset(self) -> None:
        self._session: Any = None

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays:
        """`values` stay the same until `reset`."""
        if self._session is None:
            outputs = self._model.graph.output
            for name in set(values) - {output.name for output in outputs}:
                outputs.add(name=name)
            options = self._engine.SessionOptions()
            options.graph_optimization_level = self._engine.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.log_severity_level = 4
            setting = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(setting, self._folder)
            model = self._model.SerializeToString()
            self._session = self._engine.InferenceSession(model, options, ["CPUExecutionProvider"])
        used = {port.name for port in self._model.graph.input}
        feed = {name: array for name, array in inputs.items() if name in used}
        return dict(zip(values, self._session.run(values, feed)))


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
        self.files: list[Path] = []
        self._has_run = False
        self._tensors = {tensor["name"]: tensor["index"] for tensor in engine.get_tensor_details()}
        names = {index: name for name, index in self._tensors.items()}
        results = [(names.get(op["outputs"][0]), op["op_name"]) for op in engine._get_ops_details()]
        self.nodes = [Node(name, kind, name) for name, kind in results if name]
        keys = list(engine.get_signature_list())
        self._runner = engine.get_signature_runner(signature or keys[0]) if keys else None
        if self._runner and self._runner._subgraph_index != 0:
            # LiteRT lists the operators of the first subgraph alone.
            self.nodes = []

    def reset(self) -> None:
        if self._has_run:
            self._engine.reset_all_variables()

    def run(self, inputs: Arrays, values: Sequence[str]) -> Arrays:
        engine, known, self._has_run = self._engine, {}, True
        if self._runner and set(inputs) <= set(ports := self._runner.get_input_details()):
            # Those that --keep has cut away.
            zeros = {name: np.zeros(port["shape"], port["dtype"]) for name, port in ports.items()}
            known = self._runner(**{**zeros, **inputs})
        else:
            for name, array in inputs.items():
                engine.resize_tensor_input(self._tensors[name], array.shape)
            engine.allocate_tensors()
            for name, array in inputs.items():
                engine.set_tensor(self._tensors[name], array)
            engine.invoke()
        return {n: known[n] if n in known else engine.get_tensor(self._tensors[n]) for n in values}


class OpenCv:
    name = "OpenCV"

    def __init__(self, prototxt: str, caffemodel: str | None) -> None:
        with needs_extra("caffe"):
            import cv2
        self.files: list[Path] = []
        weights = [np.fromfile(caffemodel, np.uint8)] if caffemodel else []
        text = np.frombuffer(encode_text(prototxt), np.uint8)
        self._net: Any = cv2.dnn.readNetFromCaffe(text, *weights)
        self._net.enableFusion(False)
        self._net.enableWinograd(False)
        layers = _list_layers(prototxt)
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

    def reset(self) -> None:
        pass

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


def open_reference(
    path: Path, caffemodel: str | None, signature: str | None, wanted: Sequence[str]
) -> Reference:
    """For a model that the compiler has taken, with `wanted` as its outputs."""
    with path.open("rb") as file:
        if file.read(8)[4:] == b"TFL3":
            return LiteRt(path, signature)
    with open_text(path) as text:
        start = text.read(4096)
        if caffemodel or not re.search(r"[\0-\x08]", start):
            return OpenCv(start + text.read(), caffemodel)
    return OnnxRuntime(path, wanted)
