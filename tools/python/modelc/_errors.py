"""The package's exceptions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


class Error(Exception):
    """The base of every exception that modelc raises."""

    __module__ = "modelc"


class CompileError(Error):
    """The compiler refused a model."""

    __module__ = "modelc"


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
