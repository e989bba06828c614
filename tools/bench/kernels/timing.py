"""Loads the runs' bundles on all cores, and then times them in turns and checks their results."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import onnxruntime

import modelc
from dev.process import say

from ..engines.base import Array, relative_error
from ..results import EngineResult, Turn
from .cases import Program, Row, Run

_SECONDS_A_TURN = 0.05
_PAST = "past."


def _load(program: Program, target: str) -> modelc.Session:
    state = {f"{_PAST}*": "present.*"} if "length" in program.dims else None
    bundle = modelc.compile(
        program.model, target=target, dims=program.dims, state=state, _quiet=True
    )
    return modelc.Session(bundle)


def _compute_expected(run: Run) -> Array:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1  # Its threads would spin during the first turn.
    model = run.program.model.SerializeToString()
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    expected: Array = session.run(None, dict(run.inputs))[0]
    return expected


def _take_turn(session: modelc.Session, run: Run, expected: Array) -> Turn:
    inputs = {name: x for name, x in run.inputs.items() if not name.startswith(_PAST)}
    states = {name: x for name, x in run.inputs.items() if name.startswith(_PAST)}
    for name, state in states.items():
        session.write_state(name, state)
    least, end = math.inf, time.perf_counter() + _SECONDS_A_TURN
    while True:
        start = time.perf_counter()
        outputs = session.run(inputs)
        least = min(least, time.perf_counter() - start)
        for name, state in states.items():
            session.truncate_state(state.shape[2], name)
        if time.perf_counter() >= end:
            return Turn(least, relative_error(next(iter(outputs.values())), expected))


def measure(rows: Sequence[Row], target: str, rounds: int) -> dict[Run, EngineResult]:
    results = {run: EngineResult("modelc") for row in rows for run in (row.run, row.yardstick)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        programs = dict.fromkeys(run.program for run in results)
        sessions = {program: pool.submit(_load, program, target) for program in programs}
        expected = dict(zip(results, pool.map(_compute_expected, results)))
    for _ in range(rounds):
        for run, result in results.items():
            if result.failure:
                continue
            try:
                result.add(_take_turn(sessions[run.program].result(), run, expected[run]))
            except modelc.Error as error:
                say(f"{rows[0].case} for {target}: {error}")
                result.failure = str(error).partition("\n")[0]
    return results
