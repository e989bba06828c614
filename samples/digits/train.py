"""Trains the digit classifier and writes digits.onnx: ./dev run python samples/digits/train.py"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from drawing import SIZE, Floats, Labels, draw
from layers import Conv, Flatten, Gemm, Layer, MaxPool, Relu

_PICTURES = 20_000
_EPOCHS = 6
_BATCH = 50
_LEARNING_RATE = 0.03
_MOMENTUM = 0.9


def create_network(random: np.random.Generator) -> list[Layer]:
    return [
        *(Conv(1, 8, random), Relu(), MaxPool()),
        *(Conv(8, 16, random), Relu(), MaxPool()),
        *(Flatten(), Gemm(16 * (SIZE // 4) ** 2, 32, random), Relu(), Gemm(32, 10, random)),
    ]


def probabilities(network: list[Layer], x: Floats) -> Floats:
    for layer in network:
        x = layer.forward(x)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def compute_gradients(network: list[Layer], pictures: Floats, labels: Labels) -> None:
    """Leaves in each layer the gradients of the mean cross-entropy."""
    gradient = probabilities(network, pictures)
    gradient[np.arange(len(labels)), labels] -= 1
    gradient /= len(labels)
    for layer in reversed(network):
        gradient = layer.backward(gradient)


def train(network: list[Layer], random: np.random.Generator) -> None:
    pictures, labels = draw(_PICTURES, random)
    unseen_pictures, unseen_labels = draw(2000, random)
    parameters = [parameter for layer in network for parameter in layer.parameters]
    velocities = [np.zeros_like(parameter) for parameter in parameters]
    for epoch in range(_EPOCHS):
        rate = _LEARNING_RATE * (1 - epoch / _EPOCHS)
        for batch in random.permutation(_PICTURES).reshape(-1, _BATCH):
            compute_gradients(network, pictures[batch], labels[batch])
            gradients = [gradient for layer in network for gradient in layer.gradients]
            for parameter, velocity, gradient in zip(parameters, velocities, gradients):
                velocity[...] = _MOMENTUM * velocity - rate * gradient
                parameter += velocity
        right = probabilities(network, unseen_pictures).argmax(axis=1) == unseen_labels
        print(f"epoch {epoch + 1}/{_EPOCHS}: {right.mean():.2%} right on unseen pictures")


def to_onnx(network: list[Layer]) -> onnx.ModelProto:
    nodes, weights, previous = [], [], "pictures"
    for index, layer in enumerate(network):
        name = f"{layer.operator.lower()}{index}"
        own = [
            numpy_helper.from_array(parameter, f"{name}.{role}")
            for parameter, role in zip(layer.parameters, ("weight", "bias"))
        ]
        inputs = [previous, *(tensor.name for tensor in own)]
        nodes.append(helper.make_node(layer.operator, inputs, [name], name, **layer.attributes))
        weights += own
        previous = name
    nodes.append(helper.make_node("Softmax", [previous], ["probabilities"], "softmax", axis=1))
    real = onnx.TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("pictures", real, ["batch", 1, SIZE, SIZE])],
        [helper.make_tensor_value_info("probabilities", real, ["batch", 10])],
        weights,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    random = np.random.default_rng(0)
    network = create_network(random)
    train(network, random)
    path = Path(__file__).with_name("digits.onnx")
    onnx.save(to_onnx(network), path)
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
