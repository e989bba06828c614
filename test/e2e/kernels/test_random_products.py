"""Seeded products and convolutions with packed weights, at sizes near the edges of tiles."""

import random

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import GPU_FAMILIES, build, check, describe_program, floats, on_grid, sample

TARGETS = ["portable", "native", *(f"{family}@native" for family in ["portable", *GPU_FAMILIES])]
NARROW = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 17, 24, 31, 33, 40, 63, 65, 100]
DEEP = [1, 3, 8, 27, 64, 130, 256, 515, 1024]


def random_product(rng):
    rows, depth, outputs = rng.choice(NARROW), rng.choice(DEEP), rng.choice(NARROW)
    if rng.random() < 0.2:
        return helper.make_node("MatMul", ["w", "x"], ["p"]), [depth, outputs], (rows, depth)
    return (
        helper.make_node("MatMul", ["x", "w"], ["p"]),
        [rng.choice([1, rows]), depth],
        (depth, outputs),
    )


def random_convolution(rng):
    kernel, groups = rng.choice([1, 1, 2, 3, 3, 3, 5]), rng.choice([1, 1, 1, 2, 3, 24, 33])
    channels, outputs = (rng.choice(NARROW if groups < 4 else [1, 1, 2]) for _ in range(2))
    image = [
        rng.choice([1, 2]),
        channels * groups,
        *(kernel + rng.choice([0, 1, 4, 13]) for _ in "hw"),
    ]
    attributes = {
        "group": groups,
        "strides": [rng.choice([1, 1, 2])] * 2,
        "pads": [rng.randrange(kernel)] * 4,
    }
    if rng.random() < 0.15:
        node = helper.make_node(
            "ConvTranspose", ["x", "w"], ["p"], **{**attributes, "pads": [0] * 4}
        )
        return node, image, (channels * groups, outputs, kernel, kernel)
    node = helper.make_node("Conv", ["x", "w"], ["p"], **attributes)
    return node, image, (outputs * groups, channels, kernel, kernel)


def exact_weights(node, shape, bits):
    if node.op_type == "ConvTranspose":
        groups = helper.get_node_attr_value(node, "group")
        channels, outputs, *kernel = shape
        values = on_grid(bits, groups * outputs, channels // groups, *kernel)
        return values.reshape(groups, outputs, -1, *kernel).swapaxes(1, 2).reshape(shape)
    if node.op_type == "MatMul" and node.input[1] == "w":
        return on_grid(bits, *shape[::-1]).T
    return on_grid(bits, *shape)


@pytest.mark.parametrize("seed", sample(range(360), 15))
def test_random_product(seed):
    rng = random.Random(seed)
    node, shape, weights = rng.choice([random_product, random_convolution])(rng)
    declared, dims = list(shape), {}
    if rng.random() < 0.3:
        axis = -1 if len(shape) == 4 or node.input[0] == "w" else 0
        declared[axis], dims = "n", {"n": (1, shape[axis] + rng.choice([0, 1, 30]))}
    nodes = [node, helper.make_node(rng.choice(["Identity", "Abs"]), ["p"], ["y"])]
    bits = rng.choice([0, 0, 16, 8, 4])
    x, w = floats(*shape), exact_weights(node, weights, bits) if 0 < bits < 16 else floats(*weights)
    options = {0: {}, 16: {"precision": "fp16"}}.get(bits, {"weights": f"int{bits}"})
    # These have nothing left to round, so narrow numbers are held to the same error as any.
    if bits == 16:
        x, w = (each.astype("f2").astype("f4") for each in (x, w))
    model = build(nodes, {"x": (np.float32, declared)}, ["y"], {"w": w})
    options |= {"dims": dims, "target": TARGETS[seed % len(TARGETS)]}
    # Except that a kernel which multiplies in packed halves rounds its short sums.
    needs = describe_program(modelc.compile(model, **options))["requirements"] if bits == 16 else []
    check(model, {"x": x}, tolerance=2e-3 if "float16" in needs else 1e-5, **options)
