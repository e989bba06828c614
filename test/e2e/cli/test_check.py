"""`modelc-run check`, in the build that a phone gets."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import command, parse

# A wheel has only the other build.
PROGRAM = shutil.which("modelc-run-standalone") or "modelc-run"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    onnx.save(parse("(float[2, 9] x) => (y) { a = Softmax(x) y = Log(a) }"), folder / "m.onnx")
    done = command("verify", "m.onnx", "--export=case", "--tolerance=0.02", cwd=folder)
    assert "modelc-run check case" in done.stdout
    return folder / "case"


@pytest.fixture
def add_case(exported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: Path(shutil.copytree(exported, Path("cases", name)))


def check(*arguments):
    done = subprocess.run([PROGRAM, "check", *arguments], capture_output=True, text=True)
    return done.returncode, done.stderr


def read_report(path="cases/report.json"):
    report = json.loads(Path(path).read_text())
    return report, {case["name"]: case for case in report["cases"]}


def scale_expected(case, factor):
    expected = {name: x * factor for name, x in np.load(case / "expected.npz").items()}
    np.savez(case / "expected.npz", **expected)


def test_the_report_of_one_case(add_case):
    scale_expected(add_case("one"), 1.01)
    assert check("cases/one", "-o", "report")[0] == 0
    report, cases = read_report("report")
    devices = json.loads(command("devices", "--json").stdout)["devices"]
    assert (report["passed"], report["device"] in devices) == (True, True)
    assert report["device"]["driver"]
    case = cases["."]
    assert (case["status"], case["target"], case["tolerance"]) == ("passed", "portable", 0.02)
    assert case["outputs"] == [
        {"name": "y", "run": 1, "agrees": True, "error": pytest.approx(1 / 101, rel=1e-3)}
    ]
    assert 0 < case["latency_ms"]["min"] <= case["latency_ms"]["p50"] <= case["latency_ms"]["max"]


def test_each_case_fails_alone(add_case):
    scale_expected(add_case("a wrong"), 2)
    (add_case("b/damaged") / "model.mcb").write_bytes(b"modelc")
    (add_case("b/incomplete") / "model.mcb").unlink()
    # Reading a pipe with no writer stands in for a driver that hangs.
    (inputs := add_case("c hangs") / "inputs.npz").unlink()
    os.mkfifo(inputs)
    (add_case("d of the first release") / "case.json").unlink()
    Path("cases/b/cycle").symlink_to("..")
    assert check("cases/", "--timeout=5")[0] == 1
    report, cases = read_report()
    assert not report["passed"]
    assert [case["status"] for case in cases.values()] == ["wrong", *["error"] * 3, "passed"]
    assert cases["a wrong"]["outputs"][0]["error"] == pytest.approx(0.5, rel=1e-3)
    assert "model.mcb" in cases["b/damaged"]["error"]
    assert cases["c hangs"]["error"] == "did not finish in 5 s while running"
    assert cases["c hangs"]["target"] == "portable"


def test_a_crash_costs_only_its_case(add_case):
    (inputs := add_case("a") / "inputs.npz").unlink()
    os.mkfifo(inputs)
    add_case("b")
    with subprocess.Popen([PROGRAM, "check", "cases"]) as parent, inputs.open("wb"):
        # What a restart of the machine would leave.
        assert [case["status"] for case in read_report()[1].values()] == ["started", "not run"]
        child = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text()
        os.kill(int(child), signal.SIGKILL)
    cases = read_report()[1]
    assert (parent.returncode, cases["b"]["status"]) == (1, "passed")
    assert cases["a"]["error"] == "crashed (Killed) while running"
    assert sorted(path.name for path in Path("cases").iterdir()) == ["a", "b", "report.json"]


def test_mistakes(add_case):
    add_case("a")
    Path("empty").mkdir()
    for arguments, message in [
        (["absent"], "absent: cannot read the folder"),
        (["empty"], "the folder has no case"),
        (["cases", "-o", "cases/a/inputs.npz"], "which the command reads"),
        (["cases", "-o", "absent/report"], "cannot write the file"),
        (["cases", "--device=no-such-gpu"], "no-such-gpu"),
    ]:
        status, errors = check(*arguments)
        assert (status, message in errors) == (1, True), errors
    assert "no-such-gpu" in read_report()[0]["error"]
