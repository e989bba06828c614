"""Sizes whose names are formulas, or otherwise no word of a shell."""

import re
import shlex

import numpy as np
import onnx
import pytest

import modelc
from harness import build, check, command, floats


def relu_of(**shapes):
    nodes = [onnx.helper.make_node("Relu", [name], [f"{name}_out"]) for name in shapes]
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    return build(nodes, inputs, [f"{name}_out" for name in shapes])


@pytest.mark.parametrize(
    ("name", "most"),
    [("past + seq", 2560), ("past + 1", 2049), ("2*seq - 1", 1024), ("past + other", 512)],
)
def test_a_formula_gets_the_range_of_its_terms(name, most):
    model = relu_of(a=[1, "past"], b=[1, "seq"], mask=[1, name])
    # It need not hold: Optimum writes "past + 1" for a mask of any length.
    feed = {"a": floats(1, 3), "b": floats(1, 4), "mask": floats(1, most)}
    assert check(model, feed, dims={"past": (0, 2048)}).dims[name] == (1, most)


@pytest.mark.parametrize("name", ["past + seq", "it's (n)", "$HOME;*", "plain.0"])
def test_a_suggested_flag_can_be_pasted(name, tmp_path):
    onnx.save(relu_of(x=[name]), tmp_path / "m.onnx")
    done = command("compile", "m.onnx", "-o", "m.mcb", cwd=tmp_path)
    assert f"--dim {shlex.quote(name)}=MIN..MAX" in done.stderr
    with pytest.raises(modelc.Error) as refusal:
        modelc.Session(modelc.load(tmp_path / "m.mcb")).run({"x": floats(20)})
    bench = command("bench", "m.mcb", f"--dim={name}=20", cwd=tmp_path)
    for message in [str(refusal.value), bench.stderr]:
        flag = shlex.split(re.search("compile with (--dim .*)", message)[1])
        assert command("compile", "m.onnx", "-o", "wide.mcb", *flag, cwd=tmp_path).returncode == 0
        assert modelc.load(tmp_path / "wide.mcb").dims == {name: (1, 20)}
