"""Nengo's linear operators."""

from __future__ import annotations

from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.transforms import ConvTransposeInc
from nengo.exceptions import BuildError
from nengo.transforms import SparseMatrix
from numpy.typing import NDArray

from .._graph import Value
from ._linear import Indices, Linear
from ._trace import Batch, Trace

_Entries = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def lower_reset(trace: Trace, op: Operator) -> None:
    trace.set(op.dst, Linear.of_numbers(np.full(op.dst.size, op.value)))


def _number(signal: Signal, chosen: Any = None) -> Indices:
    numbers = np.arange(signal.size).reshape(signal.shape)
    return numbers if chosen is None else np.asarray(numbers[chosen])


def _read_as(trace: Trace, signal: Signal, shape: tuple[int, ...], chosen: Any = None) -> Linear:
    if chosen is None and signal.shape == shape:
        return trace.read(signal)
    numbers = _number(signal, chosen)
    if numbers.size != np.prod(shape):
        numbers = np.broadcast_to(numbers, shape)
    return trace.read(signal).take(numbers.ravel())


def lower_copy(trace: Trace, op: Operator) -> None:
    places = _number(op.dst, op.dst_slice)
    value = _read_as(trace, op.src, places.shape, op.src_slice)
    rows = None if op.dst_slice is None else places.ravel()
    if not op.inc and rows is not None and len(np.unique(rows)) < len(rows):
        raise BuildError(f"{op}: a copy that is no increment cannot have repeated indices")
    (trace.add if op.inc else trace.set)(op.dst, value, rows)


def lower_elementwise(trace: Trace, op: Operator) -> None:
    shape = np.broadcast_shapes(op.A.shape, op.X.shape, op.Y.shape)
    if np.prod(shape) != op.Y.size:
        raise BuildError(f"{op}: cannot add {op.A.shape} * {op.X.shape} to {op.Y.shape}")
    for factor, other in ((op.A, op.X), (op.X, op.A)):
        if trace.is_constant(factor):
            factors = np.broadcast_to(factor.initial_value, shape).ravel()
            trace.add(op.Y, _read_as(trace, other, shape).scale(factors))
            return
    operands = [_read_as(trace, signal, shape) for signal in (op.A, op.X)]
    trace.add(op.Y, trace.call(op, _multiply_elements, None, operands, [op.Y.size])[0])


def _multiply_elements(_: Batch, a: Value, x: Value) -> list[Value]:
    return [a * x]


