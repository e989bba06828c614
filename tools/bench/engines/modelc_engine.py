"""modelc, through its public Python API."""

from __future__ import annotations

import modelc

from ..files import ModelFiles
from .base import Array, InProcessEngine


class Modelc(InProcessEngine):
    def __init__(self, files: ModelFiles, bundle: modelc.Bundle) -> None:
        super().__init__(files, files.source_inputs)
        self._session = modelc.Session(bundle)

    def run(self) -> Array:
        return next(iter(self._session.run(self.inputs).values()))
