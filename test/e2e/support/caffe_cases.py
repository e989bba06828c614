"""A few small cases of every Caffe layer, and OpenCV to run them."""

import itertools
import tempfile
from pathlib import Path

import cv2
import numpy as np

import modelc
from formats.caffe import Net
from harness import floats

IMAGE = (2, 6, 9, 7)


def run_opencv(prototxt, caffemodel, feed, outputs=None):
    """The outputs in the order of their layers."""
    net = cv2.dnn.readNetFromCaffe(
        np.frombuffer(prototxt.encode(), np.uint8), np.frombuffer(caffemodel, np.uint8)
    )
    net.enableWinograd(False)
    for name, value in feed.items():
        net.setInput(value, name)
    return list(net.forward(outputs or net.getUnconnectedOutLayersNames()))


def compile_pair(prototxt, caffemodel, **options):
    with tempfile.TemporaryDirectory() as folder:
        text, weights = Path(folder, "net"), Path(folder, "weights")
        text.write_bytes(prototxt if isinstance(prototxt, bytes) else prototxt.encode())
        weights.write_bytes(caffemodel)
        return modelc.compile(text, caffemodel=weights, **options)


def feed_for(net):
    return {name: floats(*shape, seed=n) for n, (name, shape) in enumerate(net.inputs.items())}


def layer(kind, parameters="", *, shapes=(IMAGE,), blobs=(), top="y", expect=None, **fields):
    """A network of one layer. `expect` stands in where OpenCV lacks it or departs from Caffe."""
    net = Net(**{f"x{n}": shape for n, shape in enumerate(shapes)})
    given = {f"{parameters}_param": fields} if parameters else {}
    net.add(kind, *net.inputs, name="y", top=top, blobs=blobs, **given)
    return net, expect


def convolution(kind, weights, **fields):
    outputs = fields.setdefault("num_output", 4)
    blobs = [floats(*weights), floats(outputs)][: 2 if fields.get("bias_term", True) else 1]
    return layer(kind, "convolution", blobs=blobs, shapes=fields.pop("shapes", (IMAGE,)), **fields)


def interp(size, crop=0, **fields):
    def expect(x, *_):
        x = x[..., crop:, crop:]
        for axis, extent in zip((2, 3), size):
            old = np.arange(x.shape[axis])
            new = np.linspace(0, old[-1], extent)
            x = np.apply_along_axis(lambda line, a=new, b=old: np.interp(a, b, line), axis, x)
        return x

    return layer("Interp", "interp" if fields.keys() - {"shapes"} else "", expect=expect, **fields)


def windows():
    yield layer("Interp", "interp", height=13, width=4)
    yield interp((25, 19), zoom_factor=3)
    yield interp((5, 4), shrink_factor=2)
    yield interp((9, 5), shrink_factor=4, zoom_factor=4)
    yield interp((1, 11), crop=2, height=1, width=11, pad_beg=-2)
    yield interp((4, 12), shapes=[IMAGE, (2, 1, 4, 12)])
    yield convolution("Convolution", (4, 6, 3, 3), kernel_size=3)
    yield convolution("Convolution", (4, 3, 3, 3), kernel_size=3, pad=2, stride=2, group=2)
    yield convolution("Convolution", (4, 6, 3, 2), kernel_size=[3, 2], dilation=2, pad=[1, 0])
    each = {"kernel_h": 1, "kernel_w": 4, "stride_h": 3, "stride_w": 1, "pad_h": 0, "pad_w": 2}
    yield convolution("Convolution", (4, 6, 1, 4), bias_term=False, **each)
    yield convolution(
        "Convolution", (4, 2, 2, 3, 2), kernel_size=[2, 3, 2], shapes=[(1, 2, 3, 5, 4)]
    )
    yield convolution("ConvolutionDepthwise", (6, 1, 3, 3), kernel_size=3, group=6, num_output=6)
    yield convolution("Deconvolution", (6, 4, 3, 3), kernel_size=3)
    yield convolution("Deconvolution", (6, 2, 4, 4), kernel_size=4, stride=2, pad=1, group=2)
    yield convolution("Deconvolution", (6, 4, 16, 16), kernel_size=16, stride=8, pad=4)
    scale = floats(6, 1, 1, 1)
    fields = {"kernel_size": 1, "group": 6, "num_output": 6, "bias_term": False}
    yield layer(
        "DepthwiseConvolution",
        "convolution",
        blobs=[scale],
        expect=lambda x: x * scale[:, 0],
        **fields,
    )
    yield layer("InnerProduct", "inner_product", blobs=[floats(5, 378), floats(5)], num_output=5)
    fields = {"num_output": 5, "bias_term": False}
    yield layer("InnerProduct", "inner_product", blobs=[floats(5, 63)], axis=2, **fields)
    w = floats(7, 5)
    yield layer(
        "InnerProduct",
        "inner_product",
        blobs=[w],
        axis=-1,
        transpose=True,
        expect=lambda x: x @ w,
        **fields,
    )
    steps = (3, 2, 0), (3, 2, 1), (2, 2, 1), (2, 2, 0), (3, 3, 2), (4, 3, 1)
    for pool, (kernel, stride, pad) in itertools.product(("MAX", "AVE"), steps):
        yield layer("Pooling", "pooling", pool=pool, kernel_size=kernel, stride=stride, pad=pad)
    for pool in ("MAX", "AVE"):
        yield layer("Pooling", "pooling", pool=pool, global_pooling=True)
        yield layer("Pooling", "pooling", pool=pool, kernel_size=2, stride=2, ceil_mode=False)
        yield layer("Pooling", "pooling", pool=pool, kernel_h=2, kernel_w=3, stride_h=2, stride_w=1)
    yield layer("Pooling", "pooling", kernel_size=1, stride=3)
    yield layer(
        "Pooling",
        "pooling",
        kernel_size=1,
        stride=3,
        round_mode="FLOOR",
        expect=lambda x: x[..., ::3, ::3],
    )


