"""No command harms a file that it reads, or dies of a write that fails."""

import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from dev.paths import ROOT
from harness import command, floats, parse


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    text = """(float[600] x, bool c) => (y, z) { y = Mul(x, used)
        z = If(c) <then_branch = a () => (p) { p = Add(x, spare) },
                   else_branch = b () => (q) { q = Neg(x) }> }"""
    model = parse(text, used=floats(600), spare=floats(600, seed=1))
    branch = model.graph.node[1].attribute[0].g
    branch.initializer.append(model.graph.initializer.pop())
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    np.save(folder / "y.npy", floats(600))
    np.savez(folder / "inputs.npz", x=floats(600))
    shutil.copy(ROOT / "test/compatibility/v1/model.tuning", folder / "tuning")
    (folder / "profile").write_text(command("devices", "--profile").stdout)
    command("compile", "m.onnx", "-o", "m.mcb", "--keep=y", cwd=folder)
    times = command("bench", "m.mcb", "--profile", "--json", "--runs=1", cwd=folder)
    (folder / "times").write_text(times.stdout)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "files"))
    Path("link").symlink_to("used")
    Path("case").mkdir()
    Path("case/nodes.mcb").symlink_to("../spare")
    Path("trial-0.npy").hardlink_to("y.npy")


def read_all():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "compile m.onnx -o ./m.onnx",
        "compile m.onnx -o used",
        "compile m.onnx -o link --emit graph",
        "compile m.onnx -o spare --keep y",
        "compile m.onnx -o profile --target portable --target mali@profile",
        "compile m.onnx -o tuning --tuning tuning",
        "compile m.onnx -o trial-0.npy --const x=y.npy",
        "compile m.onnx -o inputs.npz --keep y --self-check-data inputs.npz",
        "compile m.onnx -o inputs.npz --keep y --precision auto --samples inputs.npz",
        "tune m.onnx -o used",
        "tune m.onnx -o y.npy --input x=y.npy",
        "tune m.onnx -o new --input x=y.npy --export .",
        "verify m.onnx --keep y --input inputs.npz --export .",
        "verify m.onnx --keep y --export case",
        "run m.mcb --input x=y.npy --output-dir .",
        "bench m.mcb --trace m.mcb",
        "bench m.mcb --input inputs.npz --trace inputs.npz",
        "inspect m.mcb --html m.mcb",
        "inspect m.mcb --html times --profile times",
    ],
)
def test_an_output_never_replaces_a_source(line):
    before = read_all()
    done = command(*line.split())
    assert (done.returncode, "that the command reads" in done.stderr) == (1, True), done.stderr
    assert read_all() == before


def assert_stopped_by_limit(line, size):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    before = read_all()
    env = {**os.environ, "MESA_SHADER_CACHE_DISABLE": "true", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(line.split(), preexec_fn=limit, env=env, capture_output=True, text=True)
    assert (done.returncode, "File too large" in done.stderr) == (1, True), done.stderr
    assert read_all() == before


@pytest.mark.parametrize(
    "line",
    [
        "modelc compile m.onnx -o m.mcb",
        "modelc tune m.onnx -o new --export trials",
        "modelc verify m.onnx",
        "modelc-run inspect m.mcb --html times",
    ],
)
def test_a_limit_on_file_size_is_an_error(line):
    assert_stopped_by_limit(line, 100)


@pytest.mark.parametrize(
    "line",
    [
        "modelc-run run wide.mcb --input x=y.npy --output-dir case",
        "modelc verify wide.onnx --export case",
        "modelc compile wide.onnx -o wide.mcb --self-check",
    ],
)
def test_a_limit_that_only_the_outputs_exceed(line):
    """lavapipe meets it first, since its memory is a file."""
    text = "(float[600] x) => (y) { y = Expand(x, shape) }"
    onnx.save(parse(text, shape=np.int64([600, 600])), "wide.onnx")
    command("compile", "wide.onnx", "-o", "wide.mcb")
    Path("case/nodes.mcb").unlink()
    assert_stopped_by_limit(line, 1 << 20)


@pytest.mark.parametrize(
    "line",
    [
        "modelc --help",
        "modelc compile m.onnx --emit graph",
        "modelc verify m.onnx --keep y --json",
        "modelc-run run m.mcb --input inputs.npz",
        "modelc-run inspect m.mcb",
        "modelc-run devices --json",
    ],
)
def test_a_closed_pipe_is_an_error(line):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(line.split(), stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: cannot write")
