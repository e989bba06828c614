"""States of a fixed size, or with a batch axis."""

import re

import numpy as np
import onnx
import pytest

import modelc
from feedback import FedBack, assert_same, follow, zeros
from harness import RUN_ALL, assert_close, command, floats, parse, pretrained
from validation import run_validated


def feeds_of(*shape, count=3):
    return [{"x": floats(*shape, seed=seed)} for seed in range(count)]


SUM = parse("(float[4] x, float[4] h) => (y, g) { g = Add(h, x) y = Mul(g, g) }")

# Whether each needs a copy of a state, and its body.
UPDATES = {
    "elementwise": (False, "g = Add(h, x) l = Sub(k, g) y = Relu(l)"),
    "product as input": (False, "p = MatMul(x, w) g = Add(h, p) l = Identity(k) y = Neg(g)"),
    "old value read later": (False, "g = Add(h, x) l = Identity(x) y = MatMul(h, k)"),
    "old and new together": (True, "g = Add(h, x) l = Identity(x) y = MatMul(h, g)"),
    "product of the state": (True, "p = MatMul(h, w) g = Add(p, x) l = Identity(h) y = Neg(k)"),
    "transpose": (True, "t = Transpose(h) g = Add(t, x) l = Identity(k) y = Neg(x)"),
    "transposed result": (True, "t = Add(h, x) g = Transpose(t) l = Identity(k) y = Neg(x)"),
    "swap": (True, "g = Add(k, x) l = Identity(h) y = Neg(x)"),
    "row sum": (True, "s = Add(h, x) g = Softmax(s) l = Identity(k) y = Neg(x)"),
}


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_is_in_place_or_remarked_on(name, target, capfd):
    copies, body = UPDATES[name]
    model = parse(
        f"(float[40, 40] h, float[40, 40] x, float[40, 40] k) => (g, y, l) {{ {body} }}",
        w=floats(40, 40) / 6,
    )
    initial = {"h": zeros(40, 40), "k": zeros(40, 40)}
    session = follow(model, {"h": "g", "k": "l"}, initial, feeds_of(40, 40), target=target)
    assert bool(re.search(r"state '[hk]' is copied in each run", capfd.readouterr().err)) == copies
    assert [tensor.name for tensor in session.bundle.inputs] == ["x"]
    assert session.bundle.states[0] == modelc.TensorInfo("h", "float32", (40, 40))


@pytest.mark.parametrize("shape", ["3", "2, n"])
@pytest.mark.parametrize("kind", ["float16", "int64", "double", "bool", "uint8"])
def test_element_types(kind, shape):
    dtype = np.dtype("float64" if kind == "double" else kind)
    step = "Xor" if kind == "bool" else "Add"
    model = parse(f"({kind}[{shape}] x, {kind}[{shape}] h) => (g) {{ g = {step}(h, x) }}")
    extents = (3,) if shape == "3" else (2, 3)
    values = np.random.default_rng(0).integers(0, 2 if kind == "bool" else 50, (3, *extents))
    feeds = [{"x": x} for x in values.astype(dtype)]
    follow(model, {"h": "g"}, {"h": zeros(*extents, dtype=dtype)}, feeds)


def test_a_state_is_read_written_and_reset():
    session, other = (modelc.Session(modelc.compile(SUM, state={"h": "g"})) for _ in range(2))
    session.write_state("h", [1, 2, 3, 4])
    assert_close(session.run({"x": [1, 1, 1, 1]})["y"], [4, 9, 16, 25])
    assert_close(session.read_state("h"), [2, 3, 4, 5])
    assert_close(other.read_state("h"), zeros(4))
    session.reset_state()
    assert_close(session.run({"x": [1, 1, 1, 2]})["y"], [1, 1, 1, 4])
    with pytest.raises(modelc.Error, match="no input named 'h'"):
        session.run({"x": zeros(4), "h": zeros(4)})
    with pytest.raises(modelc.Error, match="'g'"):
        session.read_state("g")
    with pytest.raises(modelc.Error, match=r"\[5\]"):
        session.write_state("h", zeros(5))


