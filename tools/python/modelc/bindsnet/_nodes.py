"""BindsNET's layers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from bindsnet import conversion
from bindsnet.network import nodes

from .._graph import Operand, Value
from ._connections import multiply_spikes
from ._tracer import Tracer, read_attribute

_EXACT_FLOATS = 1 << 24


class Cells:
    """A layer in one step. Subscripts read and write its states."""

    def __init__(self, tracer: Tracer, layer: Any, x: Value) -> None:
        self.tracer, self.layer, self.x = tracer, layer, x
        self.shape = (tracer.batch, *map(int, layer.shape))

    def __getitem__(self, name: str) -> Value:
        if name != "theta":
            return self.tracer.get(self.layer, name, self.shape)
        # With an axis for the batch, it can share a kernel with the other states.
        theta = self.tracer.get(self.layer, name, (1, *self.shape[1:]))
        self.tracer.slots[id(self.layer), name].shape = self.shape[1:]
        return theta

    def __setitem__(self, name: str, value: Value) -> None:
        self.tracer.set(self.layer, name, value.expand(self[name].shape))

    def get(self, parameter: str) -> Operand:
        return self.tracer.get_parameter(self.layer, parameter)

    @functools.cached_property
    def threshold(self) -> Value:
        """Not compiled in, because users tune it between runs."""
        label = f"{self.tracer.labels[id(self.layer)]}.thresh"
        return self.tracer.bind(label, functools.partial(read_attribute, self.layer, "thresh"))

    def leak(self) -> None:
        self["v"] = (self["v"] - self.get("rest")) * self.get("decay") + self.get("rest")

    def unless_refractory(self, x: Value) -> Value:
        return (self["refrac_count"] > 0).select(0, x)

    def count_down(self) -> None:
        self["refrac_count"] -= self.get("dt")

    def reset(self, spiked: Value, voltage: Operand) -> Value:
        self["refrac_count"] = spiked.select(self.get("refrac"), self["refrac_count"])
        self["v"] = spiked.select(voltage, self["v"])
        return self.bound(spiked)

    def bound(self, spiked: Value) -> Value:
        if getattr(self.layer, "lbound", None) is not None:
            self["v"] = self["v"].at_least(self.get("lbound"))
        return spiked.to_float()

    def cross_adaptive_threshold(self) -> Value:
        theta = self["theta"] * (self.get("theta_decay") if self.layer.learning else 1)
        spiked = self["v"] >= theta + self.threshold
        if self.layer.learning:
            self["theta"] = theta + spiked.to_float().sum(0, keep=True) * self.get("theta_plus")
        return spiked

    def draw(self, sample: Callable[[tuple[int, ...]], torch.Tensor]) -> Value:
        label = f"{self.tracer.labels[id(self.layer)]}.random"
        return self.tracer.feed(label, self.shape, lambda a, b: sample((b - a, *self.shape)))


def _mcculloch_pitts(cells: Cells) -> Value:
    cells["v"] = cells.x
    return (cells.x >= cells.threshold).to_float()


def _integrate(cells: Cells) -> Value:
    cells["v"] += cells.unless_refractory(cells.x)
    cells.count_down()
    return cells.reset(cells["v"] >= cells.threshold, cells.get("reset"))


def _subtractive_reset(cells: Cells) -> Value:
    count = cells["refrac_count"]
    v = cells["v"] + count.equals(0).select(cells.x, 0)
    spiked = v >= cells.threshold
    count = (count > 0).select(count - cells.get("dt"), 0)
    cells["refrac_count"] = spiked.select(cells.get("refrac"), count)
    cells["v"] = spiked.select(v - cells.threshold, v)
    return cells.bound(spiked)


def _lif(cells: Cells) -> Value:
    cells.leak()
    # `summed` too sees only the input that got through.
    cells.x = cells.unless_refractory(cells.x)
    return _integrate(cells)


def _boosted_lif(cells: Cells) -> Value:
    cells.x = cells.unless_refractory(cells.x)
    cells["v"] = cells["v"] * cells.get("decay") + cells.x
    cells.count_down()
    return cells.reset(cells["v"] >= cells.threshold, 0)


def _current_lif(cells: Cells) -> Value:
    cells.leak()
    cells["i"] = cells["i"] * cells.get("i_decay") + cells.x
    cells.count_down()
    cells["v"] += cells.unless_refractory(cells["i"])
    return cells.reset(cells["v"] >= cells.threshold, cells.get("reset"))


def _adaptive_lif(cells: Cells) -> Value:
    cells.leak()
    cells["v"] += cells.unless_refractory(cells.x)
    cells.count_down()
    return cells.reset(cells.cross_adaptive_threshold(), cells.get("reset"))


def _diehl_and_cook(cells: Cells) -> Value:
    spikes, count = _adaptive_lif(cells), cells.layer.n
    if not cells.layer.one_spike:
        return spikes

    def draw_lots(shape: tuple[int, ...]) -> torch.Tensor:
        # The cell's number in the low digits rules out a tie.
        numbers = torch.arange(1, count + 1).reshape(shape[2:])
        return torch.randint(max(_EXACT_FLOATS // count, 1), shape) * count + numbers

    lots = (spikes * cells.draw(draw_lots)).reshape(cells.shape[0], -1)
    won = lots >= lots.reduce("ReduceMax", 1, keep=True).at_least(1)
    return won.to_float().reshape(*cells.shape)


def _izhikevich(cells: Cells) -> Value:
    spiked, dt = cells["s"] > 0, cells.get("dt")
    v = spiked.select(cells.get("c"), cells["v"])
    u = spiked.select(cells["u"] + cells.get("d"), cells["u"])
    lateral = cells.tracer.get(cells.layer, "S").transpose(1, 0)
    cells.x += multiply_spikes(cells["s"], lateral)
    for _ in range(2):
        v = v + (0.04 * (v * v) + 5 * v + 140 - u + cells.x) * (dt * 0.5)
    cells["u"] = u + (v * cells.get("b") - u) * (cells.get("a") * dt)
    cells["v"] = v
    return cells.bound(v >= cells.threshold)


def _csrm(cells: Cells) -> Value:
    tracer, layer, batch = cells.tracer, cells.layer, cells.shape[0]
    past = tracer.get(layer, "last_spikes")

    def respond(kernel: str, window: Value) -> Value:
        weights = tracer.get(layer, kernel).reshape(-1, 1)
        return (window.reshape(batch, weights.size, -1) * weights).sum(1).reshape(*cells.shape)

    response = respond("resKernel", cells.x) + respond("refKernel", past)
    cells["v"] = cells["v"] * cells.get("decay") + response
    spikes = cells.bound(cells.cross_adaptive_threshold())
    tracer.set(layer, "last_spikes", past.push(spikes))
    return spikes


def _srm0(cells: Cells) -> Value:
    cells.leak()
    cells["v"] += cells.unless_refractory(cells.x * cells.get("eps_0"))
    excess = (cells["v"] - cells.threshold) / cells.get("d_thresh")
    cells["rho"] = excess.apply("Exp") * cells.get("rho_0")
    cells["s_prob"] = 1 - (-cells["rho"] * cells.get("dt")).apply("Exp")
    cells.count_down()
    return cells.reset(cells.draw(torch.rand) < cells["s_prob"], cells.get("reset"))


LAYERS: dict[type, Callable[[Cells], Value]] = {
    nodes.Input: lambda cells: cells.x,
    nodes.McCullochPitts: _mcculloch_pitts,
    nodes.IFNodes: _integrate,
    nodes.LIFNodes: _lif,
    nodes.BoostedLIFNodes: _boosted_lif,
    nodes.CurrentLIFNodes: _current_lif,
    nodes.AdaptiveLIFNodes: _adaptive_lif,
    nodes.DiehlAndCookNodes: _diehl_and_cook,
    nodes.IzhikevichNodes: _izhikevich,
    nodes.CSRMNodes: _csrm,
    nodes.SRM0Nodes: _srm0,
    conversion.SubtractiveResetIFNodes: _subtractive_reset,
    conversion.PassThroughNodes: lambda cells: cells.x,
}


def step_layer(cells: Cells, forced: Value | None, silenced: Value | None) -> None:
    layer = cells.layer
    if math.prod(cells.x.shape) == math.prod(cells.shape):
        cells.x = cells.x.reshape(*cells.shape)
    spikes = LAYERS[type(layer)](cells)
    if type(layer) is conversion.PassThroughNodes:
        # It keeps no traces, and cannot be clamped.
        cells["s"] = spikes
        return
    if forced:
        spikes = (forced > 0).select(1, spikes)
    if silenced:
        spikes = (silenced > 0).select(0, spikes)
    cells["s"] = spikes
    if layer.traces:
        trace, scale = cells["x"] * cells.get("trace_decay"), cells.get("trace_scale")
        is_additive = layer.traces_additive
        cells["x"] = (
            trace + spikes * scale if is_additive else spikes.equals(0).select(trace, scale)
        )
    if layer.sum_input:
        cells["summed"] += cells.x
