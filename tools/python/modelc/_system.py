"""What differs between Linux, macOS and Windows."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NoReturn

# Not resolved: in a build tree this file is a link, and the binaries lie beside the link.
PACKAGE = Path(__file__).absolute().parent

if sys.platform == "win32":
    import msvcrt

    # MinGW and Microsoft's tools name it differently.
    LIBRARY = next(PACKAGE.glob("bin/*modelc.dll"), PACKAGE / "bin" / "modelc.dll")
    CAN_REMOVE_MAPPED_FILES = False

    def find_program(name: str) -> Path:
        return PACKAGE / "bin" / f"{name}.exe"

    def become(program: Path, arguments: list[str]) -> NoReturn:
        # Here `os.execv` would return to the shell at once, and split arguments at spaces.
        with subprocess.Popen([program, *arguments]) as child:
            while child.returncode is None:
                with contextlib.suppress(KeyboardInterrupt):
                    child.wait()
        sys.exit(child.returncode)

    @contextlib.contextmanager
    def lock_file(file: BinaryIO) -> Iterator[None]:
        while True:
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                break
            except OSError as error:
                # It gives up after ten seconds.
                if error.errno != errno.EDEADLOCK:
                    raise
        try:
            yield
        finally:
            msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)

    def call_around_fork(
        before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]
    ) -> None:
        """Windows has no fork."""

    def catch_failed_growth(handler: Callable[[int], None]) -> contextlib.nullcontext[None]:
        """Windows has no limit on file size."""
        return contextlib.nullcontext()

else:
    import ctypes
    import fcntl
    import resource
    import signal

    LIBRARY = PACKAGE / "lib" / ("libmodelc.dylib" if sys.platform == "darwin" else "libmodelc.so")
    CAN_REMOVE_MAPPED_FILES = True

    def find_program(name: str) -> Path:
        return PACKAGE / "bin" / name

    def become(program: Path, arguments: list[str]) -> NoReturn:
        os.execv(program, [str(program), *arguments])

    @contextlib.contextmanager
    def lock_file(file: BinaryIO) -> Iterator[None]:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing is not enough, as a child that was forked meanwhile has the file open too.
            fcntl.flock(file, fcntl.LOCK_UN)

    def call_around_fork(
        before: Callable[[], None], in_parent: Callable[[], None], in_child: Callable[[], None]
    ) -> None:
        os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)

    @contextlib.contextmanager
    def catch_failed_growth(handler: Callable[[int], None]) -> Iterator[None]:
        """Under a limit on file size, calls `handler` for a bus error. It must not return."""
        # A handler of Python's own would return to the faulting instruction first.
        callback = ctypes.CFUNCTYPE(None, ctypes.c_int)(handler)
        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
            ctypes.CDLL(None).signal(signal.SIGBUS, callback)
        try:
            yield
        finally:
            signal.signal(signal.SIGBUS, signal.SIG_DFL)
