"""Progress messages, child processes and locks.

Progress goes to standard error, because standard output belongs to the command of `./dev run`.
"""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, Union

Command = Sequence[Union[str, Path]]

_SECONDS_BEFORE_A_NOTE = 5


class DevError(Exception):
    """A failure whose message is all that the user needs to see."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def step(
    doing: str,
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    quiet: bool = False,
    lock: int | None = None,
) -> None:
    """Runs a command that must succeed, with its output on standard error.

    A quiet step shows its output only if it fails, and is announced only if it is slow.
    The child inherits `lock`, which therefore stays held if this process is killed first.
    """
    if not quiet:
        say(doing)
    with subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if quiet else 2,
        stderr=subprocess.STDOUT,
        pass_fds=() if lock is None else (lock,),
    ) as child:
        try:
            output, _ = child.communicate(timeout=_SECONDS_BEFORE_A_NOTE if quiet else None)
        except subprocess.TimeoutExpired:
            say(doing)
            output, _ = child.communicate()
    if child.returncode != 0:
        sys.stderr.write((output or b"").decode(errors="replace"))
        raise DevError(f"{doing} failed with status {child.returncode}")


def become(command: Command, env: Mapping[str, str]) -> NoReturn:
    """Replaces this process, so the caller sees the command's own streams, signals and status."""
    # Python ignores these two, and an ignored signal stays ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvpe(command[0], tuple(command), env)
    except FileNotFoundError:
        raise DevError(f"{command[0]}: command not found", status=127) from None
    except OSError as error:
        raise DevError(f"{command[0]}: {error.strerror}", status=126) from None


@contextmanager
def locked(path: Path, guarding: str) -> Iterator[int]:
    """Holds an exclusive lock, which the system releases however its holders end."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another ./dev that is working on {guarding}")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()
