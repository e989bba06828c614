"""Times each engine from the start of its process to its first result."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from dev.process import say

from .files import ModelFiles, exported
from .options import Options
from .programs import BenchError, run_program
from .results import EngineResult, ModelResult, Turn

# Where Mesa's and NVIDIA's drivers keep compiled shaders.
_CACHE_VARIABLES = ("MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH")


@dataclass(frozen=True)
class Startup:
    """With the driver's shader cache as an earlier process left it, and with an empty one."""

    warm: ModelResult
    cold: ModelResult


def compare_startup(model: str, options: Options) -> Startup:
    warm, cold = (
        ModelResult(model, engines={name: EngineResult(name) for name in options.engines})
        for _ in range(2)
    )
    files = exported(model)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "model.mcb")
        if "modelc" in options.engines:
            run_program(files.compile_command(bundle, options.target))
        # Round 0 does not count: it converts files, and brings them into the page cache.
        for number in range(options.rounds + 1):
            for name in options.engines:
                if warm.engines[name].failure is not None:
                    continue
                cache = Path(tempfile.mkdtemp(dir=scratch))
                try:
                    first = _first_result(name, files, bundle, cache)
                    if number > 0:
                        cold.engines[name].add(first)
                        warm.engines[name].add(_first_result(name, files, bundle, cache))
                except BenchError as error:
                    say(f"{model}: {name} failed: {str(error).rstrip()}")
                    for result in (cold, warm):
                        result.engines[name].failure = str(error).partition("\n")[0]
            say(f"{model}: round {number}/{options.rounds} of start-up")
    return Startup(warm, cold)


def _first_result(engine: str, files: ModelFiles, bundle: Path, cache: Path) -> Turn:
    report = bundle.with_name("report")
    command = [sys.executable, "-s", "-m", "bench.first_result", engine]
    env = {**os.environ, **dict.fromkeys(_CACHE_VARIABLES, str(cache))}
    # This clock is the same in every process.
    start = time.monotonic()
    run_program([*command, files.folder, bundle, report], env=env)
    finished, error = map(float, report.read_text().split())
    return Turn(finished - start, error)
