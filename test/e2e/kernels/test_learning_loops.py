"""Loops that add outer products to a matrix touch only the rows and columns that change."""

import numpy as np
import pytest

import modelc
from harness import check, count_dispatches, emit, floats, parse

TARGETS = ["native", "portable", "nvidia@native"]
PLASTICITY = """
    pre_down = Mul(pre, post_trace)  down = Mul(pre_down, rate)  up = Mul(pre_trace, post)
    less = Sub(w, down)  more = Add(less, up)"""


def make_scan(shape, body, steps="t", **constants):
    *batch, rows, columns = shape
    kinds = [", ".join(map(str, [*batch, *last])) for last in [(rows, 1), (1, columns)] * 2]
    names, whole = ["pre", "post", "pre_trace", "post_trace"], ", ".join(map(str, shape))
    tapes = ", ".join(f"float[{steps}, {kind}] all_{name}" for kind, name in zip(kinds, names))
    slices = ", ".join(f"float[{kind}] {name}" for kind, name in zip(kinds, names))
    return parse(
        f"""(float[{whole}] first, {tapes}) => (last) {{
          last = Scan<num_scan_inputs=4, body = step (float[{whole}] w, {slices}) => (next) {{
            {body} }}>(first, all_pre, all_post, all_pre_trace, all_post_trace)
        }}""",
        **{"rate": np.float32(0.25), "low": np.float32(-0.5), "high": np.float32(0.5), **constants},
    )


def draw(shape, steps, density=0.05):
    *batch, rows, columns = shape
    rng, down, across = np.random.default_rng(steps), (*batch, rows, 1), (*batch, 1, columns)
    return {
        "first": floats(*shape),
        "all_pre": np.float32(rng.random((steps, *down)) < density),
        "all_post": np.float32(rng.random((steps, *across)) < density),
        "all_pre_trace": floats(steps, *down, seed=1),
        "all_post_trace": floats(steps, *across, seed=2),
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(64, 64), (501, 10), (3, 41, 131), (1031, 300)], ids=str)
@pytest.mark.sampled(4)
def test_clipped_plasticity(shape, target):
    """The first weights lie beyond their bounds, and one run has no spike to bring them back."""
    model = make_scan(shape, PLASTICITY + " next = Clip(more, low, high)")
    assert "graph.update" in emit(model, "graph", "--dim=t=1..9")
    feeds = draw(shape, 9), draw(shape, 2, density=0), draw(shape, 3, density=1)
    check(model, *feeds, dims={"t": (1, 9)}, target=target, tolerance=1e-6)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shape", [(70, 60), (900, 400)], ids=str)
def test_zero_times_infinity_is_not_skipped(shape, target):
    feed = draw(shape, 3, density=0)
    feed["all_pre_trace"][1, 5], feed["all_post_trace"][2, 0, 7] = np.inf, np.nan
    session = modelc.Session(
        modelc.compile(make_scan(shape, PLASTICITY + " next = Identity(more)", 3), target=target)
    )
    expected = feed["first"].copy()
    expected[5], expected[:, 7] = np.nan, np.nan
    np.testing.assert_array_equal(session.run(feed)["last"], expected)


@pytest.mark.parametrize(
    "ending",
    [
        "next = Mul(more, high)",
        "next = Min(more, pre_trace)",
        "next = Add(more, post_trace)",
        "next = Sub(up, less)",
        "a = Mul(up, w) next = Add(less, a)",
        "a = Expand(pre, whole) b = Mul(a, pre_trace) next = Add(more, b)",
    ],
)
def test_updates_that_change_other_elements(ending):
    shape = (70, 60)
    model = make_scan(shape, f"{PLASTICITY} {ending}", 4, whole=np.int64(shape))
    check(model, draw(shape, 4), target="native", tolerance=1e-5)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("rows", "columns", "steps"), [(90, 37, 12), (600, 150, 700)])
