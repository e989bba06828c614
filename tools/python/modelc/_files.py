"""Writes files so that a failure leaves an earlier one whole."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ._errors import Error


@contextlib.contextmanager
def replacing(name: str | os.PathLike[str], contents: str) -> Iterator[BinaryIO]:
    """The file takes its place when the block ends. `contents` names it in an error."""
    path = Path(os.path.realpath(name))
    temporary = path.parent / f".modelc-{os.urandom(8).hex()}.tmp"
    try:
        if os.path.exists(name) and not os.path.isfile(name):
            # A rename would put a file in place of a device or a pipe.
            with open(name, "wb") as file:
                yield file
            return
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise Error(f"{os.fspath(name)}: cannot write {contents}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
