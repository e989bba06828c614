"""BindsNET's learning rules."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Optional

import torch
from bindsnet.learning import MCC_learning, learning

from .._errors import CompileError, Error
from .._graph import Operand, Value
from ._connections import get_state
from ._pairings import PAIRINGS, ConvolutionPairing, DensePairing, LocalPairing
from ._tracer import Tracer

REDUCTIONS = (torch.sum, torch.squeeze, torch.mean)


class Lesson:
    """What a rule needs in one step."""

    def __init__(self, tracer: Tracer, rule: Any, weights: Value, key: Hashable) -> None:
        """`key` is the connection's in the network."""
        self.tracer, self.rule, self.weights, self._key = tracer, rule, weights, key
        self.pairing = PAIRINGS[type(rule.connection)](rule.connection)
        self.label = tracer.labels[id(rule)]
        self.share = 1 / tracer.batch if rule.reduction is torch.mean else 1

    def get_rate(self, index: int) -> Value:
        rule = self.rule
        return self.tracer.bind(f"{self.label}.nu{index}", lambda: rule.nu[index])

    def get_given(self, name: str, default: float | None = None) -> Operand:
        def read() -> Any:
            value = self.tracer.call.given.get(name)
            return value.get(self._key) if isinstance(value, dict) else value

        if read() is None and default is None:
            raise Error(f"{self.label}: {type(self.rule).__name__} needs run(..., {name}=...)")
        return self.tracer.bind(
            f"{self.label}.{name}", lambda: default if read() is None else read()
        )

    def get_decay(self, time_constant: str) -> float:
        time = torch.tensor(self.tracer.get_number(self.rule, time_constant))
        return float(torch.exp(-self.rule.connection.dt / time))

    def exchange(self, attribute: str, new: Value) -> Value:
        """Gives an attribute of the rule its next value, and returns the old one."""
        old = self.tracer.get(self.rule, attribute, new.shape)
        self.tracer.set(self.rule, attribute, new)
        return old

    def accumulate(self, attribute: str, decay: float, change: Value) -> Value:
        total = self.tracer.get(self.rule, attribute, change.shape) * decay + change
        self.tracer.set(self.rule, attribute, total)
        return total

    def require_one_sample(self) -> None:
        if self.tracer.batch != 1:
            raise CompileError(f"{self.label}: {type(self.rule).__name__} needs a batch of one")

    def get_layers(self, pre: str, post: str) -> tuple[Value, Value]:
        source, target = self.rule.source, self.rule.target
        return self.pairing.arrange(
            get_state(self.tracer, source, pre), get_state(self.tracer, target, post)
        )

    def correlate(self, pre: Value, post: Value) -> Value:
        return self.pairing.pair_and_sum(pre, post).reshape(*self.weights.shape) * self.share

    def get_term(self, index: int) -> Operand:
        """0 is for spikes of the source, and 1 for those of the target."""
        if not self.tracer.decide(lambda: bool(self.rule.nu[index].any())):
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

    def follow_spikes(self, spikes: tuple[Value, Value]) -> tuple[Value, Value]:
        """Advances MSTDP's traces of the source and of the target."""
        plus, minus = (
            self.accumulate(
                f"p_{side}", self.get_decay(f"tc_{side}"), fired * self.get_given(f"a_{side}", sign)
            )
            for side, sign, fired in zip(("plus", "minus"), (1.0, -1.0), spikes)
        )
        return plus, minus

    def advance_eligibility(self) -> Value:
        """The one that this step's reward meets. Only a convolution's is summed over the batch."""
        rule, shape = self.rule, self.weights.shape
        if isinstance(self.pairing, ConvolutionPairing):
            pair = ConvolutionPairing(rule.connection, is_gradient=True).pair_and_sum
        else:
            pair, shape = self.pairing.pair, (self.tracer.batch, *shape)
        pre, post = self.get_layers("s", "s")
        plus, minus = self.follow_spikes((pre, post))
        new = (pair(plus, post) + pair(pre, minus)).reshape(*shape)
        old = self.exchange("eligibility", new)
        is_prompt = getattr(rule, "zero_lag", False) and not isinstance(self.pairing, LocalPairing)
        return new if is_prompt else old

    def smooth(self, eligibility: Value) -> Value:
        change = eligibility / self.tracer.get_number(self.rule, "tc_e_trace")
        return self.accumulate("eligibility_trace", self.get_decay("tc_e_trace"), change)

    def reward(self, eligibility: Value, factor: float) -> Value:
        """The next weights."""
        change = eligibility * self.get_given("reward")
        if len(eligibility.shape) > len(self.weights.shape):
            change = change.sum(0)
        return self.weights + change * factor * self.get_rate(0)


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
    is_summed = isinstance(lesson.pairing, ConvolutionPairing)
    return lesson.reward(lesson.advance_eligibility(), 1 if is_summed else lesson.share)


