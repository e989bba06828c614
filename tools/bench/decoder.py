"""A language model with layers of SmolLM2-135M's sizes and seeded fp16 weights, in ONNX.

It takes `count` tokens after `length` cached ones, and gives the logits of the last.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx
from onnx import TensorProto

from .graph import Graph
from .kit.hollow import Seeded

WIDTH, HIDDEN = 576, 1536
HEADS, KV_HEADS, HEAD_SIZE = 9, 3, 64
EPSILON, ROTARY_BASE = 1e-5, 10000.0
# By llama.cpp's names, as (outputs, inputs).
_LAYER_MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_HEADS * HEAD_SIZE, WIDTH),
    "attn_v": (KV_HEADS * HEAD_SIZE, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}


def declare_caches(g: Graph, layers: int) -> list[str]:
    """Adds the inputs past.*, and returns the names of the outputs that replace them."""
    caches = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    for name in caches:
        g.input(f"past.{name}", [1, KV_HEADS, "length", HEAD_SIZE])
    return [f"present.{name}" for name in caches]


def place_tokens(g: Graph, count: str) -> tuple[str, str]:
    """The positions of the new tokens, and for each of them the keys that it may see."""
    before = g.length("past.0.key", 2)
    after = g.add("Add", before, count)
    positions = g.add("Range", before, after, 1)
    visible = g.add("LessOrEqual", g.add("Range", 0, after, 1), g.add("Unsqueeze", positions, [1]))
    return positions, visible


def attend_over_cache(g: Graph, query: str, key: str, value: str, layer: int, visible: str) -> str:
    def append(part: str, new: str) -> str:
        cache = g.add("Concat", f"past.{layer}.{part}", new, axis=2, name=f"present.{layer}.{part}")
        return g.add("Unsqueeze", cache, [2])

    keys, values = append("key", key), append("value", value)
    grouped = g.add("Reshape", query, [1, KV_HEADS, HEADS // KV_HEADS, -1, HEAD_SIZE])
    scores = g.add("MatMul", grouped, g.add("Transpose", keys, perm=[0, 1, 2, 4, 3]))
    scores = g.add("Mul", scores, np.float32(HEAD_SIZE**-0.5))
    weights = g.add("Softmax", g.add("Where", visible, scores, np.float32(-np.inf)))
    return g.add("Reshape", g.add("MatMul", weights, values), [1, HEADS, -1, HEAD_SIZE])


@dataclass(frozen=True)
class Decoder:
    layers: int
    vocabulary: int
    context: int

    @cached_property
    def matrices(self) -> dict[str, Seeded]:
        shapes = {"token_embd": (self.vocabulary, WIDTH)} | {
            f"blk.{layer}.{name}": shape
            for layer in range(self.layers)
            for name, shape in _LAYER_MATRICES.items()
        }
        return {name: Seeded(name, shape, 0.02, "float16") for name, shape in shapes.items()}

    def to_onnx(self) -> onnx.ModelProto:
        g = Graph()
        tokens = g.input("tokens", [1, "count"], TensorProto.INT64)
        presents = declare_caches(g, self.layers)
        positions, visible = place_tokens(g, g.length(tokens, 1))
        frequencies = ROTARY_BASE ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        angles = np.outer(range(self.context), frequencies)
        rotation = [g.constant(table(angles).astype(np.float32)) for table in (np.cos, np.sin)]
        rotation.append(g.add("Unsqueeze", positions, [0]))
        embeddings = self._matrix(g, "token_embd")
        x = g.add("Gather", embeddings, tokens)
        for layer in range(self.layers):
            x = g.add("Add", x, self._attend(g, _norm(g, x), layer, rotation, visible))
            x = g.add("Add", x, self._feed_forward(g, _norm(g, x), layer))
        last = _norm(g, g.add("Gather", x, -1, axis=1))
        logits = g.add("MatMul", last, g.add("Transpose", embeddings), name="logits")
        return g.finish(logits, *presents)

    def _matrix(self, g: Graph, name: str) -> str:
        return g.add("Cast", self.matrices[name].make(), to=TensorProto.FLOAT)

    def _linear(self, g: Graph, x: str, name: str) -> str:
        return g.add("MatMul", x, g.add("Transpose", self._matrix(g, name)), name=name)

    def _attend(self, g: Graph, x: str, layer: int, rotation: list[str], visible: str) -> str:
        def project(name: str) -> str:
            projected = self._linear(g, x, f"blk.{layer}.{name}")
            split = g.add("Reshape", projected, [1, 0, -1, HEAD_SIZE])
            return g.add("Transpose", split, perm=[0, 2, 1, 3])

        query, key = (
            g.add("RotaryEmbedding", project(name), *rotation, interleaved=1)
            for name in ("attn_q", "attn_k")
        )
        heads = attend_over_cache(g, query, key, project("attn_v"), layer, visible)
        joined = g.add("Reshape", g.add("Transpose", heads, perm=[0, 2, 1, 3]), [1, -1, WIDTH])
        return self._linear(g, joined, f"blk.{layer}.attn_output")

    def _feed_forward(self, g: Graph, x: str, layer: int) -> str:
        gate, up = (self._linear(g, x, f"blk.{layer}.{name}") for name in ("ffn_gate", "ffn_up"))
        hidden = g.add("Mul", g.add("Mul", gate, g.add("Sigmoid", gate)), up)
        return self._linear(g, hidden, f"blk.{layer}.ffn_down")


def _norm(g: Graph, x: str) -> str:
    return g.add("RMSNormalization", x, np.ones(WIDTH, np.float32), epsilon=EPSILON)
