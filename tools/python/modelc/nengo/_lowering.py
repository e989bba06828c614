"""Decides the order of a model's operators, and where each one runs."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from nengo.builder import Operator, Signal, operator, transforms
from nengo.builder.neurons import SimNeurons
from nengo.builder.probe import SimProbe
from nengo.builder.processes import SimProcess
from nengo.exceptions import BuildError
from nengo.utils.simulator import operator_dependency_graph

from . import _learning, _neurons, _synapses, _transforms
from ._trace import Trace

Lowering = Callable[[Trace, Operator], None]

_LINEAR: dict[type, Lowering] = {
    operator.Reset: _transforms.lower_reset,
    operator.Copy: _transforms.lower_copy,
    operator.ElementwiseInc: _transforms.lower_elementwise,
    operator.DotInc: _transforms.lower_dot,
    operator.SparseDotInc: _transforms.lower_sparse_dot,
    operator.BsrDotInc: _transforms.lower_sparse_dot,
    transforms.ConvInc: _transforms.lower_convolution,
    transforms.ConvTransposeInc: _transforms.lower_convolution,
}


def find_lowering(op: Operator) -> Lowering | None:
    """None for an operator whose work is the user's Python code, or needs only the time."""
    kind = type(op)
    if kind is SimNeurons and _neurons.is_built_in(op):
        return _neurons.lower_neurons
    if kind is SimProcess and _synapses.is_built_in(op):
        return _synapses.lower_synapse
    if kind is SimProbe:
        return lambda _trace, _op: None
    return _learning.lower_rule if kind in _learning.RULES else _LINEAR.get(kind)


def get_written(op: Operator) -> list[Signal]:
    return [*op.sets, *op.incs, *op.updates]


def sort_operators(ops: Sequence[Operator]) -> list[Operator]:
    """An order that is the same in every process, so that sums round alike."""
    followers = operator_dependency_graph(ops)
    waits = Counter(later for op in ops for later in followers[op])
    numbers = {op: number for number, op in enumerate(ops)}
    ready, order = [numbers[op] for op in ops if waits[op] == 0], []
    while ready:
        order.append(ops[heapq.heappop(ready)])
        for later in followers[order[-1]]:
            waits[later] -= 1
            if waits[later] == 0:
                heapq.heappush(ready, numbers[later])
    if len(order) < len(ops):
        raise BuildError(
            "Input graph has cycles. This usually occurs because too many connections have no "
            "synapses. Try setting more synapses to '0' instead of 'None'."
        )
    return order


def drop_unread(ops: Sequence[Operator], wanted: Iterable[Signal]) -> list[Operator]:
    """Leaves out the linear operators whose results nothing reads."""
    writers = defaultdict(list)
    for op in ops:
        for signal in get_written(op):
            writers[signal.base].append(op)
    live = {op for op in ops if type(op) not in _LINEAR}
    unseen = [*wanted, *(signal for op in live for signal in op.all_signals)]
    while unseen:
        for op in writers.pop(unseen.pop().base, ()):
            live.add(op)
            unseen += op.reads
    return [op for op in ops if op in live]
