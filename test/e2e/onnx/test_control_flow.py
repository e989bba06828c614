"""Branches and loops that run on the device, and the recurrent layers built on them."""

import numpy as np
import pytest

import modelc
from harness import (
    assert_close,
    check,
    check_variants,
    floats,
    parse,
    pretrained,
    reference_session,
    single,
)


def test_if_on_data_takes_either_side():
    model = parse("""(float[n, 3] x) => (y, z) {
        total = ReduceSum<keepdims = 0>(x)
        zero = Constant<value_float = 0.0>()
        positive = Greater(total, zero)
        scaled = Exp(x)
        y, z = If(positive) <
            then_branch = a () => (p, q) { p = Neg(scaled) q = Concat<axis = 0>(x, x) },
            else_branch = b () => (p, q) { p = Identity(x) q = Softmax(scaled) }>
    }""")
    x = np.abs(floats(4, 3))
    check_variants(model, {"x": x}, {"x": -x}, {"x": x[:1]}, dims={"n": (1, 4)})


def test_if_on_a_size_checks_only_the_side_that_is_taken():
    model = parse(
        """(float[n] x) => (y) {
        size = Size(x)
        fits = Equal(size, four)
        y = If(fits) <
            then_branch = a () => (p) {
                square = Reshape(x, shape)
                p = ReduceMax<axes = [0], keepdims = 0>(square)
            },
            else_branch = b () => (p) { p = Neg(x) }>
    }""",
        four=np.int64(4),
        shape=np.int64([2, 2]),
    )
    check(model, {"x": floats(4)}, {"x": floats(3)}, dims={"n": (1, 8)})


def test_loop_swaps_what_it_carries_and_collects():
    model = parse("""(int64 count, float[3] a, float[3] b) => (p, q, all) {
        p, q, all = Loop(count, , a, b) <body = step (int64 i, bool go, float[3] u, float[3] v)
                => (bool again, float[3] first, float[3] second, float[3] each) {
            again = Identity(go)
            first = Identity(v)
            sum = Add(u, a)
            second = Tanh(sum)
            number = Cast<to = 1>(i)
            each = Mul(u, number)
        }>
    }""")
    feeds = [{"count": np.array(n), "a": floats(3), "b": floats(3, seed=1)} for n in (5, 1, 40, 0)]
    check_variants(model, *feeds)


def test_loop_ends_on_data():
    model = parse(
        """(float x) => (y, seen) {
        start = Less(x, limit)
        y, seen = Loop(most, start, x) <body = step (int64 i, bool go, float v)
                => (bool again, float next, float each) {
            next = Add(v, v)
            again = Less(next, limit)
            each = Identity(v)
        }>
    }""",
        limit=np.float32(100),
        most=np.int64(2**63 - 1),
    )
    check_variants(model, *({"x": np.array(x, np.float32)} for x in (1, 60, 0.001, 500)))


def test_loop_longer_than_one_recording():
    model = parse("""(int64 count, int64 x) => (y) {
        y = Loop(count, , x) <body = step (int64 i, bool go, int64 v) => (bool again, int64 next) {
            again = Identity(go)
            next = Add(v, i)
        }>
    }""")
    check(model, {"count": np.array(2500), "x": np.array(7)})


def test_nested_loops_keep_outer_values_alive():
    model = parse("""(int64 count, float[4, 4] x) => (y) {
        w = Softmax(x)
        y = Loop(count, , x) <body = outer (int64 i, bool go, float[4, 4] v)
                => (bool again, float[4, 4] next) {
            again = Identity(go)
            m = MatMul(v, w)
            inner = Loop(i, , m) <body = step (int64 j, bool go2, float[4, 4] u)
                    => (bool again2, float[4, 4] next2) {
                again2 = Identity(go2)
                t = MatMul(u, m)
                next2 = Tanh(t)
            }>
            next = MatMul(inner, x)
        }>
    }""")
    check_variants(model, {"count": np.array(3), "x": floats(4, 4) / 2})


def test_a_carried_shape_may_change_up_to_its_bound():
    model = parse("""(int64 count, float[1] x) => (y) {
        y = Loop(count, , x) <body = step (int64 i, bool go, v) => (bool again, next) {
            again = Identity(go)
            next = Concat<axis = 0>(v, v)
        }>
    }""")
    bundle = check(model, *({"count": np.array(n), "x": floats(1)} for n in (0, 3, 10)))
    with pytest.raises(modelc.Error, match=r"y:extent2?=2048"):
        modelc.Session(bundle).run({"count": 11, "x": floats(1)})


