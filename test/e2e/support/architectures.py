"""Image classifiers with seeded weights, and with their batch norms left for the compiler."""

import numpy as np
from onnx import helper

from harness import build


class Network:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.nodes, self.weights, self.channels = [], {}, {"image": 3}

    def add(self, operator, x, *operands, **attributes):
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.weights[f"w{len(self.weights)}"] = np.asarray(operand, np.float32)
            names.append(operand if isinstance(operand, str) else f"w{len(self.weights) - 1}")
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [x, *names], [name], name, **attributes))
        self.channels[name] = self.channels[x]
        return name

    def weight(self, *shape):
        """Keeps the size of the activations, so that the output still depends on the image."""
        return self.rng.standard_normal(shape, np.float32) * (1.5 / np.prod(shape[1:])) ** 0.5

    def conv(self, x, channels, kernel, stride=1, group=1):
        weight = self.weight(channels, self.channels[x] // group, kernel, kernel)
        y = self.add("Conv", x, weight, strides=[stride] * 2, pads=[kernel // 2] * 4, group=group)
        self.channels[y] = channels
        scale, variance = self.rng.uniform(0.7, 1.3, (2, channels))
        shift, mean = self.rng.normal(0, 0.05, (2, channels))
        return self.add("BatchNormalization", y, scale, shift, mean, variance)

    def classify(self, x):
        features = self.add("Flatten", self.add("GlobalAveragePool", x))
        weight, bias = self.weight(1000, self.channels[x]), self.rng.normal(0, 0.05, 1000)
        scores = self.add("Gemm", features, weight, bias, transB=1)
        return build(self.nodes, {"image": (np.float32, [1, 3, 224, 224])}, [scores], self.weights)


def _resnet(depths, bottleneck):
    net = Network()
    x = net.add("Relu", net.conv("image", 64, 7, 2))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage > 0 and block == 0 else 1
            y = net.add("Relu", net.conv(x, width, 1)) if bottleneck else x
            y = net.add("Relu", net.conv(y, width, 3, stride))
            y = net.conv(y, 4 * width, 1) if bottleneck else net.conv(y, width, 3)
            if net.channels[x] != net.channels[y]:
                x = net.conv(x, net.channels[y], 1, stride)
            x = net.add("Relu", net.add("Add", y, x))
    return net.classify(x)


def resnet18():
    return _resnet([2, 2, 2, 2], bottleneck=False)


def resnet50():
    return _resnet([3, 4, 6, 3], bottleneck=True)


def mobilenetv2():
    net = Network()

    def relu6(x):
        return net.add("Clip", x, 0, 6)

    x = net.conv(relu6(net.conv(relu6(net.conv("image", 32, 3, 2)), 32, 3, group=32)), 16, 1)
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for channels, depth, stride in stages:
        for block in range(depth):
            wide = 6 * net.channels[x]
            y = relu6(net.conv(x, wide, 1))
            y = relu6(net.conv(y, wide, 3, 1 if block else stride, group=wide))
            y = net.conv(y, channels, 1)
            x = net.add("Add", y, x) if block else y
    return net.classify(relu6(net.conv(x, 1280, 1)))
