"""For each weight of a connection, the product of something of its source and of its target."""

from __future__ import annotations

from typing import Any

import numpy as np
from bindsnet.network import topology

from .._graph import Value
from ._windows import list_windows, unfold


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
        is_mixed = type(connection) is not topology.Conv2dConnection and not is_gradient
        windows = list_windows(connection, dilated=is_gradient, order=-1 if is_mixed else 1)
        places = windows.shape[1]
        self._windows = (windows if is_mixed else windows.transpose(1, 0, 2)).reshape(places, -1)

    def arrange(self, pre: Value, post: Value) -> tuple[Value, Value]:
        return pre, post

    def pair_and_sum(self, pre: Value, post: Value) -> Value:
        rows = post.reshape(*post.shape[:2], -1).transpose(1, 0, 2).reshape(post.shape[1], -1)
        return rows @ unfold(pre, self._windows).reshape(rows.shape[1], -1)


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
