"""--const, --keep, and modelc.backend, which relies on the first."""

import numpy as np
import onnx
import pytest

import modelc
from harness import assert_close, command, floats, parse, run

RESHAPE = """(float[n, 6] x, int64[1] rows) => (y) {
    rest = Constant<value_ints = [-1]>()
    shape = Concat<axis = 0>(rows, rest)
    y = Reshape(x, shape)
}"""
BRANCHES = "(float[n] a, float[m] b) => (p, q) { t = Neg(a) p = Relu(t) q = Unheard(b) }"


def test_a_refusal_names_the_input_to_fix():
    with pytest.raises(modelc.CompileError, match="--const axes=FILE") as refusal:
        modelc.compile(parse("(float[n, 6] x, int64[1] axes) => (y) { y = ReduceSum(x, axes) }"))
    assert "--const x" not in str(refusal.value)


def test_a_constant_is_no_longer_an_input():
    x = floats(2, 6)
    assert_close(run(parse(RESHAPE), {"x": x}, consts={"rows": [3]})[0], x.reshape(3, 4))


def test_a_constant_fixes_the_sizes_that_it_shares():
    model = parse("(float[n] a, float[n] b) => (y) { y = Add(a, b) }")
    bundle = modelc.compile(model, consts={"b": [1.0, 2.0]})
    assert [(info.name, info.shape) for info in bundle.inputs] == [("a", (2,))]


@pytest.mark.parametrize(
    ("consts", "message"),
    [
        ({"row": [3]}, "not an input.*\n.*'x', 'rows'"),
        ({"rows": [3.0]}, r"float32\[1\], but the model takes int64\[1\]"),
        ({"rows": [3, 4]}, r"int64\[2\], but the model takes int64\[1\]"),
        ({"rows": 3}, "0 axes"),
    ],
)
def test_a_wrong_constant_is_refused(consts, message):
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(parse(RESHAPE), consts=consts)


def test_the_bundle_records_the_value_and_not_its_file(tmp_path):
    onnx.save(parse(RESHAPE), tmp_path / "m.onnx")

    def build(file, value):
        np.save(tmp_path / file, [value])
        flags = ["--const", f"rows={file}", "--keep", "y"]
        assert command("compile", "m.onnx", "-o", "m.mcb", *flags, cwd=tmp_path).returncode == 0
        return (tmp_path / "m.mcb").read_bytes()

    assert build("a.npy", 3) == build("b=c.npy", 3) != build("a.npy", 2)
    report = command("inspect", tmp_path / "m.mcb").stdout
    assert "--const rows=blake3:" in report
    assert "--keep y" in report
    missing = command("compile", "m.onnx", "-o", "m.mcb", "--const", "rows=no.npy", cwd=tmp_path)
    assert missing.returncode == 1
    assert "no.npy" in missing.stderr


def test_keep_drops_nodes_and_inputs():
    a = floats(5)
    inner, output = run(parse(BRANCHES), {"a": a}, keep=["t", "p"], dims={"m": 3})
    assert_close(inner, -a)
    assert_close(output, np.maximum(-a, 0))


def test_keep_lists_the_outputs():
    with pytest.raises(modelc.CompileError, match="'p', 'q'"):
        modelc.compile(parse(BRANCHES), keep="r")


def test_the_backend_fixes_only_what_decides_a_shape():
    prepared = modelc.backend.prepare(parse(RESHAPE))
    for seed, (count, rows) in enumerate([(2, 3), (2, 3), (2, 4), (20, 4)]):
        x = floats(count, 6, seed=seed)
        assert_close(prepared.run([x, np.array([rows])])["y"], x.reshape(rows, -1))
    assert [info.name for info in prepared.compile([x, np.array([4])]).inputs] == ["x"]


def test_the_backend_runs_a_node():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["y"])
    a, b = floats(2, 3), floats(3)
    assert_close(modelc.backend.run_node(node, [a, b])[0], a - b)
