"""The open devices, which sessions share. Some drivers fail after a process has opened a dozen."""

from __future__ import annotations

import ctypes
from typing import Callable, TypeVar

from . import _native
from ._errors import DeviceLostError
from ._threads import ProcessLock

T = TypeVar("T")

_devices: dict[bytes, _native.Handle] = {}
_lock = ProcessLock()


def _open(selector: bytes, lost: _native.Handle | None = None) -> _native.Handle:
    with _lock():
        if _devices.get(selector, lost) is lost:
            c = _native.library()
            options = _native.DeviceOptions(ctypes.sizeof(_native.DeviceOptions), selector)
            _devices[selector] = _native.Handle(
                c.modelc_device_create, c.modelc_device_release, options
            )
        return _devices[selector]


def with_device(device: int | str | None, load: Callable[[_native.Handle], T]) -> T:
    """Calls `load` with the device of that index or name.

    A device that was lost earlier, or that a parent process opened, is replaced.
    """
    selector = _native.encode("" if device is None else str(device))
    was_open = selector in _devices
    opened = _open(selector)
    try:
        return load(opened)
    except DeviceLostError:
        if not was_open:
            raise
    return load(_open(selector, lost=opened))
