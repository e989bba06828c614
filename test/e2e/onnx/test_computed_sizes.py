"""Sizes that data or float arithmetic decides, against ONNX Runtime."""

import numpy as np
import pytest

import modelc
from harness import check, count_waits, floats, parse, run

LAST = 2**63 - 1


def ints(*values):
    return np.array(values, np.int64)


@pytest.mark.parametrize("step", [1, 3, -2])
@pytest.mark.parametrize("on_device", [False, True])
def test_a_slice_between_any_bounds(step, on_device):
    # The host does not follow Tanh.
    bounds = """f = Cast<to=1>(b)  t = Tanh(f)  s = Sign(t)  k = Cast<to=7>(s)
        a = Abs(b)  c = Mul(a, k)"""
    model = parse(
        f"""(float[2, n] x, int64[2] b) => (y) {{ {bounds if on_device else "c = Identity(b)"}
            from, to = Split(c)  p = Slice(x, from, to, axis, step)  y = Relu(p) }}""",
        axis=[1],
        step=[step],
    )
    pairs = [(2, 7), (7, 2), (0, LAST - 1), (-4, -1), (-1, -LAST), (9, 30), (-30, 3), (3, 3)]
    feeds = [{"x": floats(2, n), "b": ints(*pair)} for pair in pairs for n in (9, 4)]
    bundle = check(model, *feeds, dims={"n": (1, 9)})
    assert on_device or count_waits(bundle) == 0


def test_a_window_at_an_offset_keeps_its_length_as_its_bound(target):
    model = parse(
        """(float[4, 8] x, int64[1] offset) => (y) {
            end = Add(offset, four)  p = Slice(table, offset, end)  y = Add(x, p) }""",
        four=[4],
        table=floats(50, 8),
    )
    bundle = check(
        model, *({"x": floats(4, 8), "offset": ints(k)} for k in (7, 0, 46)), target=target
    )
    assert bundle.dims["p:count"] == (0, 4) and count_waits(bundle) == 0
    with pytest.raises(modelc.Error, match="do not broadcast"):
        modelc.Session(bundle).run({"x": floats(4, 8), "offset": ints(48)})


def test_a_batch_is_cut_to_its_longest_sequence():
    model = parse(
        """(float[b, 9] x, int64[b] lengths) => (y) {
            n = ReduceMax(lengths)  y = Slice(x, zero, n, one) }""",
        zero=[0],
        one=[1],
    )
    feeds = [{"x": floats(len(n), 9), "lengths": ints(*n)} for n in ([4, 6, 2], [3], [0, 0])]
    assert count_waits(check(model, *feeds)) == 0


@pytest.mark.parametrize(
    ("node", "shape", "values"),
    [
        ("Reshape(x, v)", [24], [(4, 6), (2, -1), (-1, 8), (3, 8)]),
        ("Reshape(x, v)", [4, 6], [(0, 2, 3), (2, 0, -1)]),
        ("Expand(x, v)", [3, 1], [(1, 5), (3, 2), (3, 0)]),
        ("Tile(x, v)", [2, 3], [(2, 3), (1, 1), (0, 2)]),
        ("ConstantOfShape(v)", [1], [(2, 3), (0, 1)]),
        ("Pad(x, v)", [3, 4], [(0, 1, 2, 3), (0, 0, 0, 0), (-1, 2, 1, -2)]),
        ('Pad<mode="reflect">(x, v)', [3, 4], [(0, 1, 2, 3), (1, 0, 0, 0)]),
        ('Resize<mode="linear">(x, , , v)', [1, 2, 4, 4], [(1, 2, 7, 9), (1, 2, 2, 1)]),
        (
            'Resize<mode="linear">(x, , v)',
            [1, 2, 5, 4],
            [(1.0, 1.0, 1.5, 2.3), (1.0, 1.0, 0.7, 1.0)],
        ),
        ('Resize<mode="nearest">(x, , v)', [1, 2, 5, 4], [(1.0, 1.0, 2.0, 0.6)]),
    ],
)
def test_a_shape_from_an_input(node, shape, values):
    arrays = [np.array(v, np.float32 if isinstance(v[0], float) else np.int64) for v in values]
    kind = "float" if arrays[0].dtype == np.float32 else "int64"
    model = parse(f"(float{shape} x, {kind}[{len(values[0])}] v) => (y) {{ y = {node} }}")
    assert count_waits(check(model, *({"x": floats(*shape), "v": v} for v in arrays))) == 0


@pytest.mark.parametrize("kind", ["int64", "float"])
def test_a_range_from_inputs(kind):
    model = parse(f"({kind} a, {kind} b, {kind} s) => (y) {{ y = Range(a, b, s) }}")
    dtype = np.int64 if kind == "int64" else np.float32
    cases = [(1, 9, 2), (10, 3, -3), (5, 5, 1), (4, 0, 1), (0.5, 3.7, 1.25)]
    check(model, *({k: np.array(v).astype(dtype) for k, v in zip("abs", each)} for each in cases))


def test_a_default_bound_is_noted_and_can_be_changed(capfd):
    model = parse("(float[1] x, int64[1] v) => (y) { y = Expand(x, v) }")
    feed = {"x": floats(1), "v": ints(5000)}
    with pytest.raises(modelc.Error, match=r"y:size=5000, .* y:size=0\.\.4096"):
        run(model, feed)
    assert "--dim y:size=0..MAX" in capfd.readouterr().err
    check(model, feed, dims={"y:size": (0, 5000)})
    assert modelc.InferenceSession(model.SerializeToString()).run(None, feed)[0].shape == (5000,)


