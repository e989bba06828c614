"""The operators that run in Python, and the columns through which they reach the device."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from nengo.builder import Operator, Signal

from ._linear import Linear
from ._lowering import get_written
from ._trace import Trace


@dataclass
class HostOp:
    op: Operator
    phase: int
    """Zero if it needs nothing from the device. Otherwise the run that finds its input."""
    inputs: list[tuple[Signal, slice]]
    """Its columns of the record."""
    outputs: list[tuple[Signal, slice]]
    """Its columns of the tape."""


@dataclass
class Columns:
    """The vectors that make up a row of the record or of the tape."""

    parts: list[Linear] = field(default_factory=list)
    width: int = 0

    def append(self, part: Linear) -> slice:
        self.parts.append(part)
        self.width += part.size
        return slice(self.width - part.size, self.width)


def lower_host_op(
    trace: Trace, op: Operator, private: Collection[Signal], tape: Columns, record: Columns
) -> HostOp:
    """`private` holds the bases that the device never sees."""
    read = [s for s in op.reads if s.base not in private and not trace.is_constant(s)]
    operands = [trace.read(signal) for signal in read]
    phase = trace.find_latest(operands)[1] + 1 if read else 0
    outputs = []
    for signal in get_written(op):
        if signal.base not in private:
            value = Linear.of_block(trace.add_block(signal.size, phase=phase), signal.size)
            (trace.add if signal in op.incs else trace.set)(signal, value)
            outputs.append((signal, tape.append(value)))
    return HostOp(op, phase, list(zip(read, map(record.append, operands))), outputs)
