"""Network layers in NumPy. Each has its gradient, and names the ONNX operator that it equals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drawing import Floats


class Layer(ABC):
    def __init__(self, operator: str, *parameters: Floats, **attributes: Any) -> None:
        self.operator = operator
        self.attributes = attributes
        self.parameters = parameters
        self.gradients: tuple[Floats, ...] = ()

    @abstractmethod
    def forward(self, x: Floats) -> Floats: ...

    @abstractmethod
    def backward(self, dy: Floats) -> Floats:
        """Sets `gradients` for the last `forward`, and returns the gradient of its input."""


def _weight_and_bias(shape: tuple[int, ...], random: np.random.Generator) -> tuple[Floats, Floats]:
    weight = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
    return weight.astype(np.float32), np.zeros(shape[0], np.float32)


def _windows(x: Floats) -> Floats:
    """The 3x3 window around each pixel, as (batch, channel, y, x, 3, 3)."""
    return sliding_window_view(np.pad(x, ((0, 0), (0, 0), (1, 1), (1, 1))), (3, 3), axis=(2, 3))


def _sum_of_products(formula: str, a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum(formula, a, b, optimize=True))


class Conv(Layer):
    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        parameters = _weight_and_bias((outputs, inputs, 3, 3), random)
        super().__init__("Conv", *parameters, kernel_shape=[3, 3], pads=[1, 1, 1, 1])

    def forward(self, x: Floats) -> Floats:
        weight, bias = self.parameters
        self._windows = _windows(x)
        return _sum_of_products("ncyxij,ocij->noyx", self._windows, weight) + bias[:, None, None]

    def backward(self, dy: Floats) -> Floats:
        weight_gradient = _sum_of_products("ncyxij,noyx->ocij", self._windows, dy)
        self.gradients = weight_gradient, dy.sum(axis=(0, 2, 3))
        flipped = self.parameters[0][:, :, ::-1, ::-1]
        return _sum_of_products("noyxij,ocij->ncyx", _windows(dy), flipped)


class Gemm(Layer):
    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        super().__init__("Gemm", *_weight_and_bias((outputs, inputs), random), transB=1)

    def forward(self, x: Floats) -> Floats:
        weight, bias = self.parameters
        self._x = x
        return x @ weight.T + bias

    def backward(self, dy: Floats) -> Floats:
        self.gradients = dy.T @ self._x, dy.sum(axis=0)
        return dy @ self.parameters[0]


class Relu(Layer):
    def __init__(self) -> None:
        super().__init__("Relu")

    def forward(self, x: Floats) -> Floats:
        self._positive = x > 0
        return x * self._positive

    def backward(self, dy: Floats) -> Floats:
        return dy * self._positive


class MaxPool(Layer):
    def __init__(self) -> None:
        super().__init__("MaxPool", kernel_shape=[2, 2], strides=[2, 2])

    def forward(self, x: Floats) -> Floats:
        batch, channels, height, width = x.shape
        y: Floats = x.reshape(batch, channels, height // 2, 2, width // 2, 2).max(axis=(3, 5))
        self._largest: Floats = (x == self._enlarged(y)).astype(np.float32)
        return y

    def backward(self, dy: Floats) -> Floats:
        return self._enlarged(dy) * self._largest

    @staticmethod
    def _enlarged(y: Floats) -> Floats:
        return y.repeat(2, axis=2).repeat(2, axis=3)


class Flatten(Layer):
    def __init__(self) -> None:
        super().__init__("Flatten")

    def forward(self, x: Floats) -> Floats:
        self._shape = x.shape
        return x.reshape(len(x), -1)

    def backward(self, dy: Floats) -> Floats:
        return dy.reshape(self._shape)
