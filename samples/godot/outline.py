"""Writes the demo's network, which draws dark lines where colours change.

python outline.py outline.onnx
"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


def make_model() -> onnx.ModelProto:
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    # Each channel's slope across and down, with either sign.
    slopes = np.einsum("cd,kyx->ckdyx", np.eye(3), [sobel, -sobel, sobel.T, -sobel.T])
    weights = {"slopes": slopes.reshape(12, 3, 3, 3), "ink": np.full((3, 12, 1, 1), -0.4)}
    nodes = [
        helper.make_node("Conv", ["color", "slopes"], ["signed"], pads=[1] * 4),
        helper.make_node("Relu", ["signed"], ["edges"]),
        helper.make_node("Conv", ["edges", "ink"], ["lines"]),
        helper.make_node("Add", ["color", "lines"], ["outlined"]),
    ]
    color, outlined = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 3, "height", "width"])
        for name in ("color", "outlined")
    )
    constants = [numpy_helper.from_array(x.astype(np.float32), name) for name, x in weights.items()]
    graph = helper.make_graph(nodes, "outline", [color], [outlined], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(make_model(), sys.argv[1])
