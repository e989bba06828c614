"""Measures one model on every engine, in interleaved rounds so that noise hits them alike."""

from __future__ import annotations

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from dev.process import say

from .catalog import can_read
from .files import ModelFiles, exported
from .options import Options
from .programs import BenchError, run_program
from .results import CompileTime, EngineResult, ModelResult
from .worker import Worker


def compare(model: str, options: Options) -> ModelResult:
    engines = {name: EngineResult(name) for name in options.engines if can_read(name, model)}
    result = ModelResult(model, engines=engines)
    try:
        files = exported(model)
    except BenchError as error:
        say(f"{model}: the export failed: {error}")
        for engine in result.engines.values():
            engine.failure = "not exported"
        return result
    result.file_bytes = (files.caffemodel or files.source).stat().st_size
    _run_rounds(result, files, options)
    if (modelc := result.engines.get("modelc")) and modelc.failure is None:
        try:
            modelc.compile_time = _time_modelc_compile(files, options.target)
        except BenchError as error:
            record_failure(model, modelc, error)
    return result


def _run_rounds(result: ModelResult, files: ModelFiles, options: Options) -> None:
    with ExitStack() as stack:
        workers: dict[str, Worker] = {}
        for number in range(1, options.rounds + 1):
            for name, engine in result.engines.items():
                if number == 1:
                    workers[name] = stack.enter_context(closing(Worker(name, files, options)))
                elif not result.deserves_another_turn(name):
                    continue
                try:
                    turn = workers[name].take_turn()
                except BenchError as error:
                    record_failure(result.model, engine, error)
                    continue
                engine.add(turn)
                say(
                    f"{result.model}: round {number}/{options.rounds}: {name} "
                    f"{turn.seconds * 1e3:,.1f} ms, error {turn.error:.0e}"
                )


def record_failure(model: str, engine: EngineResult, error: BenchError) -> None:
    say(f"{model}: {engine.engine} failed: {str(error).rstrip()}")
    engine.failure = str(error).partition("\n")[0]


def _time_modelc_compile(files: ModelFiles, target: str) -> CompileTime:
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "model.mcb")
        finished = run_program(files.compile_command(bundle, target))
    return CompileTime(finished.seconds, finished.peak_bytes)
