"""Nengo's neuron types."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import nengo
from nengo.builder import Operator

from .._graph import Operand, Value
from ._trace import Batch, Trace

_State = dict[str, Value]
_SERIES_LIMIT = 0.25
_POISSON_TERMS = 28
_POISSON_LIMIT = 8.0
"""Above this mean, a count comes from a skewed normal distribution."""


class Cells:
    """The parameters of a batch of neurons, and their states, which a step replaces."""

    def __init__(self, batch: Batch, state: _State) -> None:
        self.dt, self.state, self._batch = batch.dt, state, batch

    def get(self, compute: Callable[[Any], float]) -> Operand:
        return self._batch.spread(lambda op: compute(op.neurons))

    def are_slow(self) -> bool:
        """Whether a step is so short that series can stand for exponentials and logarithms."""
        return all(self.dt <= _SERIES_LIMIT * op.neurons.tau_rc for op in self._batch.ops)

    def get_pulse(self) -> Operand:
        return self.get(lambda cell: cell.amplitude / self.dt)


def _log1p(top: Operand, bottom: Value, *, is_small: bool = False) -> Value:
    """Of `top / bottom`. Accurate near zero, unlike a GPU's logarithm."""
    z = top / (bottom * 2 + top)
    square = z * z
    series = z * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
    return series if is_small else (square < 0.02).select(series, (top / bottom + 1).apply("Log"))


def charge(cells: Cells, voltage: Value, current: Value, countdown: Value) -> Value:
    """A LIF neuron's voltage after the part of the step in which it is not refractory."""
    x = (cells.dt - countdown).at_least(0).at_most(cells.dt) * cells.get(lambda c: -1 / c.tau_rc)
    expm1 = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    if not cells.are_slow():
        expm1 = (x > -_SERIES_LIMIT).select(expm1, x.apply("Exp") - 1)
    return voltage - (current - voltage) * expm1


def find_rest(cells: Cells, voltage: Value, current: Value) -> Value:
    """The refractory time of a LIF neuron whose voltage has passed one in this step."""
    overshoot = _log1p(1 - voltage, current - 1, is_small=cells.are_slow())
    return overshoot * cells.get(lambda c: c.tau_rc) + cells.get(lambda c: c.tau_ref + cells.dt)


def _rectified(cells: Cells, current: Value) -> Value:
    return current.at_least(0) * cells.get(lambda cell: cell.amplitude)


def _regular_spikes(cells: Cells, rate: Value) -> Value:
    voltage = cells.state["voltage"] + rate * cells.dt
    count = voltage.apply("Floor")
    cells.state["voltage"] = voltage - count
    return count * cells.get_pulse()


def _spiking_rectified(cells: Cells, current: Value) -> Value:
    return _regular_spikes(cells, current.at_least(0))


def _sigmoid(cells: Cells, current: Value) -> Value:
    return current.apply("Sigmoid") * cells.get(lambda cell: 1 / cell.tau_ref)


def _tanh(cells: Cells, current: Value) -> Value:
    return current.apply("Tanh") * cells.get(lambda cell: 1 / cell.tau_ref)


def _lif_rate(cells: Cells, current: Value) -> Value:
    charging = _log1p(1, current - 1) * cells.get(lambda cell: cell.tau_rc)
    period = charging + cells.get(lambda cell: cell.tau_ref)
    return (current > 1).select(cells.get(lambda cell: cell.amplitude) / period, 0)


def _lif(cells: Cells, current: Value) -> Value:
    countdown = cells.state["refractory_time"] - cells.dt
    voltage = charge(cells, cells.state["voltage"], current, countdown)
    spiked = voltage > 1
    cells.state["refractory_time"] = spiked.select(find_rest(cells, voltage, current), countdown)
    cells.state["voltage"] = spiked.select(0, voltage.at_least(cells.get(lambda c: c.min_voltage)))
    return spiked.select(cells.get_pulse(), 0)


def _adapt(step: Callable[[Cells, Value], Value], cells: Cells, current: Value) -> Value:
    level = cells.state["adaptation"]
    output = step(cells, current - level)
    change = output * cells.get(lambda cell: cell.inc_n) - level
    cells.state["adaptation"] = level + change * cells.get(lambda cell: cells.dt / cell.tau_n)
    return output


