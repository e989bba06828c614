"""The operators of the com.microsoft domain, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime.quantization import quantize_dynamic

import modelc
from harness import (
    assert_close,
    build,
    check,
    floats,
    integers,
    reference_session,
    run,
    scales,
    single,
)

MICROSOFT = {"domain": "com.microsoft"}


def compare(operator, *operands, tolerance=1e-4, **attributes):
    check(*single(operator, *operands, **MICROSOFT, **attributes), tolerance=tolerance)


def compare_steps(operator, *operands, **attributes):
    """ONNX Runtime orders its float arithmetic in its own way, which moves a few roundings."""
    model, feed = single(operator, *operands, **MICROSOFT, **attributes)
    (actual,), (expected,) = run(model, feed), reference_session(model).run(None, feed)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > 4
    error = np.abs(actual.astype(int) - expected)
    assert error.max() <= 1 and error.mean() < 0.02


# Activations, norms and products


@pytest.mark.parametrize(
    ("operator", "has_bias"),
    [
        ("Gelu", False),
        ("BiasGelu", True),
        ("FastGelu", False),
        ("FastGelu", True),
        ("QuickGelu", False),
    ],
)
def test_gelu(operator, has_bias):
    compare(operator, floats(2, 5, 12) * 3, *([floats(12)] if has_bias else []))


@pytest.mark.parametrize("skip", [(2, 5, 12), (5, 12)])
@pytest.mark.parametrize("operator", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_skip_norms(operator, skip):
    feed = {"x": floats(2, 5, 12), "skip": floats(*skip, seed=1)}
    names = ["gamma", "bias"] if "Simplified" in operator else ["gamma", "beta", "bias"]
    constants = {name: floats(12, seed=seed) for seed, name in enumerate(names)}
    node = helper.make_node(operator, [*feed, *names], ["y", "", "", "sum"], **MICROSOFT)
    check(build([node], feed, ["y", "sum"], constants), feed)


@pytest.mark.parametrize("full", [False, True])
def test_embed_layer_norm(full):
    ids = integers("uint4", 2, 5).astype("i4")
    segments, mask = ids % 2, np.int32([[1, 1, 1, 0, 0], [1] * 5])
    optional = [segments, floats(2, 12), mask, ids % 7] if full else [None] * 4
    tables = [floats(16, 12), floats(7, 12), optional[1], floats(12), floats(12, seed=1)]
    compare("EmbedLayerNormalization", ids, optional[0], *tables, *optional[2:], outputs=3)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("Sigmoid", []),
        ("LeakyRelu", [0.1]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(activation, parameters):
    operands = floats(1, 4, 6, 5), floats(6, 2, 3, 3), floats(6), floats(1, 6, 6, 5)
    attributes = {"activation": activation, "activation_params": parameters or None}
    compare("FusedConv", *operands, group=2, pads=[1] * 4, constant=(1, 2), **attributes)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", {}),
        ("Softplus", {}),
        ("Softsign", {}),
        ("Elu", {"alpha": 0.5}),
        ("ThresholdedRelu", {"alpha": 0.5}),
        ("Selu", {"alpha": 0.5, "gamma": 2.0}),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
    ],
)
def test_fused_gemm(activation, parameters):
    attributes = {f"activation_{name}": value for name, value in parameters.items()}
    operands = floats(5, 7), floats(9, 7), floats(9)
    compare("FusedGemm", *operands, transB=1, alpha=0.5, activation=activation, **attributes)


@pytest.mark.parametrize(
    ("a", "b", "attributes"),
    [
        ((2, 5, 3), (4, 5), {"transA": 1, "transB": 1, "alpha": 0.25}),
        ((5,), (2, 5, 4), {"transA": 1}),
        ((6, 2, 3, 5), (4, 2, 3, 5), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ],
)
def test_fused_matmul(a, b, attributes):
    compare("FusedMatMul", floats(*a), floats(*b), **attributes)


# Attention

MASKS = {
    "none": None,
    "ends": np.int32([3, 5]),
    "ends and starts": np.int32([4, 5, 1, 2]),
    "keys": np.int32([[1, 1, 0, 1, 0], [0] * 4 + [1]]),
    "pairs": (floats(2, 5, 5) > -0.5).astype("i4"),
}


@pytest.mark.parametrize("mask", MASKS)
def test_attention(mask):
    operands = floats(2, 5, 12), floats(12, 40) / 3, floats(40), MASKS[mask], None
    compare("Attention", *operands, floats(1, 2, 5, 5), num_heads=2, qkv_hidden_sizes=[12, 12, 16])


@pytest.mark.parametrize("count", [1, 3])
def test_causal_attention_with_a_past(count):
    operands = floats(2, count, 12), floats(12, 36) / 3, floats(36), None, floats(2, 2, 3, 4, 4)
    compare("Attention", *operands, num_heads=3, unidirectional=1, scale=0.3, outputs=2)


def test_attention_with_symbolic_sizes(target):
    node = helper.make_node("Attention", ["x", "w", "b", "mask"], ["y"], num_heads=3, **MICROSOFT)
    inputs = {"x": ("f4", ["n", "s", 12]), "mask": ("i4", ["n", "s"])}
    model = build([node], inputs, ["y"], {"w": floats(12, 36) / 3, "b": floats(36)})
    feeds = [
        {"x": floats(n, s, 12), "mask": np.tri(n, s, s // 2, "i4")} for n, s in [(1, 1), (3, 17)]
    ]
    check(model, *feeds, dims={"n": (1, 3), "s": (1, 20)}, target=target)


@pytest.mark.parametrize("columns", [(), (36,)])
def test_quantized_attention(columns):
    x, w = integers("u1", 2, 5, 12), integers("u1", 12, 36)
    parameters = (
        scales(),
        scales(*columns) / 4,
        MASKS["keys"],
        np.uint8(120),
        integers("u1", *columns),
    )
    compare("QAttention", x, w, floats(36), *parameters, num_heads=3, constant=(1,))


@pytest.mark.parametrize("mask", ["none", "ends", "keys"])
def test_cross_attention(mask):
    operands = floats(2, 3, 12), floats(2, 5, 12), floats(2, 5, 8), floats(32), MASKS[mask]
    compare("MultiHeadAttention", *operands, floats(2, 1, 3, 5), num_heads=2)


def test_cross_attention_to_keys_in_heads():
    operands = floats(2, 3, 12), floats(2, 2, 5, 6), floats(2, 2, 5, 6, seed=1), floats(36)
    compare("MultiHeadAttention", *operands, num_heads=2)


def test_multi_head_attention_with_a_past():
    fresh = [floats(2, 3, 12, seed=seed) for seed in range(3)]
    past = [floats(2, 2, 4, 6, seed=seed) for seed in range(2)]
    operands = [*fresh, floats(36), None, None, *past]
    compare("MultiHeadAttention", *operands, num_heads=2, unidirectional=1, outputs=3)


def in_place_operands(count, filled):
    fresh = [floats(4, count, 16, seed=seed) for seed in range(3)]
    caches = [floats(4, 2, 7, 8, seed=seed) for seed in range(2)]
    return [*fresh, floats(48), None, None, *caches, np.int32([filled])]


@pytest.mark.parametrize(("count", "filled"), [(1, 0), (1, 6), (3, 2)])
def test_multi_head_attention_in_place_equals_a_cache_that_grows(count, filled):
    operands = in_place_operands(count, filled)
    total = count + filled
    operands[4] = np.int32(floats(4, total) > -0.7) | (np.arange(total) == 0)
    operands[5] = floats(1, 2, count, total)
    for cache in operands[6:8]:
        cache[:, :, filled:] = np.nan
    options = {"num_heads": 2, "unidirectional": 1, "outputs": 3, **MICROSOFT}
    actual = run(*single("MultiHeadAttention", *operands, **options))
    past = [cache[:, :, :filled] for cache in operands[6:8]]
    model, feed = single("MultiHeadAttention", *operands[:6], *past, **options)
    expected = reference_session(model).run(None, feed)
    assert_close(actual[0], expected[0])
    for cache, grown in zip(actual[1:], expected[1:]):
        assert_close(cache[:, :, :total], grown)
        assert cache.shape[2] == 7 and np.isnan(cache[:, :, total:]).all()


def test_multi_head_attention_in_place_follows_beams():
    beams = np.int32(floats(2, 2, 7) > 0)
    compare("MultiHeadAttention", *in_place_operands(1, 4), beams, num_heads=2, outputs=3)


@pytest.mark.parametrize("filled", [-1, 6])
def test_multi_head_attention_in_place_needs_room(filled):
    operands = in_place_operands(2, filled)
    with pytest.raises(modelc.Error, match=r"MultiHeadAttention.*out of range"):
        run(*single("MultiHeadAttention", *operands, num_heads=2, **MICROSOFT))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(
    ("shape", "positions", "attributes"),
    [
        ((2, 3, 24), [[0, 1, 2], [7, 2, 4]], {}),
        ((2, 2, 3, 8), [4], {}),
        ((2, 3, 24), [[0, 1, 2], [7, 2, 4]], {"num_heads": 2, "rotary_embedding_dim": 8}),
    ],
)
def test_rotary_embedding(shape, positions, attributes, interleaved):
    operands = floats(*shape), np.int64(positions), np.cos(floats(9, 4)), np.sin(floats(9, 4))
    compare("RotaryEmbedding", *operands, interleaved=interleaved, **attributes)


def group_query_inputs(batch, count, past):
    shapes = {"q": (batch, count, 64), "k": (batch, count, 32), "v": (batch, count, 32)}
    shapes |= {"past_k": (batch, 2, past, 16), "past_v": (batch, 2, past, 16)}
    feed = {name: floats(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}
    return feed | {"last": np.full(batch, past + count - 1, "i4")}


ANGLES = {"cos": np.cos(floats(20, 8)), "sin": np.sin(floats(20, 8))}
HEADS = {"num_heads": 4, "kv_num_heads": 2}


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 3, "softcap": 1.5},
        {"smooth_softmax": 1},
    ],
)
def test_group_query_attention_decodes(attributes):
    """As exported language models have it: the total length comes from the mask's shape."""
    inputs = {name: ("f4", ["n", "s", width]) for name, width in [("q", 64), ("k", 32), ("v", 32)]}
    inputs |= {name: ("f4", ["n", 2, "p", 16]) for name in ("past_k", "past_v")}
    inputs |= {"last": ("i4", ["n"])}
    outputs = ["y", "keys", "values"]
    operands = [*inputs, "total", *ANGLES]
    nodes = [
        helper.make_node("Shape", ["mask"], ["shape"], start=1),
        helper.make_node("Cast", ["shape"], ["total"], to=6),
        helper.make_node(
            "GroupQueryAttention", operands, outputs, **HEADS, **attributes, **MICROSOFT
        ),
    ]
    model = build(nodes, inputs | {"mask": ("f4", ["n", "t"])}, outputs, ANGLES)
    feeds = [
        group_query_inputs(n, s, p) | {"mask": floats(n, s + p)}
        for n, s, p in [(2, 5, 0), (2, 1, 5), (1, 3, 6)]
    ]
    check(model, *feeds, dims={"n": (1, 2), "s": (1, 8), "p": (0, 8), "t": (1, 16)})


