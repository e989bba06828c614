"""One engine with one model, in a process of its own that sleeps between its turns."""

from __future__ import annotations

import multiprocessing
import os
import signal
import tempfile
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .catalog import TORCH_ENGINES
from .files import ModelFiles
from .options import Options
from .programs import BenchError, describe_exit
from .results import Turn

_SECONDS_UNTIL_HUNG = 900


class Worker:
    def __init__(self, engine: str, files: ModelFiles, options: Options) -> None:
        descriptor, name = tempfile.mkstemp(prefix=f"{engine}-", suffix=".log")
        os.close(descriptor)
        self._log = Path(name)
        context: Any = multiprocessing.get_context(
            # PyTorch takes seconds to import, which a server does once for all its workers.
            "forkserver" if engine in TORCH_ENGINES else "spawn"
        )
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(far_end, self._log, engine, files, options)
        )
        self._process.start()
        far_end.close()

    def take_turn(self) -> Turn:
        self.start_turn()
        return self.finish_turn(_SECONDS_UNTIL_HUNG)

    def start_turn(self) -> None:
        with suppress(ConnectionError):  # `finish_turn` says how the process ended.
            self._pipe.send(None)

    def finish_turn(self, seconds_until_hung: float) -> Turn:
        try:
            if not self._pipe.poll(seconds_until_hung):
                raise BenchError(f"no answer in {seconds_until_hung:.0f} s")
            answer: Turn | str = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            answer = describe_exit(self._process.exitcode or 0)
        if isinstance(answer, str):
            raise BenchError(f"{answer}\n{self._log.read_text(errors='replace')[-2000:]}")
        return answer

    def close(self) -> None:
        """Kills the process and its children: some engines crash or hang in an orderly exit."""
        if self._process.is_alive() and self._process.pid is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        self._process.join()
        self._pipe.close()
        self._log.unlink(missing_ok=True)


def _serve(pipe: Connection, log: Path, name: str, files: ModelFiles, options: Options) -> None:
    os.setpgid(0, 0)
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    pipe.recv()
    try:
        # Imported here to keep the parent small: see run_program.
        from .engines import open_engine
        from .engines.base import relative_error

        engine = open_engine(name, files, options)
        expected = engine.read_expected()
        while True:
            seconds, output = engine.take_turn(options.seconds_a_turn)
            pipe.send(Turn(seconds, relative_error(output, expected), engine.compile_time))
            pipe.recv()
    except BenchError as error:
        pipe.send(str(error))
    except Exception as error:  # Whatever an engine raises is its failure, not the benchmark's.
        pipe.send(f"{type(error).__name__}\n{traceback.format_exc()}")
