"""Each Caffe layer against OpenCV, or against its formula where OpenCV lacks it."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import modelc
from caffe_cases import CASES, compile_pair, detector, feed_for, layer, run_opencv
from formats.caffe import Net
from harness import assert_close, floats


def run(net, feed):
    return list(modelc.Session(compile_pair(net.prototxt(), net.caffemodel())).run(feed).values())


@pytest.mark.parametrize(("net", "expect"), CASES, ids=[net.layers[0]["type"] for net, _ in CASES])
def test_layer(net, expect):
    feed = feed_for(net)
    if expect:
        expected = [np.asarray(expect(*feed.values()), np.float32)]
    else:
        tops = net.layers[0]["top"]
        copy = Net(**net.inputs)
        copy.layers, copy.blobs = list(net.layers), net.blobs
        # OpenCV gives only the first top of a layer.
        names = [copy.add("Power", top) for top in tops] if isinstance(tops, list) else None
        expected = run_opencv(copy.prototxt(), net.caffemodel(), feed, names)
    outputs = run(net, feed)
    assert len(outputs) == len(expected)
    for output, value in zip(outputs, expected):
        assert_close(output, value)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"keep_top_k": 100, "code_type": "CORNER"},
        {"share_location": False, "keep_top_k": 7},
        {"batch": 2, "confidence_threshold": 0.7},
    ],
    ids=str,
)
def test_detections(fields):
    net = detector(**fields)
    feed = feed_for(net)
    (expected,) = run_opencv(net.prototxt(), net.caffemodel(), feed)
    assert_close(run(net, feed)[0], expected)


def test_an_embedding_and_a_silenced_top():
    net, _ = layer(
        "Embed", "embed", shapes=[(4,)], blobs=[floats(9, 5), floats(5)], input_dim=9, num_output=5
    )
    net.add("Silence", net.add("TanH", "x0"), top=[])
    (output,) = run(net, {"x0": np.float32([8, 0, 3, 3])})
    assert_close(output, floats(9, 5)[[8, 0, 3, 3]] + floats(5))


def test_the_page_is_current_and_every_layer_is_tested():
    page = subprocess.check_output(["modelc-operators", "caffe"], text=True)
    assert page == (Path(__file__).parents[3] / "docs/reference/caffe-layers.md").read_text()
    tested = {net.layers[0]["type"] for net, _ in CASES} | {"DetectionOutput", "Embed", "Silence"}
    assert set(re.findall(r"(?m)^- (\w+)", page)) == tested
