"""Nengo's synapses."""

from __future__ import annotations

import functools
from typing import Any

import nengo
import numpy as np
from nengo.builder import Operator
from nengo.utils.filter_design import cont2discrete, tf2ss
from numpy.typing import NDArray

from .._graph import Value
from ._lattice import to_lattice
from ._linear import Linear
from ._trace import Batch, Trace

_MAX_DENSE_ORDER = 4


def is_built_in(op: Operator) -> bool:
    step = type(op.process).make_step
    if step is nengo.LinearFilter.make_step:
        # A lattice's states mean something else than Nengo's, except for zero.
        start = op.state["X"].initial_value
        return op.input is not None and (len(start) < 2 or not start.any())
    return op.input is not None and step is nengo.Triangle.make_step


@functools.lru_cache(maxsize=256)
def _discretise(synapse: nengo.LinearFilter, dt: float) -> NDArray[Any]:
    """The matrix that takes the states and the input to the states' changes and the output.

    A change, unlike the next value, keeps its precision in a slow filter. A filter of first order
    keeps its output as its state, and one without a direct path gives that of the new states.
    """
    a, b, c, d = tf2ss(synapse.num, synapse.den)
    order = len(a)
    if order == 0:
        return np.reshape(d, (1, 1))
    if synapse.analog:
        a, b, c, d, _ = cont2discrete((a, b, c, d), dt, method=synapse.method)
    if order > 1 and all(np.isfinite(part).all() for part in (a, b, c)):
        a, b, c = to_lattice(a, b, c)
    if not np.any(d):
        if order == 1:
            return np.array([[a.item() - 1, b.item() * c.item()]])
        c, d = c @ a, c @ b
    return np.block([[a - np.eye(order), b], [c, np.reshape(d, (1, 1))]])


def lower_synapse(trace: Trace, op: Operator) -> None:
    signal, size = trace.read(op.input), op.output.size
    if isinstance(op.process, nengo.Triangle):
        states = [op.state[name] for name in ("Y", "X", "Xi")]
        operands, sizes = [signal, *map(trace.read, states)], [state.size for state in states]
        results = trace.call(op, _filter_triangle, tuple(sizes), operands, sizes)
        for state, result in zip(states, results):
            trace.set(state, result)
        output = results[0]
    else:
        matrix = _discretise(op.process, trace.dt)
        order = matrix.shape[1] - 1
        if order == 0:
            output = signal.scale(np.full(size, matrix.item()))
        elif order > _MAX_DENSE_ORDER:
            following, output = _filter_sparsely(matrix, trace.read(op.state["X"]), signal)
            trace.set(op.state["X"], following)
        else:
            old = trace.read(op.state["X"])
            rows = [old.take(np.arange(size) + row * size) for row in range(order)]
            results = trace.call(op, _filter, matrix.shape, [*rows, signal], [size] * len(matrix))
            trace.set(op.state["X"], Linear.join(results[:order]))
            output = results[-1]
    (trace.add if op.mode == "inc" else trace.set)(op.output, output)


def _filter_sparsely(matrix: NDArray[Any], old: Linear, signal: Linear) -> tuple[Linear, Linear]:
    """The next states and the output, with a term for each entry that is not zero."""
    size, order = signal.size, len(matrix) - 1
    # A state that mostly stays is added after its change. Any other needs just one term.
    stays = np.append(np.abs(np.diag(matrix)[:order]) < 0.5, False)
    matrix = matrix + np.diag(np.append(~stays[:order], False))
    rows, columns = np.nonzero(matrix)
    weights = np.append(matrix[rows, columns], np.ones(stays.sum()))
    targets, sources = (
        np.add.outer(np.append(at, np.flatnonzero(stays)) * size, np.arange(size)).ravel()
        for at in (rows, columns)
    )
    terms = Linear.join([old, signal]).take(sources).scale(weights.repeat(size))
    total = Linear.of_numbers(np.zeros(old.size + size)).add(targets, terms)
    return total.take(np.arange(old.size)), total.take(old.size + np.arange(size))


def _filter(batch: Batch, *operands: Value) -> list[Value]:
    matrices = {op: _discretise(op.process, batch.dt) for op in batch.ops}

    def weigh(row: int, column: int) -> Value:
        return operands[column] * batch.spread(lambda op: matrices[op][row, column])

    results = []
    for row in range(len(matrices[batch.ops[0]])):
        total = sum((weigh(row, column) for column in range(1, len(operands))), weigh(row, 0))
        results.append(operands[row] + total if row < len(operands) - 1 else total)
    return results


def _filter_triangle(batch: Batch, signal: Value, _: Value, past: Value, at: Value) -> list[Value]:
    """`past` is a ring of the inputs, each times the smallest weight."""
    count, size = len(batch.ops), batch.sizes[0]
    taps = past.size // (count * size)
    at = at.reshape(count, 1, 1) + 1
    at = (at < taps).select(at, 0)
    age = at - np.arange(taps, dtype=np.float32).reshape(taps, 1)
    newest = signal.reshape(count, 1, size) * (2 / (taps * (taps + 1)))
    past = age.equals(0).select(newest, past.reshape(count, taps, size))
    # Summed afresh, because a running sum would drift in 32 bits.
    return [(past * (age < 0).select(-age, taps - age)).sum(1), past, at]
