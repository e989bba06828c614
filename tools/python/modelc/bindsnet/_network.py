"""A network whose `run` goes to the device."""

from __future__ import annotations

import os
from collections.abc import Hashable
from typing import Any

import numpy as np
import torch

from .._errors import Error
from .._graph import Stepper
from ._monitors import Recorder
from ._step import trace_step
from ._support import check_network
from ._tracer import Tracer

_MAX_PROGRAMS = 4


class _Program:
    """A compiled step, and a copy of what its states hold, which saves needless uploads."""

    def __init__(self, tracer: Tracer, device: int | str | None) -> None:
        self.stepper = Stepper(tracer.graph, device)
        self._tracer = tracer
        self._held: dict[str, torch.Tensor] = {}

    def save(self, path: str | os.PathLike[str], options: dict[str, Any]) -> None:
        start = dict(self._tracer.starts)
        for slot in self._tracer.slots.values():
            start[slot.name] = getattr(slot.owner, slot.attribute).detach().to_dense().cpu()
        self.stepper.save(path, {name: x.numpy() for name, x in start.items()}, **options)

    def run(self, tracer: Tracer, recorder: Recorder, steps: int) -> None:
        self._tracer = tracer
        graph, stepper = tracer.graph, self.stepper
        for name, values in tracer.starts.items():
            if name not in self._held or not torch.equal(self._held[name], values):
                stepper.write(name, values.numpy())
                if name not in graph.updates:
                    self._held[name] = values.clone()
        for start in range(0, steps, stepper.most_steps):
            stop = min(start + stepper.most_steps, steps)
            tapes = {
                name: np.asarray(feed(start, stop).detach().cpu().numpy(), graph.tapes[name][1])
                for name, feed in tracer.feeds.items()
            }
            recorder.keep(stepper.run(tapes), stop - start)
        for slot in tracer.slots.values():
            if slot.name in graph.updates:
                slot.store(torch.from_numpy(stepper.read(slot.name)))


class CompiledNetwork:
    """Stands in for its network. Any attribute that it lacks is the network's."""

    network: Any
    compilations: int
    """How often a run has needed new kernels."""
    _device: int | str | None
    _programs: dict[Hashable, _Program]

    def __init__(self, network: Any, device: int | str | None = None) -> None:
        check_network(network)
        vars(self).update(network=network, compilations=0, _device=device, _programs={})

    def __getattr__(self, name: str) -> Any:
        if name == "network":
            raise AttributeError(name)
        return getattr(self.network, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            vars(self)[name] = value
        else:
            setattr(self.network, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledNetwork, (self.network, self._device)

    def run(
        self, inputs: dict[str, torch.Tensor], time: float, one_step: bool = False, **kwargs: Any
    ) -> None:
        """As `Network.run`. The first run of each form of the network compiles it."""
        network = self.network
        check_network(network)
        if not isinstance(inputs, dict):
            raise Error(f"run takes a dict of tensors by layer name, not {type(inputs).__name__}")
        if network.reward_fn is not None:
            kwargs["reward"] = network.reward_fn.compute(**kwargs)
        self._adopt_batch(inputs)
        if (steps := int(time / network.dt)) > 0:
            tracer = trace_step(network, inputs, steps, kwargs, one_step=one_step)
            recorder = Recorder(tracer, network)
            self._find_program(tracer).run(tracer, recorder, steps)
        for connection in network.connections.values():
            connection.normalize()

    def reset_state_variables(self) -> None:
        self.network.reset_state_variables()

    def save_bundle(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Writes the last run's step as a bundle, with the `options` of `modelc.compile`.

        It starts from the network's present state. Its inputs are named after their layers, and a
        monitored variable is an output such as "Y.s.record". Both have a row for each step.
        """
        if not self._programs:
            raise Error("run the network once first, which tells the shapes of its inputs")
        next(reversed(self._programs.values())).save(path, options)

    def _adopt_batch(self, inputs: dict[str, torch.Tensor]) -> None:
        network = self.network
        for name, rows in inputs.items():
            if rows.ndim < 3:
                inputs[name] = rows.reshape(-1, 1, rows.shape[-1])
        batch = next((rows.shape[1] for rows in inputs.values()), network.batch_size)
        if batch != network.batch_size:
            network.batch_size = batch
            for layer in network.layers.values():
                layer.set_batch_size(batch)
            for monitor in network.monitors.values():
                monitor.reset_state_variables()

    def _find_program(self, tracer: Tracer) -> _Program:
        """The graph itself is the key, so no change to the network can go unnoticed."""
        key = tracer.graph.get_fingerprint()
        program = self._programs.pop(key, None)
        if program is None:
            program = _Program(tracer, self._device)
            self.compilations += 1
        self._programs[key] = program
        if len(self._programs) > _MAX_PROGRAMS:
            del self._programs[next(iter(self._programs))]
        return program


def compile(network: Any, *, device: int | str | None = None) -> CompiledNetwork:
    """Wraps a `bindsnet.network.Network`. `device` is an index or part of a name."""
    return CompiledNetwork(network, device)
