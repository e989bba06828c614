"""Many small operators, and many short trips, take few dispatches and give the same numbers."""

import json

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import build, check, command, count_dispatches, floats, on_grid, parse

NARROW = [{"precision": "fp16", "tolerance": 3e-3}, {"weights": "int8", "tolerance": 1e-5}]


def make_branches(count, starts):
    nodes, constants = [], {"axis": np.array([1])}
    for i in range(count):
        constants.update({f"w{i}": floats(4, 6, seed=i), f"b{i}": floats(6, seed=i)})
        constants.update({f"from{i}": np.array([starts[i]]), f"to{i}": np.array([starts[i] + 4])})
        constants[f"k{i}"] = np.float32(i / count)
        nodes += [
            helper.make_node("Slice", ["x", f"from{i}", f"to{i}", "axis"], [f"x{i}"]),
            helper.make_node("Gemm", [f"x{i}", f"w{i}", f"b{i}"], [f"p{i}"]),
            helper.make_node("Tanh" if i % 2 else "Softmax", [f"p{i}"], [f"a{i}"]),
            helper.make_node("Mul", [f"a{i}", f"k{i}"], [f"y{i}"]),
        ]
    nodes.append(helper.make_node("Concat", [f"y{i}" for i in range(count)], ["y"], axis=1))
    feed = {"x": floats(2, 4 * count)}
    return build(nodes, feed, ["y", "p3"], constants), feed


@pytest.mark.parametrize("is_regular", [True, False])
@pytest.mark.parametrize("count", [64, 2000])
def test_small_operators_merge(count, is_regular, target):
    starts = 4 * np.arange(count)
    starts = starts if is_regular else np.random.default_rng(0).permutation(starts)
    assert count_dispatches(check(*make_branches(count, starts), target=target)) <= 12


def scan(cells, body, **constants):
    return parse(
        f"""(float[{cells}] v0, float[t, {cells}] xs) => (v, ys) {{
          v, ys = Scan<num_scan_inputs=1, body = step (float[{cells}] old, float[{cells}] x)
              => (new, y) {{ {body} }}>(v0, xs)
        }}""",
        half=np.float32(0.5),
        **constants,
    )


def check_scan(model, cells, target, tmp_path):
    """Returns how many dispatches a run of 200 trips makes."""
    feeds = [{"v0": floats(cells), "xs": floats(trips, cells)} for trips in (200, 1, 33)]
    bundle = check(model, *feeds, dims={"t": (1, 200)}, target=target)
    bundle.save(tmp_path / "loop.mcb")
    trace = tmp_path / "trace.json"
    assert command("bench", tmp_path / "loop.mcb", "--runs=1", "--trace", trace).returncode == 0
    return sum(event["ph"] == "X" for event in json.loads(trace.read_text())["traceEvents"])


@pytest.mark.parametrize("cells", [1, 37, 5000])
def test_independent_cells_run_in_one_kernel(cells, target, tmp_path):
    body = "a = Mul(old, half) b = Add(a, x) y = Greater(b, half) new = Where(y, half, b)"
    assert check_scan(scan(cells, body), cells, target, tmp_path) <= 5


def test_work_on_the_input_leaves_the_loop(target, tmp_path):
    body = "p = MatMul(x, w) a = Mul(old, half) new = Add(a, p) y = Tanh(new)"
    assert check_scan(scan(600, body, w=floats(600, 600) / 9), 600, target, tmp_path) <= 6


@pytest.mark.parametrize("cells", [3, 24])
def test_a_small_recurrence_runs_in_one_kernel(cells, target, tmp_path):
    body = "p = MatMul(old, w) a = Add(p, x) new = Tanh(a) y = ReduceMax(new)"
    assert check_scan(scan(cells, body, w=floats(cells, cells) / 9), cells, target, tmp_path) <= 5


def test_a_large_recurrence_stays_a_loop(target, tmp_path):
    body = "p = MatMul(old, w) a = Add(p, x) new = Tanh(a) y = Neg(old)"
    assert check_scan(scan(700, body, w=floats(700, 700) / 60), 700, target, tmp_path) >= 200


@pytest.mark.parametrize("options", NARROW, ids=str)
@pytest.mark.parametrize("target", ["portable", "native", "nvidia@native", "mali@native"])
@pytest.mark.parametrize("cells", [8, 64])
def test_narrow_numbers_in_a_recurrence(cells, target, options):
    body = "p = MatMul(old, w) q = MatMul(x, u) a = Add(p, q) new = Tanh(a) y = Softmax(new)"
    model = scan(
        cells, body, w=on_grid(8, cells, cells).T / 4, u=on_grid(8, cells, cells, seed=1).T
    )
    feed = {"v0": floats(cells), "xs": floats(30, cells)}
    check(model, feed, dims={"t": (1, 40)}, target=target, **options)


@pytest.mark.parametrize("options", NARROW, ids=str)
def test_narrow_numbers_in_merged_operators(options, target):
    check(*make_branches(64, 4 * np.arange(64)), target=target, **options)


def test_weights_as_state(target):
    model = parse(
        """(float[1, 200] x, float[200, 90] w) => (y, w2) {
          y = modelc.SpikeMatMul(x, w)
          w2 = Identity(w)
        }"""
    )
    session = modelc.Session(modelc.compile(model, state={"w": "w2"}, target=target))
    x = np.maximum(floats(1, 200) - 1, 0)
    for w in (floats(200, 90), floats(200, 90, seed=1)):
        session.write_state("w", w)
        for _ in range(2):
            np.testing.assert_allclose(session.run({"x": x})["y"], x @ w, atol=1e-4)
    assert count_dispatches(session.bundle) == 2
