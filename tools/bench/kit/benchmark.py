"""The stage `bench`: modelc beside ncnn, PyTorch and llama.cpp. Each row is written as it comes."""

from __future__ import annotations

import importlib.util
import json
import math
import multiprocessing.forkserver
import time
from contextlib import ExitStack, closing

import numpy as np
import onnxruntime

from dev.process import say

from ..compare import record_failure
from ..files import ModelFiles
from ..options import Options
from ..programs import BenchError
from ..report import markdown, run_cell, run_table
from ..results import EngineResult, ModelResult
from ..worker import Worker
from . import decoding
from .stage import DECODER, Stage

_SECONDS_A_TURN = 0.2
_TORCH_MODULES = ("torch", "timm", "transformers")


class _Report:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.models: dict[str, list[ModelResult]] = {name: [] for name in stage.precisions}
        self.decoder: list[ModelResult] = []

    def rows(self) -> list[ModelResult]:
        return [row for rows in [*self.models.values(), self.decoder] for row in rows]

    def write(self) -> str:
        parts = [
            f"{self._stage.device['name']}, modelc's target {self._stage.target}.\n"
            "Least time of a run in ms, with upload and download.\n"
            "In brackets: the error against the CPU, over the largest output."
        ]
        if self._stage.baseline:
            parts[0] += f"\nThe baseline is modelc at commit {self._stage.baseline}."
        parts += [f"{name}:\n\n{run_table(rows)}" for name, rows in self.models.items() if rows]
        if self.decoder:
            header = [decoding.TITLE, *self.decoder[0].engines]
            cells = [[row.model, *map(_decoder_cell, row.engines.values())] for row in self.decoder]
            parts.append(markdown(header, cells))
        text = "\n\n".join(parts) + "\n"
        (self._stage.out / "bench.md").write_text(text)
        records = [_record(row, each) for row in self.rows() for each in row.engines.values()]
        (self._stage.out / "bench.json").write_text(json.dumps(records, indent=1) + "\n")
        return text


def _decoder_cell(result: EngineResult) -> str:
    cell = run_cell(result)
    return cell.replace("(0)", "(unchecked)") if result.engine == decoding.LLAMA else cell


def _record(row: ModelResult, result: EngineResult) -> dict[str, object]:
    is_checked = result.engine != decoding.LLAMA and not result.failure
    return {
        "model": row.model,
        "engine": result.engine,
        "precision": result.precision,
        "seconds": result.seconds if result.counts else None,
        "error": result.error if is_checked and math.isfinite(result.error) else None,
        "failure": result.failure or (None if result.counts else "wrong result"),
    }


def _choose_peers(stage: Stage) -> list[str]:
    if missing := [name for name in _TORCH_MODULES if not importlib.util.find_spec(name)]:
        say(f"PyTorch is left out, for want of {', '.join(missing)}")
        return ["ncnn"]
    multiprocessing.set_forkserver_preload(["bench.engines.torch_engine"])
    multiprocessing.forkserver.ensure_running()
    return ["ncnn", *(["torch-cpu"] if stage.is_software else ["torch", "torch-graph"])]


def _write_expected(files: ModelFiles) -> None:
    if not files.expected.exists():
        session = onnxruntime.InferenceSession(files.onnx, providers=["CPUExecutionProvider"])
        np.save(files.expected, session.run(None, dict(np.load(files.inputs)))[0])


def _compare(stage: Stage, model: str, options: Options) -> ModelResult:
    files = ModelFiles(stage.folder_of(model))
    _write_expected(files)
    engines = {name: EngineResult(name, precision=options.precision) for name in options.engines}
    with ExitStack() as stack:
        workers = {n: stack.enter_context(closing(Worker(n, files, options))) for n in engines}

        def finish_turn(name: str, *, counts: bool) -> None:
            try:
                turn = workers[name].finish_turn(stage.seconds_until_hung())
            except BenchError as error:
                stage.seconds_left()
                record_failure(model, engines[name], error)
                workers.pop(name).close()
                return
            if counts:
                engines[name].add(turn)

        # The engines load at the same time, in a turn that is not timed.
        for worker in workers.values():
            worker.start_turn()
        for name in list(workers):
            finish_turn(name, counts=False)
        for _ in range(options.rounds):
            for name in list(workers):
                workers[name].start_turn()
                finish_turn(name, counts=True)
    return ModelResult(model, engines=engines)


def run_benchmark(stage: Stage, rounds: int, *, peers: bool) -> bool:
    """Whether modelc ran every model, and was right."""
    stage.seconds_left()
    report = _Report(stage)
    networks = [name for name in stage.models if name != DECODER]
    engines = [*stage.versions, *(_choose_peers(stage) if networks and peers else [])]
    try:
        stage.restore_models()
        if DECODER in stage.models:
            report.decoder = decoding.compare(stage, rounds, peers=peers)
            report.write()
        for model in networks:
            for precision in stage.precisions:
                start = time.monotonic()
                options = Options(
                    [model],
                    engines,
                    rounds,
                    stage.target,
                    precision=precision,
                    seconds_a_turn=_SECONDS_A_TURN,
                    baseline=stage.versions.get("baseline"),
                )
                report.models[precision].append(_compare(stage, model, options))
                report.write()
                say(f"{model} in {precision}: measured in {time.monotonic() - start:.0f} s")
    finally:
        print(report.write())
    results = [result for row in report.rows() for result in row.engines.values()]
    return all(result.counts for result in results if result.engine == "modelc")
