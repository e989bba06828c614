"""What --image does around a model, in NumPy, since no reference engine has it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import numpy_type
from .._bundle import TensorInfo
from .._errors import Error
from .texels import FORMATS, WHITE

Array = NDArray[Any]

_NEUTRAL_CHROMA = 128
_LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
_GENERATED_HEIGHT, _GENERATED_WIDTH = 90, 122


def _parse_numbers(text: str) -> Array:
    """[channels, 1, 1], from such as "1/58:1/57:1/57"."""
    parts = (number.partition("/") for number in text.split(":"))
    return np.array([float(top) / float(bottom or 1) for top, _, bottom in parts])[:, None, None]


def _locate(region: Array, picture: Sequence[int], result: Sequence[int]) -> tuple[Array, ...]:
    """The x and y of each result pixel in the picture, and whether it shows the picture."""
    left, top, across, down, degrees, mirror, letterbox = map(float, region)
    if not (across > 0 and down > 0):
        left, top, (down, across) = 0, 0, picture
    seen = np.array([across, down] if round(degrees / 90) % 2 else [down, across])
    step = np.full(2, (seen / result).max()) if letterbox else seen / result
    v, u = (np.indices(result).T + 0.5 - np.array(result) / 2).T * step[:, None, None]
    # Rounding makes quarter turns exact.
    turn = np.round(np.exp(-1j * math.radians(degrees)), 15)
    point = ((-u if mirror else u) + 1j * v) * turn + complex(left + across / 2, top + down / 2)
    x, y = point.real, point.imag
    inside = (abs(v) <= seen[0] / 2) & (abs(u) <= seen[1] / 2)
    return x, y, inside & (x >= 0) & (x <= picture[1]) & (y >= 0) & (y <= picture[0])


def _sample(plane: Array, x: Array, y: Array) -> Array:
    """Bilinear, between pixel centres."""

    def list_taps(position: Array, extent: int) -> list[tuple[Array, Array]]:
        centred = np.clip(position - 0.5, 0, extent - 1)
        first, share = centred.astype(int), centred % 1
        return [(first, 1 - share), (np.minimum(first + 1, extent - 1), share)]

    total = np.zeros(x.shape)
    for row, down in list_taps(y, plane.shape[0]):
        for column, across in list_taps(x, plane.shape[1]):
            total += down * across * np.where(down * across > 0, plane[row, column], 0)
    return total


def _as_planes(tensor: Array, has_channels_last: bool) -> Array:
    """A view of the model's tensor as [channels, height, width]."""
    if tensor.ndim == 2:
        return tensor[None]
    own = tensor.reshape(tensor.shape[-3:])
    return own.transpose(2, 0, 1) if has_channels_last else own


