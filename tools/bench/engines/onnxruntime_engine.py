"""ONNX Runtime, on the CPU or through WebGPU."""

from __future__ import annotations

import onnxruntime

from ..files import ModelFiles
from ..programs import BenchError
from .base import Array, InProcessEngine


class OnnxRuntime(InProcessEngine):
    def __init__(self, files: ModelFiles, provider: str) -> None:
        super().__init__(files)
        settings = onnxruntime.SessionOptions()
        # Threads that spin after the last run would take cores from the next engine's turn.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(files.onnx, settings, providers=[provider])
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider:
            raise BenchError(f"fell back to the CPU\n{provider} did not start")

    def run(self) -> Array:
        output: Array = self._session.run(None, self.inputs)[0]
        return output
