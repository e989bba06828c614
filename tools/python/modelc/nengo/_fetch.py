"""Computes a vector of symbols from the tensors that hold its blocks."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._graph import Graph, Value
from ._linear import ONE, Indices, Linear
from ._transforms import apply_entries

_MAX_GATHERS = 4
"""With more terms in a row, a sparse product is the cheaper way."""


class Fetcher:
    def __init__(self, graph: Graph, block_count: int) -> None:
        self._graph = graph
        self._tensors: list[Value] = []
        self._tensor_of = np.full(block_count, -1)
        self._start_of = np.zeros(block_count, np.int64)

    def place(self, tensor: Value, starts: dict[int, int]) -> None:
        """Says where in the vector `tensor` these blocks start."""
        self._tensor_of[list(starts)] = len(self._tensors)
        self._start_of[list(starts)] = list(starts.values())
        self._tensors.append(tensor)

    def fetch(self, vector: Linear) -> Value:
        blocks, size = vector.blocks, vector.size
        columns = self._start_of[blocks] + vector.offsets
        tensors, is_constant = self._tensor_of[blocks], blocks == ONE
        parts = []
        for number in np.unique(tensors[~is_constant]):
            terms = tensors == number
            entries = vector.rows[terms], columns[terms], vector.weights[terms]
            parts += _weigh(self._tensors[number], size, *entries)
        bias = np.bincount(vector.rows[is_constant], vector.weights[is_constant], size)
        if bias.any() or not parts:
            parts.append(self._graph.value(bias.astype(np.float32)))
        return sum(parts[1:], parts[0])


def _weigh(
    source: Value, size: int, rows: Indices, columns: Indices, weights: NDArray[Any]
) -> list[Value]:
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    if ranks.max() >= _MAX_GATHERS:
        return [apply_entries(source, size, rows, columns, weights)]
    layers = (ranks == rank for rank in range(ranks.max() + 1))
    return [_gather(source, size, rows[at], columns[at], weights[at]) for at in layers]


def _gather(
    source: Value, size: int, rows: Indices, columns: Indices, weights: NDArray[Any]
) -> Value:
    """For at most one term in each row."""
    first, span = int(rows[0]), int(rows[-1] - rows[0]) + 1
    if span == len(rows) and np.all(np.diff(columns) == 1):
        picked = source.pad([-int(columns[0])], [int(columns[-1]) + 1 - source.size])
    else:
        # A row without a term takes the zero behind the source.
        indices = np.full(span, source.size)
        indices[rows - first] = columns
        picked = source.pad([0], [int(span > len(rows))]).take(indices)
    if np.all(weights == weights[0]):
        picked = picked * float(weights[0])
    else:
        picked = picked * np.bincount(rows - first, weights, span).astype(np.float32)
    return picked.pad([first], [size - first - span])
