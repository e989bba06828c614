"""Sorting, scans, scatters, and results whose size depends on the data."""

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import build, check, count_waits, describe_program, floats, parse, run, single


@pytest.mark.parametrize(
    ("shape", "k", "axis", "largest"),
    [((3, 9), 9, 1, 0), ((7, 2, 3), 2, 0, 1), ((2, 5000), 5, -1, 1)],
)
def test_top_k_keeps_ties_in_order(shape, k, axis, largest, target):
    x = np.round(floats(*shape) * 2)
    model, feed = single(
        "TopK", x, np.int64([k]), constant=[1], outputs=2, axis=axis, largest=largest
    )
    check(model, feed, target=target)


def test_top_k_with_k_as_data():
    model = parse("(int64[n] x, int64[1] k) => (y, at) { y, at = TopK(x, k) }")
    x = np.int64([5, -(2**40), 2**40, 5, 0])
    check(model, *({"x": x, "k": np.int64([k])} for k in (1, 5, 3)), dims={"n": (1, 9)})


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_cumulative_sum_over_several_passes(exclusive, reverse, target):
    model = parse(
        f"""(float[2, n] x) => (y) {{
            y = CumSum<exclusive = {exclusive}, reverse = {reverse}>(x, axis)
        }}""",
        axis=np.int64(1),
    )
    check(model, *({"x": floats(2, n)} for n in (1, 17, 700)), dims={"n": (1, 700)}, target=target)


def test_nonzero_feeds_later_work(target):
    model = parse("""(float[n, 5] x) => (at, picked) {
        r = Relu(x)
        at = NonZero(r)
        rows = Transpose(at)
        values = GatherND(x, rows)
        picked = Softmax(values)
    }""")
    feeds = [floats(9, 5), -np.ones((2, 5), np.float32), np.ones((9, 5), np.float32)]
    bundle = check(model, *({"x": x} for x in feeds), dims={"n": (1, 9)}, target=target)
    assert count_waits(bundle) == 0


def test_compress():
    check(*single("Compress", floats(3, 6), np.array([0, 1, 1, 0, 1], bool), axis=1))


@pytest.mark.parametrize("attributes", [{}, {"sorted": 0}, {"axis": 1}])
def test_unique(attributes):
    x = np.float32([[2, 1, 2, 1, -3], [4, 0, 4, 5, 0]])
    check(*single("Unique", x, outputs=4, **attributes))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
def test_scatters(reduction, target):
    rows = [[3, 0], [-1, 2], [0, 1]] + ([] if reduction == "none" else [[3, 0]])
    nodes = [
        helper.make_node("ScatterND", ["x", "rows", "slabs"], ["y"], reduction=reduction),
        helper.make_node(
            "ScatterElements", ["x", "at", "values"], ["z"], axis=1, reduction=reduction
        ),
    ]
    at = np.int64([[[0, 2], [-1, 1 if reduction == "none" else 2]]] * 2)
    feed = {
        "x": floats(5, 3, 4),
        "rows": np.int64(rows),
        "slabs": floats(len(rows), 4),
        "at": at,
        "values": floats(*at.shape),
    }
    check(build(nodes, feed, ["y", "z"], opset=18), feed, target=target)


def test_scatter_out_of_range_fails_the_run():
    model, feed = single("ScatterND", floats(4), np.int64([[4]]), floats(1))
    with pytest.raises(modelc.Error, match=r"ScatterND.*out of range"):
        run(model, feed)


@pytest.mark.parametrize("most", [3, 2**63 - 1])
def test_non_max_suppression(most, target):
    corners = np.abs(floats(2, 60, 2))
    boxes = np.concatenate([corners, corners + np.abs(floats(2, 60, 2, seed=1))], axis=2)
    limits = [np.int64([most]), np.float32([0.3]), np.float32([0.2])]
    model, feed = single("NonMaxSuppression", boxes, floats(2, 3, 60), *limits, constant=(2, 3, 4))
    nothing = {**feed, "x1": -np.abs(feed["x1"])}
    check(model, feed, nothing, target=target)


@pytest.mark.parametrize("order", [3, 12])
def test_determinants_with_a_singular_matrix(order):
    x = floats(2, 2, order, order)
    x[0, 0, :, 1] = 0
    check(*single("Det", x))


def test_non_max_suppression_of_many_boxes_with_ties_and_a_limit_from_data(target):
    model = parse(
        """(float[1, n, 4] boxes, float[1, 2, n] scores, int64[1] most) => (y) {
            y = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap)
        }""",
        overlap=np.float32([0.2]),
    )
    feeds = (
        {
            "boxes": np.abs(floats(1, n, 4)) * np.float32([9, 9, 1, 1]),
            "scores": np.round(floats(1, 2, n) * 4),
            "most": np.int64([most]),
        }
        for n, most in [(700, 1000), (1, 1), (65, 7), (65, 0)]
    )
    assert count_waits(check(model, *feeds, dims={"n": (1, 700)}, target=target)) == 0


def test_a_computed_size_that_the_model_cannot_take_fails_the_run(target):
    model = parse("""(float[6] x, float[n] other) => (y) {
        keep = Cast<to = 9>(x)
        some = Compress(x, keep)
        y = MatMul(some, other)
    }""")
    x = np.float32([1, 0, 2, 0, 0, 3])
    bundle = check(model, {"x": x, "other": floats(3)}, dims={"n": (1, 99999)}, target=target)
    assert count_waits(bundle) == 0
    with pytest.raises(modelc.Error, match="cannot multiply"):
        modelc.Session(bundle).run({"x": x, "other": floats(99999)})


@pytest.mark.parametrize("most", [2**40, 2500], ids=["until none is left", "up to a limit"])
def test_a_long_suppression_is_divided_into_launches(most, target):
    """One launch that lasts seconds would make the driver reset the GPU."""
    model = parse(
        """(float[1, n, 4] boxes, float[1, 2, n] scores) => (y) {
            y = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least)
        }""",
        most=np.int64([most]),
        overlap=np.float32([0.3]),
        least=np.float32([-1]),
    )

    def feed(count):
        boxes = np.abs(floats(1, count, 4)) * np.float32([100, 100, 3, 3])
        return {"boxes": boxes, "scores": floats(1, 2, count) - np.float32([[0], [2]])}

    bundle = check(model, feed(3300), feed(70), dims={"n": (1, 9000)}, target=target)
    dispatches = describe_program(bundle)["dispatches"]
    (cost,) = {each["operations"] for each in dispatches if "suppression" in each["tiling"]}
    assert 2 * 9000 * 900 < cost < 2 * 64 * 9000 * 1000