@pytest.mark.sampled(3)
def test_a_spiking_layer_that_learns_is_one_kernel(rows, columns, steps, target):
    """The larger one does not fit shared memory, and takes more iterations than one launch may."""
    model = parse(
        f"""(float[{rows}, {columns}] w0, float[1, {columns}] v0, float[t, 1, {rows}] xs)
            => (w1, v1, ys) {{
          w1, v1, ys = Scan<num_scan_inputs=1, body = step (float[{rows}, {columns}] w,
              float[1, {columns}] v, float[1, {rows}] x) => (next, rest, y) {{
            current = modelc.SpikeMatMul(x, w)  charged = Add(v, current)
            fired = Greater(charged, limit)  y = Cast<to=1>(fired)
            rest = Where(fired, zero, charged)
            column = Transpose(x)  change = Mul(column, y)  less = Sub(w, change)
            next = Max(less, one) }}>(w0, v0, xs)
        }}""",
        **{name: np.float32(x) for name, x in {"limit": 2000, "zero": 0, "one": 1}.items()},
    )
    states = {"w0": "w1", "v0": "v1"}
    bundle = modelc.compile(model, dims={"t": (1, steps)}, state=states, target=target)
    if target == "native":
        assert count_dispatches(bundle, "loop") == 1
        assert (count_dispatches(bundle) == 1) == (steps == 12)
    # Whole numbers make every sum exact.
    rng, session = np.random.default_rng(0), modelc.Session(bundle)
    w, v = np.float32(rng.integers(0, 200, (rows, columns))), np.zeros((1, columns), np.float32)
    session.write_state("w0", w)
    for count, density in [(steps, 0.05), (1, 0.5), (steps - 1, 1)]:
        xs, ys = np.float32(rng.random((count, 1, rows)) < density), []
        for x in xs:
            ys.append((v := v + x @ w) > 2000)
            v, w = np.where(ys[-1], 0, v), np.maximum(w - x.T * ys[-1], 1)
        np.testing.assert_array_equal(session.run({"xs": xs})["ys"], ys)
        np.testing.assert_array_equal(session.read_state("w0"), w)
        np.testing.assert_array_equal(session.read_state("v0"), v)


def test_states_that_trade_places_around_a_loop(target):
    """Each result goes to the state that the loop's other tensor starts from, or that it reads."""
    model = parse(
        """(float[40] a, float[40] b, float[40] c, float[5, 40] xs) => (a2, b2, c2, ys) {
          b2, a2, c2, ys = Scan<num_scan_inputs=1, body = step (float[40] p, float[40] q,
              float[40] r, float[40] x) => (p2, q2, r2, y) {
            top = ReduceMax(q)  p2 = Add(x, top)  q2 = Sub(p, c)  r2 = Add(r, q)  y = Neg(r) }>
            (a, b, c, xs)
        }"""
    )
    states = {name: f"{name}2" for name in "abc"}
    session = modelc.Session(modelc.compile(model, state=states, target=target))
    a, b, c = np.zeros((3, 40), np.float32)
    for seed in range(3):
        xs, (p, q, r), ys = floats(5, 40, seed=seed), (a, b, c), []
        for x in xs:
            ys.append(-r)
            p, q, r = x + q.max(), p - c, r + q
        b, a, c = p, q, r
        np.testing.assert_array_equal(session.run({"xs": xs})["ys"], ys)


def test_a_large_state_that_changes_everywhere_is_left_to_all_cores():
    model = parse(
        """(float[40000] first, float[t, 1] xs) => (last) {
          last = Scan<num_scan_inputs=1, body = step (float[40000] v, float[1] x) => (next) {
            a = Mul(v, x)  top = ReduceMax(a)  b = Sub(a, top)  low = ReduceMin(b)
            c = Add(b, low)  total = ReduceMean(c)  next = Sub(c, total) }>(first, xs)
        }"""
    )
    feed = {"first": floats(40000), "xs": floats(3, 1)}
    assert count_dispatches(check(model, feed, dims={"t": (1, 50)}, target="native"), "loop") == 0
