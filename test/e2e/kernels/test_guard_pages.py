"""Kernels that reach memory by address stay inside it, even in lanes that are not active."""

import numpy as np
import pytest

import modelc
from dev.paths import build_dir
from harness import command, floats, parse, single

LIMITS = np.int64([600]), np.float32([0.3]), np.float32([2])
MODELS = {
    "suppression that runs out of boxes": single(
        "NonMaxSuppression",
        np.abs(floats(1, 500, 4)),
        floats(1, 1, 500),
        *LIMITS,
        constant=[2, 3, 4],
    ),
    "product": single("MatMul", floats(13, 512), floats(512, 1023)),
    "product of symbolic depth": (
        parse("(float[3, 33, n] x, float[3, n, 333] w) => (y) { y = MatMul(x, w) }"),
        {"x": floats(3, 33, 512), "w": floats(3, 512, 333)},
    ),
    "spikes": (
        parse("(float[3, 500] x) => (y) { y = modelc.SpikeMatMul(x, w) }", w=floats(500, 77)),
        {"x": np.maximum(floats(3, 500), 0)},
    ),
    "sparse rows without an entry": (
        parse(
            "(int32[3] o, int32[1] i) => (y) { y = modelc.SparseMatMul(w, o, i) }", w=floats(9, 77)
        ),
        {"o": np.int32([1, 1, 1]), "i": np.int32([2**30])},
    ),
    "padded convolution": single("Conv", floats(1, 8, 16, 16), floats(8, 8, 3, 3), pads=[1] * 4),
}


@pytest.mark.parametrize("name", MODELS)
def test_no_read_outside_the_memory(name, tmp_path):
    model, feed = MODELS[name]
    modelc.compile(model, target="native").save(tmp_path / "model.mcb")
    for input_name, value in feed.items():
        np.save(tmp_path / input_name, value)
    inputs = [f"--input={each}={tmp_path / each}.npy" for each in feed]
    env = {"LD_PRELOAD": str(build_dir() / "lib" / "libmodelc-guard-pages.so")}
    env["MODELC_SEPARATE_BUFFERS"] = "1"
    result = command("run", tmp_path / "model.mcb", *inputs, env=env)
    assert (result.returncode, "LD_PRELOAD" in result.stderr) == (0, False), result.stderr
