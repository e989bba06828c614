"""Reads the SPIR-V itself, because lavapipe forgives much that other drivers do not."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import build, command
from random_graphs import generate

# Vulkan leaves these loose or undefined for ordinary operands.
BANNED = {"OpFMod", "OpFRem", "OpSMod", "OpSRem", "OpSDiv", "OpIsNan", "OpIsInf"}
BANNED |= {"Pow", "Log", "Log2", "FMin", "FMax", "FClamp", "NMin", "NMax", "NClamp", "Round"}
BANNED |= {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atan2"}
BANNED |= {"Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"}

UNARY = """Tanh Sin Cos Tan Log Erf Gelu Mish Softplus Sigmoid Relu HardSigmoid Elu Round IsNaN
    IsInf Softmax LogSoftmax ReduceMax ReduceMin ReduceLogSumExp ArgMax
    Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"""


def scan(model, target, tmp_path, dims=None):
    onnx.save(model, tmp_path / "model.onnx")
    flags = [f"--dim={name}={low}..{high}" for name, (low, high) in (dims or {}).items()]
    result = command(
        "compile", "model.onnx", "--emit=spirv", "--target", target, *flags, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    used = set(re.findall(r"\bOp[A-Z]\w+", result.stdout))
    used |= set(re.findall(r"OpExtInst %\w+ %\w+ (\w+)", result.stdout))
    assert not used & BANNED
    if target == "portable":
        assert set(re.findall(r"OpCapability (\w+)", result.stdout)) == {"Shader"}
    return used


def side_by_side(operators, dtype, operands, **attributes):
    inputs = dict.fromkeys(operands, (dtype, [3, 40]))
    nodes = [helper.make_node(name, list(operands), [name], **attributes) for name in operators]
    return build(nodes, inputs, operators, opset=20)


def test_functions(target, tmp_path):
    assert "Exp" in scan(side_by_side(UNARY.split(), np.float32, "x"), target, tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64])
def test_arithmetic(dtype, target, tmp_path):
    scan(side_by_side(["Pow", "Min", "Max", "Div"], dtype, "xy"), target, tmp_path)
    for fmod in [1, 0] if np.issubdtype(dtype, np.integer) else [1]:
        scan(side_by_side(["Mod"], dtype, "xy", fmod=fmod), target, tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_index_arithmetic(seed, target, tmp_path):
    model, _, dims = generate(seed)
    scan(model, target, tmp_path, dims)
