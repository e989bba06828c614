"""Follows the manual as a new user would: outside the checkout, with the system's Vulkan driver."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dev.paths import ROOT

# In order: a page may use the files that an earlier one wrote.
PAGES = [
    "README.md",
    "docs/guide/pytorch-to-c.md",
    "docs/guide/verifying.md",
    "docs/guide/profiling.md",
    "docs/reference/commands.md",
    "docs/front-ends/sparse.md",
    "docs/front-ends/nengo.md",
    "docs/front-ends/bindsnet.md",
    "docs/front-ends/dsstne.md",
]
SYSTEM_DRIVERS = Path("/usr/share/vulkan/icd.d")
DIGITS = f"""
import modelc, numpy
bundle = modelc.compile({str(ROOT / "samples/digits/digits.onnx")!r}, target="native")
outputs = modelc.Session(bundle).run({{"pictures": numpy.zeros((2, 1, 16, 16), "f")}})
print(outputs.popitem()[1].shape)
"""

pytestmark = pytest.mark.skipif(
    not SYSTEM_DRIVERS.exists() or not shutil.which("cmake", path=os.defpath),
    reason="needs the system's Vulkan driver and CMake",
)


def call(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, timeout=3000, **settings)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


def make_environment(folder, *flags):
    """The variables of a user who has activated a new virtual environment."""
    toolchain = ("PYTHON", "LD_LIBRARY_PATH", "VK_", "MODELC_VERIFY", "MODELC_POISON")
    env = {name: value for name, value in os.environ.items() if not name.startswith(toolchain)}
    call(sys.executable, "-m", "venv", *flags, folder / "venv", env=env)
    return {
        **env,
        "PATH": f"{folder}/venv/bin:{os.defpath}",
        "MODELC_BUNDLE_CACHE": f"{folder}/cache",
    }


@pytest.fixture(scope="module")
def wheel():
    return Path(call("./dev", "wheel", cwd=ROOT).splitlines()[-1])


def prepare_dsstne(folder, env):
    """Gives the sample's files the names that DSSTNE's own example has."""
    call("python", ROOT / "samples/recommend/recommend.py", ".", cwd=folder, env=env)
    names = {"gl.nc": "films.nc", "ratings": "viewers.txt"}
    for name in ("gl.nc", "ratings", "features_input", "features_output"):
        shutil.copy(folder / names.get(name, "films.index"), folder / name)


def test_every_block_runs(wheel, tmp_path):
    # PyTorch and the simulators are this environment's, which saves gigabytes.
    env, printed = make_environment(tmp_path, "--system-site-packages"), ""
    (tmp_path / "dist").mkdir()
    shutil.copy(wheel, tmp_path / "dist")
    for page in PAGES:
        if "dsstne" in page:
            prepare_dsstne(tmp_path, env)
        for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text()):
            if language in ("c", "cmake"):
                (tmp_path / code.split()[1]).write_text(code)
            elif language != "text":
                code = code.removeprefix("./dev wheel\n")
                program = {"sh": ["bash", "-eo", "pipefail"], "python": ["python"]}[language]
                printed += call(*program, "-c", code, cwd=tmp_path, env=env)
    assert "Egyptian cat" in printed.splitlines()
    assert "[[101.0, 202.0], [10.0, 20.0]]" in printed
    for expected in ("passed, within", "(3, 10)", "first score: ", "(20, 10)", "(1000, 1)"):
        assert expected in printed
    assert json.loads((tmp_path / "case/report.json").read_text())["passed"]
    for name in ("model.html", "trace.json", "out/scores.npy", "recs", "gl.mcb"):
        assert (tmp_path / name).stat().st_size > 0
    backend = "from importlib.metadata import entry_points as e\n"
    backend += "print(e(group='nengo.backends')['modelc'].load())"
    assert "modelc.nengo" in call("python", "-c", backend, cwd=tmp_path, env=env)


def check_installed(folder):
    """With no variable at all, so with neither HOME nor PATH."""
    programs = folder / "venv" / "bin"
    assert call(programs / "python", "-c", DIGITS, cwd=folder, env={}) == "(2, 10)\n"
    model = ROOT / "samples/digits/digits.onnx"
    call(programs / "modelc", "compile", model, "-o", "digits.mcb", cwd=folder, env={})
    assert "latency" in call(
        programs / "modelc-run", "bench", "digits.mcb", "--runs=1", cwd=folder, env={}
    )


def test_the_wheel_stands_alone(wheel, tmp_path):
    assert wheel.stat().st_size < 100e6
    assert "manylinux" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert "modelc/share/modelc/licenses/mlir/mlir/LICENSE.TXT" in archive.namelist()
    call("pip", "install", wheel, env=make_environment(tmp_path))
    check_installed(tmp_path)
    done = subprocess.run(
        [tmp_path / "venv/bin/modelc", "verify", ROOT / "samples/digits/digits.onnx"],
        env={},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "pip install 'modelc[onnx]'" in done.stderr


@pytest.mark.skipif(os.environ.get("MODELC_TEST_ALL") != "1", reason="slow; set MODELC_TEST_ALL=1")
def test_install_from_a_git_url(tmp_path):
    call("pip", "install", f"git+file://{ROOT}", env=make_environment(tmp_path))
    check_installed(tmp_path)
