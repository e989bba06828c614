"""Small, ordinary graphs of the kinds that compilers get wrong, each with its right value.

Each runs with its inputs given at run time, on both targets, and with constants in their place.
"""

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import assert_close, build, parse, run, single, with_constant_inputs

NAN, INF, FLT_MAX = np.nan, np.inf, np.finfo(np.float32).max
INT64 = np.iinfo(np.int64)


def f32(values):
    return np.array(values, np.float32)


def count(*shape, first=0):
    return np.arange(first, first + np.prod(shape), dtype=np.float32).reshape(shape)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.fixture(params=["portable", "native", "constants"])
def results(request):
    def results(model, feed):
        if request.param == "constants":
            return run(with_constant_inputs(model, feed), {})
        return run(model, feed, target=request.param)

    return results


def assert_each_close(actual, expected, tolerance=1e-5):
    """Small elements must be right too, however large their neighbours."""
    assert actual.shape == np.shape(expected)
    if actual.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=1e-30)
    else:
        assert actual.tolist() == np.asarray(expected).tolist()


WIDE, LARGE = f32([-1000, -13.24, 1e-6, 100]), f32([-1000, 100, 1000])
SEVENS, THREES = np.int32([7, 7, -7, -7]), np.int32([3, -3, 3, -3])
NANS = f32([NAN, 1, -2]), f32([7, NAN, 0])
HALVED = {"strides": [2, 2]}
SQUARE = {"kernel_shape": [3, 3], "pads": [1] * 4, "ceil_mode": 1, "count_include_pad": 1, **HALVED}
WINDOW_SUMS = [[14, 30, 12], [57, 99, 36], [27, 45, 16]]


def slice_of(*bounds):
    return single("Slice", count(5), *(np.int64([b]) for b in bounds), constant=[1, 2, 3, 4])


def resize(mode):
    return single("Resize", count(3), f32([]), f32([2.5]), constant=[1, 2], opset=11, mode=mode)


CASES = {
    "gelu": (single("Gelu", WIDE, opset=20, approximate="tanh"), [0, 0, 5e-7, 100]),
    "tanh": (single("Tanh", WIDE), [-1, -1, 1e-6, 1]),
    "softplus": (single("Softplus", LARGE), [0, 100, 1000]),
    "mish": (single("Mish", LARGE, opset=18), [0, 100, 1000]),
    "sigmoid": (single("Sigmoid", LARGE), [0, 1, 1]),
    "pow": (
        single("Pow", f32([-1, -2, -2, 0, -4]), f32([2, 3, -1, 0, 0.5])),
        [1, -8, -0.5, 1, NAN],
    ),
    "mod": (single("Mod", SEVENS, THREES), [1, -2, 2, -1]),
    "integer-fmod": (single("Mod", SEVENS, THREES, fmod=1), [1, 1, -1, -1]),
    "div": (single("Div", SEVENS, THREES), [2, -2, -2, 2]),
    "fmod": (single("Mod", f32([-7.5, 1e9, 41]), f32([2, 7, 41]), fmod=1), [-1.5, 6, 0]),
    "min": (single("Min", *NANS), [NAN, NAN, -2]),
    "max": (single("Max", *NANS), [NAN, NAN, 0]),
    "int64-mod": (
        single("Mod", np.int64([2**32, 2**32 + 5, -(2**40), 2**53 + 1]), np.int64(1000)),
        [296, 301, 224, 993],
    ),
    "slice-to-the-end": (slice_of(1, INT64.max, 0, 1), [1, 2, 3, 4]),
    "slice-backward": (slice_of(-1, INT64.min, 0, -1), [4, 3, 2, 1, 0]),
    "gather": (single("Gather", f32([10, 20, 30]), np.int64([-1, 0, -3])), [30, 10, 10]),
    "gather-elements": (
        single("GatherElements", f32([10, 20, 30]), np.int64([-1, 0, -3])),
        [30, 10, 10],
    ),
    "many-rows": (single("Softmax", 0 * ones(70000, 2)), ones(70000, 2) / 2),
    "long-sum": (single("ReduceSum", ones(100_000)), [100_000]),
    "forty-inputs": (single("Concat", *count(40, 1), axis=0), count(40)),
    "empty-operand": (
        single("Concat", ones(1, 2, 0, 2), count(1, 2, 1, 2), axis=2),
        count(1, 2, 1, 2),
    ),
    "empty-product": (single("MatMul", ones(2, 0), ones(0, 3)), np.zeros((2, 3))),
    "same-upper": (
        single("Conv", count(1, 1, 4, 4), ones(1, 1, 3, 3), auto_pad="SAME_UPPER", **HALVED),
        [[[[45, 39], [66, 50]]]],
    ),
    "same-lower": (
        single("Conv", count(1, 1, 4, 4), ones(1, 1, 3, 3), auto_pad="SAME_LOWER", **HALVED),
        [[[[10, 24], [51, 90]]]],
    ),
    "same-and-dilated": (
        single("Conv", count(1, 1, 5), ones(1, 1, 3), auto_pad="SAME_UPPER", dilations=[2]),
        [[[2, 4, 6, 4, 6]]],
    ),
    "output-padding": (
        single(
            "ConvTranspose",
            count(1, 1, 2, 2, first=1),
            ones(1, 1, 3, 3),
            pads=[1] * 4,
            output_padding=[1, 1],
            **HALVED,
        ),
        [[[[1, 3, 2, 2], [4, 10, 6, 6], [3, 7, 4, 4], [3, 7, 4, 4]]]],
    ),
    "no-window-starts-in-the-padding": (
        single(
            "MaxPool",
            -count(1, 1, 5, first=1),
            opset=22,
            kernel_shape=[2],
            strides=[2],
            pads=[1, 1],
            ceil_mode=1,
        ),
        [[[-1, -2, -4]]],
    ),
    **{
        f"window-beyond-the-padding-{opset}": (
            single("AveragePool", count(1, 1, 4, 4, first=1), opset=opset, **SQUARE),
            [[np.divide(WINDOW_SUMS, np.outer([3, 3, 2], [3, 3, 2]))]],
        )
        for opset in (10, 22)
    },
    "nearest": (resize("nearest"), [0, 0, 0, 1, 1, 2, 2]),
    "linear": (resize("linear"), [0, 0.1, 0.5, 0.9, 1.3, 1.7, 2]),
    "softmax-11": (single("Softmax", 0 * ones(2, 3, 4), opset=11), ones(2, 3, 4) / 12),
    "softmax-13": (single("Softmax", 0 * ones(2, 3, 4), opset=13), ones(2, 3, 4) / 4),
    "large-mean": (
        single("LayerNormalization", count(4, first=40000), ones(4)),
        [-1.341635, -0.447212, 0.447212, 1.341635],
    ),
    "half-average": (
        single("GlobalAveragePool", np.full((1, 1, 160, 160), 8, np.float16)),
        [[[[8]]]],
    ),
    **{
        f"max-of-a-nan-in-{length}": (
            single("ReduceMax", f32(np.where(np.eye(length), NAN, count(length))), axes=[1]),
            np.full((length, 1), NAN),
        )
        for length in (3, 70)
    },
}


