"""Nengo's learning rules. Each gives the change that the next step adds to the weights.

But for RLS, that change is `outer(rows, columns) - decays[:, None] * weights`. If nothing else
reads it, only those vectors outlast the step, so a step writes one matrix and not two.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal, learning_rules, operator
from numpy.typing import NDArray

from .._graph import Value
from ._linear import Linear
from ._trace import Batch, Kernel, Trace


def _rows(batch: Batch, vector: Value) -> Value:
    return vector.reshape(len(batch.ops), -1, 1)


def _columns(batch: Batch, vector: Value) -> Value:
    return vector.reshape(len(batch.ops), 1, -1)


def _scale(batch: Batch, x: Value, factor: Callable[[Operator], float]) -> Value:
    return _rows(batch, x) * batch.stack(factor).reshape(-1, 1, 1)


def _pes(batch: Batch, pre: Value, error: Value) -> list[Value]:
    step = _scale(batch, error, lambda op: -op.learning_rate * batch.dt / op.pre_filtered.size)
    return [step, pre]


def _bcm(batch: Batch, pre: Value, post: Value, theta: Value) -> list[Value]:
    return [_scale(batch, post * (post - theta), lambda op: op.learning_rate * batch.dt), pre]


def _oja(batch: Batch, pre: Value, post: Value) -> list[Value]:
    step = _scale(batch, post, lambda op: op.learning_rate * batch.dt)
    return [step, pre, step * _scale(batch, post, lambda op: op.beta)]


def _voja(batch: Batch, pre: Value, post: Value, gate: Value) -> list[Value]:
    step = _scale(batch, post, lambda op: op.learning_rate * batch.dt) * _rows(batch, gate)
    return [step * batch.stack(lambda op: op.scale)[..., None], pre, step]


def _rls(batch: Batch, pre: Value, error: Value, inverse: Value) -> list[Value]:
    pre = _columns(batch, pre)
    inverse = inverse.reshape(len(batch.ops), pre.shape[2], -1)
    gain = (inverse * pre).sum(-1)
    factor = -1 / (1 + (_columns(batch, gain) * pre).sum(-1, keep=True))
    return [
        _rows(batch, error) * (_columns(batch, gain) * factor),
        inverse + _rows(batch, gain) * _columns(batch, gain) * factor,
    ]


_FACTORS: dict[type, Kernel] = {
    learning_rules.SimPES: _pes,
    learning_rules.SimBCM: _bcm,
    learning_rules.SimOja: _oja,
    learning_rules.SimVoja: _voja,
}
"""Each takes the vectors that its operator reads, and gives rows, columns and perhaps decays."""

RULES = {*_FACTORS, learning_rules.SimRLS}


def _get_decaying(op: Operator) -> Signal | None:
    return getattr(op, "weights", getattr(op, "scaled_encoders", None))


def _read_vectors(trace: Trace, op: Operator) -> list[Linear]:
    return [trace.read(signal) for signal in op.reads if signal is not _get_decaying(op)]


def _multiply_out(batch: Batch, rows: Value, columns: Value, *decay: Value) -> Value:
    """`decay` is empty, or the decays and the weights."""
    change = _rows(batch, rows) * _columns(batch, columns)
    return change - _rows(batch, decay[0]) * decay[1].reshape(*change.shape) if decay else change


def _compute_change(batch: Batch, *operands: Value) -> list[Value]:
    vectors = len(operands) - (_get_decaying(batch.ops[0]) is not None)
    factors = _FACTORS[type(batch.ops[0])](batch, *operands[:vectors])
    return [_multiply_out(batch, *factors, *operands[vectors:])]


def _add_change(batch: Batch, weights: Value, *factors: Value) -> list[Value]:
    change = _multiply_out(batch, *factors)
    return [weights.reshape(*change.shape) + change]


def lower_rule(trace: Trace, op: Operator) -> None:
    matrices = [s for s in (_get_decaying(op), *op.updates[1:]) if s is not None]
    operands = [*_read_vectors(trace, op), *map(trace.read, matrices)]
    kernel: Kernel = _compute_change if type(op) in _FACTORS else _rls
    sizes = [signal.size for signal in op.updates]
    results = trace.call(op, kernel, (type(op), op.delta.shape), operands, sizes)
    for signal, result in zip(op.updates, results):
        trace.set(signal, result)


@dataclass
class Factoring:
    """A rule, and the operator that adds its change to the weights, with vectors between them."""

    rule: Operator
    addition: Operator
    private: list[Signal]

    def lower(self, trace: Trace, op: Operator) -> None:
        trace.written.update(self.private)
        weights, kind = self.addition.dst, (type(self.rule), self.rule.delta.shape)
        if op is self.rule:
            sizes = [signal.size for signal in self.private]
            results = trace.call(op, _FACTORS[type(op)], kind, _read_vectors(trace, op), sizes)
            for signal, result in zip(self.private, results):
                trace.set(signal, result)
            return
        operands = [trace.read(signal) for signal in (weights, *self.private)]
        if _get_decaying(self.rule) is not None:
            # Another rule may have added to them since.
            operands.append(Linear.of_block(trace.old[weights], weights.size))
        [result] = trace.call(op, _add_change, kind, operands, [weights.size], shape=weights.shape)
        trace.set(weights, result)

    def pack(self, signals: Any) -> None:
        """A change that the user has written need not have factors, so it is added at once."""
        delta = signals[self.rule.delta]
        if not np.array_equal(delta, self._expand(signals), equal_nan=True):
            signals[self.addition.dst] = signals[self.addition.dst] + delta
            for signal in (*self.private, self.rule.delta):
                signals[signal] = 0

    def unpack(self, signals: Any) -> None:
        signals[self.rule.delta] = self._expand(signals)

    def _expand(self, signals: Any) -> NDArray[Any]:
        rows, columns, *decays = (signals[signal] for signal in self.private)
        change = np.outer(rows, columns)
        return change - decays[0][:, None] * signals[self.addition.dst] if decays else change


def find_factorings(ops: Sequence[Operator], users: Counter[Signal]) -> list[Factoring]:
    """`users` counts the operators that use each base, probes included."""
    additions = {
        op.src: op
        for op in ops
        if type(op) is operator.Copy and op.inc and op.src_slice is None and op.dst_slice is None
    }
    replaced = {signal.base for op in ops for signal in op.sets + op.updates}
    found = []
    for op in ops:
        addition = additions.get(op.delta) if type(op) in _FACTORS else None
        if addition is None or users[op.delta] != 2 or min(op.delta.shape) == 1:
            continue
        weights, decaying = addition.dst, _get_decaying(op)
        if not weights.is_view and weights not in replaced and decaying in (None, weights):
            sizes = [*weights.shape, *([] if decaying is None else weights.shape[:1])]
            found.append(
                Factoring(op, addition, [Signal(shape=(n,), name="factor") for n in sizes])
            )
    return found
