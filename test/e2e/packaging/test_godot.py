"""samples/godot in Debian's Godot. With MODELC_UPDATE_PICTURES=1 it renews the guide's picture."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import modelc
from bench.debian import Packages
from dev.paths import ROOT
from harness import parse, reference_session
from validation import SETTINGS

GODOT = Packages("godot", "sid", "amd64", ("godot",))
PICTURES = {"color": "rgba8,resize=none,scale=1/255", "outlined": "rgba8,scale=1/255"}


def call(*command, cwd, env=None):
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_demo_outlines_its_viewport(prefix, display, tmp_path):
    root, sample = GODOT.ensure(), shutil.copytree(ROOT / "samples/godot", tmp_path / "godot")
    libraries, project = root / "usr/lib/x86_64-linux-gnu", sample / "project"
    # Debian's unstable suite brings its own C library.
    search = f"{libraries}:{libraries}/pulseaudio"
    godot = [libraries / "ld-linux-x86-64.so.2", "--library-path", search, root / "usr/bin/godot"]
    env = {**os.environ, "DISPLAY": display, "HOME": str(tmp_path)}
    call(*godot, "--headless", "--dump-gdextension-interface", cwd=sample, env=env)
    call("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=sample)
    call("cmake", "--build", "build", cwd=sample)

    call(sys.executable, "outline.py", "outline.onnx", cwd=sample)
    sizes = {"height": (1, 240), "width": (1, 320)}
    modelc.compile(sample / "outline.onnx", images=PICTURES, dims=sizes, target="portable").save(
        project / "outline.mcb"
    )
    modelc.compile(parse("(float[n, 2] x) => (y) { y = Mul(x, x) }"), dims={"n": (1, 4)}).save(
        project / "square.mcb"
    )
    shutil.copy(Path(__file__).with_name("godot_check.gd"), project)
    call(*godot, "--headless", "--import", cwd=project, env=env)
    options = ["--audio-driver", "Dummy", "--rendering-driver", "vulkan"]
    output = call(*godot, *options, "--script", "godot_check.gd", cwd=project, env=env | SETTINGS)
    # Godot has an instance, and so has the session for arrays. The script provokes three errors.
    assert len(re.findall(r"Current Enables:.*SYNCHRONIZATION", output)) == 2, output
    assert len(re.findall(r"^Validation ", output, re.M)) == 2, output
    assert len(re.findall(r"ERROR|WARNING:", output)) == 3, output

    report = json.loads((project / "report.json").read_text())
    assert (report["y"], report["shape"]) == ([1, 4, 9, 0.25], [2, 2])
    wrong_type, wrong_size, empty, demo = report["errors"]
    assert "needs a PackedFloat32Array" in wrong_type
    assert "does not fill its shape" in wrong_size
    assert "the bundle is empty" in empty
    assert demo == ""

    reference = reference_session(sample / "outline.onnx")
    for width, height in [(75, 41), (320, 240)]:
        screen = np.fromfile(project / f"{width}.rgb", np.uint8).reshape(240, 640, 3)
        scene, outlined = screen[:height, :width], screen[:height, width : 2 * width]
        color = scene.transpose(2, 0, 1)[None] / np.float32(255)
        expected = reference.run(None, {"color": color})[0][0].transpose(1, 2, 0) * 255
        assert abs(outlined - expected.clip(0, 255)).max() < 0.51
    assert len(np.unique(scene.reshape(-1, 3), axis=0)) >= 9
    if os.environ.get("MODELC_UPDATE_PICTURES") == "1":
        shutil.copy(project / "godot.png", ROOT / "docs/guide")
