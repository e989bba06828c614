"""The jobs. Each is a function of a size, for a model where a naive algorithm falls off a cliff."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from ..engines.base import Array
from ..graph import CLASSICAL, Graph


@dataclass(frozen=True)
class Job:
    model: onnx.ModelProto
    inputs: Mapping[str, Array]
    dims: Mapping[str, int | tuple[int, int]] = field(default_factory=dict)


class _Draft(Graph):
    """A graph that keeps a seeded value for each input."""

    def __init__(self) -> None:
        super().__init__(opset=20)
        self.random = np.random.default_rng(0)
        self._values: dict[str, Array] = {}
        self._dims: dict[str, tuple[int, int]] = {}

    def normal(self, *shape: int) -> Array:
        return self.random.standard_normal(shape, np.float32)

    def feed(self, value: Array, *, axis: int = 0, most: int | None = None) -> str:
        """With `most`, the axis is symbolic up to that."""
        name = f"x{len(self._values)}"
        shape: list[int | str] = list(value.shape)
        if most:
            shape[axis] = f"n{name}"
            self._dims[f"n{name}"] = (1, most)
        self._values[name] = value
        return self.input(name, shape, helper.np_dtype_to_tensor_dtype(value.dtype))

    def job(self, *results: str, integers: tuple[str, ...] = ()) -> Job:
        return Job(self.finish(*results, integers=integers), self._values, self._dims)


def _conv_transpose_stride(g: _Draft, stride: int) -> Job:
    x = g.feed(g.normal(1, 21, 256 // stride, 256 // stride))
    weights = g.normal(21, 21, 2 * stride, 2 * stride)
    return g.job(g.add("ConvTranspose", x, weights, strides=[stride, stride]))


def _overlap_add(g: _Draft, hop: int) -> Job:
    x = g.feed(g.normal(1, 258, 100))
    return g.job(g.add("ConvTranspose", x, g.normal(258, 1, 4 * hop), strides=[hop]))


def _scatter_nd_add(g: _Draft, nodes: int) -> Job:
    edges = 5 * nodes
    operands = g.normal(nodes, 16), g.random.integers(0, nodes, (edges, 1)), g.normal(edges, 16)
    return g.job(g.add("ScatterND", *map(g.feed, operands), reduction="add"))


def _unique(g: _Draft, count: int) -> Job:
    y = g.add("Unique", g.feed(g.random.integers(0, count, count)), results=4)
    return g.job(integers=(y, f"{y}.2"))


def _sort(g: _Draft, count: int) -> Job:
    y = g.add("TopK", g.feed(g.normal(1, count)), [count], results=2)
    return g.job(y, integers=(f"{y}.1",))


def _label_encoder(g: _Draft, count: int) -> Job:
    x = g.feed(g.random.integers(0, count, count // 10) * 7)
    keys, values = (g.random.permutation(count) * 7).tolist(), list(range(count))
    y = g.add("LabelEncoder", x, domain=CLASSICAL, keys_int64s=keys, values_int64s=values)
    return g.job(integers=(y,))


def _dft_symbolic(g: _Draft, length: int) -> Job:
    return g.job(g.add("DFT", g.feed(g.normal(1, length, 1), axis=1, most=length)))


def _roi_align(g: _Draft, regions: int) -> Job:
    corners = g.random.uniform(0, 125, (regions, 2))
    boxes = np.hstack([corners, corners + g.random.uniform(0.6, 5.6, (regions, 2))])
    boxes[0] = 0, 0, 127, 127
    operands = g.normal(1, 16, 128, 128), boxes.astype(np.float32), np.zeros(regions, np.int64)
    return g.job(g.add("RoiAlign", *map(g.feed, operands), output_height=7, output_width=7))


def _unrolled_rnn(g: _Draft, steps: int) -> Job:
    x, state = g.feed(g.normal(4, steps, 32)), g.feed(g.normal(4, 32))
    weights, states = g.constant(g.normal(32, 32) / 10), []
    for step in range(steps):
        item = g.add("Gather", x, step, axis=1)
        state = g.add("Tanh", g.add("Add", g.add("MatMul", state, weights), item))
        states.append(g.add("Unsqueeze", state, [1]))
    return g.job(g.add("Concat", *states, axis=1))


def _slice_assignments(g: _Draft, rows: int) -> Job:
    x = g.feed(g.normal(rows, 1024))
    for row in range(rows):
        x = g.add("ScatterND", x, [[row]], g.add("Tanh", g.add("Gather", x, [max(row - 1, 0)])))
    return g.job(x)


def _experts(g: _Draft, count: int) -> Job:
    x, routes = g.feed(g.normal(256, 32)), g.feed(g.random.integers(0, count, 256))
    y = x
    for expert in range(count):
        rows = g.add("Transpose", g.add("NonZero", g.add("Equal", routes, expert)))
        updates = g.add("MatMul", g.add("GatherND", x, rows), g.normal(32, 32))
        y = g.add("ScatterND", y, rows, updates, reduction="add")
    return g.job(y)


def _symbolic_concat(g: _Draft, count: int) -> Job:
    parts = [g.feed(g.normal(3, 8), most=8) for _ in range(count)]
    return g.job(g.add("Softmax", g.add("Concat", *parts, axis=0), axis=0))


def _few_rows_kept(g: _Draft, rows: int) -> Job:
    kept = g.add("Compress", g.feed(g.normal(rows, 16)), g.feed(np.arange(rows) < 4), axis=0)
    hidden = g.add("Relu", g.add("MatMul", kept, g.normal(16, 256)))
    return g.job(g.add("MatMul", hidden, g.normal(256, 16)))


_JOBS: dict[str, Callable[[_Draft, int], Job]] = {
    "conv_transpose_stride": _conv_transpose_stride,
    "overlap_add": _overlap_add,
    "scatter_nd_add": _scatter_nd_add,
    "unique": _unique,
    "sort": _sort,
    "label_encoder": _label_encoder,
    "dft_symbolic": _dft_symbolic,
    "roi_align": _roi_align,
    "unrolled_rnn": _unrolled_rnn,
    "slice_assignments": _slice_assignments,
    "experts": _experts,
    "symbolic_concat": _symbolic_concat,
    "few_rows_kept": _few_rows_kept,
}


def make_job(name: str, size: int) -> Job:
    return _JOBS[name](_Draft(), size)
