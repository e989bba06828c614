"""Compiled models."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import _native
from ._files import replacing
from ._system import CAN_REMOVE_MAPPED_FILES


@dataclass(frozen=True)
class TensorInfo:
    """An input, an output or a state of a model."""

    name: str
    dtype: str
    """NumPy's name for the element type, such as "float32"."""
    shape: tuple[int | str | None, ...]
    """For each axis a number, the name of a size, or None for one computed from sizes."""
    scale: float = 0.0
    """An integer q stands for (q - zero_point) * scale. Zero unless the model gives a scale."""
    zero_point: int = 0


@dataclass(frozen=True)
class Entry:
    """One of the graphs in a bundle."""

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]


def _describe(info: _native.TensorInfo) -> TensorInfo:
    def axis(index: int) -> int | str | None:
        if info.symbols[index] is not None:
            return _native.decode(info.symbols[index])
        return int(info.shape[index]) if info.shape[index] >= 0 else None

    dtype = _native.decode(_native.library().modelc_type_name(info.type))
    shape = tuple(map(axis, range(info.rank)))
    return TensorInfo(_native.decode(info.name), dtype, shape, info.scale, info.zero_point)


class Bundle:
    """A compiled model, from `compile` or `load`. It needs no device."""

    entries: dict[str, Entry]
    """Its graphs by name. A single model is called "main"."""
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    """These two are the first entry's."""
    states: tuple[TensorInfo, ...]
    dims: dict[str, tuple[int, int]]
    """The inclusive range of each size that is chosen at run time."""
    size: int
    """The bytes of its file."""

    def __init__(
        self, path: str | os.PathLike[str], *, _name: str | None = None, _is_temporary: bool = False
    ) -> None:
        c = _native.library()
        options = _native.BundleOptions(
            ctypes.sizeof(_native.BundleOptions), _name and _native.encode(_name)
        )
        source: tuple[object, ...]
        if _is_temporary and not CAN_REMOVE_MAPPED_FILES:
            self._contents = Path(path).read_bytes()
            create, source = c.modelc_bundle_open_memory, (self._contents, len(self._contents))
        else:
            create, source = c.modelc_bundle_open_file, (_native.encode(os.fsdecode(path)),)
        self._handle = handle = _native.Handle(create, c.modelc_bundle_release, *source, options)
        self._info = info = c.modelc_bundle_get_info(handle)[0]
        self.size = info.size
        entries = (c.modelc_bundle_get_entry(handle, i)[0] for i in range(info.entry_count))
        self.entries = {
            _native.decode(entry.name): Entry(
                tuple(_describe(each[0]) for each in entry.inputs[: entry.input_count]),
                tuple(_describe(each[0]) for each in entry.outputs[: entry.output_count]),
            )
            for entry in entries
        }
        first = next(iter(self.entries.values()))
        self.inputs, self.outputs = first.inputs, first.outputs
        self.states = tuple(
            _describe(c.modelc_bundle_get_state(handle, i)[0]) for i in range(info.state_count)
        )
        symbols = (c.modelc_bundle_get_symbol(handle, i)[0] for i in range(info.symbol_count))
        self.dims = {}
        for symbol in symbols:
            # Entries may give one name different ranges.
            least, most = self.dims.get(_native.decode(symbol.name), (symbol.min, symbol.max))
            self.dims[_native.decode(symbol.name)] = (min(least, symbol.min), max(most, symbol.max))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the bundle. If that fails, an earlier file at `path` stays whole."""
        with replacing(path, "the bundle") as file:
            file.write(self._get_contents())

    def _get_contents(self) -> memoryview:
        return memoryview((ctypes.c_char * self._info.size).from_address(self._info.data))

    def __reduce__(self) -> tuple[Callable[[bytes], Bundle], tuple[bytes]]:
        return _from_bytes, (bytes(self._get_contents()),)

    def __repr__(self) -> str:
        inputs = [tensor.name for tensor in self.inputs]
        outputs = [tensor.name for tensor in self.outputs]
        return f"<modelc.Bundle inputs={inputs} outputs={outputs}>"


def _from_bytes(contents: bytes) -> Bundle:
    with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
        path = Path(folder, "model.mcb")
        path.write_bytes(contents)
        return Bundle(path, _name="the pickled bundle", _is_temporary=True)


def load(path: str | os.PathLike[str]) -> Bundle:
    """Maps a bundle's file and verifies every byte of it."""
    return Bundle(path)
