"""Fills BindsNET's monitors, many steps at a time."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from bindsnet.network import monitors
from numpy.typing import NDArray

from ._tracer import Tracer, look_up

_Watch = tuple[Any, str, Callable[[torch.Tensor], None]]
"""An object, one of its attributes, and what takes that attribute's values for some steps."""


def _watch_object(monitor: Any) -> Iterator[_Watch]:
    def keep(name: str) -> Callable[[torch.Tensor], None]:
        def extend(rows: torch.Tensor) -> None:
            monitor.clean = False
            rows = rows if monitor.device == "cpu" and rows.is_cpu else rows.to(monitor.device)
            steps = (rows,) if rows.shape[0] == 1 else rows.split(1)
            recording = monitor.recording[name]
            recording += [step.to_sparse() for step in steps] if monitor.sparse else steps
            if monitor.time is not None:
                del recording[: len(steps)]

        return extend

    return ((monitor.obj, name, keep(name)) for name in monitor.state_vars)


def _watch_network(monitor: Any) -> Iterator[_Watch]:
    watched = [(key, name) for key, recording in monitor.recording.items() for name in recording]

    def keep(key: Any, name: str) -> Callable[[torch.Tensor], None]:
        def extend(rows: torch.Tensor) -> None:
            joined = torch.cat([monitor.recording[key][name], rows.float()])
            monitor.recording[key][name] = joined if monitor.time is None else joined[len(rows) :]
            if monitor.time is not None and (key, name) == watched[0]:
                monitor.i += len(rows)

        return extend

    parts = {**monitor.network.layers, **monitor.network.connections}
    return ((parts[key], name, keep(key, name)) for key, name in watched)


MONITORS: dict[type, Callable[[Any], Iterator[_Watch]]] = {
    monitors.Monitor: _watch_object,
    monitors.NetworkMonitor: _watch_network,
}


def _list_watches(network: Any) -> list[_Watch]:
    named = network.monitors.items()
    return [w for name, m in named for w in look_up(MONITORS, m, f"monitor '{name}'")(m)]


def list_watched(network: Any) -> Hashable:
    return tuple((id(owner), attribute) for owner, attribute, _ in _list_watches(network))


class Recorder:
    def __init__(self, tracer: Tracer, network: Any) -> None:
        """Adds the records to a step that is otherwise complete."""
        self._tracer, self._network = tracer, network
        self._records: dict[tuple[int, str], str] = {}
        for owner, attribute, _ in _list_watches(network):
            slot = tracer.slots.get((id(owner), attribute))
            if slot and slot.name in tracer.graph.updates:
                name = self._records[id(owner), attribute] = f"{slot.name}.record"
                if slot.dtype == torch.bool:
                    tracer.graph.record(name, slot.value > 0, np.bool_)
                else:
                    tracer.graph.record(name, slot.value)

    def keep(self, records: Mapping[str, NDArray[Any]], steps: int) -> None:
        for owner, attribute, extend in _list_watches(self._network):
            if name := self._records.get((id(owner), attribute)):
                slot = self._tracer.slots[id(owner), attribute]
                extend(slot.to_tensor(records[name], (steps, *slot.shape)))
            else:
                fixed = getattr(owner, attribute).detach().clone()
                extend(fixed.expand(steps, *fixed.shape))
