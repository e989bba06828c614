"""Narrow layers over many pixels become one kernel. ONNX Runtime is the reference."""

import numpy as np
import pytest
from onnx import helper

from harness import build, check, count_dispatches, describe_program, floats, parse, single

FULL_HD = {"h": (1, 1080), "w": (1, 1920)}


def pictures(channels):
    return [{"x": floats(1, channels, *size)} for size in [(1, 1), (9, 37)]]


def weight(after, before, side=1, seed=0):
    return floats(after, before, side, side, seed=seed) / np.float32(before**0.5 * side)


def assert_is_one_kernel(bundle):
    program = describe_program(bundle)
    assert (len(program["dispatches"]), program["activation_bytes"]) == (1, 0)


@pytest.mark.parametrize(
    "widths", [(3, 32, 3), (8, 32, 32, 3), (5, 64, 64, 64, 1), (1, 7, 13, 6, 30, 64)], ids=str
)
@pytest.mark.sampled(4)
def test_a_network_of_1x1_convolutions(widths, target):
    nodes, constants = [], {}
    for layer, (before, after) in enumerate(zip(widths, widths[1:])):
        constants |= {f"w{layer}": weight(after, before, seed=layer), f"b{layer}": floats(after)}
        inputs = [f"a{layer - 1}" if layer else "x", f"w{layer}", f"b{layer}"]
        nodes.append(helper.make_node("Conv", inputs, [f"c{layer}"]))
        nodes.append(helper.make_node(["Relu", "Tanh"][layer % 2], [f"c{layer}"], [f"a{layer}"]))
    model = build(nodes, {"x": (np.float32, (1, widths[0], "h", "w"))}, nodes[-1].output, constants)
    dims = FULL_HD if widths[-1] < 16 else {"h": (1, 256), "w": (1, 256)}
    assert_is_one_kernel(check(model, *pictures(widths[0]), dims=dims, target=target))


@pytest.mark.parametrize(
    "middle",
    [
        "inner = Conv(first, square) m = Add(inner, first)",
        "inner = Conv(first, square) both = Concat<axis = 1>(inner, x) m = Conv(both, joining)",
        "m = Softmax<axis = 1>(first)",
        "both = Concat<axis = 1>(first, x) m = Conv(both, joining)",
    ],
    ids=["residual", "skip", "softmax", "input again"],
)
def test_what_lies_between_the_layers(middle, target):
    model = parse(
        f"""(float[1, 4, h, w] x) => (y) {{
          wide = Conv(x, widening) first = Relu(wide) {middle} y = Conv(m, narrowing)
        }}""",
        widening=weight(16, 4),
        square=weight(16, 16),
        joining=weight(16, 20),
        narrowing=weight(3, 16),
    )
    assert_is_one_kernel(check(model, *pictures(4), dims=FULL_HD, target=target))


@pytest.mark.parametrize("options", [{}, {"precision": "fp16"}, {"weights": "int8"}], ids=str)
def test_matmuls_over_many_rows(options, target):
    model = parse(
        "(float[n, 32] x) => (y) { a = MatMul(x, first) b = Relu(a) y = MatMul(b, second) }",
        first=floats(32, 64),
        second=floats(64, 32),
    )
    tolerance = 2e-2 if options else 1e-4
    options |= {"dims": {"n": (1, 1 << 18)}, "target": target}
    assert_is_one_kernel(check(model, {"x": floats(70, 32)}, tolerance=tolerance, **options))


SEPARABLE = """(float[1, 16, h, w] x) => (y) {
  a = Conv<group = 16, pads = [1, 1, 1, 1], strides = [2, 1]>(x, depthwise)
  b = Relu(a)
  y = Conv(b, pointwise)
}"""


@pytest.mark.parametrize(("side", "dispatches"), [(512 + 64, 1), (256 + 64, 2)])
def test_a_depthwise_layer_joins_the_next_if_its_result_is_large(side, dispatches):
    model = parse(SEPARABLE, depthwise=weight(16, 1, 3), pointwise=weight(8, 16))
    bundle = check(model, *pictures(16), dims={"h": (1, side), "w": (1, side)})
    assert count_dispatches(bundle) == dispatches


@pytest.mark.parametrize(
    "second",
    [
        "y = Conv<pads = [1, 1, 1, 1]>(a, window)",
        "y = Conv<pads = [1, 0, 0, 0]>(a, pointwise)",
        "y = Conv<strides = [2, 2]>(a, pointwise)",
        "t = Transpose<perm = [0, 1, 3, 2]>(a) s = Add(a, t) y = Conv(s, pointwise)",
    ],
)
def test_a_layer_that_needs_other_pixels_stays_apart(second, target):
    model = parse(
        f"(float[1, 3, n, n] x) => (y) {{ a = Conv(x, first) {second} }}",
        first=weight(4, 3),
        window=weight(2, 4, 3),
        pointwise=weight(2, 4),
    )
    bundle = check(model, {"x": floats(1, 3, 11, 11)}, dims={"n": (1, 512)}, target=target)
    assert describe_program(bundle)["activation_bytes"] > 0


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_dispatches_of_grid_sample(mode, padding):
    model, feed = single(
        "GridSample", floats(2, 3, 9, 11), floats(2, 20, 21, 2), mode=mode, padding_mode=padding
    )
    bundle = check(model, feed)
    if mode == "bicubic":
        # Its 16 reads are too long for one kernel.
        assert count_dispatches(bundle) <= 8
    else:
        assert_is_one_kernel(bundle)