def test_scan_with_axes_and_directions(target):
    model = parse("""(float[2] start, float[2, n] x) => (last, sums) {
        last, sums = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
                scan_input_directions = [1], scan_output_axes = [-1],
                body = step (float[2] s, float[2] v) => (float[2] next, float[2] each) {
            next = Add(s, v)
            each = Mul(next, v)
        }>
    }""")
    feeds = [{"start": floats(2), "x": floats(2, n)} for n in (1, 13)]
    check(model, *feeds, dims={"n": (1, 20)}, target=target)


@pytest.mark.parametrize("steps", [2, 11])
@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {"activations": ["Relu", "Tanh"]}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.5}),
        ("LSTM", 4, {}),
    ],
)
def test_bidirectional_layers_with_lengths(operator, gates, attributes, steps):
    batch, features, hidden = 3, 5, 7
    operands = [
        floats(steps, batch, features),
        floats(2, gates * hidden, features) / 3,
        floats(2, gates * hidden, hidden) / 3,
        floats(2, 2 * gates * hidden),
        np.int32([steps, 1, steps - 1]),
        floats(2, batch, hidden),
    ]
    if operator == "LSTM":
        operands += [floats(2, batch, hidden, seed=1), floats(2, 3 * hidden)]
    model, feed = single(
        operator,
        *operands,
        constant=(1, 2, 3, 7),
        outputs=3 if operator == "LSTM" else 2,
        direction="bidirectional",
        hidden_size=hidden,
        **attributes,
    )
    check(model, feed, target="native" if steps > 2 else "portable")


def test_branches_of_different_rank_serve_one_side_unless_a_size_of_one_decides():
    model = parse(
        """(float[2, n] x) => (y) {
        width = Shape<start = 1>(x)
        single = Equal(width, one)
        y = If(single) <then_branch = a () => (p) { p = Squeeze(x, one) },
                        else_branch = b () => (p) { p = Identity(x) }>
    }""",
        one=np.int64([1]),
    )
    check(model, {"x": floats(2, 1)}, {"x": floats(2, 3)}, dims={"n": (1, 4)})
    model = parse(
        """(float[2, n] x) => (y) {
        width = Shape<start = 1>(x)
        wide = Greater(width, three)
        y = If(wide) <then_branch = a () => (p) { p = ReduceSum<keepdims = 0>(x) },
                      else_branch = b () => (p) { p = Identity(x) }>
    }""",
        three=np.int64([3]),
    )
    bundle = check(model, {"x": floats(2, 4)}, dims={"n": (1, 4)})
    with pytest.raises(modelc.Error, match="differ in rank"):
        modelc.Session(bundle).run({"x": floats(2, 3)})


def test_a_predicted_length_is_bounded_by_dim():
    model = parse(
        "(int64[3] x) => (y) { total = ReduceSum<keepdims = 0>(x) y = Range(zero, total, two) }",
        zero=np.int64(0),
        two=np.int64(2),
    )
    feeds = [{"x": np.int64(x)} for x in ([1, 2, 4], [-5, 0, 0], [20, 0, 0])]
    bundle = check(model, *feeds, dims={"y:length": (0, 10)})
    with pytest.raises(modelc.Error, match="y:length=11"):
        modelc.Session(bundle).run({"x": np.int64([21, 0, 0])})
    with pytest.raises(modelc.CompileError, match="'z:length'"):
        modelc.compile(model, dims={"z:length": (0, 10)})


def test_a_branch_with_wrong_shapes_fails_only_the_runs_that_take_it(capfd):
    text = """(bool c, float[6] x) => (y) {
        y = If(c) <then_branch = a () => (p) { p = Reshape(x, square) },
                   else_branch = b () => (q) { q = %s(x) }> }"""
    bundle = check(parse(text % "Neg", square=[2, 2]), {"c": np.array(False), "x": floats(6)})
    assert "its condition must be false" in capfd.readouterr().err
    with pytest.raises(modelc.Error, match=r"cannot reshape \[6\] to \[2, 2\]"):
        modelc.Session(bundle).run({"c": True, "x": floats(6)})
    with pytest.raises(modelc.CompileError, match="not supported"):
        modelc.compile(parse(text % "Unheard", square=[2, 2]))


def test_silero_vad_over_several_chunks():
    path = pretrained("onnx/silero_vad.onnx")
    reference = reference_session(path)
    bundle = modelc.compile(path, consts={"sr": 16000}, target="native")
    session = modelc.Session(bundle)
    state = np.zeros((2, 1, 128), np.float32)
    for chunk in range(3):
        feed = {"input": floats(1, 576, seed=chunk) / 4, "state": state}
        speech, state = session.run(feed).values()
        expected = reference.run(None, {**feed, "sr": np.array(16000)})
        np.testing.assert_allclose(speech, expected[0], atol=1e-5)
        assert_close(state, expected[1])
