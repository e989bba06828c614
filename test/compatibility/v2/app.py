"""Uses what version 2 added to the Python API. It runs in this folder."""

import numpy as np

import modelc

case = np.load("case.npz")
options = {"dims": {"n": (1, 4)}, "state": {"total": "next_total"}}
compiled = modelc.compile("model.onnx", target="android", memory_limit=64 << 10, **options)
bundles = [(compiled, 1e-4), (modelc.load("plain.mcb"), 1e-4), (modelc.load("rich.mcb"), 3e-2)]
for bundle, tolerance in bundles:
    growing, reserved = modelc.Session(bundle), modelc.Session(bundle, reserve=True)
    for session in [growing, reserved]:
        outputs = session.run_steps({"x": case["x"]}, 2)
        np.testing.assert_allclose(outputs["y"], case["y"], atol=tolerance)
    assert 0 < growing.memory < reserved.memory
