"""What BindsNET's connections pass to their targets."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from bindsnet.network import nodes, topology, topology_features

from .._errors import CompileError
from .._graph import Value
from ._tracer import Tracer
from ._windows import get_setting, list_windows, unfold

_MIN_SKIPPING_WEIGHTS = 1 << 14
"""For a smaller matrix, listing the spikes takes longer than a dense product."""

FEATURES = {
    topology_features.Weight: "factor",
    topology_features.Mask: "factor",
    topology_features.Intensity: "factor",
    topology_features.Probability: "factor",
    topology_features.Bias: "term",
}


def multiply_spikes(spikes: Value, weights: Value) -> Value:
    spikes = spikes.reshape(-1, weights.shape[0])
    if weights.size < _MIN_SKIPPING_WEIGHTS:
        return spikes @ weights
    shape = (spikes.shape[0], weights.shape[1])
    return spikes.graph.node("modelc.SpikeMatMul", [spikes, weights], shape)


def _dense(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    if type(connection.target) is nodes.CSRMNodes:
        shape = (
            tracer.batch,
            int(tracer.get_number(connection.target, "res_window_size")),
            *spikes.shape[1:],
        )
        spikes = tracer.get(connection, "s_w", shape).push(spikes)
        tracer.set(connection, "s_w", spikes)
    total = multiply_spikes(spikes, tracer.get(connection, "w").reshape(connection.source.n, -1))
    return total if connection.b is None else total + tracer.get(connection, "b")


def _convolve(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    return tracer.graph.node(
        "Conv",
        [spikes, tracer.get(connection, "w"), tracer.get(connection, "b")],
        (tracer.batch, *map(int, connection.target.shape)),
        strides=get_setting(connection, "stride", 1),
        pads=get_setting(connection, "padding", 0) * 2,
        dilations=get_setting(connection, "dilation", 1),
    )


def _pool(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    """Each window passes on the first of its cells that has fired the most."""
    if connection.decay is None:
        raise CompileError(f"{tracer.labels[id(connection)]}: a pooling connection needs a decay")
    rates = tracer.get(connection, "firing_rates", spikes.shape)
    rates = rates - rates * tracer.get_parameter(connection, "decay") + spikes
    tracer.set(connection, "firing_rates", rates)
    windows = list_windows(connection)
    rates, taps = unfold(rates, windows, -math.inf), np.arange(windows.shape[-1], dtype=np.float32)
    best = (rates >= rates.reduce("ReduceMax", -1, keep=True)).select(taps, len(taps))
    is_first = best.reduce("ReduceMin", -1, keep=True).equals(taps)
    return is_first.select(unfold(spikes, windows), 0).sum(-1)


def _local(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    windows = list_windows(connection)
    channels, places, taps = windows.shape
    weights = tracer.get(connection, "w").reshape(channels, -1, places, taps)
    return (unfold(spikes, windows[:, None]) * weights).sum(-1).sum(1)


def _mean_field(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    total = spikes.reshape(-1).reduce("ReduceMean", 0) * tracer.get(connection, "w")
    return total.expand((tracer.batch, *map(int, connection.target.shape)))


def _multicompartment(tracer: Tracer, connection: Any, spikes: Value) -> Value:
    shape = (connection.source.n, connection.target.n)
    factor: Value | None = None
    term: Value | None = None
    for feature in connection.pipeline:
        value = tracer.get(feature, "value")
        if type(feature) is topology_features.Probability:
            drawn = tracer.graph.node("RandomUniform", [], value.shape, shape=value.shape)
            value = (drawn < value).to_float()
        if FEATURES[type(feature)] == "term":
            term = term + value if term else value
        else:
            factor, term = factor * value if factor else value, term and term * value
    total = multiply_spikes(spikes, (factor or tracer.graph.value(1)).expand(shape))
    if term:
        total += term.sum(0)
    if connection.traces:
        tracer.set(connection, "activity", total)
    return total


CONNECTIONS: dict[type, Callable[[Tracer, Any, Value], Value]] = {
    topology.Connection: _dense,
    topology.LocalConnection: _dense,
    topology.SparseConnection: _dense,
    topology.Conv1dConnection: _convolve,
    topology.Conv2dConnection: _convolve,
    topology.Conv3dConnection: _convolve,
    topology.MaxPool1dConnection: _pool,
    topology.MaxPool2dConnection: _pool,
    topology.MaxPoo3dConnection: _pool,
    topology.LocalConnection1D: _local,
    topology.LocalConnection2D: _local,
    topology.LocalConnection3D: _local,
    topology.MeanFieldConnection: _mean_field,
    topology.MulticompartmentConnection: _multicompartment,
}


def get_state(tracer: Tracer, layer: Any, name: str) -> Value:
    return tracer.get(layer, name, (tracer.batch, *map(int, layer.shape)))


def transmit(tracer: Tracer, connection: Any) -> Value:
    spikes = get_state(tracer, connection.source, "s")
    total = CONNECTIONS[type(connection)](tracer, connection, spikes)
    window = [-1] if type(connection.target) is nodes.CSRMNodes else []
    return total.reshape(tracer.batch, *window, *map(int, connection.target.shape))
