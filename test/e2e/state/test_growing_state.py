"""States that grow, as a KV cache does."""

import re

import numpy as np
import pytest

import modelc
from feedback import FedBack, assert_same, follow, zeros
from harness import assert_close, command, floats, parse
from validation import run_validated

PAIRS = {"keys": "all_keys", "values": "all_values"}
EMPTY = {"keys": zeros(2, 3, 0, 16), "values": zeros(2, 3, 0, 16)}
ATTENTION = parse(
    """(float[b, 3, seq, 16] x, float[b, 3, past, 16] keys, float[b, 3, past, 16] values)
        => (y, all_keys, all_values) {
        k = MatMul(x, wk)
        v = MatMul(x, wv)
        all_keys = Concat<axis=2>(keys, k)
        all_values = Concat<axis=2>(values, v)
        turned = Transpose<perm=[0, 1, 3, 2]>(all_keys)
        scores = MatMul(x, turned)
        weights = Softmax(scores)
        y = MatMul(weights, all_values)
    }""",
    wk=floats(16, 16) / 8,
    wv=floats(16, 16, seed=1),
)
DIMS = {"b": (1, 4), "seq": (1, 8), "past": (0, 20)}


def step(length, seed=0):
    return {"x": floats(2, 3, length, 16, seed=seed)}


def test_a_cache_fills_up_and_is_truncated(target, capfd):
    feeds = [step(length, seed) for seed, length in enumerate([5, 1, 1, 8, 5])]
    session = follow(ATTENTION, PAIRS, EMPTY, feeds, dims=DIMS, target=target)
    assert "copied" not in capfd.readouterr().err
    assert session.state_length("keys") == 20
    with pytest.raises(modelc.Error, match=r"(?s)past=21.*--dim"):
        session.run(step(1))

    kept = {name: session.read_state(name)[:, :, :6] for name in PAIRS}
    session.truncate_state(6)
    assert_same(session.run(step(2)), FedBack(ATTENTION, PAIRS, kept).run(step(2)))
    with pytest.raises(modelc.Error):
        session.truncate_state(9)
    session.reset_state()
    assert_same(session.run(step(3)), FedBack(ATTENTION, PAIRS, EMPTY).run(step(3)))
    for name, value in kept.items():
        session.write_state(name, value)
    assert_same(session.run(step(4)), FedBack(ATTENTION, PAIRS, kept).run(step(4)))


def test_steps_grow_a_cache_in_one_call(target):
    session = modelc.Session(modelc.compile(ATTENTION, state=PAIRS, dims=DIMS, target=target))
    tape, reference = floats(9, 2, 3, 2, 16), FedBack(ATTENTION, PAIRS, EMPTY)
    expected = np.stack([reference.run({"x": x})["y"] for x in tape])
    assert_close(session.run_steps({"x": tape}, 9)["y"], expected)
    assert session.state_length("values") == 18


def test_no_step_copies_the_cache(target, tmp_path):
    path, dims = tmp_path / "model.mcb", {"b": 2, "seq": 1, "past": (0, 4096)}
    modelc.compile(ATTENTION, state=PAIRS, dims=dims, target=target).save(path)
    report = command("inspect", path).stdout
    assert "past=0..4096, which each run makes" in report
    # A copy would have to lie among the activations.
    activations = int(re.search(r"activation memory: .*?(\d+) bytes", report)[1])
    assert activations < 2 * 3 * 4096 * 16 * 4 / 4
    feeds, reference = [step(1, seed) for seed in range(3)], FedBack(ATTENTION, PAIRS, EMPTY)
    for feed, outputs in zip(feeds, run_validated(path, feeds)):
        assert_same(outputs, reference.run(feed))


def test_a_benchmark_does_not_fill_the_cache(tmp_path):
    model = parse("(float[1] x, float[past] h) => (g) { g = Concat<axis=0>(h, x) }")
    modelc.compile(model, state={"h": "g"}, dims={"past": (0, 2)}).save(tmp_path / "model.mcb")
    result = command("bench", tmp_path / "model.mcb", "--runs", 5, "--warmup", 0, "--profile")
    assert result.returncode == 0, result.stderr


def test_two_caches_get_the_same_new_part():
    model = parse("""(int64[n] x, int64[p] a, int64[p] b, int64[p] mask) => (c, d, y) {
        c = Concat<axis=0>(a, x, x) d = Concat<axis=0>(b, x, x) y = Mul(a, mask) }""")
    feeds = [{"x": np.array([n, -(2**40)]), "mask": np.arange(4 * n)} for n in range(3)]
    initial = {name: zeros(0, dtype=np.int64) for name in "ab"}
    follow(model, {"a": "c", "b": "d"}, initial, feeds)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("float", "g = Concat<axis=1>(x, h)"),
        ("float", "c = Concat<axis=1>(h, x) g = Slice(c, start, end, axis)"),
        ("float", "g = Neg(x)"),
        ("float16", "g = Concat<axis=1>(x, h)"),
        ("int8", "g = Concat<axis=1>(h, x)"),
    ],
    ids=["in front", "sliding window", "replaced", "float16", "int8"],
)
def test_any_other_growth_is_copied_with_a_remark(kind, body, capfd):
    model = parse(
        f"({kind}[2, n] x, {kind}[2, past] h) => (g) {{ {body} }}", start=[-5], end=[99], axis=[1]
    )
    dtype = np.float32 if kind == "float" else np.dtype(kind)
    feeds = [{"x": (floats(2, n) * 9).astype(dtype)} for n in (2, 1, 3, 4)]
    dims = {"n": (1, 4), "past": (0, 11)}
    follow(model, {"h": "g"}, {"h": zeros(2, 0, dtype=dtype)}, feeds, dims=dims)
    assert "state 'h' is copied in each run" in capfd.readouterr().err


def test_a_cache_needs_no_range(capfd):
    follow(ATTENTION, PAIRS, EMPTY, [step(3), step(1)])
    assert "size 'past' gets the default range 0..512" in capfd.readouterr().err


def test_a_fixed_length_cannot_grow():
    with pytest.raises(modelc.CompileError, match=r"--dim gives it a range such as 0\.\.600"):
        modelc.compile(ATTENTION, state=PAIRS, dims={"past": 600})


def test_a_capacity_above_the_binding_limit_names_the_flag():
    model = parse("(float[1, 1024] x, float[past, 1024] h) => (g) { g = Concat<axis=0>(h, x) }")
    with pytest.raises(modelc.CompileError, match="smaller ranges with --dim"):
        modelc.compile(model, state={"h": "g"}, dims={"past": (0, 40000)})


def test_a_length_cannot_depend_on_data():
    model = parse("""(float[4] x, int64[1, past] h) => (g) {
        found = NonZero(x) g = Concat<axis=1>(h, found) }""")
    with pytest.raises(modelc.CompileError, match="cannot depend on data"):
        modelc.compile(model, state={"h": "g"})
