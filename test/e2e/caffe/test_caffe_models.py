"""Whole Caffe networks: real files, both versions of the format, and refusals."""

import math
import re

import numpy as np
import pytest

import modelc
from caffe_cases import compile_pair, feed_for, run_opencv, small_net
from formats.caffe import Net, encode_weights
from harness import RUN_ALL, assert_close, command, count_dispatches, floats, pretrained


def check(prototxt, caffemodel, shape, *, tolerance=1e-4, **options):
    bundle = compile_pair(prototxt, caffemodel, **options)
    feed = {bundle.inputs[0].name: floats(*shape)}
    outputs = modelc.Session(bundle).run(feed)
    # A top may be named otherwise than its layer, which is what OpenCV goes by.
    expected = run_opencv(prototxt, caffemodel, feed)
    assert len(outputs) == len(expected)
    for (name, output), value in zip(outputs.items(), expected):
        assert_close(output, value, tolerance=tolerance, name=name)
    return bundle


def read_pair(name):
    text, weights = (pretrained(f"caffe/{name}.{suffix}") for suffix in ("prototxt", "caffemodel"))
    return text.read_text(), weights.read_bytes()


@pytest.mark.parametrize(
    ("name", "size"), [("mtcnn_det1", 12), ("mtcnn_det2", 24), ("mtcnn_det3", 48)]
)
def test_mtcnn(name, size):
    check(*read_pair(name), (1, 3, size, size))


def test_ultraface_is_as_from_onnx():
    bundle = check(*read_pair("ultraface_rfb"), (1, 3, 240, 320), target="native")
    from_onnx = modelc.compile(pretrained("onnx/ultraface_rfb.onnx"), target="native")
    assert count_dispatches(bundle) <= count_dispatches(from_onnx)


def test_shape_and_dim_override_the_input():
    pair = read_pair("mtcnn_det1")
    check(*pair, (2, 3, 31, 45), shapes={"data": (2, 3, 31, 45)})
    check(*pair, (1, 3, 31, 45), dims={"data.2": (12, 64), "data.3": (12, 64)})


def seed_weights(prototxt, size):
    """Weights that keep the signal's size, for convolutions and products with biases."""
    rng, blobs, shapes = np.random.default_rng(0), {}, {"data": (3, size)}
    for block in prototxt.split("layer {")[1:]:
        fields = dict(reversed(re.findall(r'(\w+): "?([\w/.]+)', block)))
        sources = [shapes[name] for name in re.findall(r'bottom: "(.*)"', block)]
        if not sources:
            continue
        channels, extent = sum(count for count, _ in sources), sources[0][1]
        kernel, stride = int(fields.get("kernel_size", 1)), int(fields.get("stride", 1))
        steps = (extent + 2 * int(fields.get("pad", 0)) - kernel) / stride
        outputs, kind = int(fields.get("num_output", channels)), fields["type"]
        positions = (math.ceil if kind == "Pooling" else math.floor)(steps) + 1
        shapes[fields["top"]] = outputs, 1 if kind == "InnerProduct" else positions
        if "num_output" in fields:
            each = channels // int(fields.get("group", 1)), kernel, kernel
            each = each if kind == "Convolution" else (channels * extent * extent,)
            weights = rng.standard_normal((outputs, *each), np.float32)
            weights *= np.float32(np.sqrt(1.5 / np.prod(each)))
            blobs[fields["name"]] = [weights, floats(outputs) * np.float32(0.1)]
    return encode_weights(blobs)


def vgg16():
    net, x = Net(data=(1, 3, 224, 224)), "data"
    for width, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            fields = {"num_output": width, "kernel_size": 3, "pad": 1}
            x = net.add("Convolution", x, convolution_param=fields)
            net.add("ReLU", x, top=x)
        x = net.add("Pooling", x, pooling_param={"pool": "MAX", "kernel_size": 2, "stride": 2})
    for _ in range(2):
        x = net.add("InnerProduct", x, inner_product_param={"num_output": 4096})
        net.add("ReLU", x, top=x)
        net.add("Dropout", x, top=x)
    net.add("Softmax", net.add("InnerProduct", x, inner_product_param={"num_output": 1000}))
    return net.prototxt()


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "vgg16"] if RUN_ALL else ["alexnet"])
@pytest.mark.sampled(2)
def test_classic_network(name):
    prototxt = vgg16() if name == "vgg16" else pretrained(f"caffe/{name}.prototxt").read_text()
    size = 227 if name == "alexnet" else 224
    pair, shape = (prototxt, seed_weights(prototxt, size)), (1, 3, size, size)
    for target in ("portable", "mali@native") if RUN_ALL else ("mali@native",):
        check(*pair, shape, target=target, shapes={"data": shape})
        if RUN_ALL:
            check(
                *pair,
                shape,
                target=target,
                shapes={"data": shape},
                precision="fp16",
                tolerance=5e-2,
            )


