"""Bundles on disk, shared between processes."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ._bundle import Bundle
from ._errors import Error
from ._system import lock_file

_MAX_BYTES = 8 << 30


def get_folder() -> Path | None:
    if chosen := os.environ.get("MODELC_BUNDLE_CACHE"):
        return Path(chosen)
    home = os.path.expanduser("~")
    base = os.environ.get("XDG_CACHE_HOME") or (home != "~" and os.path.join(home, ".cache"))
    return Path(base, "modelc") if base else None


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """This only saves double work: files appear whole, with or without it."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_file(stack.enter_context(path.open("ab"))))
        yield


def _trim(folder: Path) -> None:
    """Removes the bundles that were used longest ago. One that is open stays readable."""
    room = _MAX_BYTES
    for path in sorted(folder.glob("[0-9a-f]" * 64 + ".mcb"), key=os.path.getmtime, reverse=True):
        room -= path.stat().st_size
        for stale in folder.glob(f"{path.stem}.*") if room < 0 else ():
            stale.unlink()


def fetch(
    path: Path | None, fits: Callable[[Bundle], bool], build: Callable[[Bundle | None], Bundle]
) -> Bundle:
    """The bundle at `path` if it fits. Otherwise `build` gets that one, and makes its successor.

    A cache that is damaged or cannot be written costs only time.
    """
    if path is None:
        return build(None)
    with _locked(path.with_suffix(".lock")):
        stored = None
        with contextlib.suppress(Error, OSError):
            stored = Bundle(path)
            path.touch()
        if stored and fits(stored):
            return stored
        bundle = build(stored)
        with contextlib.suppress(Error, OSError):
            bundle.save(path)
            _trim(path.parent)
        return bundle
