"""A network whose `run` goes to the device."""

from __future__ import annotations

import functools
import os
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch

from .._errors import Error
from ._monitors import Recorder
from ._program import SHORT_RUN, Program
from ._signature import compute_signature
from ._step import trace_step
from ._support import check_network
from ._tracer import Call, Tracer

_MAX_PROGRAMS, _MAX_TRACES = 4, 16
_SHORT_RUNS_TO_COMPILE = 16
"""A network that is compiled for long runs is compiled for short ones too, after so many."""


@dataclass
class _Trace:
    tracer: Tracer
    recorder: Recorder
    fingerprint: bytes


def _remember(cache: dict[Any, Any], key: Hashable, value: Any, most: int) -> None:
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]


class CompiledNetwork:
    """Stands in for its network. Any attribute that it lacks is the network's."""

    network: Any
    compilations: int
    """How often a run has needed new kernels."""
    _device: int | str | None
    _programs: dict[tuple[bytes, bool], Program]
    _traces: dict[Hashable, _Trace]

    def __init__(self, network: Any, device: int | str | None = None) -> None:
        check_network(network)
        vars(self).update(network=network, compilations=0, _device=device, _programs={}, _traces={})

    def __getattr__(self, name: str) -> Any:
        if name == "network":
            raise AttributeError(name)
        found = getattr(self.network, name)
        if getattr(found, "__self__", None) is not self.network:
            return found

        # Methods such as `to` and `train` return their network.
        @functools.wraps(found)
        def call(*arguments: Any, **keywords: Any) -> Any:
            result = found(*arguments, **keywords)
            return self if result is self.network else result

        return call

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
        if not isinstance(inputs, dict):
            raise Error(f"run takes a dict of tensors by layer name, not {type(inputs).__name__}")
        if network.reward_fn is not None:
            kwargs["reward"] = network.reward_fn.compute(**kwargs)
        self._adopt_batch(inputs)
        if (steps := int(time / network.dt)) > 0:
            trace = self._find_trace(Call(inputs, steps, kwargs, one_step))
            self._find_program(trace).run(trace.tracer, trace.recorder)
        for connection in network.connections.values():
            connection.normalize()

    def clone(self) -> CompiledNetwork:
        return CompiledNetwork(self.network.clone(), self._device)

    def save_bundle(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Writes the last run's step as a bundle, with the `options` of `modelc.compile`.

        It starts from the network's present state. Its inputs are named after their layers, and a
        monitored variable is an output such as "Y.s.record". Both have a row for each step.
        """
        if not self._traces:
            raise Error("run the network once first, which tells the shapes of its inputs")
        tracer = next(reversed(self._traces.values())).tracer
        tracer.graph.save(path, tracer.read_starts(), **options)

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

    def _find_trace(self, call: Call) -> _Trace:
        signature = compute_signature(self.network, call)
        last, trace = next(reversed(self._traces.items()), (None, None))
        # Hashing a signature takes longer than comparing it.
        is_last = signature == last
        if not is_last:
            trace = self._traces.pop(signature, None)
        if trace:
            trace.tracer.call = call
        if not trace or not trace.tracer.still_holds():
            check_network(self.network)
            tracer = trace_step(self.network, call)
            recorder = Recorder(tracer, self.network)
            trace = _Trace(tracer, recorder, tracer.graph.get_fingerprint())
        elif is_last:
            return trace
        _remember(self._traces, signature, trace, _MAX_TRACES)
        return trace

    def _find_program(self, trace: _Trace) -> Program:
        """Traces with equal graphs share one."""
        is_short = trace.tracer.call.steps <= SHORT_RUN
        long = self._programs.get((trace.fingerprint, False))
        key = (
            trace.fingerprint,
            is_short and not (long and long.short_runs < _SHORT_RUNS_TO_COMPILE),
        )
        program = self._programs.pop(key, None)
        if program is None:
            program = Program(trace.tracer.graph, self._device, is_short=key[1])
            self.compilations += 1
        program.short_runs += is_short
        _remember(self._programs, key, program, _MAX_PROGRAMS)
        return program


def compile(network: Any, *, device: int | str | None = None) -> CompiledNetwork:
    """Wraps a `bindsnet.network.Network`. `device` is an index or part of a name."""
    return CompiledNetwork(network, device)
