"""What a compile costs as models grow, and what happens when one outgrows the device."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import modelc
from harness import RUN_ALL, build, floats

MEASURE = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def measure_compile(path):
    """The CPU seconds and the peak resident bytes of one compile."""
    program = Path(modelc.__file__).parent / "bin" / "modelc"
    env = {name: value for name, value in os.environ.items() if name != "MODELC_VERIFY_EACH"}
    # Through a new interpreter, because a child of this process would start with its peak.
    command = [sys.executable, "-c", MEASURE, program, "compile", path, "-o", f"{path}.mcb"]
    seconds, kilobytes = subprocess.check_output(command, env=env).split()
    return float(seconds), int(kilobytes) * 1024


def save_chain(path, layers):
    nodes, constants = [], {}
    for i in range(layers):
        constants[f"w{i}"] = floats(20, 20, seed=i)
        nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"m{i}"]))
        nodes.append(helper.make_node("Relu", [f"m{i}"], [f"x{i + 1}"]))
    onnx.save(build(nodes, {"x0": floats(4, 20)}, [f"x{layers}"], constants), path)
    return path


def test_time_grows_in_proportion_to_the_nodes(tmp_path):
    small, _ = measure_compile(save_chain(tmp_path / "small.onnx", 500))
    large, _ = measure_compile(save_chain(tmp_path / "large.onnx", 5000))
    assert large < 20 * small


@pytest.mark.skipif(not RUN_ALL, reason="writes 6 GB")
def test_external_weights_stream_through(tmp_path):
    layers, side = 48, 4096
    nodes = [helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(layers)]
    model = build(nodes, {"x0": floats(1, side)}, [f"x{layers}"])
    with open(tmp_path / "weights", "wb") as file:
        for i in range(layers):
            weight = model.graph.initializer.add(name=f"w{i}", dims=[side, side], data_type=1)
            weight.data_location = onnx.TensorProto.EXTERNAL
            weight.external_data.add(key="location", value="weights")
            weight.external_data.add(key="offset", value=str(file.tell()))
            np.full(side * side, i + 1, np.float32).tofile(file)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    _, peak = measure_compile(tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx.mcb").stat().st_size > 3e9
    assert peak < 1e9


def test_a_plan_larger_than_the_device_is_refused_with_both_figures():
    names = [f"x{i}" for i in range(2000)]
    inputs = dict.fromkeys(names, (np.float32, [250_000_000]))
    model = build([helper.make_node("Shape", ["x0"], ["y"])], inputs, ["y"])
    with pytest.raises(modelc.Error, match=r"needs 2\d{12} bytes of memory, but .* has \d+"):
        modelc.Session(modelc.compile(model))
