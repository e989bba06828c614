"""`modelc verify` passes right models, and names the node of a fault."""

import json
import re
import shlex
import struct
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import architectures
import modelc._verify
from bundle_bytes import checksum, get_schedule, seal
from downloads import minilm
from harness import assert_close, command, floats, parse, pretrained

FLOAT_ADD, FLOAT_SUBTRACT = 129, 131


def verify(model, *flags):
    done = command("verify", model, "--json", *flags)
    report = json.loads(done.stdout or pytest.fail(done.stderr))
    assert done.returncode == (not report["passed"])
    return report


def save(text, folder, **constants):
    onnx.save(parse(text, **constants), folder / "model.onnx")
    return folder / "model.onnx"


def find_kernel(bundle, wanted):
    """The SPIR-V whose hash `inspect` gives."""
    schedule = get_schedule(bundle.read_bytes())
    for found in re.finditer(struct.pack("<I", 0x07230203), schedule):
        [words] = struct.unpack_from("<I", schedule, found.start() - 4)
        code = schedule[found.start() : found.start() + 4 * words]
        if checksum(code)[::-1].hex() == wanted:
            return code
    raise AssertionError("no kernel has that hash")


def break_kernel(code):
    words, at = np.frombuffer(code, np.uint32).copy(), 5
    while at < len(words):
        if words[at] & 0xFFFF == FLOAT_ADD:
            words[at] += FLOAT_SUBTRACT - FLOAT_ADD
        at += int(words[at]) >> 16
    assert words.tobytes() != code
    return words.tobytes()


def plant_and_find(model, node, flags, tmp_path, monkeypatch, capsys):
    """Acts as a driver that gets one kernel wrong, in whichever bundle it meets that code."""
    assert verify(model, *flags)["first_fault"] is None
    assert command("compile", model, "-o", tmp_path / "m.mcb", *flags).returncode == 0
    [program] = json.loads(command("inspect", tmp_path / "m.mcb", "--json").stdout)["programs"]
    kernel = next(
        d["kernel"] for d in program["dispatches"] if node in d["nodes"] and d["workgroups"]
    )
    first_use = next(d for d in program["dispatches"] if d["kernel"] == kernel)
    code = find_kernel(tmp_path / "m.mcb", program["kernels"][kernel]["hash"])
    run_program = modelc._compile.run_program

    def run_and_break(arguments, folder, **options):
        output = run_program(arguments, folder, **options)
        if arguments[0] == "compile":
            bundle = Path(arguments[2])
            bundle.write_bytes(seal(bundle.read_bytes().replace(code, break_kernel(code))))
        return output

    monkeypatch.setattr(modelc._compile, "run_program", run_and_break)
    options = {"--json": [""], "--export": [str(tmp_path / "case")]}
    for name, value in (flag.split("=", 1) for flag in flags):
        options.setdefault(name, []).append(value)
    assert modelc._verify.main(json.dumps({"model": str(model), "options": options})) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["first_fault"]["node"] in first_use["nodes"]
    assert report["unchanged_kernels"] == report["kernels"]
    elsewhere = subprocess.run(
        shlex.split(report["commands"][1]), cwd=tmp_path / "case", capture_output=True, text=True
    )
    assert f"'{report['first_fault']['value']}' is the first output that" in elsewhere.stderr
    assert command("check", tmp_path / "case").returncode == 1
    [case] = json.loads((tmp_path / "case/report.json").read_text())["cases"]
    assert (case["status"], case["first_mismatch"]["name"]) == (
        "wrong",
        report["first_fault"]["value"],
    )


def test_a_fault_in_resnet50(tmp_path, monkeypatch, capsys):
    model = architectures.resnet50()
    onnx.save(model, tmp_path / "resnet50.onnx")
    node = [node.name for node in model.graph.node if node.op_type == "Conv"][27]
    plant_and_find(
        tmp_path / "resnet50.onnx", node, ["--target=native"], tmp_path, monkeypatch, capsys
    )


def test_a_fault_in_minilm(tmp_path, monkeypatch, capsys):
    flags = ["--target=native", "--dim=batch_size=1..2", "--dim=sequence_length=1..24"]
    node = "/encoder/layer.0/intermediate/dense/MatMul"
    plant_and_find(minilm(), node, flags, tmp_path, monkeypatch, capsys)