def elementwise():
    for kind in ("AbsVal", "BNLL", "Dropout", "ELU", "Exp", "ReLU", "Sigmoid", "TanH"):
        yield layer(kind)
    yield layer("ReLU", "relu", negative_slope=0.2)
    yield layer("ReLU6", expect=lambda x: x.clip(0, 6))
    yield layer("ELU", "elu", alpha=0.3, expect=lambda x: np.where(x < 0, 0.3 * np.expm1(x), x))
    yield layer("PReLU", blobs=[floats(6)])
    yield layer("PReLU", "prelu", blobs=[floats(1)], channel_shared=True)
    yield layer("Power", "power", power=2, scale=0.5, shift=-1)
    yield layer("Power", "power", power=0.75, scale=0.5, shift=4)
    yield layer("Exp", "exp", base=2, scale=0.5, shift=1)
    yield layer("Log", "log", base=10, scale=2, shift=11, expect=lambda x: np.log10(2 * x + 11))
    yield layer("Clip", "clip", min=-0.5, max=1, expect=lambda x: x.clip(-0.5, 1))
    yield layer("Swish", "swish", beta=2, expect=lambda x: x / (1 + np.exp(-2 * x)))
    yield layer("Threshold", "threshold", threshold=0.3, expect=lambda x: x > 0.3)
    yield layer("Dropout", "dropout", dropout_ratio=0.25, scale_train=False)
    for operation in ("SUM", "PROD", "MAX"):
        yield layer("Eltwise", "eltwise", shapes=[IMAGE] * 3, operation=operation)
    yield layer("Eltwise", "eltwise", shapes=[IMAGE] * 2, coeff=[1, -0.5])
    yield layer("Scale", "scale", blobs=[floats(6), floats(6, seed=1)], bias_term=True)
    yield layer("Scale", "scale", shapes=[IMAGE, (2, 6)], axis=0)
    w = floats(9, 7)
    yield layer("Scale", "scale", blobs=[w], axis=2, num_axes=-1, expect=lambda x: x * w)
    yield layer("Bias", blobs=[floats(6)], expect=lambda x: x + floats(6)[:, None, None])
    yield layer("Bias", "bias", shapes=[IMAGE, (7,)], axis=-1, expect=lambda x, y: x + y)


def _within_channel(x):
    padded = np.pad(x * x, ((0, 0), (0, 0), (1, 1), (1, 1)))
    sums = sum(padded[..., i : i + 9, j : j + 7] for i in range(3) for j in range(3))
    return x * (1 + 0.7 / 9 * sums) ** -0.75


def _best(x):
    rows = x.reshape(2, -1)
    order = np.argsort(-rows)[:, :3]
    return np.stack([order, np.take_along_axis(rows, order, 1)], 1)[..., None]


