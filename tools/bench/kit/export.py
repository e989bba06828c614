"""Usage: python -m bench.kit.export MODEL ARCHIVE

Writes one seeded network for modelc and for ncnn, as a hollow archive.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

from ..engines.ncnn_engine import converted
from ..export import export_onnx
from ..files import ModelFiles
from .hollow import hollow_out
from .networks import create_seeded


def export(name: str, archive: Path) -> None:
    module, inputs, tensors = create_seeded(name)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        files = ModelFiles(Path(scratch))
        np.savez(files.inputs, **{key: value.numpy() for key, value in inputs.items()})
        export_onnx(module, inputs, files.onnx)
        with torch.no_grad():
            traced = torch.jit.trace(module, tuple(inputs.values()), check_trace=False)
        traced.save(str(files.torchscript))
        converted(files)
        files.torchscript.unlink()
        hollow_out(files.folder, tensors, archive)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