def test_a_nan_is_traced_inside_a_fused_kernel(tmp_path):
    model = save(
        "(float[4] x) => (y) { a = Abs(x) b = Sub(a, k) c = Log(b) y = Exp(c) }",
        tmp_path,
        k=np.float32(1),
    )
    np.save(tmp_path / "x.npy", np.float32([2, 3, 0.5, 4]))
    done = command("verify", model, "--input", f"x={tmp_path}/x.npy")
    assert done.returncode == 1
    assert "node 'c' (Log) is the first that turns NaN at [2], as in the reference" in done.stderr
    np.save(tmp_path / "x.npy", np.float32([2, 3, 5, 4]))
    assert "passed" in command("verify", model, "--input", tmp_path / "x.npy").stdout


def test_rounded_weights_depart_at_their_node(tmp_path):
    text = "(float[n, 256] x) => (y) { a = Softmax(x) b = MatMul(a, w) y = Softmax(b) }"
    model = save(text, tmp_path, w=9 * floats(256, 256))
    assert verify(model, "--weights=int4")["passed"]
    assert verify(model, "--weights=int4", "--tolerance=1e-4")["first_fault"]["node"] == "b"


def test_a_small_fault_in_an_int4_kernel(tmp_path, monkeypatch, capsys):
    """The bias changes its sign, which moves the output far less than rounding the weights does."""
    text = "(float[4, 256] x) => (y) { a = MatMul(x, w) y = Add(a, b) }"
    model = save(text, tmp_path, w=floats(256, 64), b=floats(64) / 20)
    rounding = verify(model, "--weights=int4")["rounding"]
    assert 0.06 < rounding["loss"] < 0.1
    plant_and_find(model, "y", ["--weights=int4"], tmp_path, monkeypatch, capsys)


def test_a_model_that_int4_ruins_fails(tmp_path):
    # In each block, a weight that meets a zero leaves the others no precision.
    w, x = floats(64, 64), floats(1, 64)
    w[::32], x[:, ::32] = 30, 0
    np.save(tmp_path / "x.npy", x)
    model = save("(float[1, 64] x) => (y) { y = MatMul(x, w) }", tmp_path, w=w)
    done = command("verify", model, "--weights=int4", "--input", tmp_path / "x.npy")
    assert done.returncode == 1
    assert re.search(r"error: .* rounding the weights moves 'y' by", done.stderr)


def test_keep_leaves_out_what_neither_engine_can_run(tmp_path):
    text = "(float[4] x, float[4] z) => (y) { a = Exp(x) b = Sqrt(a) y = com.microsoft.None(b, z) }"
    report = verify(save(text, tmp_path), "--keep=b")
    assert report["passed"]
    assert [[x["name"] for x in report["inputs"]], report["outputs"][0]["value"]] == [["x"], "b"]


def test_state_is_compared_over_several_runs(tmp_path):
    text = """(float[n, 3] x, float[n, 3] old) => (y, new) {
        new = Add(old, x) rest = Sub(k, new) y = Sqrt(rest) }"""
    model = save(text, tmp_path, k=np.float32(2.5))
    flags = ["--state=old=new", f"--input={tmp_path}/x.npy", f"--export={tmp_path}/case"]
    np.save(tmp_path / "x.npy", np.full((2, 3), 0.5, np.float32))
    report = verify(model, *flags)
    assert (report["passed"], report["runs"]) == (True, 3)
    assert_close(np.load(tmp_path / "case/expected.3.npz")["y"], np.ones((2, 3)).tolist())
    assert command("check", tmp_path / "case").returncode == 0
    np.save(tmp_path / "x.npy", np.ones((2, 3), np.float32))
    fault = verify(model, *flags)["first_fault"]
    assert (fault["node"], fault["problem"][-8:]) == ("y", "in run 3")


def test_a_mask_grows_with_a_cache(tmp_path):
    text = """(float[1, n] x, float[1, past] past_k, float[1, all] mask) => (y, present_k) {
        present_k = Concat<axis = 1>(past_k, x) y = Mul(present_k, mask) }"""
    report = verify(save(text, tmp_path), "--state=past_*=present_*", "--export", tmp_path)
    assert (report["passed"], report["runs"]) == (True, 3)
    assert np.load(tmp_path / "expected.3.npz")["y"].shape == (1, 192)


