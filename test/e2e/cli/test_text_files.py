"""Profiles, tuning files and timings, as editors and shells save them, and with mistakes."""

import json
import re
from pathlib import Path

import onnx
import pytest

from dev.paths import ROOT
from harness import command, parse

RELEASE = ROOT / "test/compatibility/v1"
# As the first release prints it, with every feature that it knew.
FEATURES = """int64 buffer_device_address subgroup_basic subgroup_arithmetic subgroup_ballot
    subgroup_shuffle float64 float16 storage16 integer_dot_product cooperative_matrix
    float_controls subgroup_size_control"""
PROFILE = {
    "version": 1,
    "name": "Grafik™",
    "family": "amd",
    "subgroup_size": 64,
    "max_workgroup_size": 1024,
    "shared_memory_bytes": 65536,
    "storage_buffers": 4294967295,
    "binding_bytes": 4294967292,
    "features": FEATURES.split(),
    "matrices": [[16, 16, 16]],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse("(float[4] x) => (y) { y = Neg(x) }"), "m.onnx")


def results_of_each_saving(text, name, output, *line):
    """The bytes of `output`, for `text` saved plainly and in three other ways."""
    results = []
    for mark, encoding, newline in [
        ("", "utf-8", "\n"),
        ("\ufeff", "utf-8", "\r\n"),
        ("\ufeff", "utf-16-le", "\r\n"),
        ("\ufeff", "utf-16-be", "\r"),
    ]:
        Path(name).write_text(mark + text, encoding, newline=newline)
        done = command(*line)
        assert done.returncode == 0, done.stderr
        results.append(Path(output).read_bytes())
    return results


def test_a_profile():
    text = json.dumps({**PROFILE, "comment": "a later field"}, indent=1, ensure_ascii=False)
    line = ["compile", "m.onnx", "--emit=graph", "-o", "out", "--target=GPU.JSON"]
    [graph] = set(results_of_each_saving(text, "GPU.JSON", "out", *line))
    assert re.search(rb'family = "amd".*16, 16, 16, lanes 64', graph)


def test_a_tuning_file():
    line = ["compile", RELEASE / "model.onnx", "--dim=n=1..4", "--state=total=next_total"]
    line += ["--emit=graph", "-o", "out"]
    text = (RELEASE / "model.tuning").read_text()
    [tuned] = set(results_of_each_saving(text, "M.TUNING", "out", *line, "--tuning=M.TUNING"))
    command(*line)
    assert tuned != Path("out").read_bytes()


def test_timings_for_the_page():
    command("compile", "m.onnx", "-o", "M.MCB")
    times = json.loads(command("bench", "M.MCB", "--profile", "--json", "--runs=1").stdout)
    text = json.dumps({**times, "device": "Grafik™"}, indent=1, ensure_ascii=False)
    line = ["inspect", "M.MCB", "--html=page", "--profile=times"]
    [page] = set(results_of_each_saving(text, "times", "page", *line))
    assert rb"Grafik\u2122" in page


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"amd"', '"AMD"', "unknown family 'AMD'.*did you mean 'amd'"),
        ('"amd"', '"vivante"', "unknown family 'vivante'.*one of portable, cpu"),
        ('"amd"', "null", "a family must be a string"),
        ('"float16"', '"flaot16"', "unknown feature 'flaot16'.*did you mean 'float16'"),
        ('"matrices"', '"matrixes"', "unknown field 'matrixes'.*did you mean 'matrices'"),
        ('"subgroup_size":', '"wave":', "it has no 'subgroup_size'"),
        (": 64,", ": 48,", "'subgroup_size' must be a power of two"),
        (": 64,", ": -64,", "'subgroup_size' must be a whole number"),
        ("65536", '"64K"', "'shared_memory_bytes' must be a whole number"),
        ("65536", "64", "'shared_memory_bytes' is at least 16384"),
        ('"version": 1', '"version": 2', "version 2, but this compiler reads version 1"),
        pytest.param('"amd"', "[" * 200_000 + "]" * 200_000, "must be a string", id="deep"),
        ("}", "", "parse error at line 1"),
    ],
)
def test_mistakes_in_a_profile(old, new, message):
    Path("gpu.json").write_text(json.dumps(PROFILE).replace(old, new))
    done = command("compile", "m.onnx", "-o", "m.mcb", "--target=mali@gpu.json")
    assert done.returncode == 1
    assert re.search(f"(?s)'gpu.json' is not a device profile: .*{message}", done.stderr)
