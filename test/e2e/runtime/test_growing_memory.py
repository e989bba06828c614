"""A session's memory follows its runs, unless it reserves the largest."""

import numpy as np
import pytest

import modelc
from harness import assert_close, check, describe_program, floats, parse, reference_session

MLP = parse(
    """(float[n, 16] x) => (y) {
        a = MatMul(x, up) b = Softmax(a) c = MatMul(b, square) d = Add(c, a) y = MatMul(d, down)
    }""",
    up=floats(16, 256),
    square=floats(256, 256),
    down=floats(256, 4),
)
ROWS = {"n": (1, 100_000)}
TARGETS = pytest.mark.parametrize("target", ["portable", "native"])


@TARGETS
def test_memory_follows_the_largest_run_so_far(target):
    session = modelc.Session(modelc.compile(MLP, dims=ROWS, target=target))
    reference = reference_session(MLP)
    held = []
    for rows in [1, 10, 3000, 7, 3000]:
        feed = {"x": floats(rows, 16)}
        assert_close(session.run(feed)["y"], reference.run(None, feed)[0])
        held.append(session.memory)
    assert held[0] <= held[1] < 200_000
    assert 3000 * 256 * 4 < held[2] < 20 << 20
    assert held[2] == held[3] == held[4]


def test_reserving_takes_the_largest_at_once():
    bundle = modelc.compile(MLP, dims={"n": (1, 2000)})
    reserved = modelc.Session(bundle, reserve=True)
    assert reserved.memory >= describe_program(bundle)["activation_bytes"] > 2000 * 256 * 4
    feed = {"x": floats(5, 16)}
    np.testing.assert_array_equal(reserved.run(feed)["y"], modelc.Session(bundle).run(feed)["y"])


@TARGETS
def test_values_outlive_growth_in_the_middle_of_a_run(target):
    model = parse(
        """(float[n, 16] x, int64 count) => (y) {
            early = MatMul(x, up) before = Softmax(early)
            steps = Range(zero, count, one) places = Cast<to = 1>(steps)
            column = Unsqueeze(places, axis) wide = Mul(column, row) waves = Sin(wide)
            mixed = MatMul(waves, square) total = ReduceMean<axes = [0]>(mixed)
            y = Add(before, total)
        }""",
        up=floats(16, 256),
        row=floats(256) / 100,
        square=floats(256, 256),
        zero=np.int64(0),
        one=np.int64(1),
        axis=np.int64([1]),
    )
    sizes = [(3, 2), (3, 900), (50, 5), (400, 4000)]
    feeds = [{"x": floats(rows, 16), "count": np.array(count)} for rows, count in sizes]
    check(model, *feeds, dims={"n": (1, 1000)}, target=target, tolerance=1e-3)


@TARGETS
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_a_cache_keeps_its_entries_as_it_grows(target, precision):
    model = parse(
        """(float[2, 3, new, 8] x, float[2, 3, past, 8] cache) => (y, longer) {
            key = MatMul(x, w) longer = Concat<axis = 2>(cache, key)
            y = ReduceSum(longer, axis)
        }""",
        w=np.eye(8, dtype="f4")[::-1],
        axis=np.int64([2]),
    )
    dims = {"new": (1, 300), "past": (0, 200_000)}
    options = {"target": target, "precision": precision, "state": {"cache": "longer"}}
    session = modelc.Session(modelc.compile(model, dims=dims, **options))
    kept = np.zeros((2, 3, 0, 8), "f4")
    for count in [1, 15, 1, 40, 300, 2]:
        x = np.round(floats(2, 3, count, 8, seed=kept.shape[2]) * 8)
        kept = np.concatenate([kept, x[..., ::-1]], 2)
        assert_close(session.run({"x": x})["y"], kept.sum(2, keepdims=True))
    np.testing.assert_array_equal(session.read_state("cache"), kept)
    assert session.memory < 1 << 20

    longer = np.tile(kept, (1, 1, 9, 1))
    session.write_state("cache", longer)
    assert_close(session.run({"x": 0 * x})["y"], longer.sum(2, keepdims=True))


@TARGETS
@pytest.mark.parametrize("reserve", [False, True])
def test_rows_that_data_selects(target, reserve):
    model = parse(
        """(float[20000, 16] x, bool[20000] keep) => (y) {
            rows = Compress<axis = 0>(x, keep) a = MatMul(rows, up) b = Relu(a) y = MatMul(b, down)
        }""",
        up=floats(16, 256),
        down=floats(256, 4),
    )
    session = modelc.Session(modelc.compile(model, target=target), reserve=reserve)
    reference = reference_session(model)
    for step in [5000, 30000, 7, 1]:
        feed = {"x": floats(20000, 16), "keep": np.arange(1, 20001) % step == 0}
        assert_close(session.run(feed)["y"], reference.run(None, feed)[0])


def test_compile_notes_the_memory_at_the_upper_bounds(capfd):
    activations = describe_program(modelc.compile(MLP, dims={"n": (1, 2000)}))["activation_bytes"]
    assert f"0.3 MB of weights, {activations / 1e6:.1f} MB of activations" in capfd.readouterr().err
