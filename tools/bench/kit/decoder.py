"""Usage: python -m bench.kit.decoder GGUF_WHEEL ARCHIVE

Writes a language model of SmolLM2-135M's sizes with seeded fp16 weights, as ONNX for modelc and as
GGUF for llama.cpp, into a hollow archive. Both give the logits of the last token.
"""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from ..decoder import EPSILON, HEADS, HIDDEN, KV_HEADS, ROTARY_BASE, WIDTH, Decoder
from .hollow import hollow_out

_MODEL = Decoder(layers=30, vocabulary=49152, context=256)


def write_gguf(path: Path) -> None:
    gguf = importlib.import_module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(_MODEL.layers)
    writer.add_context_length(_MODEL.context)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROTARY_BASE)
    writer.add_vocab_size(_MODEL.vocabulary)
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for name, matrix in _MODEL.matrices.items():
        writer.add_tensor(f"{name}.weight", matrix.make())
    norms = [f"blk.{layer}.{part}" for layer in range(_MODEL.layers) for part in ("attn", "ffn")]
    for name in [*norms, "output"]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def export(archive: Path) -> None:
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        onnx.save(_MODEL.to_onnx(), Path(scratch, "model.onnx"))
        write_gguf(Path(scratch, "model.gguf"))
        hollow_out(Path(scratch), _MODEL.matrices.values(), archive)


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    export(Path(sys.argv[2]))