def test_packed_group_query_attention_with_uneven_lengths():
    _, _, _, past_k, past_v, _ = group_query_inputs(2, 1, 6).values()
    operands = [floats(2, 1, 128), None, None, past_k, past_v, np.int32([3, 6]), np.int32(7)]
    operands += [*ANGLES.values(), np.int64([[9], [2]]), floats(2, 1, 1, 7), floats(4)]
    compare("GroupQueryAttention", *operands, do_rotary=1, constant=(6,), outputs=3, **HEADS)


# Quantised operators


def tensor(dtype, *shape, seed=0):
    return [integers(dtype, *shape, seed=seed), scales(seed=seed), np.array(7 + seed, dtype)]


def result(dtype, scale):
    return [np.float32(scale), np.array(20, dtype)]


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_qlinear_elementwise(dtype):
    a, b = tensor(dtype, 4, 9, 8), tensor(dtype, 9, 1, seed=1)
    compare_steps("QLinearAdd", *a, *b, *result(dtype, 0.05))
    compare_steps("QLinearMul", *a, *b, *result(dtype, 0.1))
    compare_steps("QLinearLeakyRelu", *a, *result(dtype, 0.03), alpha=0.2)
    compare_steps("QLinearSigmoid", *a, *result(dtype, 0.005))
    compare_steps("QLinearWhere", floats(4, 9, 8) > 0, *a, *b, *result(dtype, 0.03))
    compare_steps(
        "QLinearConcat", *result(dtype, 0.03), *a, *tensor(dtype, 4, 2, 8, seed=1), axis=1
    )


