"""--self-check: what the compiler stores, and what a user then sees of it."""

import json
import re
import struct
import zipfile

import numpy as np
import onnx
import pytest

import modelc
from bundle_bytes import seal
from harness import assert_close, command, floats, parse, pretrained

WEIGHTS = floats(24, 40)
MODEL = parse(
    "(float[n, 24] x) => (y, best) { y = MatMul(x, w) best = ArgMax<axis=1>(y) }", w=WEIGHTS
)
X = floats(3, 24)
TEST = {"x": X, "y": X @ WEIGHTS, "best": (X @ WEIGHTS).argmax(1)[:, None]}
NO_DEVICE = {"VK_DRIVER_FILES": "/nonexistent.json"}


def inspect(bundle, folder, *flags):
    bundle.save(folder / "model.mcb")
    result = command("inspect", folder / "model.mcb", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def compile_with(data, folder, *flags, env=None):
    onnx.save(MODEL, folder / "model.onnx")
    flags = ["-o", "model.mcb", "--self-check-data", data, *flags]
    return command("compile", "model.onnx", *flags, cwd=folder, env=env)


def test_a_generated_check_passes_and_is_remembered(tmp_path, capfd):
    bundle = modelc.compile(MODEL, target="native", self_check=True)
    assert "adds the portable program" in capfd.readouterr().err
    report = inspect(bundle, tmp_path, "--device", 0)
    assert re.search(r"self-check:\n  x +\[2, 24\] +given\n  y +\[2, 40\] +expected within", report)
    assert re.search(r"program 1:\n  target: portable", report)
    assert re.search(r"program 0 \(\w+\) runs, and has passed the self-check", report)

    first, second = (modelc.Session(bundle, cache=tmp_path / "cache") for _ in range(2))
    assert (first.self_check, first.reason, second.self_check) == ("passed", "", "remembered")
    assert_close(second.run({"x": X})["y"], TEST["y"])
    assert modelc.Session(modelc.compile(MODEL)).self_check is None


def test_a_check_is_the_same_each_time_and_leaves_state_at_zero(tmp_path):
    model = parse("""(float[1, 3, 4, 4] x, float[past, 3, 4, 4] h) => (y, g) {
        g = Concat<axis=0>(h, x) y = ReduceMax<axes=[0]>(g) }""")
    options = {"state": {"h": "g"}, "images": {"x": "nv12"}, "self_check": True}
    for name in "ab":
        modelc.compile(model, **options).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    session = modelc.Session(modelc.load(tmp_path / "a"))
    assert (session.self_check, session.state_length("h")) == ("passed", 0)


@pytest.mark.parametrize("names", [["x"], ["x", "y"]])
def test_the_portable_program_completes_what_is_given(names, tmp_path):
    bundle = modelc.compile(MODEL, self_check={name: TEST[name] for name in names})
    assert re.search(r"best +\[3, 1\] +expected within 0\n", inspect(bundle, tmp_path))
    assert modelc.Session(bundle).self_check == "passed"


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_whole_file_needs_no_device(save, tmp_path):
    save(tmp_path / "test.npz", **TEST)
    result = compile_with("test.npz", tmp_path, env=NO_DEVICE)
    assert result.returncode == 0 and "test.npz is stored untested" in result.stderr
    assert modelc.Session(modelc.load(tmp_path / "model.mcb")).self_check == "passed"
    save(tmp_path / "test.npz", x=X)
    result = compile_with("test.npz", tmp_path, env=NO_DEVICE)
    assert result.returncode == 1 and "must give every input and output" in result.stderr


@pytest.mark.parametrize("x", [X[:, :5], np.tile(X, (3, 1))], ids=["shape", "range"])
def test_without_a_device_the_shapes_are_still_checked(x, tmp_path):
    np.savez(tmp_path / "test.npz", **{**TEST, "x": x})
    result = compile_with("test.npz", tmp_path, env=NO_DEVICE)
    assert result.returncode == 1 and "test.npz: 'x' has the shape" in result.stderr


def test_no_program_runs_if_all_give_other_numbers(tmp_path):
    np.savez(tmp_path / "test.npz", **{**TEST, "y": TEST["y"] * 1.1})
    assert compile_with("test.npz", tmp_path, "--target", "cpu", env=NO_DEVICE).returncode == 0
    with pytest.raises(modelc.Error, match=r"(?s)cpu.*portable.*'y'"):
        modelc.Session(modelc.load(tmp_path / "model.mcb"))


def silence_kernels(path):
    """Replaces each OpStore by three OpNoLine."""
    store, no_line = struct.pack("<I", 3 << 16 | 62), struct.pack("<I", 1 << 16 | 317)
    pattern = b"(?s)" + re.escape(store) + b"..\0\0..\0\0"
    path.write_bytes(seal(re.sub(pattern, lambda _: no_line * 3, path.read_bytes())))


def test_kernels_that_do_nothing_fail_a_check_of_zeros(tmp_path, capfd, monkeypatch):
    model = parse("(float[64] x) => (y) { a = Abs(x)  n = Neg(a)  y = Relu(n) }")
    modelc.compile(model, self_check=True).save(tmp_path / "model.mcb")
    assert re.search(r"can tell little from 'y'.*--self-check-data", capfd.readouterr().err)
    silence_kernels(tmp_path / "model.mcb")
    monkeypatch.delenv("MODELC_POISON_ARENAS")
    with pytest.raises(modelc.Error, match=r"'y' is -?nan instead of"):
        modelc.Session(modelc.load(tmp_path / "model.mcb"))


@pytest.mark.parametrize("source", ["threshold", "selfie_segmentation"])
@pytest.mark.sampled(1)
def test_an_input_is_found_that_the_model_responds_to(source, tmp_path, capfd):
    model = parse("(float[9] x) => (y) { d = Sub(x, two)  y = Relu(d) }", two=np.float32(2))
    model = model if source == "threshold" else pretrained(f"tflite/{source}.tflite")
    bundle = modelc.compile(model, precision="fp16", self_check=True)
    assert "can tell little" not in capfd.readouterr().err
    assert float(re.search(r"expected within (\S+)", inspect(bundle, tmp_path))[1]) > 1e-3


def test_the_reason_for_a_fallback_is_shown(tmp_path):
    profile = json.loads(command("devices", "--profile").stdout)
    other = 4 if profile["subgroup_size"] == 8 else 8
    profile.update({key: other for key in profile if key.endswith("subgroup_size")})
    (tmp_path / "other.json").write_text(json.dumps(profile))
    bundle = modelc.compile(MODEL, target=f"cpu@{tmp_path}/other.json", self_check=True)
    session = modelc.Session(bundle)
    assert (session.target, session.self_check) == ("portable", "passed")
    assert "subgroup" in session.reason
    np.save(tmp_path / "x.npy", X)
    report = inspect(bundle, tmp_path, "--device", 0)
    for text in report, command("run", "model.mcb", "--input", "x=x.npy", cwd=tmp_path).stderr:
        assert re.search(r"program 1 \(portable\) runs.*\n.*subgroup", text), text


def test_programs_share_equal_weights(tmp_path):
    model = parse("(int64[n] ids) => (y) { y = Gather(table, ids) }", table=floats(2000, 128))
    modelc.compile(model, target="native", self_check=True).save(tmp_path / "model.mcb")
    assert (tmp_path / "model.mcb").stat().st_size < 1.1 * 2000 * 128 * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": TEST["y"] * 1.1}, r"(?s)'y' has .* but the portable program gives.*-tolerance"),
        ({"y": TEST["y"][:2]}, r"'y' has the shape \[2, 40\], but the model gives \[3, 40\]"),
        ({"x": X.astype(np.float64)}, "'x' has type float64"),
        ({"z": X}, r"(?s)'z' is neither an input nor an output.*'x', 'y', 'best'"),
        ({"x": None}, "lacks the input 'x'"),
    ],
)
def test_wrong_data_is_refused(change, message):
    data = {name: value for name, value in {**TEST, **change}.items() if value is not None}
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile(MODEL, self_check=data)


def test_the_tolerance_can_be_chosen():
    data = {**TEST, "y": TEST["y"] * 1.1}
    bundle = modelc.compile(MODEL, self_check=data, self_check_tolerance=0.2)
    assert modelc.Session(bundle).self_check == "passed"


def test_a_model_that_refuses_generated_inputs_asks_for_data():
    model = parse("(int64[2] ids) => (y) { y = Gather(table, ids) }", table=floats(1, 300))
    with pytest.raises(modelc.CompileError, match=r"(?s)out of range.*--self-check-data"):
        modelc.compile(model, self_check=True)


def test_a_damaged_file_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "test.npz", **TEST)
    whole = (tmp_path / "test.npz").read_bytes()
    directory = zipfile.ZipFile(tmp_path / "test.npz").start_dir
    places = [27, 100, *(directory + field for field in (0, 10, 16, 23, 24, 27, 29, 45))]
    damaged = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    for contents in [b"", whole[:200], whole[:-8], whole[50:], *damaged]:
        (tmp_path / "test.npz").write_bytes(contents)
        result = compile_with("test.npz", tmp_path)
        assert result.returncode == 1 and "test.npz" in result.stderr, result.stderr
