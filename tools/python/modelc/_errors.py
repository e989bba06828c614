"""The package's exceptions."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterable, Iterator


class Error(Exception):
    """The base of every exception that modelc raises."""

    __module__ = "modelc"


class CompileError(Error):
    """The compiler refused a model."""

    __module__ = "modelc"


def list_inputs_to_fix(error: CompileError, inputs: Iterable[str]) -> list[str]:
    """Those that the compiler says must be constants."""
    return [name for name in inputs if f"--const {shlex.quote(name)}=FILE" in str(error)]


class DeviceLostError(Error):
    """The driver has reset the device, or it belongs to the process that this one forked from."""


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Says how to get a package that an import misses."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}\n  note: pip install 'modelc[{extra}]' installs it", name=error.name
        ) from None