@pytest.mark.parametrize(
    ("declared", "image", "region"),
    [
        ("float[n, 3, 6, 8]", "rgba8,order=bgr,mean=1:2:3,scale=1/58", None),
        ("uint8[1, 6, 8, 3]", "bgra8,fill=9", [8.3, 4.1, 70, 50, 31, 1, 1]),
        ("float[6, 8]", "rgba16f", [0, 0, 0, 0, 90, 0, 1]),
        ("float[1, 3, 6, 8]", "nv21,matrix=bt709,range=limited,fill=50", [-9, 3, 60, 40, 0, 0, 0]),
        ("float[1, 1, 6, 8]", "i420", None),
    ],
)
def test_images(declared, image, region, tmp_path):
    model = save(f"({declared} x) => (y, z) {{ y = Cast<to = 1>(x) z = Identity(y) }}", tmp_path)
    np.save(tmp_path / "region.npy", np.float32(region or 0))
    flags = [f"--input=x.region={tmp_path}/region.npy"] * bool(region)
    report = verify(model, f"--image=x={image}", "--image=z=bgra8,scale=1/2,mean=5", *flags)
    assert report["passed"], report


def test_a_download_cache_of_links(tmp_path):
    """As in Hugging Face's, the model and its weights are links into a folder of blobs."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    for each in (blobs, snapshot):
        each.mkdir(parents=True)
    model = parse("(float[600] x) => (y) { y = Mul(x, w) }", w=floats(600))
    onnx.save(model, snapshot / "M.ONNX", save_as_external_data=True, location="M.ONNX_data")
    for number, path in enumerate(sorted(snapshot.iterdir())):
        path.rename(blobs / str(number))
        path.symlink_to(f"../../../blobs/{number}")
    assert verify(snapshot / "M.ONNX")["passed"]


def test_a_prototxt_from_windows(tmp_path):
    text = """input: "x"
        input_shape { dim: 1 dim: 4 }  # A comment ends with its line.
        layer { name: "r" type: "ReLU" bottom: "x" top: "y" }"""
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "NET.PROTOTXT").write_text(text, encoding, newline="\r\n")
        assert verify(tmp_path / "NET.PROTOTXT")["passed"]


def test_constants_and_external_data(tmp_path):
    model = parse(
        "(float[6, 600] x, int64[2] s) => (y) { a = Mul(x, w) y = Reshape(a, s) }", w=floats(600)
    )
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    np.save(tmp_path / "s.npy", [3, -1])
    assert verify(tmp_path / "m.onnx", f"--const=s={tmp_path}/s.npy")["passed"]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("onnx/yunet_dynamic.onnx", "ONNX Runtime"),
        ("tflite/face_detection.tflite", "LiteRT"),
        ("tflite/keywords_int8.tflite", "LiteRT"),
        ("caffe/mtcnn_det2.prototxt", "OpenCV"),
        ("caffe/ultraface_rfb.prototxt", "OpenCV"),
    ],
)
@pytest.mark.sampled(3)
def test_each_format(name, reference, tmp_path):
    model = pretrained(name)
    flags = [f"--caffemodel={model.with_suffix('.caffemodel')}"] * (reference == "OpenCV")
    report = verify(model, "--target=native", "--export", tmp_path, *flags)
    assert (report["reference"], report["first_fault"]) == (reference, None)
    assert report["passed"]
    assert report["inner_values"] >= (1 if "int8" in name else 5)
    for line in report["commands"]:
        subprocess.run(shlex.split(line), cwd=tmp_path, capture_output=True, check=True)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--tolerance=much"], 2, "--tolerance takes a number"),
        (["--dim=n"], 2, "--dim takes NAME=N"),
        (["--input=x=absent.npy"], 1, "absent.npy: cannot read"),
        (["--input=z=x.npy"], 1, "model.onnx has no input 'z'"),
        (["--input=x=x.npy"], 1, "model.onnx takes [n]"),
        (["--device=no-such-gpu"], 1, "no-such-gpu"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, flags, status, message):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", floats(2, 2))
    done = command("verify", save("(float[n] x) => (y) { y = Neg(x) }", tmp_path), "--json", *flags)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
