"""One module per engine. Each is imported only in that engine's own process."""

from __future__ import annotations

from ..files import ModelFiles
from ..options import Options
from .base import Engine


def open_engine(name: str, files: ModelFiles, options: Options) -> Engine:
    if name == "modelc":
        from .modelc_engine import Modelc

        return Modelc(files, options.target)
    if name == "ncnn":
        from .ncnn_engine import Ncnn

        return Ncnn(files, reconvert=options.reconvert)
    if name == "iree":
        from .iree_engine import Iree

        return Iree(files, reconvert=options.reconvert)
    from .onnxruntime_engine import OnnxRuntime

    providers = {"ort-webgpu": "WebGpuExecutionProvider", "ort-cpu": "CPUExecutionProvider"}
    return OnnxRuntime(files, providers[name])
