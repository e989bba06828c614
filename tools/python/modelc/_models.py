"""The loaded models, whose weights and pipelines the sessions of one bundle and device share."""

from __future__ import annotations

import ctypes
import weakref

from . import _native
from ._threads import ProcessLock, with_threads

_models: weakref.WeakValueDictionary[
    tuple[_native.Handle, _native.Handle, bytes | None], _native.Handle
] = weakref.WeakValueDictionary()
_lock = ProcessLock()


def load_model(
    device: _native.Handle, bundle: _native.Handle, cache: bytes | None
) -> tuple[_native.Handle, bool]:
    """The model, which lasts while a caller holds it, and whether it was loaded already.

    One that names another cache is loaded anew.
    """
    c = _native.library()

    def create(threads: object) -> _native.Handle:
        options = _native.ModelOptions(ctypes.sizeof(_native.ModelOptions), cache, threads)
        return _native.Handle(
            c.modelc_model_create, c.modelc_model_release, device, bundle, options
        )

    with _lock():
        model = _models.get((device, bundle, cache))
        if model is not None:
            return model, True
        model = _models[device, bundle, cache] = with_threads(create)
        return model, False
