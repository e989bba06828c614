"""What the benchmark asks of an engine."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..files import ModelFiles
from ..results import CompileTime

Array = NDArray[Any]

_LEAST_RUNS_A_TURN = 2  # The very first run also builds pipelines.


class Engine(ABC):
    def __init__(self, files: ModelFiles, inputs: Path | None = None) -> None:
        with np.load(inputs or files.inputs) as archive:
            self.inputs: dict[str, Array] = dict(archive)
        self.expected_file = files.expected
        self.compile_time: CompileTime | None = None

    def read_expected(self) -> Array:
        expected: Array = np.load(self.expected_file)
        return expected

    @abstractmethod
    def take_turn(self, seconds: float) -> tuple[float, Array]:
        """Runs the model for about `seconds`. Returns the least time of a run, and its output."""


class InProcessEngine(Engine):
    @abstractmethod
    def run(self) -> Array:
        """Uploads the inputs, runs the model and downloads its output."""

    def take_turn(self, seconds: float) -> tuple[float, Array]:
        times: list[float] = []
        while len(times) < _LEAST_RUNS_A_TURN or sum(times) < seconds:
            start = time.perf_counter()
            output = self.run()
            times.append(time.perf_counter() - start)
        return min(times), output


def relative_error(actual: Array, expected: Array) -> float:
    """The largest difference over the largest expected value. Infinite for NaN or a wrong shape."""
    if actual.squeeze().shape != expected.squeeze().shape or not np.isfinite(actual).all():
        return float("inf")
    return float(np.abs(actual.squeeze() - expected.squeeze()).max() / np.abs(expected).max())
