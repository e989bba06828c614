"""What one job costs. Times are CPU seconds, which add up all of lavapipe's threads."""

from __future__ import annotations

import json
import math
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

import modelc

from ..engines.base import relative_error
from ..programs import run_program
from .jobs import Job

_RUNS_A_ROUND = 5


@dataclass(frozen=True)
class Costs:
    kernels: int
    dispatches: int
    activation_bytes: int
    compile_seconds: float
    seconds: float
    reference_seconds: float
    error: float


def _time_fastest(run: Callable[[], object], rounds: int) -> float:
    least = math.inf
    for _ in range(rounds * _RUNS_A_ROUND):
        start = time.process_time()
        run()
        least = min(least, time.process_time() - start)
    return least


def _count_all_seconds() -> float:
    """With those of finished child processes, as the compiler is one."""
    return sum(os.times()[:4])


def measure(job: Job, target: str, rounds: int) -> Costs:
    start = _count_all_seconds()
    bundle = modelc.compile(job.model, target=target, dims=job.dims, _quiet=True)
    compile_seconds = _count_all_seconds() - start
    with tempfile.TemporaryDirectory() as folder:
        bundle.save(path := Path(folder, "job.mcb"))
        program = json.loads(run_program(["modelc", "inspect", path, "--json"]).output)["programs"][
            0
        ]

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    model, inputs = job.model.SerializeToString(), dict(job.inputs)
    reference = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    session = modelc.Session(bundle)
    error = max(map(relative_error, session.run(inputs).values(), reference.run(None, inputs)))
    return Costs(
        kernels=len(program["kernels"]),
        dispatches=len(program["dispatches"]),
        activation_bytes=program["activation_bytes"],
        compile_seconds=compile_seconds,
        seconds=_time_fastest(lambda: session.run(inputs), rounds),
        reference_seconds=_time_fastest(lambda: reference.run(None, inputs), rounds),
        error=error,
    )