@pytest.mark.parametrize("opset", [11, 13])
def test_qlinear_softmax(opset):
    operands = [*tensor("u1", 9, 3, 4), np.float32(1 / 256), np.uint8(0)]
    model, feed = single("QLinearSoftmax", *operands, axis=1, constant=range(1, 5), **MICROSOFT)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    (expected,) = reference_session(model).run(None, feed)
    assert np.abs(run(model, feed)[0].astype(int) - expected).max() <= 1


@pytest.mark.parametrize("last", [0, 1])
def test_qlinear_windows(last):
    x, y = tensor("u1", 3, 8, 7, 8), result("u1", 0.0413)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "channels_last": last}
    compare_steps("QLinearGlobalAveragePool", *x, *y, channels_last=last)
    compare_steps("QLinearAveragePool", *x, *y, strides=[2, 1], **window)
    # Not int8 weights, with which ONNX Runtime's sums saturate on some processors.
    weights = integers("u1", 5, 8, 3, 2), scales(), np.uint8(125)
    compare_steps("QLinearConv", *x, *weights, *result("u1", 0.9), **window)


def test_max_pool_with_channels_last():
    compare("NhwcMaxPool", integers("i1", 2, 7, 6, 3), kernel_shape=[3, 2], pads=[1, 0, 1, 1])


