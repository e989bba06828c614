"""Writes Caffe's two files.

net = Net(data=[1, 3, 8, 8])
net.add("Convolution", "data", blobs=[w, b], convolution_param={"num_output": 4, "kernel_size": 3})
prototxt, caffemodel = net.prototxt(), net.caffemodel()
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class Net:
    def __init__(self, **inputs: Sequence[int]) -> None:
        self.inputs = inputs
        self.layers: list[dict[str, Any]] = []
        self.blobs: dict[str, Sequence[Any]] = {}

    def add(self, kind: str, *bottoms: str, blobs: Sequence[Any] = (), **fields: Any) -> str:
        """Gives the layer's name, which is also its top's unless `top` says otherwise."""
        name = str(fields.pop("name", f"{kind.lower()}{len(self.layers)}"))
        self.layers.append(
            {"name": name, "type": kind, "bottom": list(bottoms), "top": name, **fields}
        )
        if blobs:
            self.blobs[name] = blobs
        return name

    def prototxt(self, *, old: bool = False) -> str:
        if old:
            layers = [{**layer, "type": _old_type(layer["type"])} for layer in self.layers]
            extents = [extent for shape in self.inputs.values() for extent in shape]
            return _to_text({"input": list(self.inputs), "input_dim": extents, "layers": layers})
        shapes = [{"dim": list(shape)} for shape in self.inputs.values()]
        return _to_text({"input": list(self.inputs), "input_shape": shapes, "layer": self.layers})

    def caffemodel(self, *, old: bool = False) -> bytes:
        return encode_weights(self.blobs, old=old)


def encode_weights(blobs: Mapping[str, Sequence[Any]], *, old: bool = False) -> bytes:
    """Blobs by the name of their layer. Those of float64 stay so."""
    layer_field, name_field, blob_field = (2, 4, 6) if old else (100, 1, 7)
    parts = [_field(1, b"net")]
    for name, arrays in blobs.items():
        encoded = [_field(blob_field, _encode_blob(np.asarray(array), old)) for array in arrays]
        parts.append(_field(layer_field, b"".join([_field(name_field, name.encode()), *encoded])))
    return b"".join(parts)


def _encode_blob(array: Any, old: bool) -> bytes:
    if old:
        extents = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(_varint(n << 3) + _varint(e) for n, e in enumerate(extents, start=1))
    else:
        shape = _field(7, _field(1, b"".join(map(_varint, array.shape))))
    return shape + _field(8 if array.dtype == np.float64 else 5, array.tobytes())


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


class _Enum(str):
    """Written with no quotes."""


def _old_type(kind: str) -> _Enum:
    return _Enum(re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", "_", kind).upper().replace("ABS_", "ABS"))


def _to_text(message: Mapping[str, Any], indent: str = "") -> str:
    lines = []
    for key, values in message.items():
        for value in values if isinstance(values, (list, tuple)) else [values]:
            if isinstance(value, Mapping):
                lines.append(f"{indent}{key} {{\n{_to_text(value, indent + '  ')}{indent}}}\n")
            elif key in ("name", "type", "top", "bottom", "input") and not isinstance(value, _Enum):
                lines.append(f'{indent}{key}: "{value}"\n')
            else:
                lines.append(
                    f"{indent}{key}: {str(value).lower() if isinstance(value, bool) else value}\n"
                )
    return "".join(lines)
