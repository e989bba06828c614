"""ncnn on Vulkan, converted from the TorchScript trace by pnnx."""

from __future__ import annotations

from pathlib import Path

import ncnn
import numpy as np

from ..files import ModelFiles, cached_folder, keyed_name
from ..programs import BenchError, installed, run_program
from .base import Array, InProcessEngine


def converted(files: ModelFiles, *, refresh: bool = False) -> Path:
    """The folder with ncnn's graph and weights."""

    def convert(folder: Path) -> None:
        shapes = ",".join(
            f"[{','.join(map(str, array.shape))}]{'i64' if array.dtype == np.int64 else 'f32'}"
            for array in np.load(files.inputs).values()
        )
        # pnnx writes beside its input, and much more than ncnn reads.
        (folder / "model.pt").symlink_to(files.torchscript)
        run_program([installed("pnnx"), "model.pt", f"inputshape={shapes}", "fp16=0"], cwd=folder)
        for file in list(folder.iterdir()):
            if file.name not in ("model.ncnn.param", "model.ncnn.bin"):
                file.unlink()

    name = keyed_name("ncnn", Path(__file__))
    return cached_folder(files.folder / name, convert, refresh=refresh)


class Ncnn(InProcessEngine):
    def __init__(self, files: ModelFiles, *, reconvert: bool, precision: str) -> None:
        super().__init__(files)
        folder = converted(files, refresh=reconvert)
        if ncnn.get_gpu_count() == 0:
            raise BenchError("found no Vulkan device")
        self._net = ncnn.Net()
        self._net.opt.use_vulkan_compute = True
        self._net.opt.use_fp16_packed = precision == "fp16"
        self._net.opt.use_fp16_storage = precision == "fp16"
        self._net.opt.use_fp16_arithmetic = precision == "fp16"
        self._net.opt.num_threads = 1  # Idle host threads would compete with a software device.
        if self._net.load_param(str(folder / "model.ncnn.param")) != 0:
            raise BenchError("cannot load the converted graph")
        if self._net.load_model(str(folder / "model.ncnn.bin")) != 0:
            raise BenchError("cannot load the converted weights")
        self._arrays = [_without_batch_or_int64(array) for array in self.inputs.values()]

    def run(self) -> Array:
        with self._net.create_extractor() as extractor:
            for index, array in enumerate(self._arrays):
                extractor.input(f"in{index}", ncnn.Mat(array).clone())
            status, output = extractor.extract("out0")
            if status != 0:
                raise BenchError(f"the run failed with status {status}")
            return np.array(output)


def _without_batch_or_int64(array: Array) -> Array:
    unbatched: Array = array[0] if array.shape[0] == 1 else array
    return unbatched.astype(np.int32) if array.dtype == np.int64 else unbatched
