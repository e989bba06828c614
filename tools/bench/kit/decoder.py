"""Usage: python -m bench.kit.decoder GGUF_WHEEL ARCHIVE

Writes a language model of SmolLM2-135M's sizes with seeded fp16 weights, as ONNX for modelc and as
GGUF for llama.cpp, into a hollow archive. Both give the logits of the last token.
"""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .hollow import Seeded, hollow_out

_LAYERS, _WIDTH, _HIDDEN, _VOCABULARY, _CONTEXT = 30, 576, 1536, 49152, 256
_HEADS, _KV_HEADS, _HEAD_SIZE = 9, 3, 64
_EPSILON, _ROTARY_BASE = 1e-5, 10000.0
# By llama.cpp's names, as (outputs, inputs).
_LAYER_MATRICES = {
    "attn_q": (_WIDTH, _WIDTH),
    "attn_k": (_KV_HEADS * _HEAD_SIZE, _WIDTH),
    "attn_v": (_KV_HEADS * _HEAD_SIZE, _WIDTH),
    "attn_output": (_WIDTH, _WIDTH),
    "ffn_gate": (_HIDDEN, _WIDTH),
    "ffn_up": (_HIDDEN, _WIDTH),
    "ffn_down": (_WIDTH, _HIDDEN),
}
_SHAPES = {"token_embd": (_VOCABULARY, _WIDTH)} | {
    f"blk.{layer}.{name}": shape
    for layer in range(_LAYERS)
    for name, shape in _LAYER_MATRICES.items()
}
_MATRICES = {name: Seeded(name, shape, 0.02, "float16") for name, shape in _SHAPES.items()}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, operator: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def matrix(self, name: str) -> str:
        return self.add("Cast", _MATRICES[name].make(), to=TensorProto.FLOAT)

    def linear(self, x: str, name: str) -> str:
        return self.add("MatMul", x, self.add("Transpose", self.matrix(name)), name=name)

    def norm(self, x: str) -> str:
        return self.add("RMSNormalization", x, np.ones(_WIDTH, np.float32), epsilon=_EPSILON)


def _attend(g: _Graph, x: str, layer: int, rotation: list[str], visible: str) -> str:
    def project(name: str) -> str:
        split = g.add("Reshape", g.linear(x, f"blk.{layer}.{name}"), [1, 0, -1, _HEAD_SIZE])
        return g.add("Transpose", split, perm=[0, 2, 1, 3])

    def append(part: str, new: str) -> str:
        cache = g.add("Concat", f"past.{layer}.{part}", new, axis=2, name=f"present.{layer}.{part}")
        return g.add("Unsqueeze", cache, [2])

    query, key = (
        g.add("RotaryEmbedding", project(name), *rotation, interleaved=1)
        for name in ("attn_q", "attn_k")
    )
    keys, values = append("key", key), append("value", project("attn_v"))
    grouped = g.add("Reshape", query, [1, _KV_HEADS, _HEADS // _KV_HEADS, -1, _HEAD_SIZE])
    scores = g.add("MatMul", grouped, g.add("Transpose", keys, perm=[0, 1, 2, 4, 3]))
    scores = g.add("Mul", scores, np.float32(_HEAD_SIZE**-0.5))
    weights = g.add("Softmax", g.add("Where", visible, scores, np.float32(-np.inf)))
    heads = g.add("Reshape", g.add("MatMul", weights, values), [1, _HEADS, -1, _HEAD_SIZE])
    joined = g.add("Reshape", g.add("Transpose", heads, perm=[0, 2, 1, 3]), [1, -1, _WIDTH])
    return g.linear(joined, f"blk.{layer}.attn_output")


def _feed_forward(g: _Graph, x: str, layer: int) -> str:
    gate, up = (g.linear(x, f"blk.{layer}.{name}") for name in ("ffn_gate", "ffn_up"))
    hidden = g.add("Mul", g.add("Mul", gate, g.add("Sigmoid", gate)), up)
    return g.linear(hidden, f"blk.{layer}.ffn_down")


def write_onnx(path: Path) -> None:
    g = _Graph()
    before = g.add("Squeeze", g.add("Shape", "past.0.key", start=2, end=3))
    after = g.add("Add", before, g.add("Squeeze", g.add("Shape", "tokens", start=1)))
    positions = g.add("Range", before, after, 1)
    visible = g.add("LessOrEqual", g.add("Range", 0, after, 1), g.add("Unsqueeze", positions, [1]))
    angles = np.outer(range(_CONTEXT), _ROTARY_BASE ** -(np.arange(0, _HEAD_SIZE, 2) / _HEAD_SIZE))
    rotation = [g.constant(table(angles).astype(np.float32)) for table in (np.cos, np.sin)]
    rotation.append(g.add("Unsqueeze", positions, [0]))
    embeddings = g.matrix("token_embd")
    x = g.add("Gather", embeddings, "tokens")
    for layer in range(_LAYERS):
        x = g.add("Add", x, _attend(g, g.norm(x), layer, rotation, visible))
        x = g.add("Add", x, _feed_forward(g, g.norm(x), layer))
    last = g.norm(g.add("Gather", x, -1, axis=1))
    g.add("MatMul", last, g.add("Transpose", embeddings), name="logits")

    declare = helper.make_tensor_value_info
    caches = [f"{layer}.{part}" for layer in range(_LAYERS) for part in ("key", "value")]
    shape: list[int | str] = [1, _KV_HEADS, "length", _HEAD_SIZE]
    inputs = [declare("tokens", TensorProto.INT64, [1, "count"])]
    inputs += [declare(f"past.{name}", TensorProto.FLOAT, shape) for name in caches]
    results = ["logits", *(f"present.{name}" for name in caches)]
    outputs = [declare(name, TensorProto.FLOAT, None) for name in results]
    graph = helper.make_graph(g.nodes, "decoder", inputs, outputs, g.constants)
    opsets = [helper.make_opsetid("", 23)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def write_gguf(path: Path) -> None:
    gguf = importlib.import_module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(_LAYERS)
    writer.add_context_length(_CONTEXT)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_HIDDEN)
    writer.add_head_count(_HEADS)
    writer.add_head_count_kv(_KV_HEADS)
    writer.add_layer_norm_rms_eps(_EPSILON)
    writer.add_rope_freq_base(_ROTARY_BASE)
    writer.add_vocab_size(_VOCABULARY)
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for name, matrix in _MATRICES.items():
        writer.add_tensor(f"{name}.weight", matrix.make())
    norms = [f"blk.{layer}.{part}" for layer in range(_LAYERS) for part in ("attn", "ffn")]
    for name in [*norms, "output"]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(_WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def export(archive: Path) -> None:
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        write_onnx(Path(scratch, "model.onnx"))
        write_gguf(Path(scratch, "model.gguf"))
        hollow_out(Path(scratch), _MATRICES.values(), archive)


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    export(Path(sys.argv[2]))
