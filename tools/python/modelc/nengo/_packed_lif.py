"""LIF neurons with their whole state in one float, which lets a step be one pass over them.

A neuron that is refractory has no voltage, and the countdown of any other no longer matters. So the
float is the voltage, or else the steps that are left times a huge power of two. That product is
negative in the step of the spike.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import nengo
import numpy as np
from nengo.builder import Operator, Signal
from nengo.exceptions import SimulationError

from .._graph import Value
from ._neurons import Cells, charge, find_rest
from ._trace import Batch, Trace

_SCALE, _BEYOND_VOLTAGES = 2.0**80, 2.0**60


@dataclass
class Packing:
    voltage: Signal
    countdown: Signal
    packed: Signal
    dt: float

    @property
    def private(self) -> list[Signal]:
        return [self.packed]

    def pack(self, signals: Any) -> None:
        left, voltage = signals[self.countdown].astype(float) / self.dt, signals[self.voltage]
        if np.any(voltage[left > 1]):
            raise SimulationError("A refractory neuron has a voltage, which needs optimize=False.")
        signals[self.packed] = np.where(left > 1, left * _SCALE, voltage)

    def unpack(self, signals: Any) -> None:
        packed = signals[self.packed]
        is_refractory = np.abs(packed) > _BEYOND_VOLTAGES
        signals[self.voltage] = np.where(is_refractory, 0, packed)
        signals[self.countdown] = np.where(is_refractory, np.abs(packed) / _SCALE * self.dt, 0)


def can_pack(op: Operator) -> bool:
    """Provided that nothing else reads its state."""
    is_lif = type(getattr(op, "neurons", nengo.Direct())).step is nengo.LIF.step
    return is_lif and len(op.state) == 2 and not op.state["refractory_time"].initial_value.any()


def lower_packed(trace: Trace, op: Operator) -> Packing:
    packed = Signal(shape=op.output.shape, name="packed")
    trace.written.add(packed)
    operands = [trace.read(op.J), trace.read(packed)]
    for signal, result in zip(
        (op.output, packed), trace.call(op, _step, None, operands, [packed.size] * 2)
    ):
        trace.set(signal, result)
    return Packing(op.state["voltage"], op.state["refractory_time"], packed, trace.dt)


def _step(batch: Batch, current: Value, packed: Value) -> list[Value]:
    cells, size = Cells(batch, {}), packed.apply("Abs")
    is_refractory = size > _BEYOND_VOLTAGES
    left = is_refractory.select(size * (1 / _SCALE) - 1, 0)
    voltage = charge(cells, is_refractory.select(0, packed), current, left * batch.dt)
    # Any countdown below one step is over by the next.
    rest = (find_rest(cells, voltage, current) * (-_SCALE / batch.dt)).at_most(-_SCALE / 2)
    quiet = (left > 1).select(left * _SCALE, voltage.at_least(cells.get(lambda c: c.min_voltage)))
    packed = (voltage > 1).select(rest, quiet)
    return [(packed < -_BEYOND_VOLTAGES).select(cells.get_pulse(), 0), packed]
