"""Published models of other kinds than test_models.py has, against ONNX Runtime."""

import numpy as np
import pytest

from bench.files import exported
from downloads import download
from harness import RUN_ALL, assert_close, check, floats, pretrained, run

slow = pytest.mark.skipif(not RUN_ALL, reason="slow; set MODELC_TEST_ALL=1")


@slow
@pytest.mark.parametrize("name", ["dinov2", "whisper", "distilgpt2"])
def test_transformer(name, target):
    files = exported(name)
    (output,) = run(files.onnx, dict(np.load(files.inputs)), target=target)
    assert_close(output, np.load(files.expected))


@slow
def test_piper_voice_without_noise(target):
    path = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = download("rhasspy/piper-voices", path)
    # "Hello", between the marks for the start and the end, with a blank after each sound.
    ids = np.int64([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    # The scales are those of the noise, the length, and the noise in durations.
    feed = {"input": ids, "input_lengths": np.int64([ids.size]), "scales": np.float32([0, 1, 0])}
    check(model, feed, tolerance=1e-3, target=target, dims={"batch_size": 1, "phonemes": (1, 64)})


def test_squeezenet_in_float16():
    model = pretrained("onnx/squeezenet_fp16.onnx")
    check(model, {"data_0": floats(1, 3, 224, 224).astype(np.float16)}, tolerance=1e-2)
