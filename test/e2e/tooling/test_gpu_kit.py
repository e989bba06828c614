"""The machinery of ./dev gpu-kit: files without their weights, deadlines, and skips."""

import os
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import modelc
from bench.kit import baseline, hollow, launch, peers
from bench.kit.hollow import Seeded, hollow_out, restore
from bench.kit.stage import OutOfTime, Stage
from bench.programs import BenchError


def test_seeded_values_are_pinned():
    """A kit is written with one NumPy, and restored with another."""
    assert Seeded("w", (3,), 1).make().tolist() == [
        -1.6394435167312622,
        -1.1522514820098877,
        0.4653617739677429,
    ]
    values = Seeded("w", (300, 300), 0.02).make()
    assert (values.mean(), values.std()) == pytest.approx((0, 0.02), abs=2e-4)


def test_a_hollow_archive_restores_every_byte(tmp_path):
    matrix, halves = Seeded("a", (301, 200), 0.5), Seeded("b", (7, 11, 130), 1, "float16")
    start = matrix.make().tobytes()[:100]
    contents = {
        "model": b"head" + matrix.make().tobytes() + b"x" + matrix.make().T.tobytes() + start,
        "inner/model": halves.make().tobytes(),
        "empty": b"",
    }
    (tmp_path / "given/inner").mkdir(parents=True)
    for name, content in contents.items():
        (tmp_path / "given" / name).write_bytes(content)
    hollow_out(tmp_path / "given", [matrix, halves], tmp_path / "model.zip")
    assert (tmp_path / "model.zip").stat().st_size < 1000
    restore(tmp_path / "model.zip", tmp_path / "restored")
    assert {name: (tmp_path / "restored" / name).read_bytes() for name in contents} == contents


def test_other_weights_are_refused(tmp_path, monkeypatch):
    (tmp_path / "given").mkdir()
    matrix = Seeded("a", (40, 40), 1)
    matrix.make().tofile(tmp_path / "given/model")
    hollow_out(tmp_path / "given", [matrix], tmp_path / "model.zip")
    monkeypatch.setattr(Seeded, "make", lambda self: np.ones(self.shape, np.float32))
    with pytest.raises(BenchError, match="did not come back"):
        restore(tmp_path / "model.zip", tmp_path / "restored")
    monkeypatch.setattr(hollow, "_MOST_KEPT_BYTES", 1000)
    with pytest.raises(BenchError, match="not the seeded ones"):
        hollow_out(tmp_path / "given", [matrix], tmp_path / "model.zip")


def write_wheel(path, files):
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o755 if "/bin/" in name else 0o644) << 16
            wheel.writestr(member, content)
    return path


def test_the_baseline_unpacks_whole_from_the_files_that_differ(tmp_path):
    shared = {"modelc/lib/shared.so": "same" * 100, "modelc/bin/run": "same"}
    old = {**shared, "modelc/bin/modelc": "old", "modelc/gone.py": "gone"}
    new = {**shared, "modelc/bin/modelc": "new", "modelc/added.py": "added"}
    kit, work = tmp_path / "kit", tmp_path / "work"
    kit.mkdir()
    wheels = write_wheel(tmp_path / "old.whl", old), write_wheel(kit / "new.whl", new)
    baseline.pack(*wheels, kit / "baseline.tar.xz")
    with tarfile.open(kit / "baseline.tar.xz") as packed:
        assert sum(member.size for member in packed) == len("old" + "gone")
    with tarfile.open(kit / "vulkan.tar.xz", "w:xz") as packed:
        packed.add(kit, "spare", recursive=False)
    launch._install(kit, work)
    for folder, files in [(work / "baseline", old), (work / "site", new)]:
        found = filter(Path.is_file, folder.rglob("*"))
        assert {str(file.relative_to(folder)): file.read_text() for file in found} == files
        assert all(os.access(file, os.X_OK) for file in folder.glob("modelc/bin/*"))


def test_a_peer_is_cut_down_and_yields_to_the_machines_own(tmp_path, monkeypatch):
    kept = ["scipy/__init__.py", "scipy/sparse/_csr.py", "scipy.libs/blas.so"]
    files = dict.fromkeys([*kept, "scipy/stats/_fit.py", "scipy/sparse/tests/test.py"], "x")
    peers.pack("scipy", write_wheel(tmp_path / "scipy.whl", files), tmp_path)
    launch._unpack(tmp_path / "scipy.tar.xz", tmp_path)
    folder = tmp_path / "peers/scipy"
    assert {str(x.relative_to(folder)) for x in folder.rglob("*") if x.is_file()} == set(kept)
    monkeypatch.delitem(sys.modules, "scipy", raising=False)
    monkeypatch.setattr(sys, "path", [])
    assert peers.find_lacking(tmp_path) == {"scipy": folder}
    sys.path.append(str(folder))
    assert peers.find_lacking(tmp_path) == {}


def test_a_baseline_must_be_a_commit():
    with pytest.raises(BenchError, match="'--all' is not a commit"):
        baseline.find_commit("--all")


def test_the_deadline_ends_a_command_and_its_children(tmp_path):
    gpu = {"kind": "discrete GPU"}
    stage = Stage(tmp_path, tmp_path, tmp_path, time.time() + 1, gpu, [], [], "native")
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        script = "import os, time; pipe = open('pipe', 'w'); os.fork(); time.sleep(3600)"
        with pytest.raises(OutOfTime):
            stage.call([sys.executable, "-c", script], cwd=tmp_path)
        # The pipe ends once no process holds it.
        os.set_blocking(pipe.fileno(), True)
        assert pipe.read() == b""
    with pytest.raises(OutOfTime):
        stage.call([sys.executable, "-c", ""])


SUITE = """
import subprocess, modelc
def test_tool(): subprocess.run(["a-tool-that-is-missing"])
def test_subgroups():
    raise modelc.Error("target 'cpu' needs 8 lanes in a subgroup, but the device has 32")
def test_file(): open("a-file-that-is-missing")
def test_own_module(): import modelc.missing
def test_refusal():
    raise modelc.Error("target 'nvidia' needs 32 lanes in a subgroup, but the device has 8")
"""


def test_only_what_needs_the_toolchain_skips(tmp_path):
    (tmp_path / "test_some.py").write_text(SUITE)
    (tmp_path / "test_module.py").write_text("import cv2.missing")
    command = [sys.executable, "-m", "pytest", "-p", "without_toolchain", "--junitxml=report.xml"]
    suite = Path(__file__).parents[1]
    path = [suite / "support", suite.parents[1] / "tools", Path(modelc.__file__).parents[1]]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))}
    subprocess.run(command, cwd=tmp_path, env=env, check=False)
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert {case.get("name"): case[0].tag for case in cases} == {
        "test_module": "skipped",
        "test_tool": "skipped",
        "test_subgroups": "skipped",
        "test_file": "failure",
        "test_own_module": "failure",
        "test_refusal": "failure",
    }
