"""Prints the function bodies that modelc expands, as this Python's ONNX defines them."""

import itertools

import onnx
from onnx import TensorProto, helper

OPSET = 26


def real(*shape):
    return helper.make_tensor_type_proto(TensorProto.FLOAT, shape)


def whole(*shape):
    return helper.make_tensor_type_proto(TensorProto.INT64, shape)


# Each has the lists of inputs and the values of attributes that can change its body.
LOSS = (
    [[real(3, 4, 5), whole(3, 5), *weights] for weights in ([], [real(4)])],
    {"reduction": ["mean", "sum", "none"], "ignore_index": [None, 1]},
)
FUNCTIONS = {
    **{f"{name}Window": ([[whole()]], {}) for name in ("Blackman", "Hamming", "Hann")},
    "CenterCropPad": ([[real(3, 4, 5), whole(2)]], {"axes": [None, [0, 2]]}),
    "NegativeLogLikelihoodLoss": LOSS,
    "RotaryEmbedding": (
        [
            [x, real(9, 4), real(9, 4), *positions]
            for x in (real(2, 3, 4, 8), real(2, 4, 24))
            for positions in ([], [whole(2, 4)])
        ],
        {"interleaved": [0, 1], "rotary_embedding_dim": [0, 4], "num_heads": [3]},
    ),
    "SoftmaxCrossEntropyLoss": LOSS,
}


def expand(name, types, attributes):
    schema = onnx.defs.get_schema(name, OPSET)
    if schema.has_function:
        return schema.function_body
    node = helper.make_node(name, [f"x{i}" for i in range(len(types))], ["y"], **attributes)
    given = [each.SerializeToString() for each in types]
    body = schema.get_context_dependent_function(node.SerializeToString(), given)
    return onnx.FunctionProto.FromString(body)


def list_nodes():
    for name, (inputs, choices) in FUNCTIONS.items():
        for types, *values in itertools.product(inputs, *choices.values()):
            for node in expand(name, types, dict(zip(choices, values))).node:
                yield f"{name} {values}: {node.op_type} {node.SerializeToString().hex()}"


if __name__ == "__main__":
    print(*list_nodes(), sep="\n")
