"""Files as exporters really write them. None needs a simplifier first."""

import numpy as np
import onnx
import pytest
from onnx import helper

import modelc
from harness import assert_close, build, check, command, floats, parse, run

X = floats(2, 3)


def test_stale_shapes_disorder_and_unused_values():
    text = """(float[2, 3] x, float[4] idle) => (float[7] y) <float[9, 9, 9] t> {
        y = Neg(t) t = Add(x, w) }"""
    model = parse(text, w=floats(3), spare=floats(5))
    assert_close(run(model, {"x": X, "idle": floats(4)})[0], -(X + floats(3)))


def test_initializers_that_are_listed_as_inputs_are_constants():
    model = parse("(float[2, 3] x, float[3] w) => (y) { y = Mul(x, w) }", opset=8, w=floats(3))
    model.ir_version = 3
    assert [tensor.name for tensor in check(model, {"x": X}).inputs] == ["x"]


@pytest.mark.parametrize("unknown", [None, "", "?", -1])
def test_each_nameless_size_is_its_own(unknown):
    inputs = dict.fromkeys("ab", (np.float32, [unknown, unknown]))
    model = build([helper.make_node("Concat", ["a", "b"], ["y"], axis=0)], inputs, ["y"])
    assert_close(run(model, {"a": X, "b": floats(5, 3)})[0], np.concatenate([X, floats(5, 3)]))


def test_a_size_may_be_named_by_an_expression():
    inputs = {"past": (np.float32, ["past_length"]), "mask": (np.float32, ["past_length + 1"])}
    nodes = [
        helper.make_node("Concat", ["past", "new"], ["all"], axis=0),
        helper.make_node("Add", ["all", "mask"], ["y"]),
    ]
    feeds = [{"past": floats(length), "mask": floats(length + 1)} for length in (1, 6)]
    check(build(nodes, inputs, ["y"], {"new": floats(1)}), *feeds)


@pytest.fixture
def external(tmp_path):
    """A model whose two weights lie in one file beside it."""
    path = tmp_path / "my models" / "model.onnx"
    path.parent.mkdir()
    text = "(float[2, 3] x) => (y) { t = MatMul(x, w) y = Add(t, b) }"
    model = parse(text, w=floats(3, 5), b=floats(5))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data(external, monkeypatch):
    monkeypatch.chdir(external.parent.parent)
    assert_close(run("my models/model.onnx", {"x": X})[0], X @ floats(3, 5) + floats(5))


def test_short_or_missing_external_data_is_named(external):
    data = external.with_name("weights.bin")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(modelc.CompileError, match=r"weights\.bin.*too short"):
        modelc.compile(external)
    data.unlink()
    with pytest.raises(modelc.CompileError, match=r"weights\.bin"):
        modelc.compile(external)


@pytest.mark.parametrize("location", ["../weights.bin", "sub/../../weights.bin", "{}/weights.bin"])
def test_external_data_outside_the_folder_is_refused(location, external, tmp_path):
    external.with_name("weights.bin").rename(tmp_path / "weights.bin")
    model = onnx.load(external, load_external_data=False)
    for tensor in model.graph.initializer:
        entry = next(entry for entry in tensor.external_data if entry.key == "location")
        entry.value = location.format(tmp_path)
    external.write_bytes(model.SerializeToString())
    with pytest.raises(modelc.CompileError, match="outside the model's folder"):
        modelc.compile(external)


def test_outputs_that_are_an_input_a_constant_or_each_other(target):
    text = "(float[2, 3] x) => (x, w, y, z, y) { y = Neg(x) z = Identity(y) }"
    session = modelc.Session(modelc.compile(parse(text, w=floats(4)), target=target))
    outputs = session.run({"x": X})
    assert list(outputs) == ["x", "w", "y", "z"]
    for actual, expected in zip(outputs.values(), [X, floats(4), -X, -X]):
        assert_close(actual, expected, tolerance=0)


def test_names_are_kept_and_never_used_as_paths(tmp_path):
    names = ["a:0", "a_0", "/m/输出.1", "../o", '<b>"%{0}']
    nodes = [helper.make_node("Mul", ["1 x=y", f"{name}w"], [name], name) for name in names]
    factors = {f"{name}w": np.float32(index + 1) for index, name in enumerate(names)}
    bundle = check(build(nodes, {"1 x=y": X}, names, factors), {"1 x=y": X})
    assert [tensor.name for tensor in bundle.outputs] == names

    bundle.save(tmp_path / "m.mcb")
    np.save(tmp_path / "x.npy", X)
    result = command("run", "m.mcb", "--input", "1 x=y=x.npy", "--output-dir", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.mcb", "out", "x.npy"]
    written = [round(np.load(path)[0, 0] / X[0, 0]) for path in (tmp_path / "out").iterdir()]
    assert sorted(written) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("width", [3, 4])
def test_a_known_condition_chooses_between_ranks(width):
    text = """(float[2, 3] x) => (y) {
        outer = Neg(x) shape = Shape<start = 1>(x) wide = Equal(shape, width)
        y = If(wide) <
          then_branch = a () => (out) { t = Abs(outer) out = ReduceMax<keepdims = 0>(t) },
          else_branch = b () => (out) { t = Exp(x) out = Add(t, outer) }> }"""
    expected = np.abs(X).max() if width == 3 else np.exp(X) - X
    assert_close(run(parse(text, width=np.int64([width])), {"x": X})[0], expected)


def test_simplified_layer_norm_in_the_default_domain():
    node = helper.make_node("SimplifiedLayerNormalization", ["x", "w"], ["y", ""], axis=-1)
    expected = X / np.sqrt((X * X).mean(-1, keepdims=True) + np.float32(1e-5)) * floats(3)
    assert_close(run(build([node], {"x": X}, ["y"], {"w": floats(3)}), {"x": X})[0], expected)


def test_an_optional_output_is_skipped_by_an_empty_name():
    node = helper.make_node("LayerNormalization", ["x", "w", ""], ["y", "", "inverse"])
    check(build([node], {"x": X}, ["y", "inverse"], {"w": floats(3)}), {"x": X})
