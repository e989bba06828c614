"""Makes UltraFace give just its faces: rows of left, top, right and bottom, from 0 to 1."""

from __future__ import annotations

import argparse

import onnx
import onnx.parser
import onnx.version_converter

_OPSET = 13
_TAIL = """
tail () => (float[?, 4] faces)
<int64[1] one = {1}, int64[1] zero = {0}, int64 last = {2}, int64[1] most_faces = {16},
 float[1] most_overlap = {0.3}, float[1] least_score = {0.7}>
{
    scores_by_class = Transpose <perm = [0, 2, 1]> (scores)
    face_scores = Gather <axis = 1> (scores_by_class, one)
    taken = NonMaxSuppression (boxes, face_scores, most_faces, most_overlap, least_score)
    rows = Gather <axis = 1> (taken, last)
    all_boxes = Squeeze (boxes, zero)
    faces = Gather (all_boxes, rows)
}
"""


def append_nms(detector: onnx.ModelProto) -> onnx.ModelProto:
    model = onnx.version_converter.convert_version(detector, _OPSET)
    graph, tail = model.graph, onnx.parser.parse_graph(_TAIL)
    # The file lists its weights as inputs too.
    weights = {weight.name for weight in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    del graph.input[:], graph.output[:]
    graph.input.extend(inputs)
    graph.initializer.extend(tail.initializer)
    graph.node.extend(tail.node)
    graph.output.extend(tail.output)
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", help="UltraFace's RFB-320 model, in ONNX")
    parser.add_argument("output")
    arguments = parser.parse_args()
    onnx.save(append_nms(onnx.load(arguments.detector)), arguments.output)
