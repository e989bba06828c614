"""Operators that change their algorithm at large sizes: their values, and how their work grows."""

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import assert_close, build, check, describe_program, floats, parse, run, single


def indices(high, *shape, low=0):
    return np.random.default_rng(shape).integers(low, high, shape)


def count_operations(bundle):
    return sum(each["operations"] for each in describe_program(bundle)["dispatches"])


@pytest.mark.parametrize(
    ("image", "weights", "attributes"),
    [
        ((2, 8, 9, 7), (8, 6, 8, 4), {"strides": [4, 2], "pads": [5, 1, 2, 0], "group": 2}),
        ((1, 16, 21, 19), (16, 12, 3, 3), {"strides": [2, 2], "output_padding": [1, 1]}),
        ((1, 8, 11, 13), (8, 8, 5, 4), {"strides": [4, 5], "dilations": [6, 3]}),
        ((1, 8, 21, 13), (8, 8, 1, 2), {"strides": [7, 3], "pads": [0, 1, 0, 0]}),
        ((1, 64, 20, 20), (64, 2, 4, 6), {"strides": [2, 3], "pads": [3, 1, 0, 2]}),
        ((1, 64, 40), (64, 3, 128), {"strides": [4], "output_padding": [3]}),
        ((1, 6, 300), (6, 5, 101), {"strides": [3], "pads": [7, 50]}),
        ((1, 6, 300), (6, 5, 101), {"strides": [6], "dilations": [4]}),
        ((2, 64, 1, 1), (64, 40, 4, 4), {}),
        ((1, 12, 30, 30), (12, 1, 8, 8), {"strides": [4, 4], "group": 12}),
        ((1, 4, 5, 6, 4), (4, 5, 4, 2, 6), {"strides": [2, 2, 3], "auto_pad": "SAME_UPPER"}),
    ],
)
def test_transposed_convolutions(image, weights, attributes, target):
    x, w = floats(*image), floats(*weights)
    x.flat[x.size // 2] = np.inf  # It must reach its own window, and no other element.
    bias = floats(weights[1] * attributes.get("group", 1))
    check(*single("ConvTranspose", x, w, bias, constant=[1, 2], **attributes), target=target)


@pytest.mark.parametrize("kernel", [512, 400])
def test_an_inverse_stft_of_symbolic_length_takes_only_the_taps_that_count(kernel, target):
    text = "(float[1, 34, n] x) => (y) { y = ConvTranspose<strides = [128], pads = [9, 3]>(x, w) }"
    feeds = ({"x": floats(1, 34, n)} for n in (1, 2, 50))
    model = parse(text, w=floats(34, 1, kernel))
    bundle = check(model, *feeds, dims={"n": (1, 50)}, target=target)
    assert count_operations(bundle) < 8 * 34 * 50 * kernel


@pytest.mark.parametrize(("stride", "dilation"), [(16, 1), (6, 4), (5, 3)])
def test_col2im_visits_only_the_taps_that_count(stride, dilation, target):
    image, block = np.int64([130, 131]), np.int64([32, 20])
    windows = np.prod((image + 3 - (block - 1) * dilation - 1) // stride + 1)
    attributes = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [1, 2, 2, 1]}
    x = floats(1, 2 * 640, windows)
    model, feed = single("Col2Im", x, image, block, constant=[1, 2], opset=18, **attributes)
    taps = np.prod(-(-block * np.gcd(stride, dilation) // stride))
    assert count_operations(check(model, feed, target=target)) <= 8 * 2 * image.prod() * taps


@pytest.mark.parametrize(
    "node",
    [
        "y = AveragePool<kernel_shape = [1280, 1280], strides = [1280, 1280], ceil_mode = 1>(x)",
        "y = AveragePool<kernel_shape = [19, 19], pads = [9, 9, 9, 9], count_include_pad = 1>(x)",
        "y = LpPool<kernel_shape = [41, 3], pads = [40, 0, 40, 0], strides = [3, 1]>(x)",
        "y, at = MaxPool<kernel_shape = [40, 50], pads = [39, 30, 39, 30], dilations = [2, 1]>(x)",
    ],
)
def test_a_huge_pool_window_visits_only_the_input(node, target):
    model = parse(f"(float[1, 2, n, 7] x) => ({node.split(' =')[0]}) {{ {node} }}", opset=20)
    feeds = [{"x": floats(1, 2, n, 7)} for n in (2, 9)]
    bundle = check(model, *feeds, dims={"n": (2, 9)}, target=target)
    assert count_operations(bundle) < 20 * 9 * 7 * run(model, feeds[1], dims={"n": 9})[0].size


@pytest.mark.parametrize("opset", [11, 20])
@pytest.mark.parametrize(
    "pool", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, ", "LpPool<"]
)
def test_a_pool_window_may_overhang_by_less_than_a_stride(pool, opset):
    node = f"y = {pool}kernel_shape = [3, 2], strides = [3, 2]>(x)"
    model = parse(f"(float[1, 2, n, 1] x) => (y) {{ {node} }}", opset=opset)
    check(model, *({"x": floats(1, 2, n, 1)} for n in (1, 2, 3, 7)), dims={"n": (1, 7)})


def test_a_pool_window_that_overhangs_by_a_stride_is_refused():
    model, _ = single("MaxPool", floats(1, 1, 2), kernel_shape=[5], strides=[3])
    with pytest.raises(modelc.CompileError, match="a window of 5 does not fit"):
        modelc.compile(model)


@pytest.mark.parametrize(("dtype", "largest"), [("f4", 1), ("i8", 0), ("i4", 1)])
def test_a_long_sort_keeps_ties_in_order(dtype, largest):
    x = (np.round(floats(2, 2500) * 200) * (2**27 + 1 if dtype == "i8" else 3)).astype(dtype)
    edges = [np.inf, -np.inf, -0.0] if dtype == "f4" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x[:, : len(edges)] = edges
    element = {"f4": "float", "i8": "int64", "i4": "int32"}[dtype]
    node = f"y, at = TopK<largest = {largest}>(x, k)"
    model = parse(f"({element}[2, n] x, int64[1] k) => (y, at) {{ {node} }}")
    feeds = ({"x": x[:, :n], "k": np.int64([k])} for n, k in [(2500, 2500), (33, 20), (1, 1)])
    check(model, *feeds, dims={"n": (1, 3000)})


def test_a_large_top_k_of_a_longer_axis():
    x = np.round(floats(30_000, 2) * 50)
    check(*single("TopK", x, np.int64([2100]), constant=[1], outputs=2, axis=0))


@pytest.mark.parametrize("attributes", ["sorted = 1", "sorted = 0", "axis = 0"])
@pytest.mark.parametrize("element", ["int64", "float"])
def test_unique_of_many_items(element, attributes):
    node = f"y, a, b, c = Unique<{attributes}>(x)"
    model = parse(f"({element}[n, 2] x) => (y, a, b, c) {{ {node} }}")
    x = (indices(20, 1500, 2, low=-20) * (2**31 + 1)).astype("f4" if element == "float" else "i8")
    check(model, {"x": x}, {"x": x[:1]}, {"x": x * 0}, dims={"n": (1, 20_000)})


@pytest.mark.parametrize("reduction", ["add", "mul", "min", "max"])
@pytest.mark.parametrize("rows", [300, 9000])
def test_a_large_scatter_with_a_hub_and_rows_that_get_nothing(rows, reduction):
    model = parse(
        f"""(float[{rows}, 5] x, int64[n, 1] at, float[n, 5] u) => (y) {{
            y = ScatterND<reduction = "{reduction}">(x, at, u)
        }}""",
        opset=18,
    )
    at = indices(200, 3000, 1, low=-50)
    at[::3] = 7
    x, u = floats(rows, 5), 1 + floats(3000, 5) / 50
    x[250, 0] = -0.0
    feeds = ({"x": x, "at": at[:n], "u": u[:n]} for n in (3000, 9, 1, 0))
    check(model, *feeds, dims={"n": (0, 3000)})


def test_a_scatter_of_more_updates_to_one_element_than_a_loop_may_have():
    operands = np.zeros(40, "i8"), np.full(70_000, 3), indices(2**40, 70_000)
    check(*single("ScatterElements", *operands, reduction="add"))


@pytest.mark.parametrize("index_shape", [(2, 900, 6), (1, 900, 1), (2, 900, 1), (2, 1, 6)])
def test_large_scatters_of_elements_give_the_same_bits_in_each_run(index_shape):
    model = parse(
        f"""(float[3, 400, 6] x, int64{list(index_shape)} at, float[2, 900, 6] u) => (y) {{
            s = Shape(u)  all = Expand(at, s)
            y = ScatterElements<axis = 1, reduction = "add">(x, all, u)
        }}"""
    )
    at = indices(400, *index_shape, low=-400)
    feed = {"x": floats(3, 400, 6), "at": at, "u": floats(2, 900, 6)}
    session = modelc.Session(check(model, feed, target="native"))
    assert len({session.run(feed)["y"].tobytes() for _ in range(3)}) == 1
    at.flat[0] = 400
    with pytest.raises(modelc.Error, match=r"ScatterElements.*out of range"):
        session.run(feed)


@pytest.mark.parametrize("count", [3, 100, 1000])
@pytest.mark.parametrize("kind", ["narrow", "wide", "floats"])
def test_label_lookup(kind, count):
    keys = (np.random.default_rng(0).permutation(count) - 9) * (2**33 if kind == "wide" else 3)
    x = np.concatenate([keys, keys + 1, keys + 2**32, [-(2**63), 2**63 - 1]])
    table = {"keys_int64s": keys.tolist()}
    if kind == "floats":
        table = {"keys_floats": [np.nan, np.inf, *keys[2:].astype(float)]}
        x = np.append(x, [np.nan, -np.nan, np.inf, -np.inf, -0.0]).astype("f4")
    values = list(range(count))
    node = helper.make_node(
        "LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", values_int64s=values, **table
    )
    model = build([node], {"x": x}, ["y"])
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 4))
    check(model, {"x": x})


@pytest.mark.parametrize(
    ("attributes", "parts", "transform"),
    [
        ("inverse = 0", 2, np.fft.fft),
        ("inverse = 1", 2, np.fft.ifft),
        ("onesided = 1", 1, np.fft.rfft),
    ],
)
def test_a_dft_of_symbolic_length(attributes, parts, transform, target):
    """NumPy is the reference, since ONNX Runtime is off by 1e-3 at such lengths."""
    model = parse(f"(float[b, n, {parts}] x) => (y) {{ y = DFT<{attributes}>(x) }}")
    bundle = modelc.compile(model, dims={"b": (1, 2), "n": (1, 70_000)}, target=target)
    assert describe_program(bundle)["read_backs"] == 0
    session = modelc.Session(bundle)
    for batch, length in [(2, 1), (1, 2), (2, 33), (1, 34), (2, 1000), (1, 66_000)]:
        x = floats(batch, length, parts)
        y = transform(x.astype("f8") @ np.array([1, 1j][:parts]))
        assert_close(
            session.run({"x": x})["y"], np.stack([y.real, y.imag], 2).astype("f4"), tolerance=1e-5
        )


@pytest.mark.parametrize("length", [1009, 3 * 2053])
def test_a_dft_whose_length_has_a_large_prime_factor(length):
    x = floats(1, length, 1)
    y = np.fft.fft(x[..., 0].astype("f8"))
    expected = np.stack([y.real, y.imag], 2).astype("f4")
    assert_close(run(*single("DFT", x))[0], expected, tolerance=1e-5)


@pytest.mark.parametrize(("mode", "ratio"), [("avg", 0), ("max", 0), ("max", 2), ("avg", 17)])
def test_roi_align_of_very_unequal_regions(mode, ratio, target):
    model = parse(
        f"""(float[2, 3, 40, 50] x, float[n, 4] boxes, int64[n] at) => (y) {{
            y = RoiAlign<mode = "{mode}", sampling_ratio = {ratio}, output_height = 2,
                         output_width = 3>(x, boxes, at)
        }}"""
    )
    corners = np.abs(floats(90, 2)) * 15
    boxes = np.concatenate([corners, corners + 0.5 + np.abs(floats(90, 2, seed=1)) * 5], axis=1)
    boxes[[0, 5, 6, 89]] = [[0, 0, 49, 39], [-300, -200, 400, 500], [9, 9, 9, 9], [70, 70, 90, 90]]
    x, at = floats(2, 3, 40, 50), indices(2, 90)
    feeds = ({"x": x, "boxes": boxes[:n], "at": at[:n]} for n in (90, 1, 0))
    check(model, *feeds, dims={"n": (0, 100)}, target=target)
