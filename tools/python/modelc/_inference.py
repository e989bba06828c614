"""A stand-in for ONNX Runtime's InferenceSession."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _cache
from ._bundle import Bundle, TensorInfo
from ._compile import compile, native_target, read_profile
from ._errors import CompileError, Error
from ._session import Session
from ._system import find_program
from ._threads import ProcessLock

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_ONNX_TYPES = {"float32": "float", "float64": "double"}
_COMPUTED_SIZE = re.compile(r"the model computed (.+)=(\d{1,9}), but")
_Ranges = dict[str, tuple[int, int]]


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as ONNX Runtime describes it."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


def _describe(info: TensorInfo) -> NodeArg:
    element = _ONNX_TYPES.get(info.dtype, info.dtype.replace("_", ""))
    return NodeArg(info.name, f"tensor({element})", list(info.shape))


class InferenceSession:
    """Takes the place of `onnxruntime.InferenceSession`, and ignores its options and providers.

    The model is compiled for the device, and kept in a cache on disk. An input that outgrows the
    range of a symbolic size widens that range, which compiles the model again.

    `device` is an index or part of a name. `dims` gives the ranges to start with, and `precision`
    and `weights` are those of `modelc.compile`.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: int | str | None = None,
        dims: Mapping[str, int | tuple[int, int]] | None = None,
        precision: str | None = None,
        weights: str | None = None,
        _shapes: Mapping[str, Sequence[int]] | None = None,
        _consts: Mapping[str, NDArray[Any]] | None = None,
        **kwargs: object,
    ) -> None:
        if not isinstance(path_or_bytes, (str, bytes, os.PathLike)):
            raise Error(f"the model must be a path or bytes, not {type(path_or_bytes).__name__}")
        self._model = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else Path(path_or_bytes).absolute()
        )
        self._device, self._lock = device, ProcessLock()
        self._options: dict[str, Any] = {
            "precision": precision,
            "weights": weights,
            "shapes": _shapes,
        }
        self._consts = dict(_consts or {})
        self._dims = dict(dims or {})
        folder = _cache.get_folder()
        self._cached = folder and folder / f"{self._compute_key()}.mcb"
        self._computed: set[str] = set()
        self._session = self._load({}, None)

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._session.bundle.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._session.bundle.outputs]

    def get_providers(self) -> list[str]:
        return ["ModelcExecutionProvider"]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: object = None,
    ) -> list[NDArray[Any]]:
        """The named outputs, or all of them for None."""
        names = [info.name for info in self._session.bundle.outputs]
        for name in output_names or ():
            if name not in names:
                raise Error(f"the model has no output '{name}'\n  note: the outputs are {names}")
        bundle = self._session.bundle
        needed = _find_sizes(bundle, input_feed) if isinstance(input_feed, Mapping) else {}
        while True:
            try:
                outputs = self._serve(needed).run(input_feed)
                break
            except Error as error:
                # A size that data decides shows only in the run.
                found = _COMPUTED_SIZE.match(str(error))
                size = {found[1]: (0, int(found[2]))} if found else {}
                if _covers(self._session.bundle, size):
                    raise
                needed |= size
        return [outputs[name] for name in output_names or names]

    def _serve(self, needed: _Ranges) -> Session:
        with self._lock():
            bundle = self._session.bundle
            if not _covers(bundle, needed):
                self._session = self._load(needed, bundle)
            elif self._process != os.getpid():
                # It keeps no state, so a forked child can go on with a session of its own.
                self._session = self._open(bundle)
            return self._session

    def _compute_key(self) -> str:
        digest = hashlib.sha256(
            read_profile(self._device) + repr([self._options, self._dims]).encode()
        )
        for name, value in self._consts.items():
            digest.update(repr([name, value.dtype, value.shape]).encode() + value.tobytes())
        compiler = find_program("modelc").stat()
        digest.update(f"{compiler.st_size} {compiler.st_mtime_ns}".encode())
        if isinstance(self._model, bytes):
            digest.update(self._model)
            return digest.hexdigest()
        try:
            model = self._model.read_bytes()
        except OSError as error:
            raise CompileError(f"cannot read '{self._model}': {error.strerror}") from None
        digest.update(model)
        for path in sorted({self._model.parent / name for name in _list_locations(model)}):
            with contextlib.suppress(OSError, ValueError):
                facts = path.stat()
                digest.update(f"{facts.st_ino} {facts.st_size} {facts.st_ctime_ns}".encode())
        return digest.hexdigest()

    def _load(self, needed: _Ranges, present: Bundle | None) -> Session:
        def build(stored: Bundle | None) -> Bundle:
            known = stored or present
            if known is None:
                return self._compile({})
            wider = {
                name: _widen(known.dims[name], needed.get(name)) for name in _list_sizes(known)
            }
            computed = {name for name in needed if name not in wider} | self._computed
            wider |= {
                name: _widen(known.dims[name], needed.get(name))
                for name in computed & set(known.dims)
            }
            self._computed = computed
            try:
                return self._compile(wider)
            except CompileError:
                # All the ranges together may take more memory than a tensor can have.
                return self._compile({n: (1, size) for n, (_, size) in needed.items() if size > 1})

        bundle = _cache.fetch(self._cached, lambda stored: _covers(stored, needed), build)
        return self._open(bundle)

    def _open(self, bundle: Bundle) -> Session:
        cache = self._cached and self._cached.with_suffix(".pipelines")
        session = Session(bundle, self._device, cache=cache)
        self._process = os.getpid()
        return session

    def _compile(self, dims: _Ranges) -> Bundle:
        with native_target(self._device) as target, tempfile.TemporaryDirectory() as folder:
            path = self._model if isinstance(self._model, Path) else Path(folder, "model.onnx")
            if isinstance(self._model, bytes):
                path.write_bytes(self._model)
            options = {"dims": self._dims | dims, "consts": self._consts, **self._options}
            return compile(path, target=target, _quiet=True, **options)


def _list_locations(model: bytes) -> list[str]:
    """The files of ONNX's external data, whose names follow the key "location"."""
    names = []
    for key in re.finditer(rb"(?s)\n\x08location\x12([\x80-\xff]?)(.)", model):
        low, last = key[1], key[2][0]
        length = (low[0] & 0x7F) + (last << 7) if low else last
        names.append(os.fsdecode(model[key.end() : key.end() + length]))
    return names


def _list_sizes(bundle: Bundle) -> set[str]:
    return {size for info in bundle.inputs for size in info.shape if isinstance(size, str)}


def _find_sizes(bundle: Bundle, feed: Mapping[str, ArrayLike]) -> _Ranges:
    sizes = {}
    for info in bundle.inputs:
        # The session has the better words for an input that is no array.
        with contextlib.suppress(KeyError, ValueError):
            shape = np.shape(feed[info.name])
            pairs = zip(info.shape, shape if len(shape) == len(info.shape) else ())
            sizes.update({name: (size, size) for name, size in pairs if isinstance(name, str)})
    return sizes


def _covers(bundle: Bundle, needed: _Ranges) -> bool:
    ranges = {name: bundle.dims.get(name, (1, 0)) for name in needed}
    return all(ranges[n][0] <= low and high <= ranges[n][1] for n, (low, high) in needed.items())


def _widen(known: tuple[int, int], needed: tuple[int, int] | None) -> tuple[int, int]:
    """Up to a power of two, so that a size that keeps growing seldom compiles."""
    low, high = needed or known
    return min(known[0], low), known[1] if high <= known[1] else 1 << (high - 1).bit_length()
