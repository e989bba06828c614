"""BindsNET's learning rules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Optional

import torch
from bindsnet.learning import MCC_learning, learning

from .._errors import Error
from .._graph import Operand, Value
from ._connections import get_state
from ._pairings import PAIRINGS, ConvolutionPairing, LocalPairing
from ._tracer import Tracer

REDUCTIONS = (torch.sum, torch.squeeze, torch.mean)


class Lesson:
    """What a rule needs in one step."""

    def __init__(self, tracer: Tracer, rule: Any, weights: Value, given: Mapping[str, Any]) -> None:
        self.tracer, self.rule, self.weights, self._given = tracer, rule, weights, given
        self.pairing = PAIRINGS[type(rule.connection)](rule.connection)
        self.label = tracer.labels[id(rule)]
        self.share = 1 / tracer.batch if rule.reduction is torch.mean else 1

    def get_rate(self, index: int) -> Value:
        return self.tracer.bind(f"{self.label}.nu{index}", self.rule.nu[index])

    def get_given(self, name: str, default: float | None = None) -> Value:
        value = self._given.get(name)
        if value is None and default is None:
            raise Error(f"{self.label}: {type(self.rule).__name__} needs run(..., {name}=...)")
        return self.tracer.bind(f"{self.label}.{name}", default if value is None else value)

    def get_layers(self, pre: str, post: str) -> tuple[Value, Value]:
        source, target = self.rule.source, self.rule.target
        return self.pairing.arrange(
            get_state(self.tracer, source, pre), get_state(self.tracer, target, post)
        )

    def correlate(self, pre: Value, post: Value) -> Value:
        return self.pairing.pair_and_sum(pre, post).reshape(*self.weights.shape) * self.share

    def get_term(self, index: int) -> Operand:
        """0 is for spikes of the source, and 1 for those of the target."""
        if not self.rule.nu[index].any():
            return 0
        return self.correlate(*self.get_layers(*("sx", "xs")[index])) * self.get_rate(index)

    def get_bounds(self) -> tuple[Operand, Operand]:
        names = ("min", "max") if hasattr(self.rule, "feature_value") else ("wmin", "wmax")
        owner = self.rule if names[0] == "min" else self.rule.connection
        low, high = (
            far if getattr(owner, name) is None else self.tracer.get_parameter(owner, name)
            for name, far in zip(names, (-torch.inf, torch.inf))
        )
        return low, high

    def follow_spikes(self) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
        """Advances MSTDP's traces. The eligibility is the sum of the two pairs' products."""
        rule, spikes, traces = self.rule, self.get_layers("s", "s"), []
        for side, default, fired in zip(("plus", "minus"), (1.0, -1.0), spikes):
            decay = float(torch.exp(-rule.connection.dt / getattr(rule, f"tc_{side}")))
            trace = self.tracer.get(rule, f"p_{side}", fired.shape) * decay
            traces.append(trace + fired * self.get_given(f"a_{side}", default))
            self.tracer.set(rule, f"p_{side}", traces[-1])
        return (traces[0], spikes[1]), (spikes[0], traces[1])


def _post_pre(lesson: Lesson) -> Value:
    return lesson.weights - lesson.get_term(0) + lesson.get_term(1)


def _hebbian(lesson: Lesson) -> Value:
    return lesson.weights + lesson.get_term(0) + lesson.get_term(1)


def _weight_dependent(lesson: Lesson) -> Value:
    weights, (low, high) = lesson.weights, lesson.get_bounds()
    return weights + ((high - weights) * lesson.get_term(1) - (weights - low) * lesson.get_term(0))


def _diehl_and_cook(lesson: Lesson) -> Value:
    rule, (traces, spikes) = lesson.rule, lesson.get_layers("x", "s")
    room = lesson.get_bounds()[1] - lesson.weights
    if rule.mu != 1:
        room = room.graph.map("Pow", room.at_least(0), rule.mu)
    return (
        lesson.weights + lesson.correlate(traces - rule.x_tar, spikes) * lesson.get_rate(1) * room
    )


def _mstdp(lesson: Lesson) -> Value:
    rule, shape = lesson.rule, lesson.weights.shape
    is_summed = isinstance(lesson.pairing, ConvolutionPairing)
    if is_summed:
        lesson.pairing = ConvolutionPairing(rule.connection, is_gradient=True)
    else:
        shape = (lesson.tracer.batch, *shape)
    pair = lesson.pairing.pair_and_sum if is_summed else lesson.pairing.pair
    first, second = lesson.follow_spikes()
    old, new = lesson.tracer.get(rule, "eligibility", shape), pair(*first) + pair(*second)
    lesson.tracer.set(rule, "eligibility", new.reshape(*shape))
    is_prompt = rule.zero_lag and not isinstance(lesson.pairing, LocalPairing)
    change = (new.reshape(*shape) if is_prompt else old) * lesson.get_given("reward")
    return lesson.weights + (
        change if is_summed else change.sum(0) * lesson.share
    ) * lesson.get_rate(0)


_Rules = dict[type, Optional[Callable[[Lesson], Value]]]

RULES: _Rules = {
    learning.NoOp: None,
    learning.PostPre: _post_pre,
    learning.WeightDependentPostPre: _weight_dependent,
    learning.Hebbian: _hebbian,
    learning.MSTDP: _mstdp,
}
FEATURE_RULES: _Rules = {
    MCC_learning.NoOp: None,
    MCC_learning.PostPre: _post_pre,
    MCC_learning.Hebbian: _hebbian,
    MCC_learning.DiehlAndCook: _diehl_and_cook,
}


def _teach(
    tracer: Tracer, owner: Any, attribute: str, rule: Any, decay: float, given: Mapping[str, Any]
) -> None:
    if step := {**RULES, **FEATURE_RULES}[type(rule)]:
        lesson = Lesson(tracer, rule, tracer.get(owner, attribute), given)
        low, high = lesson.get_bounds()
        tracer.set(owner, attribute, (step(lesson) * decay).at_least(low).at_most(high))
    elif decay != 1:
        tracer.set(owner, attribute, tracer.get(owner, attribute) * decay)


def update_connection(tracer: Tracer, connection: Any, given: Mapping[str, Any]) -> None:
    if hasattr(connection, "pipeline"):
        for feature in connection.pipeline if tracer.learning else ():
            rule = feature.learning_rule
            if not connection.manual_update:
                _teach(tracer, feature, "value", rule, getattr(rule, "decay", 1), given)
        return
    if tracer.learning:
        rule = connection.update_rule
        _teach(tracer, connection, "w", rule, rule.weight_decay, given)
    mask = given["mask"] if given["mask"] is not None else getattr(connection, "mask", None)
    if mask is not None:
        is_cut = tracer.bind(f"{tracer.labels[id(connection)]}.mask", mask) > 0
        tracer.set(connection, "w", is_cut.select(0, tracer.get(connection, "w")))
