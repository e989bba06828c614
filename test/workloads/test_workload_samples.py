"""Runs the samples of the front ends, and that of the cluster."""

import re
import subprocess
import sys

import numpy as np
import onnxruntime

from dev.paths import ROOT


def run_sample(path, folder):
    return subprocess.check_output([sys.executable, ROOT / "samples" / path], cwd=folder, text=True)


def test_recommend(tmp_path):
    lines = run_sample("recommend/recommend.py", tmp_path).splitlines()
    assert [line.count(line.partition("-")[0]) for line in lines] == [4] * 4


def test_oscillator_goes_on_from_c(tmp_path):
    assert "oscillates at 2.0 Hz" in run_sample("spiking/oscillator.py", tmp_path)
    assert (tmp_path / "oscillator.png").stat().st_size > 0
    rows = subprocess.check_output(["modelc-sample-steps", tmp_path / "oscillator.mcb"], text=True)
    phases = np.loadtxt(rows.splitlines()) @ [1, 1j]
    np.testing.assert_allclose(np.angle(phases[1:] / phases[:-1]), 2 * np.pi * 2 * 0.1, rtol=0.15)


def test_bars(tmp_path):
    assert int(re.search(r"learnt (\d+) of", run_sample("spiking/bars.py", tmp_path))[1]) >= 10
    assert (tmp_path / "bars.png").stat().st_size > 0


def test_batch_job_on_two_workers(tmp_path):
    output = run_sample("cluster/batch_job.py", tmp_path)
    assert len(set(re.findall(r"process (\d+) has device", output))) == 2
    assert "2 workers classified 2048 pictures" in output
    pictures = np.random.default_rng(0).random((2048, 1, 16, 16), np.float32)
    reference = onnxruntime.InferenceSession(ROOT / "samples/digits/digits.onnx")
    digits = reference.run(None, {"pictures": pictures})[0].argmax(axis=1)
    assert f"digits: {np.bincount(digits, minlength=10).tolist()}" in output
