"""Reads text as people save it, and writes files without harm to earlier ones."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TextIO

from ._errors import Error


def open_text(path: Path) -> TextIO:
    """UTF-8, or UTF-16 as PowerShell writes it. `encode_text` gives other bytes back unchanged."""
    file = path.open("rb")
    if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(file, "utf-16", "replace")
    return io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def refuse_overwriting(output: Path, sources: Iterable[str | Path]) -> None:
    """Raises if `output` is one of the files that a command reads, under any name."""
    for source in sources:
        if os.path.isfile(source) and os.path.isfile(output) and os.path.samefile(source, output):
            raise Error(f"the output '{output}' is a file that the command reads: '{source}'")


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
