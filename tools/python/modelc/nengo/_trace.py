"""One step of a model, run on symbols."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from numpy.typing import NDArray

from .._graph import Operand, Value
from ._linear import Indices, Linear

LAST_LEVEL = 1 << 30


@dataclass
class Batch:
    """Operators of one kind that run together. Their operands and results lie end to end."""

    ops: list[Operator]
    dt: float
    sizes: list[int]
    """Of each operator's first result."""

    def spread(self, get: Callable[[Operator], float]) -> Operand:
        """A parameter of each operator, for each element of the first result."""
        values = [float(get(op)) for op in self.ops]
        return values[0] if len(set(values)) == 1 else np.repeat(values, self.sizes)

    def stack(self, get: Callable[[Operator], Any]) -> NDArray[Any]:
        return np.stack([np.asarray(get(op), np.float32) for op in self.ops])


Kernel = Callable[..., Sequence[Value]]
"""Takes a Batch and a vector for each operand, and gives the results in any shape."""


@dataclass
class Block:
    size: int
    level: int = 0
    """The longest chain of tasks that leads to it."""
    phase: int = 0
    """The most round trips to the host that lead to it."""


@dataclass
class Task:
    op: Operator
    kernel: Kernel
    kind: Hashable
    """Tasks of one phase, level, kernel and kind form a batch."""
    level: int
    operands: Sequence[Linear]
    results: list[int]
    shape: tuple[int, ...] = ()
    """Of a result that is a matrix, and stays one in a state."""
    phase: int = 0
    """The submission of a step that it is part of."""


@dataclass
class Trace:
    dt: float
    written: set[Signal]
    """The bases that some operator writes. All others are constant."""
    blocks: list[Block] = field(default_factory=lambda: [Block(1)])
    tasks: list[Task] = field(default_factory=list)
    values: dict[Signal, Linear] = field(default_factory=dict)
    """What each base holds now."""
    old: dict[Signal, int] = field(default_factory=dict)
    """The block for what each base held when the step began."""
    noises: list[tuple[int, Callable[[], NDArray[Any]]]] = field(default_factory=list)

    def is_constant(self, signal: Signal) -> bool:
        return signal.base not in self.written

    def add_block(self, size: int, level: int = 0, phase: int = 0) -> int:
        self.blocks.append(Block(size, level, phase))
        return len(self.blocks) - 1

    def add_noise(self, size: int, draw: Callable[[], NDArray[Any]]) -> Linear:
        """Random numbers, which the host draws ahead for each step."""
        self.noises.append((self.add_block(size), draw))
        return Linear.of_block(self.noises[-1][0], size)

    def list_blocks(self, operands: Sequence[Linear]) -> list[Block]:
        return [self.blocks[b] for x in operands for b in np.unique(x.blocks)]

    def read(self, signal: Signal) -> Linear:
        if self.is_constant(signal):
            return Linear.of_numbers(signal.initial_value)
        whole = self._get(signal.base)
        return whole.take(locate(signal)) if signal.is_view else whole

    def set(self, signal: Signal, value: Linear, rows: Indices | None = None) -> None:
        if rows is None and not signal.is_view:
            self.values[signal] = value
            return
        places = locate(signal) if rows is None else locate(signal)[rows]
        self.values[signal.base] = self._get(signal.base).clear(places).add(places, value)

    def add(self, signal: Signal, value: Linear, rows: Indices | None = None) -> None:
        places = locate(signal) if rows is None else locate(signal)[rows]
        self.values[signal.base] = self._get(signal.base).add(places, value)

    def call(
        self,
        op: Operator,
        kernel: Kernel,
        kind: Hashable,
        operands: Sequence[Linear],
        sizes: Sequence[int],
        shape: tuple[int, ...] = (),
    ) -> list[Linear]:
        used = self.list_blocks(operands) or [Block(0)]
        level, phase = max(block.level for block in used), max(block.phase for block in used)
        # Nothing in this step waits for a pure update, so all of them may share the last level.
        level = level + 1 if op.sets or op.incs else LAST_LEVEL
        results = [self.add_block(size, level, phase) for size in sizes]
        self.tasks.append(Task(op, kernel, kind, level, operands, results, shape))
        return [Linear.of_block(block, size) for block, size in zip(results, sizes)]

    def _get(self, base: Signal) -> Linear:
        if base not in self.values:
            self.old[base] = self.add_block(base.size)
            self.values[base] = Linear.of_block(self.old[base], base.size)
        return self.values[base]


def locate(signal: Signal) -> Indices:
    """Where the signal's elements lie in its base."""
    places = np.array([signal.elemoffset])
    for extent, stride in zip(signal.shape, signal.elemstrides):
        places = np.add.outer(places, np.arange(extent) * stride).ravel()
    return places
