"""8-bit products on integer dot products, and quantised weights that stay packed."""

import re

import numpy as np
import pytest

import modelc
from harness import (
    assert_close,
    check,
    count_dispatches,
    emit,
    floats,
    integers,
    parse,
    run,
    scales,
    single,
)

# The `cpu` family does without dot products, so another's tiles are run on this device.
DOTS = "portable@native"


def assert_uses_dots(model):
    assert "OpSDot" in emit(model, "spirv", "--target=adreno")


@pytest.mark.parametrize("weight_zero", ["none", "one", "columns"])
@pytest.mark.parametrize(("left", "right"), [("u1", "i1"), ("i1", "u1")])
def test_matmul_integer(left, right, weight_zero):
    a, b = integers(left, 2, 9, 1100) | 96, integers(right, 1100, 21) | 96
    a_zero = integers(left, 9)
    b_zero = {"none": np.zeros((), right), "one": integers(right), "columns": integers(right, 21)}
    model, feed = single("MatMulInteger", a, b, a_zero, b_zero[weight_zero], constant=(1, 3))
    expected = (a.astype("i4") - a_zero[:, None]) @ (b.astype("i4") - b_zero[weight_zero])
    assert_uses_dots(model)
    assert_close(run(model, feed, target=DOTS)[0], expected)


@pytest.mark.parametrize("target", [DOTS, "portable", "native"])
@pytest.mark.parametrize(("dtype", "weight_zero"), [("u1", 9), ("i1", 0)])
def test_two_padded_convolutions(dtype, weight_zero, target):
    model = parse(
        f"""({np.dtype(dtype).name}[n, 8, 9, 7] x) => (y) {{
            h = QLinearConv<pads=[1, 0, 2, 1], strides=[2, 1]>(x, s, z, w1, s1, zw, t, z)
            y = QLinearConv<pads=[1, 1, 1, 1], group=2>(h, t, z, w2, s, zw, u, z, bias)
        }}""",
        s=scales(),
        t=np.float32(0.4),
        u=np.float32(9),
        z=np.array(113, dtype),
        zw=np.array(weight_zero, dtype),
        w1=integers(dtype, 24, 8, 3, 3),
        s1=scales(24),
        w2=integers(dtype, 20, 12, 3, 3),
        bias=integers("i2", 20).astype("i4"),
    )
    check(model, {"x": integers(dtype, 2, 8, 9, 7)}, target=target)
    if target == DOTS:
        assert_uses_dots(model)
        kernels = emit(model, "kernel", f"--target={DOTS}")
        assert re.search(r"kernel.launch .* -> tensor<[^>]*xi8", kernels)


@pytest.mark.parametrize("target", [DOTS, "portable"])
def test_a_dynamically_quantized_layer_takes_four_dispatches(target):
    w, w_scale, x = integers("i1", 64, 300), scales(300), floats(3, 7, 64)
    model = parse(
        """(float[n, 7, 64] x) => (y) {
            codes, scale, zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(codes, w, zero, w_zero)
            real = Cast<to=1>(sums)
            both = Mul(scale, w_scale)
            y = Mul(real, both)
        }""",
        w=w,
        w_zero=np.zeros(300, "i1"),
        w_scale=w_scale,
    )
    # Without VNNI, ONNX Runtime's products of uint8 and int8 saturate, so NumPy is the reference.
    scale = (x.max() - x.min()) / np.float32(255)
    zero = np.rint(-x.min() / scale)
    steps = (np.clip(np.rint(x / scale) + zero, 0, 255) - zero).astype(int)
    bundle = modelc.compile(model, target=target)
    actual = modelc.Session(bundle).run({"x": x})["y"]
    assert_close(actual, (steps @ w).astype("f4") * (scale * w_scale), tolerance=1e-6)
    assert count_dispatches(bundle) == 4


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero", [False, True])
def test_matmul_nbits_is_one_dispatch(bits, has_zero, target):
    depth, columns, blocks = 176, 43, 6
    operands = [
        floats(5, depth),
        integers("u1", columns, blocks, 4 * bits),
        scales(columns * blocks),
    ]
    if has_zero:
        operands.append(integers("u1", columns * blocks * bits // 8))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": 32}
    model, feed = single("MatMulNBits", *operands, constant=(1, 2, 3), **sizes)
    model.graph.node[0].domain = "com.microsoft"
    assert count_dispatches(check(model, feed, target=target)) == 1


def test_joined_and_padded_weights_stay_packed(target):
    model = parse(
        """(float[3, 70] x) => (y) {
            a = DequantizeLinear<axis=0, block_size=24>(wa, sa, za)
            b = DequantizeLinear<axis=1>(wb, sb)
            w = Concat<axis=1>(a, b)
            padded = Pad(w, pads)
            y = MatMul(x, padded)
        }""",
        opset=21,
        wa=integers("i1", 70, 40),
        sa=scales(3, 40),
        za=integers("i1", 3, 40),
        wb=integers("i1", 70, 27),
        sb=scales(27),
        pads=np.int64([0, 1, 0, 2]),
    )
    assert count_dispatches(check(model, {"x": floats(3, 70)}, target=target)) == 1
