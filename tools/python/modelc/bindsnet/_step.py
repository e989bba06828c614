"""One step of a network, in BindsNET's order: connections, layers, learning."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from bindsnet.conversion import PassThroughNodes
from bindsnet.network import nodes

from .._errors import Error
from .._graph import Value
from ._connections import get_state, transmit
from ._learning import update_connection
from ._nodes import Cells, step_layer
from ._tracer import Call, Tracer


class _Step:
    def __init__(self, network: Any, call: Call) -> None:
        self.network = network
        self.tracer = Tracer(call, network.batch_size, learning=network.learning)
        labels = self.tracer.labels
        labels.update({id(layer): name for name, layer in network.layers.items()})
        for (source, target), connection in network.connections.items():
            label = labels[id(connection)] = f"{source}_to_{target}"
            labels[id(getattr(connection, "update_rule", None))] = label
            for feature in getattr(connection, "pipeline", ()):
                labels[id(feature)] = labels[id(feature.learning_rule)] = f"{label}.{feature.name}"
            if id(connection.source) not in labels:
                raise Error(f"the source of the connection '{label}' is no layer of the network")

    def collect(self, name: str) -> list[Value]:
        connections = self.network.connections.items()
        return [transmit(self.tracer, c) for (_, target), c in connections if target == name]

    def feed(self, label: str, layer: Any, read: Callable[[], torch.Tensor]) -> Value:
        tracer, rows = self.tracer, read()
        if tracer.decide(lambda: len(read()) < tracer.call.steps):
            raise Error(f"'{label}' has {len(rows)} steps, but the run takes {tracer.call.steps}")
        full, shape = (self.tracer.batch, *layer.shape), tuple(rows.shape[1:])
        is_whole = math.prod(shape) == math.prod(full)
        sizes = zip(reversed(shape), reversed(full))
        if not is_whole and (len(shape) > len(full) or any(a not in (1, b) for a, b in sizes)):
            raise Error(f"a step of '{label}' has the shape {shape}, but the layer has {full}")
        is_small = rows.dtype in (torch.bool, torch.uint8)
        value = tracer.feed(label, shape, lambda start, stop: read()[start:stop], small=is_small)
        return value.reshape(*full) if is_whole else value

    def get_option(self, option: str, name: str, layer: Any) -> Value | None:
        """One of `run`'s keywords that hold a value for each layer, or for each step too."""
        tracer, label = self.tracer, f"{name}.{option}"
        if tracer.call.given.get(option, {}).get(name) is None:
            return None

        def read() -> torch.Tensor:
            values = tracer.call.given[option][name]
            rows = values[None] if values.ndim == 1 else values[: tracer.call.steps]
            if option != "injects_v":
                chosen, rows = rows, torch.zeros(len(rows), *layer.shape, dtype=torch.bool)
                for row, cells in zip(rows, chosen):
                    row[cells.bool() if cells.dtype == torch.uint8 else cells] = True
            return rows

        if tracer.call.given[option][name].ndim == 1:
            return tracer.bind(label, lambda: read()[0])
        return self.feed(label, layer, read)

    def advance_layer(self, name: str, layer: Any, arriving: list[Value], *, is_fed: bool) -> None:
        tracer, is_alone = self.tracer, is_fed and not arriving
        if is_fed:
            arriving.append(self.feed(name, layer, lambda: tracer.call.inputs[name]))
        if injected := self.get_option("injects_v", name, layer):
            tracer.set(layer, "v", get_state(tracer, layer, "v") + injected)
        shape = (tracer.batch, *map(int, layer.shape))
        x = sum(arriving[1:], arriving[0]) if arriving else tracer.graph.value(0).expand(shape)
        forced, silenced = (self.get_option(o, name, layer) for o in ("clamp", "unclamp"))
        step_layer(Cells(tracer, layer, x), forced, silenced)
        spikes = tracer.slots[id(layer), "s"]
        if type(layer) not in (nodes.Input, PassThroughNodes):
            spikes.dtype = torch.bool
        elif is_alone:
            rows = tracer.call.inputs[name]
            spikes.dtype = rows.dtype
            if rows.shape[1:].numel() == math.prod(shape):
                spikes.shape = tuple(rows.shape[1:])


def trace_step(network: Any, call: Call) -> Tracer:
    step, one_step = _Step(network, call), call.one_step
    earlier = {} if one_step else {name: step.collect(name) for name in network.layers}
    for name, layer in network.layers.items():
        arriving = step.collect(name) if one_step else earlier[name]
        # With `one_step`, BindsNET lets connections replace a layer's input.
        is_fed = name in call.inputs and not (one_step and arriving)
        step.advance_layer(name, layer, arriving, is_fed=is_fed)
    for key, connection in network.connections.items():
        update_connection(step.tracer, connection, key)
    step.tracer.finish()
    return step.tracer
