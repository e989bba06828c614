"""Reads the SPIR-V itself, because lavapipe forgives much that other drivers do not."""

import re

import numpy as np
import pytest
from onnx import helper

from harness import build, emit, floats, parse
from random_graphs import generate

# Vulkan leaves these loose or undefined for ordinary operands.
BANNED = {"OpFMod", "OpFRem", "OpSMod", "OpSRem", "OpSDiv", "OpIsNan", "OpIsInf"}
BANNED |= {"Pow", "Log", "Log2", "FMin", "FMax", "FClamp", "NMin", "NMax", "NClamp"}
BANNED |= {"Round", "RoundEven"}
BANNED |= {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Atan2"}
BANNED |= {"Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"}

UNARY = """Tanh Sin Cos Tan Log Erf Gelu Mish Softplus Sigmoid Relu HardSigmoid Elu Round IsNaN
    IsInf Softmax LogSoftmax ReduceMax ReduceMin ReduceLogSumExp ArgMax
    Asin Acos Atan Sinh Cosh Asinh Acosh Atanh"""


def scan(model, target, *flags):
    spirv = emit(model, "spirv", f"--target={target}", *flags)
    used = set(re.findall(r"\bOp[A-Z]\w+", spirv))
    used |= set(re.findall(r"OpExtInst %\w+ %\w+ (\w+)", spirv))
    assert not used & BANNED
    if target == "portable":
        assert set(re.findall(r"OpCapability (\w+)", spirv)) == {"Shader"}
    for kernel in re.split(r"(?m)^; \w+$", spirv):
        arithmetic = re.findall(r"(%\w+) = OpF(?:Add|Sub|Mul|Div) ", kernel)
        assert set(arithmetic) == set(re.findall(r"OpDecorate (%\w+) NoContraction", kernel))
    return used


def side_by_side(operators, dtype, operands, **attributes):
    inputs = dict.fromkeys(operands, (dtype, [3, 40]))
    nodes = [helper.make_node(name, list(operands), [name], **attributes) for name in operators]
    return build(nodes, inputs, operators, opset=20)


def test_functions(target):
    assert "Exp" in scan(side_by_side(UNARY.split(), np.float32, "x"), target)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64])
def test_arithmetic(dtype, target):
    scan(side_by_side(["Pow", "Min", "Max", "Div"], dtype, "xy"), target)
    for fmod in [1, 0] if np.issubdtype(dtype, np.integer) else [1]:
        scan(side_by_side(["Mod"], dtype, "xy", fmod=fmod), target)


@pytest.mark.parametrize("seed", range(6))
def test_index_arithmetic(seed, target):
    model, _, dims = generate(seed)
    scan(model, target, *(f"--dim={name}={low}..{high}" for name, (low, high) in dims.items()))


@pytest.mark.parametrize("groups", [1, 32], ids=["dense", "depthwise"])
def test_convolutions_use_fused_multiply_adds(groups):
    """Drivers may not fuse a product and a sum themselves."""
    text = f"(float[1, 32, 9, 9] x) => (y) {{ y = Conv<group = {groups}>(x, w) }}"
    used = scan(parse(text, w=floats(32, 32 // groups, 3, 3)), "nvidia")
    assert "Fma" in used and "OpFMul" not in used
