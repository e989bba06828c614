"""Makes up the inputs that the user has not given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import numpy_type
from .._bundle import Bundle

_FIRST_AXIS, _OTHER_AXES = 2, 64


def generate_missing(
    bundle: Bundle, given: Mapping[str, NDArray[Any]], wanted: Mapping[str, int]
) -> dict[str, NDArray[Any]]:
    """A size that neither `wanted` nor a given input sets is a modest one."""
    rng = np.random.default_rng(0)
    sizes: dict[Any, int] = dict(wanted)
    for info in bundle.inputs:
        if info.name in given:
            sizes.update(zip(info.shape, given[info.name].shape))

    def choose(axis: int, extent: int | str | None) -> int:
        if not isinstance(extent, str):
            return 1 if extent is None else extent
        low, high = bundle.dims[extent]
        return sizes.setdefault(extent, min(max(_OTHER_AXES if axis else _FIRST_AXIS, low), high))

    def draw(dtype: np.dtype[Any], shape: list[int]) -> NDArray[Any]:
        if "float" in dtype.name:
            # Positive numbers suit logarithms, roots and divisors.
            return np.asarray(rng.uniform(0.05, 1, shape))
        if dtype in (np.int8, np.uint8):
            return np.asarray(rng.integers(256, size=shape))
        # Zeros and ones suit masks and indices. A vector may be a shape or a length.
        return np.asarray(rng.random(shape) < (0.8 if len(shape) > 1 else 1))

    generated = {}
    for info in bundle.inputs:
        if info.name not in given:
            dtype, shape = (
                numpy_type(info.dtype),
                [choose(*axis) for axis in enumerate(info.shape)],
            )
            generated[info.name] = draw(dtype, shape).astype(dtype)
    return generated
