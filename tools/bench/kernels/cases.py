"""The cases. Each row of a table sets a run against a yardstick, which is another run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto

from .. import decoder
from ..engines.base import Array
from ..graph import MICROSOFT, Graph
from ..kit.hollow import Seeded

TOKENS, MOST_ROWS = 1024, 512
_HEADS, _KV_HEADS, _HEAD_SIZE = 2, 1, 64
_CACHE_CAPACITY = 8192


@dataclass(frozen=True, eq=False)
class Program:
    """A model, and the sizes that its bundle is compiled for."""

    model: onnx.ModelProto
    dims: Mapping[str, int | tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Run:
    program: Program
    #: With the states, whose names start with "past.".
    inputs: Mapping[str, Array] = field(repr=False)


@dataclass(frozen=True)
class Row:
    case: str
    detail: str
    run: Run
    yardstick: Run


def _make_inputs(model: onnx.ModelProto, **sizes: int) -> dict[str, Array]:
    inputs = {}
    for each in model.graph.input:
        tensor = each.type.tensor_type
        shape = tuple(size.dim_value or sizes[size.dim_param] for size in tensor.shape.dim)
        if tensor.elem_type == TensorProto.FLOAT:
            inputs[each.name] = Seeded(each.name, shape, 1).make()
        else:
            # As a key's index this is the last one, and it will do as a token.
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            inputs[each.name] = np.full(shape, sizes["count"] - 1, dtype)
    return inputs


def _write_operator(*, causal: bool) -> onnx.ModelProto:
    g = Graph()
    operands = [g.input(name, [1, _HEADS, "count", _HEAD_SIZE]) for name in "qkv"]
    return g.finish(g.add("Attention", *operands, is_causal=int(causal)))


def _write_spelled_out(mask: Callable[[Graph, str], str]) -> onnx.ModelProto:
    g = Graph()
    q, k, v = (g.input(name, [1, _HEADS, "count", _HEAD_SIZE]) for name in "qkv")
    scores = g.add("MatMul", q, g.add("Transpose", k, perm=[0, 1, 3, 2]))
    scores = g.add("Mul", scores, np.float32(_HEAD_SIZE**-0.5))
    return g.finish(g.add("MatMul", g.add("Softmax", mask(g, scores)), v))


def _compare_ranges(g: Graph, scores: str) -> str:
    positions = g.add("Range", 0, g.length("q", 2), 1)
    visible = g.add("LessOrEqual", positions, g.add("Unsqueeze", positions, [1]))
    return g.add("Where", visible, scores, np.float32(-np.inf))


def _add_triangle(g: Graph, scores: str) -> str:
    triangle = np.triu(np.full((TOKENS, TOKENS), np.finfo(np.float32).min), 1)
    count = g.add("Shape", "q", start=2, end=3)
    return g.add("Add", scores, g.add("Slice", triangle, [0, 0], g.add("Tile", count, [2])))


def _write_grouped(*, causal: bool) -> onnx.ModelProto:
    """GroupQueryAttention is always causal, so its yardstick is Attention with the same heads."""
    g = Graph()
    heads = {"q": _HEADS, "k": _KV_HEADS, "v": _KV_HEADS}
    operands = [g.input(name, [1, "count", count * _HEAD_SIZE]) for name, count in heads.items()]
    if not causal:
        return g.finish(g.add("Attention", *operands, q_num_heads=_HEADS, kv_num_heads=_KV_HEADS))
    total = g.add("Cast", g.length("q", 1), to=TensorProto.INT32)
    operands += ["", "", g.input("last", [1], TensorProto.INT32), total]
    result = g.add(
        "GroupQueryAttention",
        *operands,
        results=3,
        domain=MICROSOFT,
        num_heads=_HEADS,
        kv_num_heads=_KV_HEADS,
    )
    return g.finish(result)


def mask_rows(case: str) -> list[Row]:
    """Causal attention against the same spelling with no mask."""
    models = {
        "is-causal": lambda: (_write_operator(causal=True), _write_operator(causal=False)),
        "where": lambda: (_write_spelled_out(_compare_ranges), _write_spelled_out(lambda _, x: x)),
        "triangle": lambda: (_write_spelled_out(_add_triangle), _write_spelled_out(lambda _, x: x)),
        "group-query": lambda: (_write_grouped(causal=True), _write_grouped(causal=False)),
    }[case]()
    counts: dict[str, int | tuple[int, int]] = {"static": TOKENS, "symbolic": (1, TOKENS)}
    inputs = [_make_inputs(model, count=TOKENS) for model in models]
    return [
        Row(case, detail, *(Run(Program(m, {"count": count}), i) for m, i in zip(models, inputs)))
        for detail, count in counts.items()
    ]


def _write_rowwise(operator: str, width: int, *shapes: tuple[int, ...]) -> onnx.ModelProto:
    g = Graph()
    weights = [Seeded(f"w{index}", shape, 1).make() for index, shape in enumerate(shapes)]
    return g.finish(g.add(operator, g.input("x", ["count", width]), *weights))


def _write_cached_attention() -> onnx.ModelProto:
    g = Graph()
    heads = {"q": decoder.HEADS, "k": decoder.KV_HEADS, "v": decoder.KV_HEADS}
    q, k, v = (g.input(name, [1, n, "count", decoder.HEAD_SIZE]) for name, n in heads.items())
    presents = decoder.declare_caches(g, 1)
    _, visible = decoder.place_tokens(g, g.length(q, 2))
    return g.finish(decoder.attend_over_cache(g, q, k, v, 0, visible), *presents)


def range_rows(case: str) -> list[Row]:
    """A bundle for a wide range against one for the run's size, whose KV cache just holds it."""
    model = {
        "matmul": lambda: _write_rowwise("MatMul", 2048, (2048, 2048)),
        "softmax": lambda: _write_rowwise("Softmax", 32000),
        "norm": lambda: _write_rowwise("LayerNormalization", 4096, (4096,), (4096,)),
        "cache": _write_cached_attention,
        "layer": decoder.Decoder(1, 256, _CACHE_CAPACITY + MOST_ROWS).to_onnx,
    }[case]()
    cached = {"cache": 2048, "layer": 128}.get(case, 0)

    def compile_for(count: int | tuple[int, int], capacity: int) -> Program:
        return Program(model, {"count": count, **({"length": (0, capacity)} if cached else {})})

    wide, rows = compile_for((1, MOST_ROWS), _CACHE_CAPACITY), []
    for count, detail in {1: "1 row", 3: "3 rows"}.items():
        inputs = _make_inputs(model, count=count, length=cached)
        alone = compile_for(count, cached + count)
        rows.append(Row(case, detail, Run(wide, inputs), Run(alone, inputs)))
    return rows
