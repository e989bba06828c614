"""Each generator at sizes that do not fill its tiles, and at sizes that it learns at run time."""

import numpy as np
import pytest
from onnx import helper

from harness import assert_close, build, check, count_dispatches, floats, parse, run, single

# The first and the last are the ends of each range.
SIZES = [{"n": 1, "h": 5, "w": 5}, {"n": 2, "h": 8, "w": 17}, {"n": 3, "h": 33, "w": 40}]


def check_node(target, operator, *operands, **attributes):
    """An operand is a constant array, or the shape of a float input."""
    names = [f"x{index}" for index in range(len(operands))]
    shapes = {name: each for name, each in zip(names, operands) if isinstance(each, list)}
    constants = {name: each for name, each in zip(names, operands) if name not in shapes}
    node = helper.make_node(operator, names, ["y"], **attributes)
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    symbols = {size for shape in shapes.values() for size in shape if isinstance(size, str)}
    feeds = [
        {
            name: floats(*(sizes.get(size, size) for size in shape), seed=seed)
            for seed, (name, shape) in enumerate(shapes.items())
        }
        for sizes in (SIZES if symbols else SIZES[:1])
    ]
    dims = {name: (SIZES[0][name], SIZES[-1][name]) for name in symbols}
    check(build([node], inputs, ["y"], constants, opset=18), *feeds, dims=dims, target=target)


