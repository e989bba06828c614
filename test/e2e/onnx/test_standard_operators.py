"""What the node suite leaves out: extreme values, symbolic sizes, old opsets, rare attributes."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import pytest

import modelc
from harness import assert_close, check, floats, parse, run, single, with_constant_inputs


def ints(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, np.float32)


def test_the_operator_page_is_current():
    page = subprocess.run(["modelc-operators"], capture_output=True, text=True, check=True).stdout
    saved = Path(__file__).parents[3] / "docs/reference/operators.md"
    assert saved.read_text() == page, (
        "run: ./dev run modelc-operators > docs/reference/operators.md"
    )


@pytest.mark.parametrize("is_constant", [False, True])
def test_inverse_and_hyperbolic_functions(is_constant):
    sizes = np.r_[0, 1, 1 - 2**-24, 1 + 2**-23, 89, np.geomspace(1e-12, 1e30, 90), np.inf, np.nan]
    sizes = np.r_[sizes, np.linspace(0.02, 3, 24)]
    x = np.r_[sizes, -sizes].astype(np.float32)
    names = ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"]
    body = " ".join(f"y{name} = {name}(x)" for name in names)
    model = parse(f"(float[{x.size}] x) => (y{', y'.join(names)}) {{ {body} }}")
    feed = {"x": x}
    outputs = run(with_constant_inputs(model, feed), {}) if is_constant else run(model, feed)
    for name, actual in zip(names, outputs):
        with np.errstate(all="ignore"):
            function = getattr(np, name.replace("A", "arc").lower())
            expected = function(x.astype(np.float64)).astype(np.float32)
        # Vulkan allows `exp` of 89 an error of 181 units in the last place.
        error = 2.2e-5 if name in ("Sinh", "Cosh") else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=error, err_msg=name)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 7), (2, 3, 4, 7)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij,jk,kl->li", [(3, 3, 4), (4, 5), (5, 2)]),
        ("aB, c", [(2, 3), (4,)]),
        ("ij,ij->", [(5, 3), (5, 3)]),
        ("abc,cd->d", [(2, 3, 1), (4, 5)]),
        ("ii", [(4, 4)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    actual = run(*single("Einsum", *operands, equation=equation))[0]
    assert_close(actual, np.einsum(equation, *operands))


@pytest.mark.parametrize("equation", ["i->i", "ij->k", "ij->ii", "i.j", "ij,jk", "...i...j"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(modelc.CompileError, match="Einsum"):
        run(*single("Einsum", floats(2, 2), equation=equation))


@pytest.mark.parametrize("length", [1, 7, 400, 37 * 41, 1 << 16])
def test_fourier_transforms(length):
    model = parse(
        f"""(float[2, {length}, 1] x) => (half, back, whole, again) {{
            half = DFT<onesided = 1>(x)
            back = DFT<onesided = 1, inverse = 1>(half, length)
            whole = DFT(x)
            again = DFT<inverse = 1>(whole)
        }}""",
        length=np.int64(length),
    )
    x = floats(2, length, 1)
    spectrum = np.fft.fft(x.astype(np.float64), axis=1)
    whole = np.concatenate([spectrum.real, spectrum.imag], -1).astype(np.float32)
    expected = [whole[:, : length // 2 + 1], x, whole, np.concatenate([x, 0 * x], -1)]
    for actual, value in zip(run(model, {"x": x}), expected):
        assert_close(actual, value, tolerance=3e-6)


def test_transforms_of_symbolic_length():
    model = parse(
        "(float[1, n, 1] x) => (y, z) { y = STFT(x, step, window) z = DFT(x) }",
        step=np.int64(5),
        window=floats(12),
    )
    check(model, *({"x": floats(1, n, 1)} for n in (12, 33, 64)), dims={"n": (12, 64)})


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "corners"), [("linear", 0), ("nearest", 1), ("cubic", 0)])
def test_grid_sample(mode, corners, padding):
    model = parse(
        f"""(float[2, 3, h, w] x, float[2, 2, 3] theta) => (y) {{
            size = Shape(x)
            grid = AffineGrid<align_corners = {corners}>(theta, size)
            y = GridSample<mode = "{mode}", padding_mode = "{padding}",
                           align_corners = {corners}>(x, grid)
        }}""",
        opset=20,
    )
    feeds = [{"x": floats(2, 3, h, w), "theta": floats(2, 2, 3)} for h, w in [(5, 7), (9, 2)]]
    check(model, *feeds, dims={"h": (1, 16), "w": (1, 16)})


REGIONS = reals([0, 0, 17, 13], [3.3, 2.1, 6.2, 9.7], [-90, -7, 210, 40], [5, 5, 5, 5])


@pytest.mark.parametrize(
    ("opset", "mode", "ratio"), [(10, "avg", 0), (16, "avg", 0), (16, "max", 0), (16, "avg", 3)]
)
def test_roi_align(opset, mode, ratio):
    attributes = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    operands = floats(2, 3, 7, 9), REGIONS, ints(0, 1, 1, 0)
    check(*single("RoiAlign", *operands, opset=opset, sampling_ratio=ratio, **attributes))


def test_max_roi_pool():
    regions = np.c_[reals(0, 1, 1, 0), REGIONS]
    check(
        *single("MaxRoiPool", floats(2, 3, 7, 9), regions, pooled_shape=[2, 4], spatial_scale=0.5)
    )


def test_deform_conv():
    operands = floats(2, 4, 6, 5), floats(6, 2, 3, 2), floats(2, 24, 3, 4), floats(6)
    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "dilations": [1, 2]}
    model, feed = single(
        "DeformConv", *operands, floats(2, 12, 3, 4), opset=19, pads=[1, 0, 1, 1], **attributes
    )
    expected = onnx.reference.ReferenceEvaluator(model).run(None, feed)[0]
    assert_close(run(model, feed)[0], expected)


def node(operator, *operands, **keywords):
    return pytest.param(operator, operands, keywords, id=operator)


@pytest.mark.parametrize(
    ("operator", "operands", "keywords"),
    [
        node("Hardmax", floats(2, 3, 4), opset=11),
        node("GlobalLpPool", floats(2, 3, 4, 5), p=3),
        node("OneHot", ints(-1, 5, 2, -9), np.float32(4), reals(2, 3), constant=[1], axis=0),
        node("ReverseSequence", floats(4, 3, 2), ints(1, 4, 2)),
        node("MeanVarianceNormalization", floats(2, 3, 4), axes=[-1]),
        node("BatchNormalization", floats(2, 3, 4), *[abs(floats(3, 4))] * 4, opset=7, spatial=0),
        node(
            "MaxPool",
            np.round(floats(2, 3, 9, 8)),
            kernel_shape=[3, 2],
            pads=[1, 1, 1, 0],
            strides=[2, 2],
            outputs=2,
            storage_order=1,
        ),
        node(
            "Col2Im",
            floats(2, 12, 16),
            ints(7, 6),
            ints(2, 3),
            constant=[1, 2],
            opset=18,
            strides=[2, 1],
            dilations=[2, 1],
            pads=[1, 0, 1, 0],
        ),
        node(
            "TfIdfVectorizer",
            ints([1, 2, 1, 3, 2], [0, 0, 3, 3, 1]),
            mode="TFIDF",
            min_gram_length=1,
            max_gram_length=2,
            max_skip_count=2,
            ngram_counts=[0, 2],
            pool_int64s=[1, 3, 1, 2, 3, 0],
            ngram_indexes=[0, 1, 2, 3],
            weights=[0.5, 2.0, 3.0, 4.0],
        ),
    ],
)
def test_one_node(operator, operands, keywords):
    check(*single(operator, *operands, **keywords))


@pytest.mark.parametrize(
    "attributes",
    [
        'mode = "linear", antialias = 1',
        'mode = "cubic", antialias = 1, exclude_outside = 1',
        'mode = "cubic", coordinate_transformation_mode = "align_corners"',
        'mode = "linear", keep_aspect_ratio_policy = "not_larger"',
        'mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize"',
    ],
)
def test_resize_of_symbolic_sizes(attributes):
    model = parse(
        f"""(float[1, 2, h, w] x, float[4] roi) => (y) {{
            y = Resize<axes = [2, 3], {attributes}>(x, roi, , sizes)
        }}""",
        opset=19,
        sizes=ints(6, 5),
    )
    session = modelc.Session(modelc.compile(model, dims={"h": (2, 40), "w": (2, 40)}))
    for height, width in [(20, 13), (4, 9)]:
        feed = {"x": floats(1, 2, height, width), "roi": reals(0.1, -0.2, 0.9, 0.95)}
        expected = onnx.reference.ReferenceEvaluator(model).run(None, feed)[0]
        assert_close(session.run(feed)["y"], expected)


def test_attention_of_symbolic_sizes():
    model = parse(
        """(float[b, 4, s, 8] q, float[b, 2, s, 8] k, float[b, 2, p, 8] past, float[b, s, 4] angle)
           => (y, keys, values) {
            cos = Cos(angle)
            sin = Sin(angle)
            turned = RotaryEmbedding(k, cos, sin)
            y, keys, values = Attention<is_causal = 1>(q, turned, k, , past, past)
        }""",
        opset=23,
    )
    feeds = [
        {
            "q": floats(b, 4, s, 8),
            "k": floats(b, 2, s, 8),
            "past": floats(b, 2, p, 8),
            "angle": floats(b, s, 4),
        }
        for b, s, p in [(1, 1, 6), (2, 5, 3)]
    ]
    check(model, *feeds, dims={"s": (1, 16), "p": (1, 16)})


FEATURES = floats(5, 3)
WEIGHTS = floats(6).tolist()


@pytest.mark.parametrize(
    ("operator", "operands", "keywords"),
    [
        node("Scaler", FEATURES, offset=[1.0, 2.0, 3.0], scale=[2.0, 0.5, 1.0]),
        node("Normalizer", FEATURES, norm="MAX"),
        node("Normalizer", FEATURES, norm="L2"),
        node(
            "Imputer",
            reals([1, np.nan], [np.nan, 2]),
            imputed_value_floats=[5.0, 6.0],
            replaced_value_float=np.nan,
        ),
        node("FeatureVectorizer", FEATURES, floats(5, 2), inputdimensions=[2, 3]),
        node("OneHotEncoder", ints([4, 7], [1, 9]), cats_int64s=[1, 4, 7]),
        node("LabelEncoder", ints(4, 7, 1), keys_int64s=[1, 4], values_floats=[0.5, 2.0]),
        node("LinearRegressor", FEATURES, coefficients=WEIGHTS, intercepts=[1.0, 2.0], targets=2),
        node(
            "LinearClassifier",
            FEATURES,
            outputs=2,
            coefficients=WEIGHTS,
            intercepts=[0.1, 0.2],
            classlabels_ints=[7, 9],
            post_transform="SOFTMAX",
        ),
        node(
            "SVMRegressor",
            FEATURES,
            kernel_type="RBF",
            kernel_params=[0.3, 0.0, 3.0],
            n_supports=2,
            support_vectors=WEIGHTS,
            coefficients=[1.0, -2.0],
            rho=[0.5],
        ),
    ],
)
def test_classical_models(operator, operands, keywords):
    model, feed = single(operator, *operands, domain="ai.onnx.ml", **keywords)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
    check(model, feed)


def test_an_unknown_category_fails_the_run():
    model, feed = single("OneHotEncoder", ints(4, 9), domain="ai.onnx.ml", cats_int64s=[4], zeros=0)
    with pytest.raises(modelc.Error, match="OneHotEncoder"):
        run(model, feed)


@pytest.mark.parametrize("indices", [ints(1, 43), ints([0, 1], [2, 3])])
def test_sparse_constants(indices):
    parts = [onnx.numpy_helper.from_array(*part) for part in [(reals(5, 7), "w"), (indices, "")]]
    sparse = onnx.helper.make_sparse_tensor(*parts, [30, 20])
    model = parse("(float[30, 20] x) => (y) { y = Sum(x, w, v) }")
    model.graph.sparse_initializer.append(sparse)
    model.graph.node.append(onnx.helper.make_node("Constant", [], ["v"], sparse_value=sparse))
    expected = np.zeros((30, 20), np.float32)
    expected[0, 1], expected[2, 3] = 10, 14
    assert_close(run(model, {"x": 0 * expected})[0], expected)


@pytest.mark.parametrize("mode", ["linear", "cubic", "nearest"])
@pytest.mark.parametrize("scale", [0.5, 1.3])
def test_resize_aligns_the_corners_of_the_rounded_size(mode, scale):
    model = parse(
        f"""(float[1, 2, 15, w] x) => (y) {{
            y = Resize<mode = "{mode}", coordinate_transformation_mode = "align_corners">(x, , s)
        }}""",
        s=np.float32([1, 1, scale, scale]),
    )
    check(model, *({"x": floats(1, 2, 15, w)} for w in (3, 21)), dims={"w": (2, 21)})


@pytest.mark.parametrize("heads", [(6, 2), (2, 2)])
def test_sibling_einsums(heads):
    model = parse(
        """(float[5, 16] x) => (y) {
            p = Einsum<equation = "bk,khd->bhd">(x, a)  q = Einsum<equation = "bk,khd->bhd">(x, b)
            y = Concat<axis = 1>(p, q) }""",
        a=floats(16, heads[0], 8),
        b=floats(16, heads[1], 8, seed=1),
    )
    check(model, {"x": floats(5, 16)})


def test_an_empty_selection_broadcasts_with_a_symbolic_one(target):
    """Many layers of it must not make the size's formula grow."""
    layers = " ".join(f"m{i} = Mul(h{i}, scale)  h{i + 1} = Sub(h0, m{i})" for i in range(20))
    model = parse(f"""(float[6, 4] x, bool[6] keep, float[b, 4] scale) => (h20, wide) {{
        h0 = Compress<axis = 0>(x, keep)  {layers}  shape = Shape(h0)  wide = Expand(scale, shape)
    }}""")
    feeds = [
        {"x": floats(6, 4), "keep": np.arange(6) < count, "scale": floats(rows, 4) / 2}
        for count, rows in [(2, 1), (0, 1), (1, 0), (1, 3), (3, 3), (0, 0)]
    ]
    bundle = check(model, *feeds, dims={"b": (0, 8)}, target=target)
    with pytest.raises(modelc.Error, match="do not broadcast"):
        modelc.Session(bundle).run({**feeds[1], "scale": floats(2, 4)})
