"""Work that would pass lavapipe 22's silent limit of 65,535 loop trips in one thread."""

import numpy as np

from harness import assert_close, parse, run, single


def ones(*shape):
    return np.ones(shape, np.float32)


def test_a_large_window():
    x = ones(1, 1, 600, 601)
    x[..., -1, -1] = 5
    assert run(*single("MaxPool", x, kernel_shape=[600, 600]))[0].ravel().tolist() == [1, 5]


def test_a_product_over_several_long_axes():
    (y,) = run(*single("Conv", ones(1, 300, 32, 32), ones(2, 300, 32, 32)))
    assert y.ravel().tolist() == [300 * 32 * 32] * 2


def test_a_product_whose_depth_has_only_a_small_factor():
    depth = 2 * 65521
    model = parse(
        f"""(float[1, {depth}] a, float[{depth}, 2] b) => (y) {{
        p = MatMul(a, b)  y = Mod<fmod = 1>(p, m) }}""",
        m=np.float32(1e6),
    )
    assert run(model, {"a": ones(1, depth), "b": ones(depth, 2)})[0].tolist() == [[depth] * 2]


def test_many_updates_of_one_element():
    count = 300_000
    model, feed = single(
        "ScatterElements", ones(2), np.ones(count, np.int32), ones(count), reduction="add"
    )
    assert run(model, feed)[0].tolist() == [1, count + 1]


def test_a_division_inside_a_reduction():
    x = np.arange(3000 * 64).reshape(3000, 64) + 2**40
    model = parse(
        "(int64[3000, 64] x, int64 d) => (y) { q = Div(x, d)  y = ReduceSum(q, first) }",
        first=np.int64([0]),
    )
    assert_close(run(model, {"x": x, "d": np.int64(7)})[0], (x // 7).sum(0, keepdims=True))