def test_steps_take_a_tape_and_fill_a_ring(target):
    session = modelc.Session(modelc.compile(SUM, state={"h": "g"}, target=target))
    tape = floats(11, 4)
    assert_close(session.run_steps({"x": tape}, 11)["y"], tape.cumsum(0) ** 2)
    session.reset_state()
    outputs = session.run_steps({"x": [1, 1, 1, 1]}, 11, last=3)
    assert_close(outputs["y"], [[81] * 4, [100] * 4, [121] * 4])
    with pytest.raises(modelc.Error, match="steps must be a whole number"):
        session.run_steps({"x": tape}, -1)


def test_a_model_of_nothing_but_state():
    model = parse("(int32 count) => (next) { next = Add(count, one) }", one=np.int32(1))
    session = modelc.Session(modelc.compile(model, state={"count": "next"}))
    assert session.run({}) == {}
    session.run_steps({}, 99)
    assert session.read_state("count") == 100


def test_each_row_keeps_its_state_when_the_batch_changes(target):
    model = parse("(float[2, n, 3] h, float[n, 3] x) => (g, y) { g = Add(h, x) y = Neg(g) }")
    session = modelc.Session(modelc.compile(model, state={"h": "g"}, target=target))
    total = zeros(2, 8, 3)
    for batch in (2, 8, 1, 5):
        total[:, :batch] += floats(batch, 3)
        assert_close(session.run({"x": floats(batch, 3)})["y"], -total[:, :batch])


@pytest.mark.parametrize(
    ("batch", "body", "extent"),
    [
        ("n", "g = Add(h, x)", "n"),
        ("5", "g = Add(h, x)", 5),
        ("n", "c = Concat<axis=1>(h, x) g = MatMul(c, w)", "n"),
        ("n", "s = ReduceSum(x) g = Add(h, s)", 1),
    ],
)
def test_an_unnamed_axis_is_tied_to_what_the_graph_shows(batch, body, extent):
    model = parse(f"(float[{batch}, 3] x, float[?, 3] h) => (g) {{ {body} }}", w=floats(6, 3))
    initial = {"h": zeros(1 if extent == 1 else 5, 3)}
    session = follow(model, {"h": "g"}, initial, feeds_of(5, 3))
    assert session.bundle.states[0].shape == (extent, 3)


def test_state_through_a_branch_and_a_loop(target):
    model = parse(
        """(float[4] x, float[4] h, float[4] k) => (g, l) {
            total = ReduceSum<keepdims=0>(x)
            rises = Greater(total, zero)
            g = If(rises) <then_branch = a () => (p) { p = Add(h, x) },
                           else_branch = b () => (q) { q = Sub(k, h) }>
            l = Loop(trips, , k) <body = c (int64 i, bool on, float[4] v) => (on2, w) {
                on2 = Identity(on) s = Add(v, h) w = Tanh(s) }>
        }""",
        zero=np.float32(0),
        trips=np.int64(10),
    )
    feeds = [{"x": np.float32([1, 2, 3, 4]) * sign} for sign in (1, 1, -1, 1)]
    follow(model, {"h": "g", "k": "l"}, {"h": zeros(4), "k": zeros(4)}, feeds, target=target)


