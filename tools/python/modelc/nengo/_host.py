"""The operators that run in Python, and the columns through which they reach the device.

Such an operator's input is a weighted sum, which the host computes. Its terms are outputs of other
Python operators, values that the last step left behind (a synapse's), or results of this step. Only
the last kind splits a step into phases, with a submission for each.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.operator import SimPyFunc
from numpy.typing import NDArray

from ._linear import ONE, Indices, Linear
from ._lowering import get_written
from ._trace import Trace


@dataclass
class HostOp:
    op: Operator
    phase: int
    """The submissions of this step that it waits for."""
    inputs: list[tuple[Signal, Linear]]
    outputs: list[tuple[Signal, slice]]
    """Its columns of the tape."""

    @property
    def only_watches(self) -> bool:
        return type(self.op) is SimPyFunc and bool(self.inputs) and not self.outputs


@dataclass
class Columns:
    """The vectors that make up a row of the record or of the tape."""

    parts: list[Linear] = field(default_factory=list)
    width: int = 0

    def append(self, part: Linear) -> slice:
        self.parts.append(part)
        self.width += part.size
        return slice(self.width - part.size, self.width)

    def join(self) -> Linear:
        """A row is never empty."""
        return Linear.join(self.parts if self.width else [Linear.of_numbers(np.zeros(1))])


def lower_host_op(
    trace: Trace,
    op: Operator,
    private: Collection[Signal],
    unread: Collection[Signal],
    tape: Columns,
) -> HostOp:
    """The device never sees the bases in `private`, and the host needs none of `unread` from it."""
    read = [s for s in op.reads if s.base not in unread and not trace.is_constant(s)]
    operands = [trace.read(signal) for signal in read]
    phase = max((b.phase + (b.level > 0) for b in trace.list_blocks(operands)), default=0)
    outputs = []
    for signal in get_written(op):
        if signal.base not in private:
            value = Linear.of_block(trace.add_block(signal.size, phase=phase), signal.size)
            (trace.add if signal in op.incs else trace.set)(signal, value)
            outputs.append((signal, tape.append(value)))
    return HostOp(op, phase, list(zip(read, operands)), outputs)


class Exchange:
    """Lays out the numbers that the host knows in a step: the tape's row, and what it receives."""

    def __init__(self, trace: Trace, hosts: Sequence[HostOp], tape: Columns) -> None:
        phases = 1 + max((host.phase for host in hosts), default=0)
        self.phases = [[host for host in hosts if host.phase == p] for p in range(phases)]
        is_result = np.array([block.level > 0 for block in trace.blocks])
        is_old = np.isin(np.arange(len(trace.blocks)), list(trace.old.values()))
        self.received = [_list_elements(hosts, is_old)]
        """For phase 0, the elements that the last step left. For any other, results."""
        self.received += [_list_elements(some, is_result) for some in self.phases[1:]]
        known = Columns()
        self.tape_columns = known.append(tape.join())
        self._one = known.append(Linear.of_block(ONE, 1))
        self.columns = [known.append(elements) for elements in self.received]
        self._known = known.join()

    def make_row(self) -> NDArray[Any]:
        row = np.zeros(self._known.size)
        row[self._one] = 1
        return row

    def locate(self, operand: Linear) -> Indices:
        """Where each term's element is in the row. If it is there twice, the first place."""
        sources, first = np.unique(self._known.sources, return_index=True)
        return self._known.rows[first[np.searchsorted(sources, operand.sources)]]


def _list_elements(hosts: Sequence[HostOp], is_chosen: NDArray[np.bool_]) -> Linear:
    used = [x.sources[is_chosen[x.blocks]] for host in hosts for _, x in host.inputs]
    sources = np.unique(np.concatenate([np.zeros(0, np.int64), *used]))
    return Linear(len(sources), np.arange(len(sources)), sources, np.ones(len(sources)))
