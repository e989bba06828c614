"""PyTorch, eager or replayed from a CUDA graph, which takes Python out of the time.

It builds the GPU kit's seeded network by the name of the model's folder.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from ..files import ModelFiles
from ..kit.networks import create_seeded
from ..programs import BenchError
from .base import Array, InProcessEngine

_TYPES = {"fp32": torch.float32, "fp16": torch.float16}
_RUNS_BEFORE_CAPTURE = 3


class Torch(InProcessEngine):
    def __init__(self, files: ModelFiles, engine: str, precision: str) -> None:
        super().__init__(files)
        self._device = "cpu" if engine == "torch-cpu" else "cuda"
        if self._device == "cuda" and not torch.cuda.is_available():
            raise BenchError("PyTorch sees no GPU")
        torch.set_grad_enabled(False)
        # fp32 means fp32: cuDNN would otherwise round its operands to ten bits.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        module, inputs, _ = create_seeded(files.folder.name)
        self._given = list(inputs.values())
        self._expected: Array = module(*self._given).numpy()
        dtype = _TYPES[precision]
        self._module = module.to(self._device, dtype)
        self._held = [
            x.to(self._device, dtype if x.is_floating_point() else x.dtype, copy=True)
            for x in self._given
        ]
        self._graph: Any = None
        if engine == "torch-graph":
            for _ in range(_RUNS_BEFORE_CAPTURE):
                self.run()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):
                self._output = self._module(*self._held)

    def read_expected(self) -> Array:
        """Its own result on the CPU, as another release of a library may name the weights anew."""
        return self._expected

    def run(self) -> Array:
        for there, here in zip(self._held, self._given):
            there.copy_(here.to(self._device))
        if self._graph is None:
            self._output = self._module(*self._held)
        else:
            self._graph.replay()
        return np.asarray(self._output.float().cpu())
