"""Drivers that have faults, emulate a feature, crash or fill up. The rough device poses as each."""

import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import modelc
from harness import command, floats, parse, single
from rough_device import on_rough_device

# Vendor, device, driver and version.
AMD_ON_MACOS = "0x1002,0x73BF,14,1"
AMD_RDNA2_ON_WINDOWS = "0x1002,0x73BF,1,1"
SPIRV_INT64 = "11"

OPEN_SESSION = """
import modelc, sys
print(modelc.Session(modelc.load("model.mcb"), cache="model.cache").reason)
"""


def posing_as(identity):
    return on_rough_device("", MODELC_ROUGH_IDENTITY=identity)


def open_session(folder, env):
    call = [sys.executable, "-c", OPEN_SESSION]
    env = {**os.environ, **env}
    return subprocess.run(call, env=env, cwd=folder, capture_output=True, text=True, timeout=120)


def test_a_faulty_feature_is_listed_and_never_used(tmp_path):
    env = posing_as(AMD_ON_MACOS)
    assert "MoltenVK gets them wrong" in command("devices", env=env).stdout
    (device,) = json.loads(command("devices", "--json", env=env).stdout)["devices"]
    assert device["driver"].endswith("pretend (0x1)")
    assert device["quirks"][0].startswith("no subgroup_arithmetic")
    assert "subgroup_arithmetic" not in device["profile"]["features"]

    model, _ = single("Softmax", floats(4, 4000))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    emit = ["compile", "model.onnx", "--target=native", "--emit=spirv"]
    assert "NonUniformArith" not in command(*emit, env=env, cwd=tmp_path).stdout
    sound = posing_as(AMD_RDNA2_ON_WINDOWS)
    assert "NonUniformArith" in command(*emit, env=sound, cwd=tmp_path).stdout

    targets = ["--target=native", "--target=portable"]
    command("compile", "model.onnx", "-o", "model.mcb", *targets, env=sound, cwd=tmp_path)
    assert "subgroup_arithmetic, which is not safe" in open_session(tmp_path, env).stdout


def test_an_emulated_feature_is_a_last_resort(tmp_path):
    emulating, accelerating = posing_as(AMD_RDNA2_ON_WINDOWS), on_rough_device("nvidia")
    slow = {"integer_dot_product", "cooperative_matrix"}
    profile = json.loads(command("devices", "--profile", env=emulating).stdout)
    assert not slow & set(profile["features"])
    assert "matrices" not in profile
    (tmp_path / "fast.json").write_text(command("devices", "--profile", env=accelerating).stdout)
    assert slow <= set(json.loads((tmp_path / "fast.json").read_text())["features"])

    model, _ = single("MatMulInteger", np.ones((9, 64), "i1"), np.ones((64, 8), "i1"), constant=[1])
    fast = str(tmp_path / "fast.json")
    modelc.compile(model, target=[fast, "portable"]).save(tmp_path / "model.mcb")
    assert "which the device does not accelerate" in open_session(tmp_path, emulating).stdout
    assert open_session(tmp_path, accelerating).stdout == "\n"
    modelc.compile(model, target=fast).save(tmp_path / "model.mcb")
    assert open_session(tmp_path, emulating).stdout == "\n"


def test_a_program_that_crashed_the_driver_is_skipped(tmp_path):
    env = on_rough_device("", MODELC_ROUGH_CRASH_ON=SPIRV_INT64)
    (tmp_path / "cpu.json").write_text(command("devices", "--profile", env=env).stdout)
    targets = [str(tmp_path / "cpu.json"), "portable"]
    modelc.compile(single("Relu", floats(9))[0], target=targets).save(tmp_path / "model.mcb")
    assert open_session(tmp_path, env).returncode == -signal.SIGKILL
    for _ in range(2):
        assert "an earlier process crashed" in open_session(tmp_path, env).stdout


@pytest.mark.parametrize(
    ("video_bytes", "least", "most"),
    [(8 << 20, 0, 0), (3 << 19, 1 << 20, 3 << 19), (1 << 16, 2 << 20, 3 << 20)],
    ids=["roomy", "arena", "arena and weights"],
)
def test_a_spill_to_system_memory_is_reported(video_bytes, least, most, tmp_path):
    text = "(float[128, 8] x) => (y) { h = MatMul(x, a) g = Relu(h) y = MatMul(g, b) }"
    model = parse(text, a=floats(8, 2048), b=floats(2048, 120))
    modelc.compile(model).save(tmp_path / "model.mcb")
    env = on_rough_device("memory", MODELC_ROUGH_VIDEO_BYTES=str(video_bytes))
    for done in (
        open_session(tmp_path, env),
        command("bench", "model.mcb", "--runs=1", env=env, cwd=tmp_path),
    ):
        assert done.returncode == 0
        reported = re.search(r"(\d+) bytes of the model are in system memory", done.stderr)
        assert least <= (int(reported[1]) if reported else 0) <= most
