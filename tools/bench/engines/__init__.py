"""One module per engine. Each is imported only in that engine's own process."""

from __future__ import annotations

import sys
from pathlib import Path

from ..catalog import MODELC_ENGINES, TORCH_ENGINES
from ..files import ModelFiles
from ..options import Options
from ..programs import BenchError
from .base import Engine, InProcessEngine


def open_engine(name: str, files: ModelFiles, options: Options) -> Engine:
    """Compiles or converts the model as needed."""
    if name == "baseline":
        sys.path.insert(0, str(options.baseline))
    if name in MODELC_ENGINES:
        import modelc

        from .modelc_engine import Modelc

        if name == "baseline" and Path(modelc.__file__).parents[1] != options.baseline:
            raise BenchError(f"got another modelc\n{modelc.__file__} is not the baseline's")
        bundle = modelc.compile(
            files.source,
            caffemodel=files.caffemodel,
            target=options.target,
            precision=options.precision,
        )
        return Modelc(files, bundle)
    if name == "iree":
        from .iree_engine import Iree

        return Iree(files, reconvert=options.reconvert)
    if name == "litert":
        from .litert_engine import LiteRt

        return LiteRt(files)
    if name in TORCH_ENGINES:
        from .torch_engine import Torch

        return Torch(files, name, options.precision)
    return _open_peer(name, files, reconvert=options.reconvert, precision=options.precision)


def load_engine(name: str, files: ModelFiles, bundle: Path) -> InProcessEngine:
    """Starts as a shipped app would. Only modelc reads `bundle`."""
    if name == "modelc":
        import modelc

        from .modelc_engine import Modelc

        return Modelc(files, modelc.load(bundle))
    return _open_peer(name, files, reconvert=False, precision="fp32")


def _open_peer(name: str, files: ModelFiles, *, reconvert: bool, precision: str) -> InProcessEngine:
    if name == "ncnn":
        from .ncnn_engine import Ncnn

        return Ncnn(files, reconvert=reconvert, precision=precision)
    from .onnxruntime_engine import OnnxRuntime

    providers = {"ort-webgpu": "WebGpuExecutionProvider", "ort-cpu": "CPUExecutionProvider"}
    return OnnxRuntime(files, providers[name])
