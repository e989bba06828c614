"""The seeded decoder as a file for llama.cpp."""

from __future__ import annotations

import importlib
from pathlib import Path

import numpy as np

from .decoder import EPSILON, HEADS, HIDDEN, KV_HEADS, ROTARY_BASE, WIDTH, Decoder


def write_gguf(model: Decoder, path: Path, kind: str = "F16") -> None:
    """`kind` is a type of ggml's, such as "Q4_0"."""
    gguf = importlib.import_module("gguf")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(model.layers)
    writer.add_context_length(model.context)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROTARY_BASE)
    writer.add_vocab_size(model.vocabulary)
    writer.add_tokenizer_model("none")
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if kind == "F32" else f"MOSTLY_{kind}"])
    for name, matrix in model.matrices.items():
        stored = gguf.GGMLQuantizationType[kind]
        writer.add_tensor(
            f"{name}.weight", gguf.quants.quantize(matrix.make(), stored), raw_dtype=stored
        )
    norms = [f"blk.{layer}.{part}" for layer in range(model.layers) for part in ("attn", "ffn")]
    for name in [*norms, "output"]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