CONVOLUTIONS = {
    "odd-channels": ([1, 3, 9, 11], (7, 3, 3, 3), {"pads": [1, 1, 1, 1]}),
    "pointwise": ([2, 17, 5, 3], (33, 17, 1, 1), {}),
    "one-filter": ([1, 5, 6, 6], (1, 5, 3, 3), {}),
    "strided": ([1, 4, 13, 10], (16, 4, 3, 2), {"strides": [2, 3], "pads": [0, 1, 2, 0]}),
    "dilated": ([1, 8, 9, 9], (12, 8, 3, 3), {"dilations": [2, 3], "pads": [2, 3, 2, 3]}),
    "grouped": ([1, 6, 7, 7], (15, 2, 3, 3), {"group": 3, "pads": [1, 1, 1, 1]}),
    "depthwise": ([2, 19, 7, 8], (19, 1, 3, 3), {"group": 19, "pads": [1, 1, 1, 1]}),
    "depthwise-twice": ([1, 8, 9, 9], (16, 1, 5, 5), {"group": 8, "strides": [2, 2]}),
    "one-axis": ([2, 5, 37], (9, 5, 4), {"pads": [3, 0]}),
    "three-axes": ([1, 2, 4, 5, 6], (8, 2, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
    "symbolic": (["n", 3, "h", "w"], (10, 3, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
    "symbolic-depthwise": (["n", 8, "h", "w"], (8, 1, 3, 3), {"group": 8, "pads": [1, 1, 1, 1]}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name, target):
    x, weight, attributes = CONVOLUTIONS[name]
    check_node(target, "Conv", x, floats(*weight), floats(weight[0]), **attributes)


@pytest.mark.parametrize("outputs", [2, 3])
def test_packed_weights_with_fewer_outputs_than_a_vector(outputs, target):
    check_node(target, "MatMul", [1, 256], floats(256, outputs))
    check_node(target, "Conv", [1, 32, 5, 5], floats(outputs, 32, 3, 3))


def test_convolution_with_run_time_weights(target):
    check_node(target, "Conv", [1, 6, "h", 7], [10, 3, 3, 3], group=2, pads=[1, 1, 1, 1])


def test_transposed_convolution(target):
    weight = floats(4, 3, 3, 2)
    check_node(target, "ConvTranspose", [1, 4, "h", 3], weight, group=2, strides=[2, 3])


PRODUCTS = {
    "odd": ([13, 37], floats(37, 19)),
    "vector-matrix": ([67], floats(67, 130)),
    "matrix-vector": ([33, 67], floats(67)),
    "dot": ([131], [131]),
    "outer": ([9, 1], [1, 20]),
    "weight-first": (floats(24, 5), [3, 5, 7]),
    "broadcast": ([2, 1, 5, 9], [3, 9, 12]),
    "bands": ([70, 1030], floats(1030, 40)),
    "symbolic-rows": (["n", "w", 24], floats(24, 36)),
    "symbolic-depth": (["n", "h", "w"], ["n", "w", "h"]),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_product(name, target):
    check_node(target, "MatMul", *PRODUCTS[name])


@pytest.mark.parametrize(
    ("operator", "shape", "axes"),
    [
        ("ReduceSum", [3, 1001], [1]),
        ("ReduceMax", [1001, 3], [0]),
        ("ReduceMin", [5, 7, 19], [0, 2]),
        ("ReduceMean", [67, 3], [1]),
        ("ReduceMean", ["n", "h", "w"], [2]),
        ("ReduceMax", ["n", "h", "w"], [1]),
        ("ReduceL2", ["n", "h", "w"], [0, 1, 2]),
    ],
    ids=str,
)
def test_reduction(operator, shape, axes, target):
    check_node(target, operator, shape, np.array(axes), keepdims=0)


@pytest.mark.parametrize("operator", ["Softmax", "ArgMax"])
@pytest.mark.parametrize("axis", [1, 2])
def test_rows(operator, axis, target):
    check_node(target, operator, ["n", 19, "w"], axis=axis)


def test_layer_norm(target):
    check_node(target, "LayerNormalization", ["n", "h", 67], floats(67), floats(67, seed=1))


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("shape", [[1, 5, 9, 12], ["n", 3, "h", "w"]], ids=str)
def test_pool(operator, shape, target):
    check_node(target, operator, shape, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1])


@pytest.mark.parametrize(
    ("axis", "shapes"),
    [
        (1, [[5, 3], [5, 8], [5, 1]]),
        (1, [[2, "h"], [2, "w"]]),
        (0, [["n", 12], ["h", 12]]),
        (0, [[1, 130], [70, 130]]),
    ],
    ids=str,
)
def test_concat(axis, shapes, target):
    check_node(target, "Concat", *shapes, axis=axis)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather(axis, target):
    check_node(target, "Gather", ["h", 7, "w"], np.array([[4, -1, 0], [-5, 2, 2]]), axis=axis)


def test_long_reductions_at_any_length(target):
    text = """(float[2, n] x, int64[n] i) => (high, first, last, total, low, odds, dot) {
        high = ReduceMax<axes = [1]>(x) first = ArgMax<axis = 1>(x)
        last = ArgMin<select_last_index = 1>(i) total = ReduceSum(i) low = ReduceMin(i)
        odds = Softmax(x) dot = MatMul(i, i) }"""
    feeds = [
        {"x": -np.abs(floats(2, n)), "i": np.arange(n) * 7919 % 100_003 + 1}
        for n in (1, 1024, 600_001)
    ]
    check(parse(text), *feeds, dims={"n": (1, 700_000)}, target=target)


def test_long_sums_miss_no_element(target):
    x = np.ones((2, 3, 700_001), np.float32)
    assert_close(run(*single("ReduceSum", x), target=target)[0], [[[x.size]]], tolerance=0)
    model, feed = single("MatMul", x[0], x[0].T, constant=[1])
    assert_close(
        run(model, feed, target=target)[0], np.full((3, 3), 700_001.0, np.float32), tolerance=0
    )


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_whose_bounds_pass_either_end(step):
    nodes, constants = [], {"axes": np.int64([0]), "steps": np.int64([step])}
    bounds = {f"at{bound}": np.int64([bound]) for bound in (-99, -3, 0, 4, 99)}
    for start in bounds:
        for end in bounds:
            nodes.append(helper.make_node("Slice", ["x", start, end, *constants], [start + end]))
    nodes.append(helper.make_node("Concat", [node.output[0] for node in nodes], ["y"], axis=0))
    model = build(nodes, {"x": (np.float32, ["n"])}, ["y"], {**constants, **bounds})
    check(model, *({"x": floats(n)} for n in range(8)), dims={"n": (0, 7)})


def test_parts_are_stored_straight_into_their_concatenation(target):
    model = parse(
        """(float[1, 3, h, 5] x) => (y) {
            a = Conv(x, u)
            b = Conv<pads = [1, 1, 1, 1]>(x, v)
            c = Softmax<axis = 1>(x)
            all = Concat<axis = 1>(a, c, b)
            y = Conv(all, w)
        }""",
        u=floats(8, 3, 1, 1),
        v=floats(6, 3, 3, 3),
        w=floats(4, 17, 1, 1),
    )
    feeds = ({"x": floats(1, 3, h, 5)} for h in (2, 7))
    assert count_dispatches(check(model, *feeds, dims={"h": (2, 7)}, target=target)) == 4
