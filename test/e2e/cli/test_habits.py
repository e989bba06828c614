"""What a command line's users expect: help, suggestions, progress and Ctrl-C."""

import os
import pty
import re
import signal
import subprocess

import numpy as np
import onnx
import pytest

import architectures
import modelc
from harness import command, floats, parse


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
