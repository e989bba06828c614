"""Compile models ahead of time and run them on Vulkan.

>>> bundle = modelc.compile("model.onnx", target="native", dims={"seq": (1, 512)})
>>> bundle.save("model.mcb")
>>> session = modelc.Session(modelc.load("model.mcb"))
>>> outputs = session.run({"ids": ids})
"""

import importlib
from types import ModuleType

from . import _pytorch
from ._bundle import Bundle, Entry, TensorInfo, load
from ._compile import compile
from ._errors import CompileError, Error
from ._inference import InferenceSession, NodeArg
from ._session import Session

__all__ = [
    "Bundle",
    "CompileError",
    "Entry",
    "Error",
    "InferenceSession",
    "NodeArg",
    "Session",
    "TensorInfo",
    "compile",
    "load",
]

_pytorch.register_backend()


def __getattr__(name: str) -> ModuleType:
    # Loaded on demand, because each needs other packages.
    if name in ("backend", "bindsnet", "dsstne", "nengo", "onnxruntime"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
