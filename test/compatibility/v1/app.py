"""Uses the Python API of version 1. It runs in this folder."""

import pickle

import numpy as np

import modelc

case = np.load("case.npz")
feed = {"x": case["x"]}
options = {"dims": {"n": (1, 4)}, "state": {"total": "next_total"}, "precision": "fp32"}
compiled = modelc.compile("model.onnx", target="portable", tuning="model.tuning", **options)
bundles = [(compiled, 1e-4), (modelc.load("plain.mcb"), 1e-4), (modelc.load("rich.mcb"), 3e-2)]
for bundle, tolerance in bundles:
    assert bundle.inputs == (modelc.TensorInfo("x", "float32", ("n", 2, 6, 6)),)
    assert bundle.dims["n"] == (1, 4)
    session = modelc.Session(pickle.loads(pickle.dumps(bundle)), device=None, cache=None)
    np.testing.assert_allclose(session.run(feed)["y"], case["y"][0], atol=tolerance)
    session.write_state("total", session.read_state("total") + 1)
    session.reset_state()
    np.testing.assert_allclose(session.run_steps(feed, 2)["y"], case["y"], atol=tolerance)
assert session.self_check == "passed"

session = modelc.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
assert [port.name for port in session.get_inputs()] == ["x", "total"]
[y] = session.run([session.get_outputs()[0].name], {**feed, "total": np.zeros(4, np.float32)})
np.testing.assert_allclose(y, case["y"][0], atol=1e-4)
assert issubclass(modelc.CompileError, modelc.Error)
