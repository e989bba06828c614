"""ONNX Runtime's Python API, on modelc.

>>> import modelc.onnxruntime as ort
>>> session = ort.InferenceSession("model.onnx")
>>> ort.install()  # Libraries that import onnxruntime from here on get this module.
"""

from __future__ import annotations

from .._errors import needs_extra

with needs_extra("onnxruntime"):
    from .._inference import NodeArg
    from ._install import install
    from ._model import ModelMetadata
    from ._options import (
        ExecutionMode,
        ExecutionOrder,
        GraphOptimizationLevel,
        RunOptions,
        SessionOptions,
        get_all_providers,
        get_available_providers,
    )
    from ._session import InferenceSession
    from ._values import IOBinding, OrtValue

#: The release whose API this is.
__version__ = "1.24.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_version_string",
    "install",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]


def get_device() -> str:
    """Where inputs and outputs are. Libraries would take "GPU" to mean CUDA's memory."""
    return "CPU"


def get_version_string() -> str:
    return __version__


def set_default_logger_severity(level: int) -> None:
    """modelc keeps no log."""


def set_default_logger_verbosity(level: int) -> None:
    """modelc keeps no log."""


def disable_telemetry_events() -> None:
    """modelc has no telemetry."""


def enable_telemetry_events() -> None:
    """modelc has no telemetry."""
