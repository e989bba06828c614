"""The digits sample: its training code, its checked-in model, and the demo that runs it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import drawing
import modelc
import train

SAMPLE = Path(drawing.__file__).parent
MODEL = SAMPLE / "digits.onnx"


def reference(model, pictures):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return session.run(None, {"pictures": pictures})[0]


def test_checked_in_model_reads_new_pictures():
    pictures, labels = drawing.draw(1000, np.random.default_rng(1))
    assert (reference(MODEL, pictures).argmax(axis=1) == labels).mean() > 0.98
    assert MODEL.stat().st_size < 100_000


def test_written_model_equals_the_trained_network():
    random = np.random.default_rng(2)
    network = train.create_network(random)
    pictures, _ = drawing.draw(3, random)
    actual = reference(train.to_onnx(network).SerializeToString(), pictures)
    np.testing.assert_allclose(actual, train.probabilities(network, pictures), atol=1e-5)


def test_training_gradients_match_finite_differences():
    random = np.random.default_rng(3)
    network = train.create_network(random)
    pictures, labels = random.normal(size=(2, 1, drawing.SIZE, drawing.SIZE)), np.array([4, 7])
    for layer in network:
        layer.parameters = tuple(p.astype(np.float64) for p in layer.parameters)
    train.compute_gradients(network, pictures, labels)

    def loss():
        return -np.log(train.probabilities(network, pictures)[[0, 1], labels]).mean()

    for layer in network:
        for parameter, gradient in zip(layer.parameters, layer.gradients):
            step = 1e-7 * random.normal(size=parameter.shape)
            before = loss()
            parameter += step
            assert loss() - before == pytest.approx((gradient * step).sum(), rel=1e-3)


def test_compiled_model_matches_onnx_runtime_at_each_batch_size():
    session = modelc.Session(modelc.compile(MODEL, dims={"batch": (1, 33)}))
    for batch in (1, 7, 33):
        pictures, _ = drawing.draw(batch, np.random.default_rng(batch))
        actual = session.run({"pictures": pictures})["probabilities"]
        np.testing.assert_allclose(actual, reference(MODEL, pictures), atol=1e-4)


def test_demo_shows_predictions_and_the_device():
    done = subprocess.run(
        [sys.executable, SAMPLE / "demo.py", "--seed=1"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"\d \(\d+%\)", done.stdout)) == 8
    assert re.search(r"^Device: \S", done.stdout, re.MULTILINE)
    assert int(re.search(r"(\d+) of 200", done.stdout)[1]) >= 190


def test_demo_fails_on_wrong_results():
    import demo

    class AlwaysZero:
        device = "none"

        def run(self, inputs):
            return {"probabilities": np.eye(10)[[0] * len(inputs["pictures"])]}

    with pytest.raises(SystemExit, match="results are wrong"):
        demo.demonstrate(AlwaysZero(), *drawing.draw(20, np.random.default_rng(1)))