def test_qgemm():
    a, b = tensor("u1", 12, 9), [integers("u1", 11, 12), scales(11), integers("u1", 11)]
    operands = [*a, *b, integers("i2", 11).astype("i4")]
    compare("QGemm", *operands, transA=1, transB=1, alpha=0.5)
    compare_steps("QGemm", *operands, *result("u1", 0.4), transA=1, transB=1)


@pytest.mark.parametrize("columns", [(), (11,)])
def test_products_to_float(columns):
    b, scale, zero = integers("u1", 40, 11), scales(*columns), integers("u1", *columns)
    compare("DynamicQuantizeMatMul", floats(2, 5, 40), b, scale, zero, floats(11), constant=(1,))
    a = integers("u1", 2, 5, 40)
    compare("MatMulIntegerToFloat", a, b, scales(), scale, np.uint8(99), zero, floats(11))


@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, "none"), (4, "packed"), (4, "floats"), (8, "packed"), (2, "none")]
)
def test_matmul_nbits(bits, zeros, target):
    depth, columns, blocks = 80, 13, 3
    zero = {
        "none": None,
        "packed": integers("u1", columns, -(-blocks * bits // 8)),
        "floats": floats(columns, blocks) + 8,
    }[zeros]
    weights = integers("u1", columns, blocks, 32 * bits // 8), scales(columns, blocks), zero
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": 32}
    operands = floats(2, 3, depth), *weights, None, floats(columns)
    model, feed = single("MatMulNBits", *operands, constant=(1, 2, 3, 5), **sizes, **MICROSOFT)
    check(model, feed, target=target)


def test_matmul_nbits_with_reordered_groups():
    groups = integers("uint2", 64).astype("i4")
    x, packed, scale = floats(3, 64), integers("u1", 5, 4, 8), scales(5, 4)
    sizes = {"K": 64, "N": 5, "bits": 4, "block_size": 16, "constant": (1, 2, 3, 4)}
    compare("MatMulNBits", x, packed, scale, None, groups, **sizes)

    # With groups, ONNX Runtime 1.24 ignores the zero points.
    zero = integers("u1", 5, 2)
    codes, zeros = (
        np.stack([v & 15, v >> 4], -1).reshape(5, -1).astype("f4") for v in (packed, zero)
    )
    model, feed = single("MatMulNBits", x, packed, scale, zero, groups, **sizes, **MICROSOFT)
    assert_close(run(model, feed)[0], x @ ((codes - zeros[:, groups]) * scale[:, groups]).T)


@pytest.mark.parametrize("has_zero", [False, True])
@pytest.mark.parametrize(("dtype", "along"), [("int4", 0), ("uint4", 1), ("u1", 0)])
def test_gather_block_quantized(dtype, along, has_zero):
    packing = 2 if dtype == "u1" else 1
    zero = integers(dtype, 20, 4 // packing) if has_zero else None
    operands = integers(dtype, 20, 64 // packing), np.int64([[3, -1, 0], [19, 3, 7]]), scales(20, 4)
    attributes = {"gather_axis": along, "block_size": 16, "constant": (0, 2, 3), "opset": 21}
    compare("GatherBlockQuantized", *operands, zero, **attributes)


def test_quantized_embed_layer_norm():
    ids = integers("uint4", 2, 5).astype("i4")
    shapes = [(16, 12), (7, 12), (2, 12), (12,), (12,)]
    tables, steps, zeros = zip(*(tensor("u1", *shape, seed=i) for i, shape in enumerate(shapes)))
    mask = np.int32([[1, 1, 1, 0, 0], [1] * 5])
    compare("QEmbedLayerNormalization", ids, ids % 2, *tables, mask, *steps, *zeros, outputs=2)


def test_quantize_to_16_bits():
    compare("QuantizeLinear", floats(3, 4) * 99, scales(4), integers("i2", 4), axis=1)
    compare("DequantizeLinear", integers("u2", 3, 4), scales(), np.uint16(9), tolerance=0)


def test_float16_keeps_its_type():
    x = floats(2, 3, 12).astype("f2")
    model, feed = single("MultiHeadAttention", x, x, x, num_heads=2, **MICROSOFT)
    wide = single("MultiHeadAttention", *[x.astype("f4")] * 3, num_heads=2, **MICROSOFT)
    (expected,) = reference_session(wide[0]).run(None, wide[1])
    assert_close(run(model, feed)[0], expected.astype("f2"), tolerance=1e-3)


X = floats(2, 5, 12)


@pytest.mark.parametrize(
    ("operator", "operands", "attributes", "message"),
    [
        ("Attention", [X, floats(12, 36)], {"num_heads": 0}, "must be a positive"),
        ("Attention", [X, floats(12, 36)], {"num_heads": 5}, "cannot reshape"),
        ("Attention", [X, floats(12, 35)], {"num_heads": 1}, "do not divide"),
        ("Attention", [X, floats(12, 36)], {"num_heads": 2, "do_rotary": 1}, "only as 0"),
        ("MultiHeadAttention", [floats(2, 5, 2, 3, 4)], {"num_heads": 2}, "packed"),
        ("RotaryEmbedding", [X, np.int64([0]), floats(9), floats(9)], {}, "must have 2 axes"),
        ("FusedGemm", [X[0], X[0].T], {"activation": "Swish"}, "'Swish' is not supported"),
        ("FusedConv", [X, floats(1, 5, 3)], {"activation": "Clip"}, "lacks the activation's"),
        ("MatMulNBits", [X, X, X], {"K": 12, "N": 2, "bits": 3, "block_size": 16}, "2, 4 or 8"),
    ],
)
def test_refusals(operator, operands, attributes, message):
    with pytest.raises(modelc.CompileError, match=message):
        run(*single(operator, *operands, **attributes, **MICROSOFT))


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize(("depth", "columns", "block"), [(64, 40, 64), (37, 5, 16)])
def test_bnb4(kind, depth, columns, block):
    count = depth * columns
    operands = floats(2, 3, depth), integers("u1", -(-count // 2)), scales(-(-count // block))
    attributes = {"K": depth, "N": columns, "block_size": block, "quant_type": kind}
    compare("MatMulBnb4", *operands, constant=(1, 2), tolerance=1e-5, **attributes)


@pytest.mark.parametrize(
    ("dtype", "sides", "per_column", "steps"), [("i1", 1, False, 5), ("u1", 2, True, 12)]
)
def test_dynamically_quantized_lstm(dtype, sides, per_column, steps):
    # Seven bits, so that ONNX Runtime's sums of pairs cannot saturate on any processor.
    weights = [integers(dtype, sides, depth, 24) // 2 for depth in (9, 6)]
    shape = (sides, 24) if per_column else (sides,)
    zero = np.full(shape, 64 if dtype == "u1" else 0, dtype)
    states = floats(sides, 2, 6), floats(sides, 2, 6, seed=1)
    operands = floats(steps, 2, 9), *weights, floats(sides, 48), None, *states, floats(sides, 18)
    operands += scales(*shape) / 3, zero, scales(*shape, seed=1) / 3, zero
    attributes = {"hidden_size": 6, "direction": "bidirectional" if sides == 2 else "forward"}
    compare("DynamicQuantizeLSTM", *operands, constant=range(1, 12), outputs=3, **attributes)


def test_what_quantize_dynamic_makes_of_an_lstm(tmp_path):
    weights = floats(1, 64, 16) / 4, floats(1, 64, 16, seed=1) / 4
    model, feed = single("LSTM", floats(3, 1, 16), *weights, constant=(1, 2), hidden_size=16)
    quantize_dynamic(model, tmp_path / "lstm.onnx", reduce_range=True)
    quantized = onnx.load(tmp_path / "lstm.onnx")
    assert [node.op_type for node in quantized.graph.node] == ["DynamicQuantizeLSTM"]
    check(quantized, feed)


# Geometry


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode):
    compare("GridSample", floats(2, 3, 5, 6), floats(2, 4, 3, 2), mode=mode, align_corners=1)


@pytest.mark.parametrize("shape", [(1, 1), (2, 3, 4, 4), (12, 12)])
def test_inverse(shape):
    # The large entries lie off the diagonal, so rows must be swapped.
    compare("Inverse", floats(*shape) + 6 * np.eye(shape[-1], dtype="f4")[::-1])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_distances(metric):
    compare("CDist", floats(5, 33), floats(7, 33), metric=metric)