def lower_dot(trace: Trace, op: Operator) -> None:
    if op.A.ndim == 0 or op.X.ndim == 0:
        lower_elementwise(trace, op)
        return
    x, shape = trace.read(op.X), (op.A.size // op.X.size, op.X.size)
    if not trace.is_constant(op.A):
        [y] = trace.call(op, _multiply_learned, shape, [trace.read(op.A), x], shape[:1])
    else:
        [y] = trace.call(op, multiply_dense, shape, [x], shape[:1])
    trace.add(op.Y, y if y.size == op.Y.size else y.take(np.zeros(op.Y.size, np.int64)))


def lower_sparse_dot(trace: Trace, op: Operator) -> None:
    trace.add(op.Y, trace.call(op, multiply_sparse, None, [trace.read(op.X)], [op.Y.size])[0])


def _multiply_learned(batch: Batch, matrices: Value, x: Value) -> list[Value]:
    count, rows = len(batch.ops), batch.sizes[0]
    return [(matrices.reshape(count, rows, -1) * x.reshape(count, 1, -1)).sum(-1)]


def multiply_dense(batch: Batch, x: Value) -> list[Value]:
    matrices = batch.stack(lambda op: op.A.initial_value.reshape(-1, op.X.size))
    count, rows, depth = matrices.shape
    if depth == 1:
        # As a vector, this joins the neurons' kernel, which then updates their state in place.
        return [x.reshape(count, 1).expand((count, rows)).reshape(-1) * matrices.ravel()]
    if rows < depth:
        return [(x.reshape(count, 1, depth) * matrices).sum(-1)]
    return [x.reshape(count, 1, depth) @ matrices.transpose(0, 2, 1)]


def _list_entries(op: Operator) -> _Entries:
    matrix = op.A.initial_value
    if isinstance(matrix, SparseMatrix):
        return matrix.indices[:, 0], matrix.indices[:, 1], matrix.data
    if hasattr(op, "indptr"):
        matrix = op.bsr_matrix((matrix, op.indices, op.indptr))
    if hasattr(matrix, "tocoo"):
        entries = matrix.tocoo()
        return entries.row, entries.col, entries.data
    matrix = matrix.reshape(-1, op.X.size)
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def multiply_sparse(batch: Batch, x: Value) -> list[Value]:
    """One block-diagonal matrix serves operators of any shapes."""
    parts, top, left = [], 0, 0
    for op, size in zip(batch.ops, batch.sizes):
        rows, columns, weights = _list_entries(op)
        parts.append((rows + top, columns + left, weights))
        top, left = top + size, left + op.X.size
    rows, columns, weights = map(np.concatenate, zip(*parts))
    order = np.argsort(rows, kind="stable")
    return [apply_entries(x, top, rows[order], columns[order], weights[order])]


def apply_entries(
    x: Value, size: int, rows: Indices, columns: Indices, weights: NDArray[Any]
) -> Value:
    """The product of a vector and a matrix whose entries are listed row by row."""
    if len(rows) == 0:
        return x.graph.value(np.zeros(size))
    offsets = np.searchsorted(rows, np.arange(size + 1)).astype(np.int32)
    matrix = [offsets, columns.astype(np.int32), weights.astype(np.float32)]
    return x.graph.node("modelc.SparseLinear", [x, *matrix], (size,))


def lower_convolution(trace: Trace, op: Operator) -> None:
    operands = [trace.read(op.X)] + ([] if trace.is_constant(op.W) else [trace.read(op.W)])
    trace.add(op.Y, trace.call(op, _convolve, op, operands, [op.Y.size])[0])


def _convolve(batch: Batch, x: Value, learned: Value | None = None) -> list[Value]:
    [op] = batch.ops
    conv, graph, rank = op.conv, x.graph, op.conv.dimensions
    axes = range(1, rank + 1)
    x = x.reshape(1, *map(int, conv.input_shape.shape))
    if conv.channels_last:
        x = x.transpose(0, rank + 1, *axes)
    filters = (learned or graph.value(op.W.initial_value)).reshape(*op.W.shape)
    sizes, taps, strides = np.array(x.shape[2:]), np.array(conv.kernel_size), np.array(conv.strides)
    wanted = np.array(conv.output_shape.spatial_shape)
    is_same = conv.padding.lower() == "same"
    if isinstance(op, ConvTransposeInc):
        full = (sizes - 1) * strides + taps
        filters = filters.transpose(rank, rank + 1, *range(rank))
        shape = (1, conv.n_filters, *full.tolist())
        y = graph.node("ConvTranspose", [x, filters], shape, strides=conv.strides)
        margin = np.clip(wanted + 2 * taps - 2 - full, 0, 2 * taps - 2)
        cut = taps - 1 - (margin + 1) // 2 if is_same else 0 * taps
        y = y.pad([0, 0, *(-cut).tolist()], [0, 0, *(wanted + cut - full).tolist()])
    else:
        margin = np.maximum((wanted - 1) * strides + taps - sizes, 0) * is_same
        y = graph.node(
            "Conv",
            [x, filters.transpose(rank + 1, rank, *range(rank))],
            (1, conv.n_filters, *wanted.tolist()),
            strides=conv.strides,
            pads=[*(margin // 2).tolist(), *(margin - margin // 2).tolist()],
            group=conv.groups,
        )
    return [y.transpose(0, *(axis + 1 for axis in axes), 1) if conv.channels_last else y]
