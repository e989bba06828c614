"""What a command line's users expect: help, suggestions, progress, Ctrl-C, and their own files."""

import os
import pty
import re
import signal
import subprocess

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import architectures
import modelc
from harness import assert_close, build, command, floats, parse


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    onnx.save(parse("(float[batch, 2] pixels) => (scores) { scores = Neg(pixels) }"), "m.onnx")


@pytest.mark.parametrize(
    "name", ["compile", "verify", "tune", "run", "bench", "inspect", "devices"]
)
def test_help_has_examples_of_real_options(name):
    options, examples = command(name, "--help").stdout.split("examples:\n")
    assert f"  modelc {name}" in examples
    assert all(flag in options for flag in re.findall(r" (-[-\w]+)", examples))


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("compiel m.onnx", "compile"),
        ("compile m.onnx -o m.mcb --precison fp16", "--precision"),
        ("compile m.onnx -o m.mcb --target nvidai", "nvidia"),
        ("compile m.onnx -o m.mcb --dim bacth=1", "batch"),
        ("compile m.onnx -o m.mcb --shape pixel=1x2", "pixels"),
        ("compile m.onnx -o m.mcb --keep score", "scores"),
        ("run m.mcb --input pixles=x.npy", "pixels"),
        ("run m.mcb --output out", "--output-dir"),
        ("run m.mcb --colour", None),
    ],
)
def test_suggestions(line, meant):
    modelc.compile("m.onnx").save("m.mcb")
    np.save("x.npy", floats(1, 2))
    assert re.findall(r"did you mean '(.*)'\?", command(*line.split()).stderr) == [meant] * bool(
        meant
    )


@pytest.mark.parametrize(
    ("line", "progress"),
    [
        ("compile big.onnx -o m.mcb --self-check", b"packing weights"),
        ("verify big.onnx", b"running the model"),
        ("bench m.mcb --runs 100000000", b"timing"),
    ],
)
def test_progress_on_a_terminal_and_a_clean_interrupt(line, progress, tmp_path):
    onnx.save(architectures.mobilenetv2(), "big.onnx")
    modelc.compile("m.onnx").save("m.mcb")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    reader, terminal = pty.openpty()
    with subprocess.Popen(
        ["modelc", *line.split()], stderr=terminal, start_new_session=True
    ) as child:
        os.close(terminal)
        shown = b""
        while progress not in shown:
            shown += os.read(reader, 4096)
        os.killpg(child.pid, signal.SIGINT)
    os.close(reader)
    assert child.returncode == 130
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def echo(dtype, shape, *inputs):
    """What a model gets from these values of --input."""
    model = build([helper.make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])
    modelc.compile(model).save("echo.mcb")
    done = command("run", "echo.mcb", "--output-dir=.", *(f"--input={text}" for text in inputs))
    return np.load("y.npy") if done.returncode == 0 else done.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    x = floats(2, 3)
    save("one.npz", x=np.asfortranarray(x).astype(">f4"))
    save("two.npz", other=-x, x=x)
    for text in ("one.npz", "x=one.npz", "x=two.npz"):
        assert_close(echo("f4", [2, 3], text), x, tolerance=0)
    assert "no input 'other'" in echo("f4", [2, 3], "two.npz")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8", "u8", "?"])
def test_tensor_protos(dtype, tmp_path):
    x = np.array([[-3, 0, 100]]).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    for proto in (numpy_helper.from_array(x), helper.make_tensor("x", kind, x.shape, x.ravel())):
        (tmp_path / "x.pb").write_bytes(proto.SerializeToString())
        assert_close(echo(dtype, [1, 3], "x.pb"), x, tolerance=0)


def draw(height, width):
    y, x = np.mgrid[:height, :width]
    return np.dstack([255 * x / width, 255 * y / height, 0 * x + 40]).astype(np.uint8)


@pytest.mark.parametrize("name", ["p.png", "p.jpg"])
def test_pictures(name):
    cv2.imwrite(name, draw(24, 32))
    rgb = cv2.imread(name)[..., ::-1]
    planes = np.float32(rgb.transpose(2, 0, 1)[None] / 255)
    assert_close(echo("f4", ["n", 3, "h", "w"], name), planes)
    assert_close(echo("f2", [3, 24, 32], name), np.float16(planes[0]), tolerance=1e-3)
    assert_close(echo("u1", [1, 24, 32, 3], f"x={name}"), rgb[None])
    assert_close(echo("i1", [24, 32, 3], name), np.int8(rgb - 128.0))
    grey = cv2.resize(
        np.float32(rgb @ [0.299, 0.587, 0.114] / 255), (8, 6), interpolation=cv2.INTER_AREA
    )
    assert_close(echo("f4", [1, 1, 6, 8], name), grey[None, None], tolerance=3e-2)
    assert "is not one picture" in echo("f4", [7], name)


def test_damaged_files_are_refused(tmp_path):
    modelc.compile(parse("(float[1, 3, 8, 8] x) => (y) { y = Neg(x) }")).save("m.mcb")
    cv2.imwrite("x.png", draw(8, 8))
    cv2.imwrite("x.jpg", draw(8, 8))
    np.savez_compressed("x.npz", x=floats(1, 3, 8, 8))
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(floats(1, 3, 8, 8)).SerializeToString())
    for path in tmp_path.glob("x.*"):
        whole = path.read_bytes()
        for length in (0, 5, len(whole) // 2, len(whole) - 20):
            path.write_bytes(whole[:length])
            done = command("run", "m.mcb", "--input", f"x={path.name}")
            assert done.returncode == 1
            assert done.stderr.startswith(f"error: {path.name}: ")
