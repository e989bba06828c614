"""LiteRT's GPU engine, which is WebGPU on Vulkan. It reads the TFLite file that modelc reads."""

from __future__ import annotations

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, GpuOptions, HardwareAccelerator, Options

from ..files import ModelFiles
from ..programs import BenchError
from .base import Array, InProcessEngine


class LiteRt(InProcessEngine):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files, files.source_inputs)
        options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
        self._model = CompiledModel.from_file(str(files.source), options=options)
        if not self._model.is_fully_accelerated():
            raise BenchError("fell back to the CPU")
        self._input_buffers = self._model.create_input_buffers(0)
        self._output_buffers = self._model.create_output_buffers(0)
        self._shape = self._output_buffers[0].get_tensor_details()["shape"]

    def run(self) -> Array:
        for buffer, array in zip(self._input_buffers, self.inputs.values()):
            buffer.write(array)
        self._model.run_by_index(0, self._input_buffers, self._output_buffers)
        output: Array = self._output_buffers[0].read(int(np.prod(self._shape)), np.float32)
        return output.reshape(self._shape)
