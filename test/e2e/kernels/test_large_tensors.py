"""Tensors above the 128 MiB that the portable target can bind at once."""

import numpy as np
import pytest

import modelc
from harness import RUN_ALL, assert_close, check, floats, parse, run


def ramp(*shape):
    """Cheaper than random numbers, and no two nearby rows are alike."""
    return (np.arange(np.prod(shape), dtype=np.int32) % 1021).astype(np.float32).reshape(
        shape
    ) / 1021


def test_gather_across_the_limit_and_a_tied_product():
    table = ramp(50257, 768)
    model = parse(
        """(int64[6] ids) => (rows, logits) {
        rows = Gather(table, ids)
        columns = Transpose(table)
        logits = MatMul(rows, columns)
    }""",
        table=table,
    )
    session = modelc.Session(modelc.compile(model))
    ids = np.int64([0, 43690, 43691, 50256, -1, 25128])
    rows, logits = session.run({"ids": ids}).values()
    np.testing.assert_array_equal(rows, table[ids])
    assert_close(logits, table[ids] @ table.T)
    with pytest.raises(modelc.Error, match=r"Gather.*out of range"):
        session.run({"ids": ids + 1})


def test_symbolic_rows_on_both_sides_of_a_cut():
    model = parse("(float[n, 4096] x) => (y) { y = Softmax(x) }")
    check(model, {"x": ramp(9000, 4096)}, {"x": ramp(3, 4096)}, dims={"n": (1, 9000)})


def test_one_sum_over_all_of_it():
    model = parse("(float[40000000] x) => (y) { y = ReduceSum(x) }")
    x = ramp(40_000_000)
    assert_close(run(model, {"x": x})[0], [x.sum(dtype=np.float64)])


def test_reading_both_ends_at_once_is_refused_with_the_figures():
    model = parse(
        "(float[40000000] x) => (y) { back = Slice(x, last, past, zero, last) y = Add(x, back) }",
        last=np.int64([-1]),
        past=np.int64([-(2**62)]),
        zero=np.int64([0]),
    )
    with pytest.raises(modelc.CompileError, match=r"Add.*160000000 bytes.*134217728"):
        modelc.compile(model)


@pytest.mark.skipif(not RUN_ALL, reason="takes a minute")
def test_convolutions_at_1080p():
    model = parse(
        """(float[1, 64, 1080, 1920] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, first)
        b = Relu(a)
        y = Conv(b, second)
    }""",
        first=floats(64, 64, 3, 3),
        second=floats(64, 64, 1, 1),
    )
    check(model, {"x": ramp(1, 64, 1080, 1920)})


def test_default_ranges_shrink_until_the_target_allows_them():
    model = parse("(float[batch, seq, 1] x) => (y) { y = Add(x, bias) }", bias=floats(150_000))
    assert modelc.compile(model, target="cpu").dims == {"batch": (1, 2), "seq": (1, 512)}
    with pytest.raises(modelc.CompileError, match="smaller ranges with --dim"):
        modelc.compile(model, target="cpu", dims={"batch": 16, "seq": (1, 512)})