def _izhikevich(cells: Cells, current: Value) -> Value:
    milliseconds = 1000 * cells.dt
    v, u = cells.state["voltage"], cells.state["recovery"]
    v = v + (0.04 * v * v + 5 * v + 140 - u + current.at_least(-30)) * milliseconds
    spiked = v >= 30
    v = spiked.select(cells.get(lambda cell: cell.reset_voltage), v)
    pull = v * cells.get(lambda cell: cell.coupling) - u
    u = u + pull * cells.get(lambda cell: cell.tau_recovery * milliseconds)
    u = u + spiked.select(cells.get(lambda cell: cell.reset_recovery), 0)
    cells.state.update(voltage=v, recovery=u)
    return spiked.select(1 / cells.dt, 0)


def _stochastic_spikes(cells: Cells, rate: Value) -> Value:
    mean = rate.apply("Abs") * cells.dt
    whole = mean.apply("Floor")
    count = whole + (cells.state["uniform"] < mean - whole).to_float()
    return count * rate.apply("Sign") * cells.get_pulse()


def _poisson_spikes(cells: Cells, rate: Value) -> Value:
    mean = rate.apply("Abs") * cells.dt
    uniform, normal = cells.state["uniform"], cells.state["normal"]
    chance = below = (-mean).apply("Exp")
    count: Operand = 0
    for k in range(1, _POISSON_TERMS):
        # Rounding may leave the sum of all the chances below the number drawn.
        count = ((uniform > below) & (chance > 1e-9)).select(k, count)
        chance = chance * mean * (1 / k)
        below = below + chance
    many = (mean + mean.apply("Sqrt") * normal + (normal * normal + 2) * (1 / 6)).apply("Floor")
    count = (mean > _POISSON_LIMIT).select(many.at_least(0), count)
    return count * rate.apply("Sign") * cells.get_pulse()


# By method, so that a subclass that keeps its parent's dynamics runs on the device too.
_STEPS: dict[Any, Callable[[Cells, Value], Value]] = {
    nengo.RectifiedLinear.step: _rectified,
    nengo.SpikingRectifiedLinear.step: _spiking_rectified,
    nengo.Sigmoid.step: _sigmoid,
    nengo.Tanh.step: _tanh,
    nengo.LIFRate.step: _lif_rate,
    nengo.LIF.step: _lif,
    nengo.AdaptiveLIFRate.step: functools.partial(_adapt, _lif_rate),
    nengo.AdaptiveLIF.step: functools.partial(_adapt, _lif),
    nengo.Izhikevich.step: _izhikevich,
    nengo.RegularSpiking.step: _regular_spikes,
    nengo.StochasticSpiking.step: _stochastic_spikes,
    nengo.PoissonSpiking.step: _poisson_spikes,
}
_NOISES = ("uniform", "normal")


def is_built_in(op: Operator) -> bool:
    return type(op.neurons).step in _STEPS


def lower_neurons(trace: Trace, op: Operator) -> None:
    step, size = _STEPS[type(op.neurons).step], op.output.size
    operands = [trace.read(signal) for signal in (op.J, *op.state.values())]
    if step in (_stochastic_spikes, _poisson_spikes):
        rng = op.state_extra["rng"]
        draws = [rng.random_sample, rng.standard_normal][: 1 + (step is _poisson_spikes)]
        operands += [trace.add_noise(size, functools.partial(draw, size)) for draw in draws]
    signals = [op.output, *op.state.values()]
    results = trace.call(op, _step, (step, *op.state), operands, [size] * len(signals))
    for signal, result in zip(signals, results):
        trace.set(signal, result)


def _step(batch: Batch, current: Value, *others: Value) -> list[Value]:
    op = batch.ops[0]
    cells = Cells(batch, dict(zip([*op.state, *_NOISES], others)))
    output = _STEPS[type(op.neurons).step](cells, current)
    return [output, *(cells.state[name] for name in op.state)]
