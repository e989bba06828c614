"""Usage: python -m bench.kit.decoder GGUF_WHEEL ARCHIVE

Writes a language model of SmolLM2-135M's sizes with seeded fp16 weights, as ONNX for modelc and as
GGUF for llama.cpp, into a hollow archive. Both give the logits of the last token.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import onnx

from ..decoder import Decoder
from ..gguf_file import write_gguf
from .hollow import hollow_out

_MODEL = Decoder(layers=30, vocabulary=49152, context=256)


def export(archive: Path) -> None:
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        onnx.save(_MODEL.to_onnx(), Path(scratch, "model.onnx"))
        write_gguf(_MODEL, Path(scratch, "model.gguf"))
        hollow_out(Path(scratch), _MODEL.matrices.values(), archive)


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    export(Path(sys.argv[2]))
