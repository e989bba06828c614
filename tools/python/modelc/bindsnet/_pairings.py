"""For each weight of a connection, the product of something of its source and of its target."""

from __future__ import annotations

from typing import Any

import numpy as np
from bindsnet.network import topology

from .._graph import Value
from ._windows import get_setting, list_windows, unfold


class DensePairing:
    def __init__(self, connection: Any) -> None:
        self.connection = connection

    def arrange(self, pre: Value, post: Value) -> tuple[Value, Value]:
        """Puts values of the two layers in the form that `pair` takes, and MSTDP keeps."""
        return pre.reshape(pre.shape[0], -1), post.reshape(post.shape[0], -1)

    def pair(self, pre: Value, post: Value) -> Value:
        """For each sample of the batch."""
        return pre.reshape(*pre.shape, 1) * post.reshape(post.shape[0], 1, -1)

    def pair_and_sum(self, pre: Value, post: Value) -> Value:
        return self.pair(pre, post).sum(0) if pre.shape[0] == 1 else pre.transpose(1, 0) @ post


class ConvolutionPairing(DensePairing):
    def __init__(self, connection: Any, *, is_gradient: bool = False) -> None:
        """BindsNET's STDP ignores dilation, and mixes up the channels except in two dimensions."""
        super().__init__(connection)
        self._is_gradient = is_gradient

    def arrange(self, pre: Value, post: Value) -> tuple[Value, Value]:
        return pre, post

    def pair_and_sum(self, pre: Value, post: Value) -> Value:
        if self._is_gradient or type(self.connection) is topology.Conv2dConnection:
            return self._correlate(pre, post)
        windows = list_windows(self.connection, dilated=False, order=-1)
        rows = post.reshape(*post.shape[:2], -1).transpose(1, 0, 2).reshape(post.shape[1], -1)
        return rows @ unfold(pre, windows).reshape(rows.shape[1], -1)

    def _correlate(self, pre: Value, post: Value) -> Value:
        """A convolution of the source with the target, whose channels are the batch."""
        connection, swapped = self.connection, (1, 0, *range(2, len(pre.shape)))
        taps, strides = (np.array(get_setting(connection, n, 1)) for n in ("kernel_size", "stride"))
        gaps = np.array(get_setting(connection, "dilation", 1)) if self._is_gradient else taps**0
        before = np.array(get_setting(connection, "padding", 0))
        span = (np.array(post.shape[2:]) - 1) * strides + (taps - 1) * gaps + 1
        pre = pre.pad([0, 0, *before.tolist()], [0, 0, *(span - before - pre.shape[2:]).tolist()])
        return pre.graph.node(
            "Conv",
            [pre.transpose(*swapped), post.transpose(*swapped)],
            (pre.shape[1], post.shape[1], *taps.tolist()),
            strides=gaps.tolist(),
            dilations=strides.tolist(),
        ).transpose(*swapped)


class LocalPairing(DensePairing):
    def arrange(self, pre: Value, post: Value) -> tuple[Value, Value]:
        windows = list_windows(self.connection)
        # BindsNET reshapes here, and does not transpose.
        table = np.tile(windows.reshape(windows.shape[1], -1), (self.connection.n_filters, 1))
        return unfold(pre, table), post.reshape(post.shape[0], -1, 1)

    def pair(self, pre: Value, post: Value) -> Value:
        return pre * post

    def pair_and_sum(self, pre: Value, post: Value) -> Value:
        return (pre * post).sum(0)


PAIRINGS: dict[type, type[DensePairing]] = {
    topology.Connection: DensePairing,
    topology.LocalConnection: DensePairing,
    topology.MulticompartmentConnection: DensePairing,
    topology.Conv1dConnection: ConvolutionPairing,
    topology.Conv2dConnection: ConvolutionPairing,
    topology.Conv3dConnection: ConvolutionPairing,
    topology.LocalConnection1D: LocalPairing,
    topology.LocalConnection2D: LocalPairing,
    topology.LocalConnection3D: LocalPairing,
}
