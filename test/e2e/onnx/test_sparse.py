"""The operators of the domain `modelc`, against NumPy."""

import numpy as np
import pytest

import modelc
from harness import VARIANTS, assert_close, count_dispatches, floats, parse, run


def draw_sparse(rows, columns, density=0.2, seed=0):
    chosen = np.random.default_rng(seed).random((rows, columns)) < density
    chosen[rows // 2] = False
    dense = floats(rows, columns) * chosen
    offsets = np.concatenate([[0], chosen.sum(1).cumsum()])
    return dense, {"offsets": offsets, "indices": chosen.nonzero()[1], "values": dense[chosen]}


ROWS = "int64[r] offsets, int64[n] indices"
DIMS = {"r": (1, 41), "n": (0, 9000)}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("columns", [1, 5, 64, 131])
def test_sparse_input(columns, variant):
    w, b = floats(300, columns), floats(columns)
    text = (
        f"({ROWS}, float[n] values) => (y) {{ p = modelc.SparseMatMul(w, offsets, indices, values)"
    )
    model = parse(text + " q = Add(p, b) y = Relu(q) }", w=w, b=b)
    bundle = modelc.compile(model, dims=DIMS, **VARIANTS[variant])
    session = modelc.Session(bundle)
    for rows, density in [(40, 0.3), (1, 0), (7, 0.01)]:
        dense, feed = draw_sparse(rows, 300, density)
        assert_close(session.run(feed)["y"], np.maximum(dense @ w + b, 0))
    # Two more make words of the int64 offsets and indices.
    assert variant != "native" or count_dispatches(bundle) == 3


@pytest.mark.parametrize(
    ("offsets", "indices", "message"),
    [
        ([0, 2], [0, 6], "an index is out of range"),
        ([0, 2], [-1, 0], "an index is out of range"),
        ([0, 2], [0, 2**32], "an index is out of range"),
        ([0, 3], [0, 1], "the offsets must rise"),
        ([2, 1], [0, 1], "the offsets must rise"),
        ([-1, 1], [0, 1], "the offsets must rise"),
    ],
)
def test_bad_rows_fail_the_run(offsets, indices, message, target):
    model = parse(
        f"({ROWS}) => (y) {{ y = modelc.SparseMatMul(w, offsets, indices) }}", w=floats(6, 3)
    )
    session = modelc.Session(modelc.compile(model, dims=DIMS, target=target))
    with pytest.raises(modelc.Error, match=message):
        session.run({"offsets": offsets, "indices": indices})
    assert_close(session.run({"offsets": [0, 2], "indices": [5, 5]})["y"], 2 * floats(6, 3)[5:])


@pytest.mark.parametrize("shape", [(90,), (3, 90), (2, 35, 90)])
def test_sparse_weights(shape, target):
    dense, weights = draw_sparse(50, 90)
    text = (
        f"(float{list(shape)} x) => (y) {{ y = modelc.SparseLinear(x, offsets, indices, values) }}"
    )
    x = floats(*shape)
    assert_close(run(parse(text, **weights), {"x": x}, target=target)[0], x @ dense.T)


@pytest.mark.parametrize("options", [{}, {"precision": "fp16"}, {"weights": "int8"}], ids=str)
@pytest.mark.parametrize("density", [0, 0.05, 1])
def test_spikes_skip_silent_rows(density, options, target):
    x, w = draw_sparse(5, 333, density)[0], floats(333, 70)
    model = parse("(float[n, 333] x) => (y) { y = modelc.SpikeMatMul(x, w) }", w=w)
    [y] = run(model, {"x": x}, target=target, dims={"n": (1, 8)}, **options)
    assert_close(y, x @ w, tolerance=2e-2 if options else 1e-5)


@pytest.mark.parametrize(("columns", "k"), [(9, 9), (700, 1), (700, 130), (9000, 40)])
def test_masked_top_k(columns, k, target):
    # Rounding makes ties, which go to the lower index.
    scores, (hidden, feed) = floats(4, columns).round(2) + 0, draw_sparse(4, columns)
    scores[0, 0] = -np.inf
    del feed["values"]
    node = f"v, i = modelc.MaskedTopK<k={k}>(s, offsets, indices)"
    text = f"(float[4, {columns}] s, {ROWS}) => (v, i) {{ {node} }}"
    values, labels = run(parse(text), {"s": scores, **feed}, dims=DIMS, target=target)
    order = np.lexsort((-scores, hidden != 0))[:, :k]
    is_left = np.take_along_axis(hidden == 0, order, 1)
    assert_close(labels, np.where(is_left, order, -1))
    assert_close(
        values, np.where(is_left, np.take_along_axis(scores, order, 1), -np.inf), tolerance=0
    )


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("modelc.SparseMatMul(i, i, i)", "must be a matrix of floats"),
        ("modelc.SparseMatMul(x, x, i)", "the offsets have the shape"),
        ("modelc.SpikeMatMul(x, x)", "the factors differ in depth"),
        ("modelc.MaskedTopK<k=4>(x, i, i)", "k is above the number of columns"),
    ],
)
def test_refusals(node, message):
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(parse(f"(float[2, 3] x, int32[3] i) => (y) {{ y = {node} }}"))
