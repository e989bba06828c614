"""Runs a program, and measures its time and memory."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dev.process import Command


class BenchError(Exception):
    """One model or engine failed. The first line goes into the table, the rest to the terminal."""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_bytes: int
    output: str


def installed(name: str) -> Path:
    """A program of the peers' environment, which is not on PATH."""
    return Path(sys.executable).with_name(name)


def describe_exit(status: int) -> str:
    return f"crashed ({signal.Signals(-status).name})" if status < 0 else f"exit status {status}"


def run_program(
    command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Finished:
    """The peak is never below this process's own, which a child inherits: keep callers small."""
    name = Path(command[0]).name
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        try:
            child = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        except OSError as error:
            raise BenchError(f"{name}: {error.strerror}") from None
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode != 0:
        raise BenchError(f"{name}: {describe_exit(child.returncode)}\n{output[-2000:]}")
    return Finished(seconds, usage.ru_maxrss * 1024, output)
