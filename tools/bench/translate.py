"""Usage: python -m bench.translate FORMAT SOURCE_FOLDER FOLDER

Writes an exported classifier again as a TFLite or a Caffe model, with the same weights.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from formats.caffe import Net
from formats.tflite import SAME, VALID, Model

from .files import ModelFiles

_RELU6 = 3


def _nodes(graph: Any) -> Iterator[tuple[Any, list[Any], dict[str, Any]]]:
    """Each node, its weights and its attributes."""
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        yield node, [weights[name] for name in node.input if name in weights], attributes


def to_caffe(graph: Any, image: Any) -> Net:
    """For the operators of a ResNet."""
    net = Net(**{graph.input[0].name: image.shape})
    for node, blobs, attributes in _nodes(graph):
        x, name = node.input[0], node.output[0]
        if node.op_type in ("Conv", "MaxPool"):
            kernel = blobs[0].shape[2] if blobs else attributes["kernel_shape"][0]
            window = {
                "kernel_size": kernel,
                "stride": attributes["strides"][0],
                "pad": attributes["pads"][0],
            }
        if node.op_type == "Conv":
            fields = {"num_output": len(blobs[0]), **window}
            net.add("Convolution", x, name=name, blobs=blobs, convolution_param=fields)
        elif node.op_type == "MaxPool":
            net.add("Pooling", x, name=name, pooling_param={"round_mode": "FLOOR", **window})
        elif node.op_type == "ReduceMean":
            net.add("Pooling", x, name=name, pooling_param={"pool": "AVE", "global_pooling": True})
        elif node.op_type == "Gemm":
            fields = {"num_output": len(blobs[0])}
            net.add("InnerProduct", x, name=name, blobs=blobs, inner_product_param=fields)
        else:
            kind = {"Relu": "ReLU", "Add": "Eltwise", "Reshape": "Flatten"}[node.op_type]
            net.add(kind, *node.input[: 2 if kind == "Eltwise" else 1], name=name)
    return net


def to_tflite(graph: Any, image: Any) -> Model:
    """For the operators of a MobileNet, which it spells as TensorFlow's converter does."""
    model = Model()
    main = model.main
    values = {graph.input[0].name: main.input(graph.input[0].name, np.float32, image.shape)}
    clipped = {node.input[0] for node in graph.node if node.op_type == "Clip"}
    for node, weights, attributes in _nodes(graph):
        x = values[node.input[0]]
        if node.op_type == "Conv":
            stride, pad = attributes["strides"][0], [attributes["pads"][0]] * 2
            if stride > 1:
                x = main.apply("PAD", x, [[0, 0], pad, pad, [0, 0]])
            is_depthwise = attributes["group"] > 1
            options: dict[str, Any] = {"depthMultiplier": 1} if is_depthwise else {}
            x = main.apply(
                "DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D",
                x,
                weights[0].transpose((1, 2, 3, 0) if is_depthwise else (0, 2, 3, 1)),
                weights[1],
                padding=VALID if stride > 1 else SAME,
                strideH=stride,
                strideW=stride,
                fusedActivationFunction=_RELU6 if node.output[0] in clipped else 0,
                **options,
            )
        elif node.op_type == "Add":
            x = main.apply("ADD", x, values[node.input[1]], fusedActivationFunction=0)
        elif node.op_type == "ReduceMean":
            x = main.apply("MEAN", x, [1, 2], keepDims=False)
        elif node.op_type == "Gemm":
            x = main.apply("FULLY_CONNECTED", x, *weights, keepNumDims=False)
        elif node.op_type not in ("Clip", "Reshape"):
            raise ValueError(f"cannot translate {node.op_type}")
        values[node.output[0]] = x
    main.output(values[graph.output[0].name], "output")
    return model


def translate(form: str, source: ModelFiles, folder: Path) -> None:
    graph = onnx.load(source.onnx).graph
    ((name, image),) = np.load(source.inputs).items()
    if form == "tflite":
        image = np.ascontiguousarray(image.transpose(0, 2, 3, 1))
        (folder / "model").write_bytes(to_tflite(graph, image).serialize())
    else:
        net = to_caffe(graph, image)
        (folder / "model").write_text(net.prototxt())
        (folder / "caffemodel").write_bytes(net.caffemodel())
    np.savez(folder / "inputs.npz", **{name: image})


if __name__ == "__main__":
    translate(sys.argv[1], ModelFiles(Path(sys.argv[2])), Path(sys.argv[3]))
