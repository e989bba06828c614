"""The formats of --image that hold whole pixels, in NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

WHITE = 255
_HALF_BITS = 15


@dataclass(frozen=True)
class TexelFormat:
    """Colours run from 0 to WHITE, from red to alpha. Fewer than three channels are plain data."""

    dtype: type[np.generic]
    channels: int
    is_reversed: bool = False
    # The widths of the channels that share a word.
    bits: tuple[int, ...] = ()

    @property
    def is_colour(self) -> bool:
        return self.channels >= 3

    def decode(self, texels: Array) -> Array:
        """[height, width, channels]"""
        if self.bits:
            bits = np.array(self.bits, np.uint32)
            texels = (texels >> (bits.cumsum() - bits)) & (2**bits - 1)
            if self._has_small_floats:
                texels = (texels << (_HALF_BITS - bits)).astype(np.uint16).view(np.float16)
            else:
                texels = texels / (2**bits - 1)
        return self._reorder(texels.astype(np.float64) * self._unit)

    def encode(self, pixels: Array) -> Array:
        """The inverse of `decode`, which rounds to the nearest texel."""
        values = self._reorder(pixels) / self._unit
        if self.dtype is np.uint8:
            values = np.clip(np.round(np.nan_to_num(values)), 0, WHITE)
        elif self.bits:
            bits, values = np.array(self.bits), np.nan_to_num(values)
            if self._has_small_floats:
                values = np.clip(values, 0, 2**16 - 2.0 ** (20 - bits))
                step = 2.0 ** (np.frexp(np.maximum(values, 2**-14))[1] + 4 - bits)
                halves = (np.round(values / step) * step).astype(np.float16)
                fields = halves.view(np.uint16) >> (_HALF_BITS - bits)
            else:
                fields = np.round(np.clip(values, 0, 1) * (2**bits - 1)).astype(np.int64)
            values = (fields << (bits.cumsum() - bits)).sum(axis=-1, keepdims=True)
        return np.asarray(values, self.dtype)

    @property
    def _has_small_floats(self) -> bool:
        return len(self.bits) == 3

    @property
    def _unit(self) -> int:
        return WHITE if self.is_colour and self.dtype is not np.uint8 else 1

    def _reorder(self, pixels: Array) -> Array:
        return pixels[..., [2, 1, 0, 3]] if self.is_reversed else pixels


FORMATS = {
    "rgba8": TexelFormat(np.uint8, 4),
    "bgra8": TexelFormat(np.uint8, 4, is_reversed=True),
    "rgb10a2": TexelFormat(np.uint32, 4, bits=(10, 10, 10, 2)),
    "bgr10a2": TexelFormat(np.uint32, 4, is_reversed=True, bits=(10, 10, 10, 2)),
    "r11g11b10f": TexelFormat(np.uint32, 3, bits=(11, 11, 10)),
    "rgba16f": TexelFormat(np.float16, 4),
    "rgba32f": TexelFormat(np.float32, 4),
    "rg16f": TexelFormat(np.float16, 2),
    "rg32f": TexelFormat(np.float32, 2),
    "r32f": TexelFormat(np.float32, 1),
}
