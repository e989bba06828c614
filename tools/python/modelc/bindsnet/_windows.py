"""The windows of convolutions, pools and local connections, as tables of positions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._graph import Value


def get_setting(connection: Any, name: str, default: int) -> list[int]:
    """One number for each spatial axis."""
    value = getattr(connection, name, default)
    return [int(v) for v in np.broadcast_to(value, len(connection.source.shape) - 1)]


def list_windows(connection: Any, *, dilated: bool = True, order: int = 1) -> NDArray[np.int64]:
    """By channel, window and tap: a cell of the source, or the one past its end for padding.

    With an `order` of -1, the kernel's sizes and the padding belong to the axes in reverse.
    """
    shape = tuple(connection.source.shape)
    margins = [
        (0, 0),
        *((amount, amount) for amount in get_setting(connection, "padding", 0)[::order]),
    ]
    cells = np.arange(math.prod(shape)).reshape(shape)
    cells = np.pad(cells, margins, constant_values=cells.size)
    taps = np.array(get_setting(connection, "kernel_size", 1)[::order])
    gaps = get_setting(connection, "dilation", 1) if dilated else [1] * len(taps)
    spans = [1, *((taps - 1) * gaps + 1).tolist()]
    steps = [1, *get_setting(connection, "stride", 1), 1, *gaps]
    windows = np.lib.stride_tricks.sliding_window_view(cells, spans)
    return windows[tuple(slice(None, None, s) for s in steps)].reshape(shape[0], -1, taps.prod())


def unfold(x: Value, windows: NDArray[np.int64], padding: float = 0) -> Value:
    """The batch, and then the shape of `windows`."""
    x = x.reshape(x.shape[0], -1)
    if windows.max() == x.shape[1]:
        amounts = np.array([0, 0, 0, 1])
        x = x.graph.node("Pad", [x, amounts, padding], (x.shape[0], x.shape[1] + 1))
    return x.take(windows, 1)