class Image:
    """One --image flag, which the compiler has accepted."""

    def __init__(self, flag: str) -> None:
        # A name may hold "=", and a format cannot.
        head = flag[: (flag + ",").index(",", flag.index("="))]
        self.name, _, self._format = head.rpartition("=")
        self._settings = dict(pair.split("=") for pair in flag[len(head) :].split(",")[1:])
        self._mean = _parse_numbers(self._settings.get("mean", "0"))
        self._scale = _parse_numbers(self._settings.get("scale", "1"))
        self._is_bgr = self._settings.get("order") == "bgr"
        self._is_yuv = self._format not in FORMATS
        self._is_colour = self._is_yuv or FORMATS[self._format].is_colour
        self._region, self._planes = f"{self.name}.region", f"{self.name}.planes"
        self.parameters = [self._region, self._planes] if self._is_yuv else [self._region]
        self.sizes = [
            f"{self.name}.{size}" for size in (["bytes"] if self._is_yuv else ["height", "width"])
        ]
        self._is_resized = self._settings.get("resize") != "none"
        if not self._is_resized:
            self.parameters, self.sizes = [], []

    def generate(
        self, given: Mapping[str, Array], ranges: Mapping[str, tuple[int, int]]
    ) -> dict[str, Array]:
        """Noise for a resized picture that is not given, and a region that shows all of it."""
        if not self._is_resized:
            return {}
        rng = np.random.default_rng(0)
        made: dict[str, Array] = {self._region: np.zeros(7, np.float32)}
        if self._is_yuv and (self.name in given) != (self._planes in given):
            raise Error(f"give both of '{self.name}' and '{self._planes}' with --input, or neither")
        if self._is_yuv:
            count = np.clip(_GENERATED_HEIGHT * _GENERATED_WIDTH * 3 // 2, *ranges[self.sizes[0]])
            height = max(math.isqrt(count // 8) * 2, 2)
            made[self.name] = rng.integers(256, size=count, dtype=np.uint8)
            made[self._planes] = np.array([count // (3 * height) * 2, height, 0, 0, 0, 0], np.int32)
        else:
            wanted = zip((_GENERATED_HEIGHT, _GENERATED_WIDTH), self.sizes)
            shape = [int(np.clip(extent, *ranges[size])) for extent, size in wanted]
            texels = FORMATS[self._format]
            pixels = rng.integers(256, size=(*shape, texels.channels), dtype=np.uint8)
            made[self.name] = texels.encode(pixels if texels.is_colour else pixels / WHITE)
        return {name: array for name, array in made.items() if name not in given}

    def to_model(self, inputs: Mapping[str, Array], port: TensorInfo) -> Array:
        """The tensor that the model sees. `port` describes it."""
        shape = [extent if isinstance(extent, int) else 1 for extent in port.shape]
        is_last = self._has_channels_last(port.shape)
        if not self._is_resized:
            first = len(shape) - 2 - is_last
            shape[first : first + 2] = inputs[self.name].shape[:2]
        planar = _as_planes(tensor := np.zeros(shape), is_last)
        colours = self._read_colours(inputs, planar.shape[1:])
        if len(planar) == 1 and self._is_colour:
            red, blue = _LUMA["bt601"]
            colours = np.tensordot([[red, 1 - red - blue, blue]], colours[:3], 1)
        planar[:] = self._normalise(self._reorder(colours[: len(planar)]))
        dtype = numpy_type(port.dtype)
        if dtype.kind in "iu":
            tensor = np.clip(np.round(tensor), np.iinfo(dtype).min, np.iinfo(dtype).max)
        return tensor.astype(dtype)

    def from_model(self, value: Array) -> Array:
        """The picture that an output becomes."""
        planar = _as_planes(value.astype(np.float64), self._has_channels_last(value.shape))
        planar = planar / self._scale[: len(planar)] + self._mean[: len(planar)]
        texels = FORMATS[self._format]
        pixels = np.full((*planar.shape[1:], 4), (0, 0, 0, WHITE), np.float64)
        count = 3 if len(planar) == 1 and texels.is_colour else len(planar)
        pixels[..., :count] = self._reorder(planar).transpose(1, 2, 0)
        return texels.encode(pixels[..., : texels.channels])

    def _reorder(self, planar: Array) -> Array:
        return planar[[2, 1, 0, 3][: len(planar)]] if self._is_bgr and len(planar) > 2 else planar

    def _normalise(self, planar: Array) -> Array:
        return np.asarray((planar - self._mean[: len(planar)]) * self._scale[: len(planar)])

    def _has_channels_last(self, shape: Sequence[object]) -> bool:
        if len(shape) == 2 or "layout" in self._settings:
            return len(shape) > 2 and self._settings["layout"] == "nhwc"
        most = 3 if self._is_yuv else FORMATS[self._format].channels
        counts: list[object] = [count for count in (1, 3, 2, 4) if count <= most]
        # The compiler has refused a shape whose ends are equally likely.
        ranks = [counts.index(end) if end in counts else 4 for end in (shape[-1], shape[-3])]
        return ranks[0] < ranks[1]

    def _read_colours(self, inputs: Mapping[str, Array], result: Sequence[int]) -> Array:
        """The format's channels in the model's size. A colour's are from 0 to 255."""
        data, fill = inputs[self.name], _parse_numbers(self._settings.get("fill", "0"))
        if not self._is_yuv:
            region = inputs[self._region] if self._is_resized else np.zeros(7)
            x, y, inside = _locate(region, data.shape[:2], result)
            channels = FORMATS[self._format].decode(data).transpose(2, 0, 1)
            return np.where(inside, [_sample(channel, x, y) for channel in channels], fill)

        planes = self._split_planes(data, inputs[self._planes])
        x, y, inside = _locate(inputs[self._region], planes[0].shape, result)
        luma = _sample(planes[0], x, y)
        cb, cr = (_sample(plane, x / 2, y / 2) - _NEUTRAL_CHROMA for plane in planes[1:])
        if self._settings.get("range") == "limited":
            luma, cb, cr = (luma - 16) * WHITE / 219, cb * WHITE / 224, cr * WHITE / 224
        kr, kb = _LUMA[self._settings.get("matrix", "bt601")]
        red, blue = luma + 2 * (1 - kr) * cr, luma + 2 * (1 - kb) * cb
        green = (luma - kr * red - kb * blue) / (1 - kr - kb)
        return np.where(inside, np.clip([red, green, blue], 0, WHITE), fill)

    def _split_planes(self, data: Array, layout: Array) -> list[Array]:
        """Y, U and V. The bundle has run, so they lie within the bytes."""
        width, height, luma_stride, chroma_stride, first, second = map(int, layout)
        rows, columns, step = (height + 1) // 2, (width + 1) // 2, 1 + (self._format != "i420")
        luma_stride = luma_stride or width
        chroma_stride = chroma_stride or (luma_stride + 1) // 2 * step
        first = first or luma_stride * height
        second = first + 1 if step == 2 else second or first + chroma_stride * rows
        luma = data[np.arange(height)[:, None] * luma_stride + np.arange(width)]
        places = np.arange(rows)[:, None] * chroma_stride + np.arange(columns) * step
        chroma = [data[first + places], data[second + places]]
        return [luma, *(chroma[::-1] if self._format == "nv21" else chroma)]
