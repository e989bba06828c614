"""IREE's default Vulkan target, through its programs.

Its Python binding cannot read results back from lavapipe, and its vendor targets compute wrong
ones there. Its benchmark program leaves upload and download out, which favours IREE a little.
"""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import numpy as np

from ..files import ModelFiles, cached_folder, keyed_name
from ..programs import installed, run_program
from ..results import CompileTime
from .base import Array, Engine

_SECONDS_TOO_SLOW_TO_REPEAT = 10
_REPEATS = 3
_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


class Iree(Engine):
    def __init__(self, files: ModelFiles, *, reconvert: bool) -> None:
        super().__init__(files)
        self._folder = cached_folder(
            files.folder / keyed_name("iree", Path(__file__)),
            lambda draft: self._compile(files, draft),
            refresh=reconvert,
        )
        if self.compile_time is None:
            seconds = float((self._folder / "compile-seconds").read_text())
            self.compile_time = CompileTime(seconds, from_earlier_run=True)
        self._best_seconds: float | None = None

    def _compile(self, files: ModelFiles, folder: Path) -> None:
        mlir, module = folder / "model.mlir", folder / "model.vmfb"
        run_program([installed("iree-import-onnx"), files.onnx, "-o", mlir])
        compiled = run_program(
            [installed("iree-compile"), "--iree-hal-target-device=vulkan", mlir, "-o", module]
        )
        mlir.unlink()
        (folder / "compile-seconds").write_text(str(compiled.seconds))
        self.compile_time = CompileTime(compiled.seconds)
        for name, array in self.inputs.items():
            np.save(folder / f"{name}.npy", array)

    def take_turn(self, seconds: float) -> tuple[float, Array]:
        # Every process starts cold, so repeat unless one run dwarfs the cost of starting.
        if self._best_seconds is None:
            self._best_seconds, output = self._benchmark(repeats=1)
            if self._best_seconds > _SECONDS_TOO_SLOW_TO_REPEAT:
                return self._best_seconds, output
        too_slow = self._best_seconds > _SECONDS_TOO_SLOW_TO_REPEAT
        return self._benchmark(repeats=1 if too_slow else _REPEATS)

    def _benchmark(self, repeats: int) -> tuple[float, Array]:
        with tempfile.TemporaryDirectory() as scratch:
            report, output = Path(scratch, "report.json"), Path(scratch, "output.npy")
            command = [
                str(installed("iree-benchmark-module")),
                "--device=vulkan",
                "--module=model.vmfb",
                "--function=main_graph",
                *(f"--input=@{name}.npy" for name in self.inputs),
                "--enable_output_processing",
                f"--output=@{output}",
                "--benchmark_min_time=1x",
                f"--benchmark_repetitions={repeats}",
                f"--benchmark_out={report}",
            ]
            run_program(command, cwd=self._folder)
            seconds = min(
                row["real_time"] * _SECONDS_PER_UNIT[row["time_unit"]]
                for row in json.loads(report.read_text())["benchmarks"]
                if row["run_type"] == "iteration"
            )
            return seconds, np.load(output)
