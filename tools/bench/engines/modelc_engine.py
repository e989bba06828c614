"""modelc, through its public Python API."""

from __future__ import annotations

import modelc

from ..files import ModelFiles
from .base import Array, InProcessEngine


class Modelc(InProcessEngine):
    def __init__(self, files: ModelFiles, target: str) -> None:
        super().__init__(files)
        self._session = modelc.Session(modelc.compile(files.onnx, target=target))

    def run(self) -> Array:
        return self._session.run(self.inputs)["output"]
