"""Usage: python -m bench.export MODEL FOLDER

Writes one model for every engine, with its inputs and ONNX Runtime's answer on the CPU.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from . import networks
from .files import ModelFiles


def export_onnx(module: Any, inputs: dict[str, Any], path: Path) -> None:
    with torch.no_grad():
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            str(path),
            input_names=list(inputs),
            output_names=["output"],
            opset_version=18,
            external_data=False,
            verbose=False,
        )


def export(name: str, files: ModelFiles) -> None:
    module, inputs = networks.create(name)
    example = tuple(inputs.values())
    with torch.no_grad():
        torch.jit.trace(module, example, check_trace=False).save(str(files.torchscript))
    export_onnx(module, inputs, files.onnx)
    arrays = {input_name: tensor.numpy() for input_name, tensor in inputs.items()}
    session = onnxruntime.InferenceSession(files.onnx, providers=["CPUExecutionProvider"])
    np.savez(files.inputs, **arrays)
    np.save(files.expected, session.run(None, arrays)[0])


if __name__ == "__main__":
    export(sys.argv[1], ModelFiles(Path(sys.argv[2])))