def test_spelling_and_version_change_nothing(tmp_path):
    net = small_net()
    text, weights = net.prototxt(), net.caffemodel()
    check(text, weights, (1, 3, 9, 7))
    as_layer = 'layer { type: "Input" top: "data" input_param { shape { dim: [1, 3, 9, 7] } } }'
    doubles = {
        name: [blob.astype(np.float64) for blob in blobs] for name, blobs in net.blobs.items()
    }
    training = (
        'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" include { phase: TRAIN } }'
    )
    pairs = [
        (text, weights),
        (b"\xef\xbb\xbf" + text.encode(), weights),
        (text.encode("utf-16"), weights),
        (text.replace("\n", "\r\n"), weights),
        ("# Größe {\n" + text.replace("\n", ' # "note }\n'), weights),
        (
            re.sub(r"\s+", " ", text).replace(": ", "\t:").replace(" {", ":{").replace('"', "'"),
            weights,
        ),
        (as_layer + text[text.index("layer {") :] + training, weights),
        (net.prototxt(old=True), weights),
        (text, net.caffemodel(old=True)),
        (text, encode_weights(doubles)),
    ]
    contents = set()
    for pair in pairs:
        compile_pair(*pair).save(tmp_path / "net.mcb")
        # All but the header's checksum and the hash of the source.
        contents.add(re.sub(rb"[0-9a-f]{64}", b"", (tmp_path / "net.mcb").read_bytes()[64:]))
    assert len(contents) == 1


def test_keep_names_a_top():
    net = small_net()
    outputs = modelc.Session(compile_pair(net.prototxt(), net.caffemodel(), keep="conv")).run(
        feed_for(net)
    )
    assert_close(
        outputs["conv"], run_opencv(net.prototxt(), net.caffemodel(), feed_for(net), ["relu1"])[0]
    )


def bad_pairs():
    net = small_net()
    text, weights = net.prototxt(), net.caffemodel()
    data = 'layer { name: "feed" type: "Data" top: "data" top: "label" include { phase: TRAIN } }\n'
    yield data + text[text.index("layer {") :], weights, r"'feed' \(Data\): this is a training"
    loss = 'layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" top: "loss" }'
    yield text + loss, weights, r"layer 'loss' \(SoftmaxWithLoss\): this is a training"
    yield 'net: "train.prototxt"\nbase_lr: 0.01', weights, "solver's prototxt"
    yield text, encode_weights({"conv": net.blobs["conv"]}), r"'fc' .* has no weights"
    yield text, encode_weights({**net.blobs, "fc": [floats(5, 48)]}), r"'fc' .* lacks its bias"
    turned = encode_weights({**net.blobs, "fc": [floats(48, 5), floats(5)]})
    yield text, turned, r"'fc' .* \[5, 48\], but the caffemodel has \[48, 5\]"
    yield (
        text.replace("kernel_size: 3", "kernel_size: 3 bias_term: false"),
        weights,
        "'conv' .* 2 blobs",
    )
    yield weights, text.encode(), "swapped"
    yield text, text.encode(), "prototxt too"
    yield text, weights[:-9], "--caffemodel: .* truncated"
    yield text[:-9], weights, "truncated"
    yield text.replace("stride", "strides"), weights, r"\(Pooling\): line \d+: the field 'strides'"
    yield text.replace("AVE", "STOCHASTIC"), weights, "pool must be one of MAX, AVE"
    yield text.replace('"ReLU"', '"Mine"'), weights, r"'relu1' \(Mine\): the layer type is not"
    yield text.replace('bottom: "data"', 'bottom: "x"'), weights, "'conv' .* its bottom 'x'"
    yield text.replace("dim: 3", "dim: 3 }}"), weights, "line 4: expected a field's name"
    yield "a {" * 99, weights, "nested more than"


@pytest.mark.parametrize(("prototxt", "caffemodel", "message"), list(bad_pairs()), ids=lambda _: "")
def test_refusal(prototxt, caffemodel, message):
    with pytest.raises(modelc.CompileError, match=message):
        compile_pair(prototxt, caffemodel)


def test_one_file_of_the_pair_is_not_enough(tmp_path):
    net = small_net()
    (tmp_path / "text").write_text(net.prototxt())
    (tmp_path / "weights").write_bytes(net.caffemodel())
    for name, message in (("text", "give them with --caffemodel"), ("weights", "is a caffemodel")):
        result = command("compile", tmp_path / name, "-o", tmp_path / "out")
        assert (result.returncode, message in result.stderr) == (1, True)
    result = command(
        "compile",
        tmp_path / "text",
        "--caffemodel",
        tmp_path / "weights",
        "-o",
        tmp_path / "weights",
    )
    assert "is the model itself" in result.stderr
