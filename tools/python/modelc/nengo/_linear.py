"""Vectors whose elements are weighted sums of elements of blocks.

Nengo spends most operators on copying, clearing and scaling. Done on these symbols, they cost
nothing at run time.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]

ONE = 0
"""The block whose only element is the number one."""
_OFFSET_BITS = 32


@dataclass(frozen=True)
class Linear:
    """Term i adds `weights[i]` times the element `sources[i]` to the element `rows[i]`."""

    size: int
    rows: Indices
    """In rising order."""
    sources: Indices
    weights: NDArray[Any]

    @staticmethod
    def of_block(block: int, size: int) -> Linear:
        rows = np.arange(size)
        return Linear(size, rows, rows + (block << _OFFSET_BITS), np.ones(size))

    @staticmethod
    def of_numbers(numbers: NDArray[Any]) -> Linear:
        rows = np.flatnonzero(numbers)
        return Linear(numbers.size, rows, np.full_like(rows, ONE), numbers.ravel()[rows])

    @staticmethod
    def join(parts: Sequence[Linear]) -> Linear:
        starts = np.cumsum([0, *(part.size for part in parts)])
        return Linear(
            int(starts[-1]),
            np.concatenate([part.rows + start for part, start in zip(parts, starts)]),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    @property
    def blocks(self) -> Indices:
        return self.sources >> _OFFSET_BITS

    @property
    def offsets(self) -> Indices:
        return self.sources & ((1 << _OFFSET_BITS) - 1)

    def as_block(self) -> int | None:
        """The block, if this vector is one from its start."""
        if len(self.rows) != self.size or self.size == 0 or np.any(self.weights != 1):
            return None
        block = int(self.sources[0]) >> _OFFSET_BITS
        whole = Linear.of_block(block, self.size)
        same = np.array_equal(self.rows, whole.rows) and np.array_equal(self.sources, whole.sources)
        return block if same else None

    def take(self, rows: Indices) -> Linear:
        starts = np.searchsorted(self.rows, rows)
        counts = np.searchsorted(self.rows, rows, side="right") - starts
        taken = np.repeat(np.arange(len(rows)), counts)
        terms = np.arange(len(taken)) + (starts - np.cumsum(counts) + counts)[taken]
        return Linear(len(rows), taken, self.sources[terms], self.weights[terms])

    def scale(self, factors: NDArray[Any]) -> Linear:
        return self._only(factors[self.rows] != 0, self.weights * factors[self.rows])

    def clear(self, rows: Indices) -> Linear:
        return self._only(~np.isin(self.rows, rows), self.weights)

    def add(self, rows: Indices, other: Linear) -> Linear:
        """Adds the elements of `other` to those that `rows` lists."""
        all_rows = np.concatenate([self.rows, rows[other.rows]])
        order = np.argsort(all_rows, kind="stable")
        return Linear(
            self.size,
            all_rows[order],
            np.concatenate([self.sources, other.sources])[order],
            np.concatenate([self.weights, other.weights])[order],
        )

    def _only(self, kept: NDArray[np.bool_], weights: NDArray[Any]) -> Linear:
        return Linear(self.size, self.rows[kept], self.sources[kept], weights[kept])