def normalization():
    for total in (1.0, 999.0):
        moments = [floats(6) * np.float32(total), np.abs(floats(6, seed=1)) * np.float32(total)]
        yield layer("BatchNorm", "batch_norm", blobs=[*moments, np.float32([total])], eps=1e-3)
    yield layer("BatchNorm", blobs=[*moments, np.float32([0])], expect=lambda x: x / np.sqrt(1e-5))
    yield layer("LRN", "lrn", local_size=5, alpha=0.7, beta=0.6)
    yield layer("LRN", "lrn", local_size=1, k=2, expect=lambda x: x * (2 + x * x) ** -0.75)
    yield layer(
        "LRN",
        "lrn",
        local_size=3,
        alpha=0.7,
        k=2,
        norm_region="WITHIN_CHANNEL",
        expect=_within_channel,
    )
    yield layer("MVN")
    yield layer("MVN", "mvn", across_channels=True, normalize_variance=False)
    yield layer("Normalize", "norm", blobs=[floats(6)], across_spatial=False, channel_shared=False)
    yield layer("Normalize", "norm", blobs=[floats(1)], across_spatial=True, channel_shared=True)
    yield layer("Softmax")
    yield layer("Softmax", "softmax", axis=-1)
    yield layer("Reduction", "reduction", axis=2, coeff=2, expect=lambda x: 2 * x.sum((2, 3)))
    yield layer("Reduction", "reduction", operation="ASUM", expect=lambda x: np.abs(x).sum())
    yield layer(
        "Reduction", "reduction", operation="SUMSQ", axis=-1, expect=lambda x: (x * x).sum(3)
    )
    yield layer(
        "Reduction", "reduction", operation="MEAN", axis=1, expect=lambda x: x.mean((1, 2, 3))
    )
    yield layer("ArgMax", "argmax", axis=1, expect=lambda x: x.argmax(1)[:, None])
    yield layer("ArgMax", "argmax", top_k=3, out_max_val=True, expect=_best)


def shapes():
    yield layer("Concat", shapes=[IMAGE, (2, 1, 9, 7)])
    yield layer("Concat", "concat", shapes=[IMAGE, (2, 6, 9, 2)], axis=-1)
    yield layer("Slice", top=["a", "b", "c"])
    yield layer("Slice", "slice", top=["a", "b", "c"], axis=2, slice_point=[2, 3])
    yield layer("Split", top=["a", "b"])
    yield layer("Flatten")
    yield layer("Flatten", "flatten", axis=1, end_axis=-2)
    yield layer("Reshape", "reshape", shape={"dim": [0, -1, 3]})
    yield layer("Reshape", "reshape", shape={"dim": [2, -1]}, axis=1, num_axes=1)
    yield layer("Crop", "crop", shapes=[IMAGE, (2, 6, 4, 5)], offset=2)
    yield layer("Crop", "crop", shapes=[IMAGE, (2, 3, 4, 5)], axis=1, offset=[1, 5, 0])
    yield layer("Permute", "permute", order=[0, 2, 3, 1])
    yield layer("Tile", "tile", axis=2, tiles=3, expect=lambda x: np.tile(x, (1, 1, 3, 1)))
    yield layer(
        "ShuffleChannel", "shuffle_channel", group=2, expect=lambda x: x[:, [0, 3, 1, 4, 2, 5]]
    )
    pair = (1, 2, 5, 3), (1, 3, 50, 33)
    sizes = {
        "min_size": 12,
        "max_size": 20,
        "aspect_ratio": [2, 3],
        "variance": [0.1, 0.1, 0.2, 0.2],
    }
    yield layer("PriorBox", "prior_box", shapes=pair, flip=True, clip=False, **sizes)
    yield layer(
        "PriorBox", "prior_box", shapes=pair, flip=False, clip=True, step=8, offset=0.3, **sizes
    )


def detector(batch=1, **fields):
    """The end of an SSD network, with 60 priors and 4 classes."""
    kinds = 1 if fields.get("share_location", True) else 4
    net = Net(
        offsets=(batch, 240 * kinds),
        logits=(batch, 60, 4),
        map=(batch, 1, 5, 3),
        image=(batch, 1, 50, 30),
    )
    sizes = {"min_size": 12, "max_size": 20, "aspect_ratio": 2, "variance": [0.1, 0.1, 0.2, 0.2]}
    priors = net.add(
        "PriorBox", "map", "image", prior_box_param={**sizes, "flip": True, "clip": False}
    )
    scores = net.add("Flatten", net.add("Softmax", "logits", softmax_param={"axis": 2}))
    parameters = {
        "num_classes": 4,
        "share_location": True,
        "background_label_id": 0,
        "nms_param": {"nms_threshold": 0.35, "top_k": 15},
        "code_type": "CENTER_SIZE",
        "keep_top_k": 20,
        "confidence_threshold": 0.2,
        **fields,
    }
    net.add(
        "DetectionOutput",
        "offsets",
        scores,
        priors,
        name="found",
        detection_output_param=parameters,
    )
    return net


def small_net():
    net = Net(data=(1, 3, 9, 7))
    fields = {"num_output": 4, "kernel_size": 3}
    x = net.add(
        "Convolution",
        "data",
        name="conv",
        blobs=[floats(4, 3, 3, 3), floats(4)],
        convolution_param=fields,
    )
    net.add("ReLU", x, top=x)
    x = net.add("Pooling", x, pooling_param={"pool": "AVE", "kernel_size": 2, "stride": 2})
    net.add(
        "InnerProduct",
        x,
        name="fc",
        blobs=[floats(5, 48), floats(5)],
        inner_product_param={"num_output": 5},
    )
    return net


CASES = [case for family in (windows, elementwise, normalization, shapes) for case in family()]
