"""The graph of one time step, which a Scan repeats."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from .._bundle import Bundle
from .._compile import compile
from .values import Graph, Operand, Shape, Value, declare, make_model

_MAX_STEPS = 1024
_MAX_TAPE_ELEMENTS = 1 << 22


class StepGraph(Graph):
    """A step reads its slice of each tape and the states. It replaces states, and adds records."""

    def __init__(self, prefix: str = "") -> None:
        super().__init__(prefix)
        self.passed: set[str] = set()
        """States that a run takes as an input. If they change, it gives them as "NAME#next"."""
        self.tapes: dict[str, tuple[Value, np.dtype[Any]]] = {}
        self.states: dict[str, Value] = {}
        self.updates: dict[str, Value] = {}
        self.records: dict[str, tuple[Value, np.dtype[Any]]] = {}

    def tape(self, name: str, shape: Shape, dtype: Any = np.float32) -> Value:
        self.tapes[name] = Value(self, f"{name}#now", shape), np.dtype(dtype)
        return self.tapes[name][0]

    def state(self, name: str, shape: Shape, *, is_passed: bool = False) -> Value:
        """A float tensor that stays on the device. Without an update, only the host changes it."""
        if is_passed:
            self.passed.add(name)
        self.states[name] = Value(self, f"{name}#old", shape)
        return self.states[name]

    def update(self, name: str, value: Operand) -> None:
        if value is not self.states[name]:
            self.updates[name] = self.value(value).expand(self.states[name].shape)

    def record(self, name: str, value: Value, dtype: Any = np.float32) -> None:
        self.records[name] = value, np.dtype(dtype)

    def count_steps_in_a_run(self) -> int:
        """The most steps whose tapes and records have a modest size."""
        sizes = [value.size for value, _ in [*self.tapes.values(), *self.records.values()]]
        return max(1, min(_MAX_STEPS, _MAX_TAPE_ELEMENTS // max(1, *sizes)))

    def get_fingerprint(self) -> bytes:
        return hashlib.sha256(self.to_onnx(None).SerializeToString()).digest()

    def save(
        self, path: str | os.PathLike[str], start: Mapping[str, NDArray[Any]], **options: Any
    ) -> None:
        """Writes a bundle whose states begin at `start`."""
        compile_steps([self], self.count_steps_in_a_run(), start, **options).save(path)

    def to_onnx(self, start: Mapping[str, NDArray[Any]] | None) -> onnx.ModelProto:
        nodes: list[onnx.NodeProto] = []
        constants = list(self.constants)
        inputs = [declare(n, ["steps", *v.shape], dtype) for n, (v, dtype) in self.tapes.items()]
        outputs = [declare(n, ["steps", *v.shape], dtype) for n, (v, dtype) in self.records.items()]

        def add(op_type: str, operands: list[str], result: str) -> None:
            nodes.append(helper.make_node(op_type, operands, [result]))

        def add_state(name: str, shape: Shape, dtype: Any = np.float32) -> None:
            inputs.append(declare(name, shape, dtype))
            outputs.append(declare(f"{name}#next", shape, dtype))

        if start is not None:
            add_state("started", (1,), np.bool_)
            constants.append(numpy_helper.from_array(np.array([True]), "started#next"))
        for name, old in self.states.items():
            first = f"{name}#first" if name in self.updates else old.name
            if name in self.passed and name not in self.updates:
                inputs.append(declare(name, old.shape))
                add("Identity", [name], first)
                continue
            if start is None:
                add_state(name, old.shape)
                add("Identity", [name], first)
                if name not in self.updates:
                    add("Identity", [name], f"{name}#next")
                continue
            values = np.asarray(start[name], np.float32).reshape(old.shape)
            if name in self.updates:
                add_state(name, old.shape)
                constants.append(numpy_helper.from_array(values, f"{name}#start"))
                add("Where", ["started", name, f"{name}#start"], first)
            else:
                constants.append(numpy_helper.from_array(values, first))
        return make_model([*nodes, self._make_scan()], inputs, outputs, constants)

    def _make_scan(self) -> onnx.NodeProto:
        floats = np.dtype(np.float32)
        taken = [(self.states[name], floats) for name in self.updates] + [*self.tapes.values()]
        given = [(value, floats) for value in self.updates.values()] + [*self.records.values()]
        copies = [
            helper.make_node("Identity", [value.name], [f"result#{index}"])
            for index, (value, _) in enumerate(given)
        ]
        body = helper.make_graph(
            self.nodes + copies,
            "step",
            [declare(value.name, value.shape, dtype) for value, dtype in taken],
            [declare(c.output[0], v.shape, dtype) for c, (v, dtype) in zip(copies, given)],
        )
        return helper.make_node(
            "Scan",
            [*(f"{name}#first" for name in self.updates), *self.tapes],
            [*(f"{name}#next" for name in self.updates), *self.records],
            "steps",
            body=body,
            num_scan_inputs=len(self.tapes),
        )


def compile_steps(
    graphs: Sequence[StepGraph],
    most_steps: int,
    start: Mapping[str, NDArray[Any]] | None = None,
    **options: Any,
) -> Bundle:
    """An entry for each graph. With `start`, the states begin at those values, and not at zero."""
    models = {f"part{number}": graph.to_onnx(start) for number, graph in enumerate(graphs)}
    inputs = {value.name for model in models.values() for value in model.graph.input}
    names = inputs.difference(*({*graph.tapes, *graph.passed} for graph in graphs))
    return compile(
        models if len(models) > 1 else models["part0"],
        dims={"steps": (1, most_steps)},
        state={name: f"{name}#next" for name in sorted(names)},
        **options,
    )