def test_an_image_is_never_to_be_fixed():
    model = parse(
        """(float[3, 32, 32] image) => (y) {
            m = ReduceMax<keepdims=0>(image)  k = Cast<to=7>(m)  y = CumSum(image, k) }"""
    )
    with pytest.raises(modelc.CompileError, match="must be known") as refusal:
        modelc.compile(model)
    assert "--const" not in str(refusal.value)


@pytest.mark.parametrize("most", [64, 900])
def test_letterboxing_rounds_as_the_model_does(most):
    model = parse(
        """(float[1, 1, h, w] x) => (y) {
            s = Shape<start=2>(x)  f = Cast<to=1>(s)  long = ReduceMax<keepdims=0>(f)
            k = Div(side, long)  t = Mul(f, k)  u = Floor(t)  i = Cast<to=7>(u)
            y = ConstantOfShape(i) }""",
        side=np.float32(96),
    )
    sizes = [(32, 64), *np.random.default_rng(0).integers(32, most + 1, (60, 2))]
    feeds = [{"x": np.zeros((1, 1, *size), np.float32)} for size in sizes]
    bundle = check(model, *feeds, dims={"h": (32, most), "w": (32, most)})
    assert count_waits(bundle) == 0 and bundle.dims["y:size0"][1] < 110


@pytest.mark.parametrize(
    ("shape", "sizes", "steps", "dims"),
    [
        (
            "1, n, 4",
            [(1, 16, 4), (1, 49, 4), (1, 1, 4)],
            """n = Shape<start=1, end=2>(x)  f = Cast<to=1>(n)  r = Sqrt(f)  side = Cast<to=7>(r)
            s = Concat<axis=0>(side, side, rest)  y = Reshape(x, s)""",
            {"n": (1, 64)},
        ),
        (
            "b, h, w, 2",
            [(2, 8, 12, 2), (3, 256, 8, 2)],
            """windows = Reshape(x, tiles)  n = Shape<end=1>(windows)  hw = Shape<start=1, end=3>(x)
            area = ReduceProd(hw)  fn = Cast<to=1>(n)  fa = Cast<to=1>(area)  per = Div(fa, sixteen)
            fb = Div(fn, per)  batch = Cast<to=7>(fb)  s = Concat<axis=0>(batch, hw, rest)
            y = Reshape(windows, s)""",
            {"b": (1, 4), "h": (8, 256), "w": (8, 256)},
        ),
    ],
)
def test_grids_from_float_arithmetic(shape, sizes, steps, dims):
    constants = {"rest": [-1], "tiles": [-1, 16, 2], "sixteen": np.float32([16])}
    model = parse(f"(float[{shape}] x) => (y) {{ {steps} }}", **constants)
    check(model, *({"x": floats(*size)} for size in sizes), dims=dims)


def test_axes_of_one_name_are_tied_only_where_the_graph_needs_it():
    model = parse(
        """(float[n] a, float[n] b, float[2, n] c) => (sum, joined) {
            sum = Add(a, c)  joined = Concat<axis=0>(a, b) }"""
    )
    feed = {"a": floats(3), "b": floats(5), "c": floats(2, 3)}
    bundle = check(model, feed, dims={"n": (1, 6)})
    assert bundle.dims == {"n": (1, 6)} and bundle.inputs[1].shape == ("n",)
    for wrong, message in (({"c": floats(2, 4)}, "has shape"), ({"b": floats(7)}, "n=7")):
        with pytest.raises(modelc.Error, match=message):
            modelc.Session(bundle).run({**feed, **wrong})


def test_a_smaller_state_with_the_names_of_the_frame():
    model = parse(
        """(float[1, 3, h, w] frame, float[1, 4, h, w] state) => (y) {
            f = Conv<strides=[2, 2]>(frame, k)  s = Shape(f)  e = Expand(state, s)
            y = Add(f, e) }""",
        k=floats(4, 3, 2, 2),
    )
    states = [floats(1, 4, 4, 6), floats(1, 4, 1, 1)]
    check(
        model,
        *({"frame": floats(1, 3, 8, 12), "state": s} for s in states),
        dims={"h": (1, 16), "w": (1, 16)},
    )


def test_an_unused_input_may_be_empty():
    model = parse(
        """(float[n] h, float[n] past, bool use) => (y) {
            y = If(use)<then_branch = a() => (p) { p = Identity(past) },
                        else_branch = b() => (q) { q = Relu(h) }> }"""
    )
    feeds = [{"h": floats(5), "past": floats(n), "use": np.array(n > 0)} for n in (0, 3)]
    check(model, *feeds, dims={"n": (0, 8)})


@pytest.mark.parametrize(
    "end",
    [
        "y = Squeeze(m)",
        """n = Shape<end=1>(m)  c = Equal(n, one)
        y = If(c)<then_branch = t() => (a) { a = Squeeze(m, zero) },
                  else_branch = e() => (b) { b = Identity(m) }>""",
    ],
)
def test_a_rank_that_depends_on_a_size_of_one(end):
    model = parse(
        f"(float[batch, 4] x) => (y) {{ m = MatMul(x, w)  {end} }}",
        w=floats(4, 1),
        one=[1],
        zero=[0],
    )
    bundle = check(model, *({"x": floats(n, 4)} for n in (1, 3, 1, 8)))
    assert list(bundle.entries) == ["main"] and bundle.dims == {"batch": (1, 8)}
