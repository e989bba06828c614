"""The C API of modelc/modelc.h, as ctypes sees it."""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from ._errors import DeviceLostError, Error
from ._system import LIBRARY

_DEVICE_LOST = 9


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
    )


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_uint32),
        ("rank", c_uint32),
        ("shape", POINTER(c_int64)),
        ("symbols", POINTER(c_char_p)),
        ("scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
    )


class SymbolInfo(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("min", c_int64), ("max", c_int64))


class BundleInfo(ctypes.Structure):
    _fields_ = (
        ("input_count", c_size_t),
        ("output_count", c_size_t),
        ("symbol_count", c_size_t),
        ("data", c_void_p),
        ("size", c_size_t),
        ("state_count", c_size_t),
        ("entry_count", c_size_t),
    )


class EntryInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("input_count", c_size_t),
        ("inputs", POINTER(POINTER(TensorInfo))),
        ("output_count", c_size_t),
        ("outputs", POINTER(POINTER(TensorInfo))),
    )


class BundleOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("name", c_char_p))


class DeviceOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("selector", c_char_p))


class DeviceInfo(ctypes.Structure):
    """Only the leading field: the library owns the struct."""

    _fields_ = (("name", c_char_p),)


ParallelFor = ctypes.CFUNCTYPE(
    None, c_size_t, ctypes.CFUNCTYPE(None, c_void_p, c_size_t), c_void_p, c_void_p
)


class ModelOptions(ctypes.Structure):
    """Only the leading fields: `struct_size` tells the library so."""

    _fields_ = (("struct_size", c_size_t), ("cache_path", c_char_p), ("parallel_for", ParallelFor))


class ModelInfo(ctypes.Structure):
    _fields_ = (
        ("program_index", c_size_t),
        ("target", c_char_p),
        ("reason", c_char_p),
        ("self_check", c_int),
        ("input_bytes", POINTER(c_uint64)),
        ("output_bytes", POINTER(c_uint64)),
        ("system_memory_bytes", c_uint64),
    )


class SessionOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("grow_on_demand", c_uint32))


class SessionInfo(ctypes.Structure):
    _fields_ = (("transfers", c_uint64 * 8), ("state_bytes", c_uint64), ("scratch_bytes", c_uint64))


class RunOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("steps", c_uint32),
        ("ring_slots", c_uint32),
        ("output_buffers", POINTER(c_void_p)),
    )


class GenerateOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("max_tokens", c_uint32),
        ("inputs", POINTER(Tensor)),
        ("input_count", c_size_t),
        ("temperature", ctypes.c_float),
        ("top_k", c_uint32),
        ("top_p", ctypes.c_float),
        ("seed", c_uint64),
    )


class Tokens(ctypes.Structure):
    _fields_ = (("ids", POINTER(ctypes.c_int32)), ("count", c_size_t), ("is_last", c_uint32))


class BufferInfo(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t), ("is_cached", c_uint32))


_OUT = POINTER(c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    # The result, then the parameters.
    "last_error": (c_char_p,),
    "type_name": (c_char_p, c_uint32),
    "bundle_open_file": (c_int, c_char_p, POINTER(BundleOptions), _OUT),
    "bundle_open_memory": (c_int, c_char_p, c_size_t, POINTER(BundleOptions), _OUT),
    "bundle_release": (None, c_void_p),
    "bundle_get_info": (POINTER(BundleInfo), c_void_p),
    "bundle_get_entry": (POINTER(EntryInfo), c_void_p, c_size_t),
    "bundle_get_state": (POINTER(TensorInfo), c_void_p, c_size_t),
    "bundle_get_symbol": (POINTER(SymbolInfo), c_void_p, c_size_t),
    "device_create": (c_int, POINTER(DeviceOptions), _OUT),
    "device_release": (None, c_void_p),
    "device_get_info": (POINTER(DeviceInfo), c_void_p),
    "buffer_create": (c_int, c_void_p, c_size_t, c_void_p, _OUT),
    "buffer_release": (None, c_void_p),
    "buffer_get_info": (POINTER(BufferInfo), c_void_p),
    "model_create": (c_int, c_void_p, c_void_p, POINTER(ModelOptions), _OUT),
    "model_release": (None, c_void_p),
    "model_get_info": (POINTER(ModelInfo), c_void_p),
    "session_create": (c_int, c_void_p, POINTER(SessionOptions), _OUT),
    "session_get_info": (POINTER(SessionInfo), c_void_p),
    "session_release": (None, c_void_p),
    "session_select_entry": (c_int, c_void_p, c_char_p),
    "session_start_generating": (c_int, c_void_p, c_void_p, c_size_t, POINTER(GenerateOptions)),
    "session_next_tokens": (c_int, c_void_p, POINTER(Tokens)),
    "session_run": (c_int, c_void_p, POINTER(Tensor), c_size_t, POINTER(POINTER(Tensor))),
    "session_start": (c_int, c_void_p, POINTER(Tensor), c_size_t, POINTER(RunOptions)),
    "session_wait": (c_int, c_void_p, c_uint64, POINTER(POINTER(Tensor))),
    "session_read_state": (c_int, c_void_p, c_char_p, POINTER(POINTER(Tensor))),
    "session_write_state": (c_int, c_void_p, POINTER(Tensor)),
    "session_reset_state": (c_int, c_void_p),
    "session_get_state_length": (c_int, c_void_p, c_char_p, POINTER(c_int64)),
    "session_truncate_state": (c_int, c_void_p, c_char_p, c_int64),
}


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(LIBRARY))
    except OSError as error:
        raise Error(f"cannot load the modelc runtime: {error}") from None
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(loaded, f"modelc_{name}")
        function.restype = result
        function.argtypes = parameters
    return loaded


@functools.cache
def type_codes() -> dict[str, int]:
    """Each element type by its name, which is NumPy's too."""
    codes: dict[str, int] = {}
    while name := library().modelc_type_name(len(codes)):
        codes[decode(name)] = len(codes)
    return codes


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text!r} holds a null character")
    return text.encode("utf-8", "surrogateescape")


def check(status: int) -> None:
    if status != 0:
        kind = DeviceLostError if status == _DEVICE_LOST else Error
        raise kind(library().modelc_last_error().decode("utf-8", "replace"))


class Handle:
    """Owns the object that `create` makes. It can be passed wherever C takes the pointer."""

    def __init__(self, create: Any, release: Any, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        self._release = release
        check(create(*arguments, ctypes.byref(self._as_parameter_)))

    def __del__(self) -> None:
        self._release(self._as_parameter_)
