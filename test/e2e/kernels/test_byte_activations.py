"""Activations that are quantised as they come, against the same rounding in NumPy."""

import numpy as np
import pytest
from onnx import helper

import modelc
from harness import GPU_FAMILIES, assert_close, build, emit, floats, on_grid, parse, run, sample

TARGETS = [f"{family}@native" for family in dict.fromkeys(["nvidia", *sample(GPU_FAMILIES, 2)])]


def round_by_blocks(x):
    blocks = x.reshape(*x.shape[:-1], -1, 32)
    scales = (np.abs(blocks) * np.float32(1 / 127)).max(-1, keepdims=True)
    inverses = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 0)
    return (np.rint(blocks * inverses) * np.float64(scales)).reshape(x.shape)


def activations(rows, depth):
    """Near whole steps of their blocks' scales, so that no driver rounds them another way."""
    x = round_by_blocks(floats(rows, depth)) * (1 + 1e-3 * floats(rows, depth, seed=1).clip(-1, 1))
    x[0, :32] = 0
    return np.float32(x)


def check_rounded(model, weights, /, **options):
    session = modelc.Session(modelc.compile(model, dims={"m": (1, 300)}, **options))
    for rows in (1, 3, 40, 131):
        x = activations(rows, len(weights))
        assert_close(session.run({"x": x})["y"], np.float32(round_by_blocks(x) @ weights))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("bits", "depth", "width"), [(8, 96, 70), (4, 96, 70), (4, 2048, 256)])
def test_the_flag(bits, depth, width, target):
    w = on_grid(bits, width, depth).T
    model = parse(f"(float[m, {depth}] x) => (y) {{ y = MatMul(x, w) }}", w=w)
    check_rounded(model, w, target=target, weights=f"int{bits}", activations="int8")


def matmul_n_bits(level, zeros):
    """Gives the model and its weights, as [128, 40]."""
    codes = np.random.default_rng(0).integers(0, 16, (40, 2, 64), np.uint8)
    scales = floats(40, 2) / 8
    points = np.random.default_rng(1).integers(0, 16, (40, 2), np.uint8) if zeros else np.uint8(8)
    constants = {"w": codes[..., ::2] | codes[..., 1::2] << 4, "scales": scales.ravel()}
    if zeros:
        constants["zeros"] = points[:, 0] | points[:, 1] << 4
    sizes = {"K": 128, "N": 40, "bits": 4, "block_size": 64, "accuracy_level": level}
    node = helper.make_node(
        "MatMulNBits", ["x", *constants], ["y"], domain="com.microsoft", **sizes
    )
    weights = (np.float64(codes) - points[..., None]) * scales[..., None]
    return build([node], {"x": ("f4", ["m", 128])}, ["y"], constants), weights.reshape(40, 128).T


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("zeros", [False, True])
def test_accuracy_level_4(zeros, target):
    check_rounded(*matmul_n_bits(4, zeros), target=target)


@pytest.mark.parametrize(("level", "has_dots"), [(0, False), (1, False), (4, True)])
def test_only_that_level_allows_it(level, has_dots):
    spirv = emit(matmul_n_bits(level, False)[0], "spirv", "--target=nvidia", "--dim=m=64")
    assert ("OpSDot" in spirv) == has_dots


def test_a_nan_spoils_only_its_row():
    x = floats(20, 128)
    x[3, 77] = np.nan
    (y,) = run(matmul_n_bits(4, False)[0], {"x": x}, dims={"m": 20}, target="nvidia@native")
    assert (np.isnan(y).all(1) == (np.arange(20) == 3)).all() and np.isnan(y).sum() == 40


def test_a_flag_that_changes_nothing_is_noted(capfd):
    modelc.compile(matmul_n_bits(0, False)[0], dims={"m": 64}, activations="int8")
    assert "integer_dot_product" in capfd.readouterr().err
