"""`modelc.InferenceSession` beside ONNX Runtime's, and bundles that travel."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest

import modelc
from harness import assert_close, floats, parse

TEXT = "(float[n, 300] x, int64[1] k) => (float[n, 300] y, int64[1] j) { y = Mul(x, w) j = Neg(k) }"


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """The ranges of each compilation."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODELC_BUNDLE_CACHE", str(tmp_path / "cache"))
    onnx.save(parse(TEXT, w=floats(300)), "m.onnx")
    calls = []

    def count(*arguments, **options):
        calls.append(options["dims"])
        return modelc.compile(*arguments, **options)

    monkeypatch.setattr(modelc._inference, "compile", count)
    return calls


def feed(rows):
    return {"x": floats(rows, 300), "k": np.array([4])}


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_script_sees_no_difference(compiles, as_bytes, tmp_path):
    model = (tmp_path / "m.onnx").read_bytes() if as_bytes else "m.onnx"
    ours, theirs = (
        engine.InferenceSession(
            model, onnxruntime.SessionOptions(), providers=["CPUExecutionProvider"]
        )
        for engine in (modelc, onnxruntime)
    )
    ports = [
        [(p.name, p.type, p.shape) for p in s.get_inputs() + s.get_outputs()]
        for s in (ours, theirs)
    ]
    assert ports[0] == ports[1]
    for names in (None, ["j", "y"], ["j"]):
        for actual, expected in zip(
            ours.run(names, feed(3)), theirs.run(names, feed(3)), strict=True
        ):
            assert_close(actual, expected)
    with pytest.raises(modelc.Error, match="no output 'z'"):
        ours.run(["z"], feed(1))
    with pytest.raises(modelc.Error, match="'k'"):
        ours.run(None, {"x": floats(1, 300)})


def test_ranges_widen_and_stay_in_the_cache(compiles):
    session = modelc.InferenceSession("m.onnx")
    for rows in (1, 700, 1000, 5, 0):
        assert_close(session.run(None, feed(rows))[0], feed(rows)["x"] * floats(300))
    modelc.InferenceSession("m.onnx").run(None, feed(1024))
    assert compiles == [{}, {"n": (1, 1024)}, {"n": (0, 1024)}]


def test_new_external_weights_miss_the_cache(compiles, tmp_path):
    for seed in (0, 1):
        (tmp_path / "weights").unlink(missing_ok=True)
        model = parse(TEXT, w=floats(300, seed=seed))
        onnx.save(model, "m.onnx", save_as_external_data=True, location="weights")
        [y, _] = modelc.InferenceSession("m.onnx").run(None, feed(1))
        assert_close(y, feed(1)["x"] * floats(300, seed=seed))


def test_a_bad_cache_costs_only_time(compiles, tmp_path, monkeypatch):
    modelc.InferenceSession("m.onnx")
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(b"damaged")
    for cache in ("cache", "m.onnx/below-a-file"):
        monkeypatch.setenv("MODELC_BUNDLE_CACHE", cache)
        assert modelc.InferenceSession("m.onnx").run(["j"], feed(1)) == [-4]
    assert len(compiles) == 3


def test_processes_share_one_compilation(compiles):
    script = """
import modelc
compile = modelc._inference.compile
modelc._inference.compile = lambda *a, **k: print("compiled") or compile(*a, **k)
print(modelc.InferenceSession("m.onnx", device=0).run(["j"], {"x": [[0] * 300], "k": [1]})[0])
"""
    children = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)
    ]
    assert sorted(child.communicate()[0] for child in children) == [b"[-1]\n"] * 2 + [
        b"compiled\n[-1]\n"
    ]


def test_bundles_pickle(compiles):
    bundle = pickle.loads(pickle.dumps(modelc.compile("m.onnx", dims={"n": (1, 3)})))
    assert bundle.dims == {"n": (1, 3)}
    assert_close(modelc.Session(bundle, device=0).run(feed(2))["y"], feed(2)["x"] * floats(300))
