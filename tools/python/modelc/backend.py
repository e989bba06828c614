"""The standard `onnx.backend` interface.

>>> outputs = modelc.backend.prepare(model).run([x, shape])

That interface learns of shapes and values only when it runs. So a model is compiled once for each
set of input shapes, and for each value of the inputs that the compiler says decide a shape.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.backend import base

from ._bundle import Bundle
from ._compile import compile, run_program
from ._errors import CompileError, Error, list_inputs_to_fix
from ._session import Session

_Arrays = dict[str, NDArray[Any]]

_MAX_SESSIONS = 8


class PreparedModel(base.BackendRep):
    """A model, and the sessions for the shapes that it has met."""

    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        self._model = model
        self._options = options
        self._consts = options.pop("consts", None) or {}
        given = {*self._consts, *(tensor.name for tensor in model.graph.initializer)}
        self._inputs = {value.name: value for value in model.graph.input if value.name not in given}
        self._fixed: list[str] = []
        self._sessions: dict[Hashable, Session] = {}

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order or a dict by name."""
        arrays = self._name(inputs)
        session = self._sessions.get(self._key(arrays))
        if session is None:
            session = Session(self.compile(arrays))
            if len(self._sessions) == _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[self._key(arrays)] = session
        outputs = session.run({info.name: arrays[info.name] for info in session.bundle.inputs})
        names = list(outputs if self._options.get("keep") else _names(self._model.graph.output))
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))

    def compile(self, inputs: Any) -> Bundle:
        """The bundle that `run` would use for these inputs."""
        arrays = self._name(inputs)
        while True:
            consts = {**self._consts, **{name: arrays[name] for name in self._fixed}}
            shapes = {
                name: array.shape
                for name, array in arrays.items()
                if name not in consts and _has_open_shape(self._inputs[name])
            }
            try:
                bundle = compile(self._model, **{"shapes": shapes, **self._options}, consts=consts)
            except CompileError as error:
                # A node after a refused one goes unseen, so this may take several rounds.
                wanted = list_inputs_to_fix(error, arrays)
                if set(wanted) <= set(self._fixed):
                    raise
            else:
                # The interface has no way to bound the sizes that such inputs give.
                wanted = _list_inputs_that_decide_sizes(bundle)
                if not wanted:
                    return bundle
            self._fixed += [name for name in wanted if name not in self._fixed]

    def _name(self, inputs: Any) -> _Arrays:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            if len(values) != len(self._inputs):
                raise Error(f"the model takes {len(self._inputs)} inputs, not {len(values)}")
            inputs = dict(zip(self._inputs, values))
        if set(inputs) != set(self._inputs):
            raise Error(f"the model takes the inputs {list(self._inputs)}, not {list(inputs)}")
        # The compiler has the better words for an input that is no tensor.
        return {
            name: _to_array(inputs[name])
            for name, value in self._inputs.items()
            if value.type.HasField("tensor_type")
        }

    def _key(self, arrays: _Arrays) -> Hashable:
        return tuple(
            (array.shape, array.tobytes() if name in self._fixed else None)
            for name, array in arrays.items()
        )


def _list_inputs_that_decide_sizes(bundle: Bundle) -> list[str]:
    # A size that the model computes is named after its tensor and axis.
    if not any(":" in name for name in bundle.dims):
        return []
    with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
        path = Path(folder, "model.mcb")
        bundle.save(path)
        facts = json.loads(run_program(["inspect", str(path), "--json"], folder))
    return list(facts["entries"][0]["inputs_that_decide_sizes"])


def _names(values: Sequence[onnx.ValueInfoProto]) -> list[str]:
    return [value.name for value in values]


def _to_array(value: Any) -> NDArray[Any]:
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def _has_open_shape(value: onnx.ValueInfoProto) -> bool:
    tensor = value.type.tensor_type
    return not tensor.HasField("shape") or any(
        not axis.HasField("dim_value") or axis.dim_value < 0 for axis in tensor.shape.dim
    )


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        """`options` are keywords of `modelc.compile`."""
        if not cls.supports_device(device):
            raise Error(f"the device must be 'CPU' or 'CUDA', not {device!r}")
        return PreparedModel(model, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """`opset_version` chooses the node's opset. The default is the newest."""
        helper = onnx.helper
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs))
        arrays = {name: _to_array(value) for name, value in given.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
                for n, a in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = options.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **options).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """The interface has no name for a Vulkan device, so its own mean the default one."""
        return device.partition(":")[0] in ("CPU", "CUDA")


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
