"""Each mistake at the command line gives status 1 and a message that names its cause."""

import numpy as np
import onnx
import pytest

from harness import command, floats, parse

MODEL = parse("(float[n, 64] x) => (y) { y = MatMul(x, w) }", w=floats(64, 64))
UNKNOWN = parse("(float[2] x) => (y) { [one] t = Frobnicate(x) [two] y = Defenestrate(t) }")


def assert_refused(result, *phrases):
    assert result.returncode == 1, result.stderr
    assert "error: " in result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds model.onnx, its bundle and a good input."""
    folder = tmp_path_factory.mktemp("good")
    onnx.save(MODEL, folder / "model.onnx")
    np.save(folder / "x.npy", floats(2, 64))
    assert command("compile", "model.onnx", "-o", "model.mcb", cwd=folder).returncode == 0
    assert command("run", "model.mcb", "--input", "x=x.npy", cwd=folder).returncode == 0
    return folder


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        pytest.param(None, ["No such file"], id="missing"),
        pytest.param(b"", ["is empty"], id="empty"),
        pytest.param(MODEL.SerializeToString()[:9000], ["truncated"], id="truncated"),
        pytest.param(MODEL.SerializeToString()[:2], ["truncated"], id="first-field-only"),
        pytest.param(b"version https://git-lfs.github.com/spec/v1\n", ["Git LFS"], id="pointer"),
        pytest.param(b"\n<!DOCTYPE html>\n<title>404</title>", ["HTML"], id="html"),
        pytest.param(b"PK\x03\x04" + bytes(60), ["PyTorch checkpoint"], id="checkpoint"),
        pytest.param(b"\x80\x02\x8a\x0a", ["PyTorch checkpoint"], id="old-checkpoint"),
        pytest.param(
            UNKNOWN.SerializeToString(),
            ["'one'", "Frobnicate", "'two'", "Defenestrate"],
            id="unknown-operators",
        ),
    ],
)
def test_a_bad_model_leaves_the_earlier_output_whole(content, phrases, tmp_path):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    (tmp_path / "out.mcb").write_bytes(b"earlier")
    before = sorted(tmp_path.iterdir())
    result = command("compile", "bad.onnx", "-o", "out.mcb", cwd=tmp_path)
    assert_refused(result, "bad.onnx", *phrases)
    assert (tmp_path / "out.mcb").read_bytes() == b"earlier"
    assert sorted(tmp_path.iterdir()) == before


def test_an_output_that_cannot_be_written(folder):
    result = command("compile", "model.onnx", "-o", "absent/out.mcb", cwd=folder)
    assert_refused(result, "absent/out.mcb", "No such file")


@pytest.mark.parametrize(
    ("name", "value", "phrases"),
    [
        pytest.param("z", floats(2, 64), ["'z'", "'x'"], id="name"),
        pytest.param("x", np.zeros((2, 64), np.int32), ["int32", "float32"], id="type"),
        pytest.param("x", floats(2, 63), ["[2, 63]", "[n, 64]"], id="shape"),
        pytest.param("x", floats(64), ["[64]", "[n, 64]"], id="rank"),
        pytest.param("x", floats(9, 64), ["n=9", "--dim n=1..9"], id="range"),
    ],
)
def test_a_wrong_input(name, value, phrases, folder, tmp_path):
    np.save(tmp_path / "in.npy", value)
    result = command("run", folder / "model.mcb", "--input", f"{name}=in.npy", cwd=tmp_path)
    assert_refused(result, *phrases)


def run_bundle(content, folder, tmp_path):
    (tmp_path / "bad.mcb").write_bytes(content)
    return command("run", tmp_path / "bad.mcb", "--input", "x=x.npy", cwd=folder)


@pytest.mark.parametrize("length", [10, 100, -16384, -1])
def test_a_truncated_bundle(length, folder, tmp_path):
    content = (folder / "model.mcb").read_bytes()[:length]
    assert_refused(run_bundle(content, folder, tmp_path), "bad.mcb", "truncated")


def test_a_flipped_byte_anywhere_in_a_bundle(folder, tmp_path):
    good = (folder / "model.mcb").read_bytes()
    kernel, weights = good.index(b"\x03\x02\x23\x07"), len(good) - 64 * 64 * 4
    for position in [*range(0, 72, 4), kernel, kernel + 99, weights - 1, weights, len(good) - 1]:
        content = bytearray(good)
        content[position] ^= 0x10
        result = run_bundle(content, folder, tmp_path)
        assert_refused(result, "bad.mcb")
        assert any(word in result.stderr for word in ["damaged", "not a", "version"]), position


@pytest.mark.parametrize(
    "arguments",
    [
        "run model.mcb --input x=x.npy",
        "bench model.mcb",
        "devices",
        "compile model.onnx -o native.mcb --target native",
    ],
)
def test_no_vulkan_device(arguments, folder):
    env = {"VK_DRIVER_FILES": str(folder / "absent.json")}
    assert_refused(command(*arguments.split(), env=env, cwd=folder), "no Vulkan device was found")