@pytest.mark.parametrize("name", CASES)
def test_one_node(name, results):
    (model, feed), expected = CASES[name]
    assert_each_close(results(model, feed)[0], expected)


def test_softmax_of_extreme_rows(results):
    model = parse(
        "(float[5, 3] x) => (y, z) { y = Softmax(x) bad = IsNaN(y) z = Where(bad, zero, y) }",
        zero=f32(0),
    )
    rows = [[151, 150, 0], [0, -INF, 0], [-INF, -INF, 5], [-FLT_MAX] * 3, [-INF] * 3]
    expected = [[0.731059, 0.268941, 0], [0.5, 0, 0.5], [0, 0, 1], [1 / 3] * 3, [NAN] * 3]
    y, z = results(model, {"x": f32(rows)})
    assert_each_close(y, expected)
    assert_each_close(z, np.nan_to_num(expected))


def test_float16_intermediates_do_not_overflow(results):
    text = """(float16[4] x) => (y) {
        mean = ReduceMean(x) centred = Sub(x, mean) square = Pow(centred, two)
        variance = ReduceMean(square) safe = Add(variance, tiny) spread = Sqrt(safe)
        y = Div(centred, spread) }"""
    model = parse(text, two=np.float16(2), tiny=np.float16(1e-5))
    (y,) = results(model, {"x": np.float16([800, -800, 0, 0])})
    assert_close(y, np.float16([1.414, -1.414, 0, 0]), tolerance=1e-3)


def test_bools_from_inputs_and_comparisons_agree(results):
    text = "(float[5] x, bool[5] m) => (y) { positive = Greater(x, zero) y = Xor(positive, m) }"
    feed = {"x": f32([-1, 0, 0.5, 256, -0.0]), "m": np.array([1, 0, 1, 0, 1], bool)}
    assert_close(results(parse(text, zero=f32(0)), feed)[0], [True, False, False, True, True])


def test_a_shape_from_a_square_root(results):
    text = """(float[1, 576, 2] x) => (y) {
        shape = Shape(x) tokens = Gather(shape, one) real = Cast<to = 1>(tokens)
        root = Pow(real, half) side = Cast<to = 7>(root)
        grid = Concat<axis = 0>(one, side, side, rest) y = Reshape(x, grid) }"""
    model = parse(text, one=np.int64([1]), rest=np.int64([-1]), half=f32(0.5))
    assert_close(results(model, {"x": count(1, 576, 2)})[0], count(1, 24, 24, 2), tolerance=0)


@pytest.mark.parametrize("operator", ["Gather", "GatherElements"])
@pytest.mark.parametrize("index", [3, -4, 2**32, INT64.min])
def test_an_index_out_of_range_names_the_node(operator, index, results):
    model = parse(f"(float[3] x, int64[2] i) => (y) {{ [lookup] y = {operator}(x, i) }}")
    with pytest.raises(modelc.Error, match=r"'lookup'.*out of range"):
        results(model, {"x": count(3), "i": np.int64([0, index])})


def test_more_workgroups_than_one_grid_axis_holds(target):
    x = count(17_000_001) % 1024
    assert np.array_equal(run(*single("Add", x, f32(1), constant=[1]), target=target)[0], x + 1)


def test_padding_lanes_never_count(results):
    feed = {"a": -count(2, 3, 1, 1, first=4), "b": -count(2, 2, 1, 1, first=5)}
    nodes = [
        helper.make_node("Concat", ["a", "b"], ["both"], axis=1),
        helper.make_node("ReduceMax", ["both"], ["y"], axes=[1, 2, 3], keepdims=0),
    ]
    assert_close(results(build(nodes, feed, ["y"]), feed)[0], [-4, -7])
