"""The standard's quantised operators, which must be exact."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import modelc
from harness import assert_close, build, check, command, floats, integers, run, scales, single


def quantized(x, scale, zero):
    limits = ml_dtypes.iinfo(zero.dtype)
    steps = np.rint(x / scale).astype("f4") + zero.astype("f4")
    return np.clip(steps, limits.min, limits.max).astype(zero.dtype)


@pytest.mark.parametrize("constant", [(), (1, 2), (0, 1, 2)])
def test_quotients_next_to_a_tie(constant, target):
    scale = np.r_[scales(200), np.float32([1, 3, 0.1, 1e-20, 1e20, 2 - 2**-23])]
    halves = (np.r_[-40:40, 1000:32767:997][:, None] + 0.5).astype("f4") * scale
    x = np.stack([(halves.view("i4") + step).view("f4") for step in range(-2, 3)])
    zero = np.zeros(scale.shape, "i2")
    model, feed = single("QuantizeLinear", x, scale, zero, axis=-1, constant=constant, opset=21)
    assert_close(run(model, feed, target=target)[0], quantized(x, scale, zero))


@pytest.mark.parametrize("constant", [(), (1,)])
def test_quotients_next_to_a_tie_with_one_scale(constant):
    """A driver may multiply by the reciprocal of a constant."""
    scale = np.float32(0.0437)
    halves = np.arange(0.5, 255, dtype="f4") * scale
    x = np.stack([(halves.view("i4") + step).view("f4") for step in range(-2, 3)])
    x = np.r_[x.ravel(), np.float32([0, -0.0, 1e-40, 3e38, -3e38, np.inf, -np.inf])]
    with np.errstate(over="ignore"):
        expected = quantized(x, scale, np.uint8(0))
    assert_close(run(*single("QuantizeLinear", x, scale, constant=constant))[0], expected)


GRANULARITIES = {
    "tensor": ((), {}, lambda p: p),
    "axis": ((7,), {"axis": -2}, lambda p: p[:, None]),
    "block": ((5, 3, 11), {"axis": 1, "block_size": 3}, lambda p: np.repeat(p, 3, 1)[:, :7]),
}


@pytest.mark.parametrize("granularity", GRANULARITIES)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int4", "uint4", "int2"])
def test_quantize_and_dequantize(dtype, granularity):
    shape, attributes, spread = GRANULARITIES[granularity]
    scale, zero = scales(*shape), integers(dtype, *shape)
    x = floats(5, 7, 11) * np.float32(ml_dtypes.iinfo(dtype).max * 0.02)
    codes = quantized(x, spread(scale), spread(zero))
    real = (codes.astype("f4") - spread(zero).astype("f4")) * spread(scale)
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"], **attributes),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["y"], **attributes),
        helper.make_node("DequantizeLinear", ["w", "w_scale", "w_zero"], ["v"], **attributes),
    ]
    feed = {"x": x, "scale": scale, "zero": zero}
    constants = {"w": codes, "w_scale": scale, "w_zero": zero}
    outputs = run(build(nodes, feed, ["q", "y", "v"], constants, opset=25), feed)
    for actual, expected in zip(outputs, [codes, real, real]):
        assert_close(actual, expected, tolerance=0)


@pytest.mark.parametrize("saturate", [0, 1])
def test_quantize_to_float8(saturate):
    x, scale = floats(300) * 9, np.float32(0.03)
    model, feed = single(
        "QuantizeLinear",
        x,
        scale,
        output_dtype=TensorProto.FLOAT8E4M3FN,
        saturate=saturate,
        opset=21,
    )
    steps = np.clip(x / scale, -448, 448) if saturate else x / scale
    assert_close(run(model, feed)[0], steps.astype("float8_e4m3fn"), tolerance=0)


def test_the_scale_or_an_attribute_sets_the_precision():
    x, scale, zero = (floats(2000) * 3).astype("f2"), np.float16(0.037), np.int8(0)
    half, full = quantized(x, scale, zero), quantized(x.astype("f4"), np.float32(scale), zero)
    assert (half != full).any()
    assert_close(run(*single("QuantizeLinear", x, scale, zero, opset=23))[0], half)
    wider = single("QuantizeLinear", x, scale, zero, precision=TensorProto.FLOAT, opset=23)
    assert_close(run(*wider)[0], full)


@pytest.mark.parametrize("dtype", ["int8", "float8_e4m3fn", "int4", "float4_e2m1fn", "uint2"])
@pytest.mark.parametrize("rows", [128, 512])
def test_weights_stay_packed(dtype, rows, tmp_path):
    weights = integers("uint2", rows, 384).astype("i1").astype(dtype)
    nodes = [
        helper.make_node("DequantizeLinear", ["w", "scale"], ["real"], axis=0, block_size=128),
        helper.make_node("MatMul", ["x", "real"], ["y"]),
    ]
    feed, scale = {"x": floats(3, rows)}, scales(rows // 128, 384)
    model = build(nodes, feed, ["y"], {"w": weights, "scale": scale}, opset=25)
    bundle = modelc.compile(model)
    expected = feed["x"] @ (weights.astype("f4") * np.repeat(scale, 128, 0))
    assert_close(modelc.Session(bundle).run(feed)["y"], expected)
    bundle.save(tmp_path / "model.mcb")
    packed = len(model.graph.initializer[0].raw_data) + scale.nbytes
    assert (tmp_path / "model.mcb").stat().st_size < packed + 24_000


@pytest.mark.parametrize(
    "x", [floats(37, 50), np.abs(floats(9)) + 1, -np.abs(floats(300)), np.zeros(5, "f4")]
)
def test_dynamic_quantize(x):
    check(*single("DynamicQuantizeLinear", x, outputs=3), tolerance=0)


@pytest.mark.parametrize("constant", [(), (1, 3)])
@pytest.mark.parametrize(("left", "right"), [("u1", "u1"), ("u1", "i1"), ("i1", "i1")])
def test_matmul_integer(left, right, constant, target):
    # The sums pass 2^24, where float32 would round them.
    a, b = integers(left, 2, 9, 1100) | 96, integers(right, 1100, 21) | 96
    a_zero, b_zero = np.array(ml_dtypes.iinfo(left).min, left), integers(right, 21)
    model, feed = single("MatMulInteger", a, b, a_zero, b_zero, constant=constant)
    expected = (a.astype("i4") - a_zero) @ (b.astype("i4") - b_zero)
    assert np.abs(expected).max() > 1 << 24
    assert_close(run(model, feed, target=target)[0], expected)


@pytest.mark.parametrize("constant", [(), (1,)])
def test_int32_products_are_tiled_and_wrap(constant, target, tmp_path):
    a, b = integers("i4", 37, 50), integers("i4", 50, 43)
    model, feed = single("MatMul", a, b, constant=constant)
    bundle = modelc.compile(model, target=target)
    assert_close(modelc.Session(bundle).run(feed)["y0"], a @ b)
    bundle.save(tmp_path / "model.mcb")
    assert "contraction" in command("inspect", tmp_path / "model.mcb").stdout


def test_matmul_integer_with_a_zero_point_for_each_row():
    a, b, zero = integers("u1", 4, 4), integers("i1", 4, 4), integers("u1", 4)
    expected = (a.astype("i4") - zero[:, None]) @ b.astype("i4")
    assert_close(run(*single("MatMulInteger", a, b, zero))[0], expected)


@pytest.mark.parametrize("constant", [(), range(1, 9)])
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_qlinear_matmul(dtype, constant):
    a = [integers(dtype, 3, 17, 40), scales(), integers(dtype)]
    b = [integers(dtype, 40, 19), scales(19), integers(dtype, 19)]
    check(*single("QLinearMatMul", *a, *b, np.float32(0.7), integers(dtype), constant=constant))


@pytest.mark.parametrize("constant", [(), range(1, 9)])
@pytest.mark.parametrize("group", [1, 2, 8])
def test_convolutions(group, constant, target):
    x, w = integers("u1", 2, 8, 9, 7), integers("u1", 16, 8 // group, 3, 3)
    zero = np.uint8(113)
    window = {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": group, "constant": constant}
    check(*single("ConvInteger", x, w, zero, np.uint8(9), **window), target=target)
    weights, bias = [w, scales(16), np.full(16, 128, "u1")], integers("i2", 16).astype("i4")
    operands = [x, scales(), zero, *weights, np.float32(0.3), zero, bias]
    check(*single("QLinearConv", *operands, **window), target=target)


@pytest.mark.parametrize(
    ("scale", "attributes", "message"),
    [
        (scales(3), {}, "one value for each index of axis 1"),
        (scales(4), {"axis": 2}, "axis 2 is out of range"),
        (scales(2, 3), {"block_size": 2}, r"need scales and zero points of shape \[2, 2\]"),
        (scales(2, 2), {"block_size": -2}, "block size -2"),
        (scales(), {"output_dtype": TensorProto.INT64}, "cannot be quantised to int64"),
    ],
)
def test_refusals(scale, attributes, message):
    with pytest.raises(modelc.CompileError, match=message):
        run(*single("QuantizeLinear", floats(2, 4), scale, opset=21, **attributes))