def _mstdpet(lesson: Lesson) -> Value:
    share = lesson.share if type(lesson.pairing) is DensePairing else 1
    return lesson.reward(
        lesson.smooth(lesson.advance_eligibility()), share * lesson.rule.connection.dt
    )


def _rmax(lesson: Lesson) -> Value:
    lesson.require_one_sample()
    rule, number, dt = lesson.rule, lesson.tracer.get_number, lesson.rule.connection.dt
    (traces, spikes), (_, chance) = lesson.get_layers("x", "s"), lesson.get_layers("x", "s_prob")
    surprise = spikes - chance / (1 + chance * (number(rule, "tc_c") / dt))
    decay = 1 - dt / number(rule, "tc_e_trace")
    change = lesson.pairing.pair_and_sum(traces, surprise)
    return lesson.reward(lesson.accumulate("eligibility_trace", decay, change), 1)


def _feature_mstdp(lesson: Lesson) -> Value:
    """Unless it takes a mean, it keeps the last spikes in place of the eligibility."""
    if lesson.rule.reduction is torch.mean:
        return _mstdp(lesson)
    rule, (pre, post), pair = lesson.rule, lesson.get_layers("s", "s"), lesson.pairing.pair_and_sum
    plus, minus = (
        lesson.tracer.get(rule, "p_plus", pre.shape),
        lesson.tracer.get(rule, "p_minus", post.shape),
    )
    lesson.follow_spikes((pre, post))
    pre, post = lesson.exchange("_prev_source_s", pre), lesson.exchange("_prev_target_s", post)
    return lesson.reward(pair(plus, post) + pair(pre, minus), 1)


def _feature_mstdpet(lesson: Lesson) -> Value:
    """Its states have no axis for the batch."""
    lesson.require_one_sample()
    pre, post = (spikes.reshape(-1) for spikes in lesson.get_layers("s", "s"))
    plus, minus = lesson.follow_spikes((pre, post))
    old = lesson.exchange("eligibility", plus.reshape(-1, 1) * post + pre.reshape(-1, 1) * minus)
    return lesson.reward(lesson.smooth(old), lesson.rule.connection.dt)


_Rules = dict[type, Optional[Callable[[Lesson], Value]]]

RULES: _Rules = {
    learning.NoOp: None,
    learning.PostPre: _post_pre,
    learning.WeightDependentPostPre: _weight_dependent,
    learning.Hebbian: _hebbian,
    learning.MSTDP: _mstdp,
    learning.MSTDPET: _mstdpet,
    learning.Rmax: _rmax,
    learning.DiehlAndCook: _diehl_and_cook,
}
FEATURE_RULES: _Rules = {
    MCC_learning.NoOp: None,
    MCC_learning.PostPre: _post_pre,
    MCC_learning.Hebbian: _hebbian,
    MCC_learning.DiehlAndCook: _diehl_and_cook,
    MCC_learning.MSTDP: _feature_mstdp,
    MCC_learning.MSTDPET: _feature_mstdpet,
}


def _teach(
    tracer: Tracer, owner: Any, attribute: str, rule: Any, decay: float, key: Hashable
) -> None:
    if step := {**RULES, **FEATURE_RULES}[type(rule)]:
        lesson = Lesson(tracer, rule, tracer.get(owner, attribute), key)
        low, high = lesson.get_bounds()
        tracer.set(owner, attribute, (step(lesson) * decay).at_least(low).at_most(high))
    elif decay != 1:
        tracer.set(owner, attribute, tracer.get(owner, attribute) * decay)


def update_connection(tracer: Tracer, connection: Any, key: Hashable) -> None:
    if hasattr(connection, "pipeline"):
        for feature in connection.pipeline if tracer.learning else ():
            rule = feature.learning_rule
            if not connection.manual_update:
                _teach(tracer, feature, "value", rule, getattr(rule, "decay", 1), key)
        return
    if tracer.learning:
        rule = connection.update_rule
        _teach(tracer, connection, "w", rule, rule.weight_decay, key)

    def read_mask() -> Any:
        mask = tracer.call.given.get("masks", {}).get(key)
        return getattr(connection, "mask", None) if mask is None else mask

    if read_mask() is not None:
        is_cut = tracer.bind(f"{tracer.labels[id(connection)]}.mask", read_mask) > 0
        tracer.set(connection, "w", is_cut.select(0, tracer.get(connection, "w")))
