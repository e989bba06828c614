"""Writes a small temporal denoiser for the render sample. Its weights are set by hand.

    python denoiser.py denoiser.onnx

It moves the history along the motion vectors, and blends the new colour into it. Two layers set the
share of the new colour: a small one where the two agree, and all of it where the scene has changed.
"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

HEIGHT, WIDTH = 480, 640
GRAPH = f"""
denoiser (float[1, 3, {HEIGHT}, {WIDTH}] colour, float[1, 2, {HEIGHT}, {WIDTH}] motion,
          float[1, 3, {HEIGHT}, {WIDTH}] history) => (clean, next_history) {{
  steps = Transpose<perm = [0, 2, 3, 1]>(motion)
  scaled = Mul(steps, pixel)
  across = Add(scaled, columns)
  grid = Add(across, rows)
  moved = GridSample<padding_mode = "border">(history, grid)
  change = Sub(colour, moved)
  means = Conv<pads = [1, 1, 1, 1]>(change, blur)
  evidence = Relu(means)
  logit = Conv(evidence, weights, bias)
  share = Sigmoid(logit)
  update = Mul(share, change)
  clean = Add(moved, update)
  next_history = Identity(clean)
}}"""


def build() -> onnx.ModelProto:
    columns, rows = np.zeros((WIDTH, 2)), np.zeros((HEIGHT, 1, 2))
    columns[:, 0] = (2 * np.arange(WIDTH) + 1) / WIDTH - 1
    rows[:, 0, 1] = (2 * np.arange(HEIGHT) + 1) / HEIGHT - 1
    signs = np.concatenate([np.eye(3), -np.eye(3)])
    constants = {
        "pixel": np.array([2 / WIDTH, 2 / HEIGHT]),
        "columns": columns,
        "rows": rows,
        "blur": signs[:, :, None, None] * np.full((3, 3), 1 / 9),
        "weights": np.full((1, 6, 1, 1), 7),
        "bias": np.array([-2.5]),
    }
    graph = parser.parse_graph(GRAPH)
    for name, value in constants.items():
        graph.initializer.append(numpy_helper.from_array(value.astype(np.float32), name))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    onnx.save(build(), sys.argv[1])