def test_a_pattern_pairs_many_and_keep_leaves_the_states(tmp_path):
    model = parse("""(float[2] x, float[2] "in.a", float[2] "in.b") => (y, z, "out.b", "out.a") {
        "out.a" = Add("in.a", x) "out.b" = Sub("in.b", x) y = Neg("in.a") z = Neg("in.b") }""")
    onnx.save(model, tmp_path / "model.onnx")
    flags = ["--state", "in.*=out.*", "--keep", "y"]
    result = command("compile", "model.onnx", "-o", "model.mcb", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    report = command("inspect", tmp_path / "model.mcb").stdout
    assert re.search(r"states:\n  in.a +float32 +\[2\]\n  in.b +float32 +\[2\]\n", report), report
    session = modelc.Session(modelc.load(tmp_path / "model.mcb"))
    assert_same(session.run_steps({"x": [1, 2]}, 2), {"y": [[0, 0], [-1, -2]]})
    assert_close(session.read_state("in.b"), [-2, -4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": {"z": "g"}}, r"(?s)--state z=g matches no input.*'x', 'h'"),
        ({"state": {"h": "z"}}, r"(?s)'z', which is not an output.*'g', 'wide', 'whole'"),
        ({"state": {"h": "g", "h*": "g*"}}, "names the input 'h' twice"),
        ({"state": {"h": "whole"}}, r"float32\[4\], but its next value 'whole' is int32\[4\]"),
        ({"state": {"h": "wide"}}, r"(?s)is float32\[8\].*an axis that grows must be symbolic"),
        ({"state": {"h": "g"}, "consts": {"h": zeros(4)}}, "only one of --const, --state"),
        ({"state": {"h": ""}}, "--state takes INPUT=OUTPUT"),
    ],
)
def test_refusals(options, message):
    model = parse("""(float[4] x, float[4] h) => (g, wide, whole) {
        g = Add(h, x) wide = Concat<axis=0>(h, x) whole = Cast<to=6>(h) }""")
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(model, **options)


def speech(chunks, batch):
    """Bursts of a buzzing vowel in faint noise, so that the detector switches on and off."""
    time = np.arange(chunks * 576) / 16000
    pitch = 2 * np.pi * (120 * time + 2 * np.sin(6 * time))
    voice = sum(np.sin(k * pitch) * np.exp(-(((k * 120 - 700) / 500) ** 2)) for k in range(1, 20))
    sound = voice * np.maximum(np.sin(5 * time), 0) / 8 + floats(batch, len(time)) / 300
    return sound.astype(np.float32).reshape(batch, chunks, 576).swapaxes(0, 1)


def test_silero_vad_over_a_thousand_chunks(target):
    if target == "portable" and not RUN_ALL:
        pytest.skip("MODELC_TEST_ALL=1 runs it")
    model, pairs = pretrained("onnx/silero_vad.onnx"), {"state": "stateN"}
    bundle = modelc.compile(model, state=pairs, shapes={"input": (1, 576)}, target=target)
    session, reference = modelc.Session(bundle), FedBack(model, pairs, {"state": zeros(2, 1, 128)})
    tape, rate = speech(1000, 1), np.array(16000)
    expected = np.stack([reference.run({"input": chunk, "sr": rate})["output"] for chunk in tape])
    assert expected.min() < 0.05 and expected.max() > 0.5
    actual = [session.run({"input": chunk, "sr": rate})["output"] for chunk in tape]
    assert_close(np.stack(actual), expected)
    assert_close(session.read_state("state"), reference.state["state"])


def test_silero_vad_with_a_batch_under_validation(target, tmp_path):
    model, pairs = pretrained("onnx/silero_vad.onnx"), {"state": "stateN"}
    options = {"consts": {"sr": 16000}, "dims": {"input.1": 576}, "target": target}
    modelc.compile(model, state=pairs, **options).save(tmp_path / "model.mcb")
    reference = FedBack(model, pairs, {"state": zeros(2, 3, 128)})
    feeds = [{"input": chunk} for chunk in speech(4, 3)]
    for feed, outputs in zip(feeds, run_validated(tmp_path / "model.mcb", feeds)):
        assert_same(outputs, reference.run({**feed, "sr": np.array(16000)}), floor=1e-5)


@pytest.mark.parametrize("target", ["portable", "native"])
def test_a_state_that_runs_only_read(target, tmp_path):
    model = parse("""(float[n, 4] x, float[4, 4] style0, float[n, 4] style1) => (y) {
        a = MatMul(x, style0) y = Add(a, style1) }""")
    session = modelc.Session(modelc.compile(model, target=target, state={"style*": None}))
    x, matrix, bias = floats(3, 4), floats(4, 4), floats(3, 4, seed=1)
    assert_close(session.run({"x": x})["y"], 0 * x)
    session.write_state("style0", matrix)
    session.write_state("style1", bias)
    for _ in range(2):
        assert_close(session.run({"x": x})["y"], x @ matrix + bias)
    onnx.save(model, tmp_path / "m.onnx")
    done = command("verify", tmp_path / "m.onnx", "--state=style0", f"--target={target}")
    assert done.returncode == 0, done.stdout + done.stderr
