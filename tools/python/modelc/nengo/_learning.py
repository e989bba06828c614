"""Nengo's learning rules. Each gives the change that the next step adds to the weights."""

from __future__ import annotations

from collections.abc import Callable

from nengo.builder import Operator, learning_rules

from .._graph import Value
from ._trace import Batch, Kernel, Trace


def _rows(batch: Batch, vector: Value) -> Value:
    return vector.reshape(len(batch.ops), -1, 1)


def _columns(batch: Batch, vector: Value) -> Value:
    return vector.reshape(len(batch.ops), 1, -1)


def _matrices(batch: Batch, flat: Value) -> Value:
    return flat.reshape(len(batch.ops), *batch.ops[0].delta.shape)


def _scale(batch: Batch, x: Value, factor: Callable[[Operator], float]) -> Value:
    return _rows(batch, x) * batch.stack(factor).reshape(-1, 1, 1)


def _pes(batch: Batch, pre: Value, error: Value) -> list[Value]:
    step = _scale(batch, error, lambda op: -op.learning_rate * batch.dt / op.pre_filtered.size)
    return [step * _columns(batch, pre)]


def _bcm(batch: Batch, pre: Value, post: Value, theta: Value) -> list[Value]:
    step = _scale(batch, post * (post - theta), lambda op: op.learning_rate * batch.dt)
    return [step * _columns(batch, pre)]


def _oja(batch: Batch, pre: Value, post: Value, weights: Value) -> list[Value]:
    forgetting = _scale(batch, post, lambda op: op.beta) * _matrices(batch, weights)
    step = _scale(batch, post, lambda op: op.learning_rate * batch.dt)
    return [step * (_columns(batch, pre) - forgetting)]


def _voja(batch: Batch, pre: Value, post: Value, encoders: Value, gate: Value) -> list[Value]:
    goal = _columns(batch, pre) * batch.stack(lambda op: op.scale)[..., None]
    step = _scale(batch, post, lambda op: op.learning_rate * batch.dt) * _rows(batch, gate)
    return [step * (goal - _matrices(batch, encoders))]


def _rls(batch: Batch, pre: Value, error: Value, inverse: Value) -> list[Value]:
    pre = _columns(batch, pre)
    inverse = inverse.reshape(len(batch.ops), pre.shape[2], -1)
    gain = (inverse * pre).sum(-1)
    factor = -1 / (1 + (_columns(batch, gain) * pre).sum(-1, keep=True))
    return [
        _rows(batch, error) * (_columns(batch, gain) * factor),
        inverse + _rows(batch, gain) * _columns(batch, gain) * factor,
    ]


RULES: dict[type, Kernel] = {
    learning_rules.SimPES: _pes,
    learning_rules.SimBCM: _bcm,
    learning_rules.SimOja: _oja,
    learning_rules.SimVoja: _voja,
    learning_rules.SimRLS: _rls,
}


def lower_rule(trace: Trace, op: Operator) -> None:
    operands = [trace.read(signal) for signal in (*op.reads, *op.updates[1:])]
    sizes = [signal.size for signal in op.updates]
    results = trace.call(op, RULES[type(op)], op.delta.shape, operands, sizes)
    for signal, result in zip(op.updates, results):
        trace.set(signal, result)
