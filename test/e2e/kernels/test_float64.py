"""float64 where the device has it, against NumPy, at a precision that float32 cannot reach."""

import json
import math

import numpy as np
import onnx.reference
import pytest

import modelc
from harness import (
    RUN_ALL,
    assert_close,
    build,
    command,
    parse,
    reference_session,
    run,
    single,
    with_constant_inputs,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LIMITS = np.finfo(np.float64)
SPECIAL = np.float64([0, -0.0, 1, -1, 0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan, LIMITS.max])


@pytest.fixture(scope="module", autouse=True)
def device_has_float64():
    if "float64" not in json.loads(command("devices", "--profile").stdout)["features"]:
        pytest.skip("the device has no float64")


def doubles(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def sweep(seed=0):
    """Every exponent, and more of the values that models have."""
    rng = np.random.default_rng(seed)
    count = 200_000 if RUN_ALL else 5_000
    anywhere = rng.integers(1 << 52, 0x7FF << 52, count).view("f8") * rng.choice([-1, 1], count)
    return np.concatenate([SPECIAL, anywhere, *(rng.uniform(-r, r, count) for r in (1, 10, 750))])


def assert_within(actual, exact, units, *operands):
    """`units` are those of the last place. A device may flush subnormal values to zero."""
    allowed = units * np.spacing(np.minimum(np.abs(exact), LIMITS.max / 2)) + 2 * LIMITS.tiny
    same = (actual == exact) | (np.isnan(actual) & np.isnan(exact))
    wrong = np.flatnonzero(~same & ~(np.abs(actual - exact) <= allowed))[:5]
    assert wrong.size == 0, [values[wrong].tolist() for values in (*operands, actual, exact)]


UNARY = {
    "Exp": (np.exp, 4),
    "Log": (np.log, 4),
    "Tanh": (np.tanh, 8),
    "Erf": (np.vectorize(math.erf), 16),
    "Sin": (np.sin, 4),
    "Cos": (np.cos, 4),
    "Tan": (np.tan, 8),
    "Asin": (np.arcsin, 8),
    "Acos": (np.arccos, 8),
    "Atan": (np.arctan, 8),
    "Sinh": (np.sinh, 8),
    "Cosh": (np.cosh, 8),
    "Asinh": (np.arcsinh, 8),
    "Acosh": (np.arccosh, 8),
    "Atanh": (np.arctanh, 8),
    "Sqrt": (np.sqrt, 1),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 8),
    "Softplus": (lambda x: np.logaddexp(x, 0), 8),
    "Round": (np.rint, 0),
    "Floor": (np.floor, 0),
    "Ceil": (np.ceil, 0),
}


@pytest.mark.parametrize("operator", UNARY)
def test_unary(operator):
    function, units = UNARY[operator]
    x = np.r_[sweep(), np.arange(1, 2000) * np.pi / 2]
    assert_within(run(*single(operator, x), target="native")[0], function(x), units, x)


def pairs():
    first, second = np.meshgrid(SPECIAL, SPECIAL)
    return np.r_[first.ravel(), sweep(1)], np.r_[second.ravel(), sweep(2)]


def test_pow():
    base, exponent = pairs()
    base, exponent = np.r_[base, np.abs(base), base], np.r_[exponent, exponent, np.rint(exponent)]
    exact = np.power(base, exponent)
    units = 128 + 8 * np.minimum(np.abs(np.log(np.abs(exact))), 800)
    (actual,) = run(*single("Pow", base, exponent), target="native")
    assert_within(actual, exact, units, base, exponent)
    (whole,) = run(*single("Pow", np.float64([3, -7]), np.float64([33, 5])), target="native")
    assert whole.tolist() == [3**33, -(7**5)]


@pytest.mark.parametrize(
    ("operator", "function", "attributes"),
    [("Mod", np.fmod, {"fmod": 1}), ("Min", np.minimum, {}), ("Add", np.add, {})],
)
def test_exact_binary(operator, function, attributes):
    lhs, rhs = (values[::7] for values in pairs())
    (actual,) = run(*single(operator, lhs, rhs, **attributes), target="native")
    assert_within(actual, function(lhs, rhs), 0, lhs, rhs)


@pytest.mark.parametrize("count", [0, 40, 400], ids=["input", "folded", "recipe"])
def test_casts_and_tests_of_bits(count):
    x = np.resize([2.0**53 - 1, -(2.0**62), 1 + 2.0**-40, -1e9 - 0.75], count or 9)
    odd = np.resize([1e300, -np.inf, np.uint64(0x7FF0000000000001).view("f8"), 1e-300], x.size)
    n = np.resize([2**53 - 1, -(2**63), 2**62 + 2**9 + 1, -3], x.size)
    model = parse(
        f"""(double[{x.size}] x, double[{x.size}] odd, int64[{x.size}] n)
        => (a, b, c, d, e, f, g) {{
        a = Cast<to = 7>(x)  b = Cast<to = 1>(x)  c = Cast<to = 11>(n)  d = BitCast<to = 7>(x)
        e = IsInf(odd)  f = IsNaN(odd)  third = Div(x, three)  g = Sub(third, c) }}""",
        opset=26,
        three=np.float64(3),
    )
    feed = {"x": x, "odd": odd, "n": n}
    if count:
        model, feed = with_constant_inputs(model, feed), {}
    expected = [x.astype("i8"), x.astype("f4"), n.astype("f8"), x.view("i8")]
    expected += [np.isinf(odd), np.isnan(odd)]
    *exact, difference = run(model, feed, target="native")
    for actual, wanted in zip(exact, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)
    # A device may multiply by the reciprocal.
    assert_within(difference, x / 3 - n.astype("f8"), 2)


IMAGE = doubles(2, 3, 6, 7)
CLOSE = 1 + np.random.default_rng(0).permutation(40).reshape(2, 20) * 2.0**-50
LAYERS = [
    ("MatMul", [doubles(9, 70), doubles(70, 33)], [1], {}),
    ("Conv", [IMAGE, doubles(8, 3, 3, 3), doubles(8)], [1, 2], {"pads": [1] * 4}),
    ("AveragePool", [IMAGE], [], {"kernel_shape": [3, 3], "pads": [1] * 4}),
    ("Softmax", [doubles(3, 100)], [], {}),
    ("LayerNormalization", [doubles(3, 100), doubles(100)], [1], {}),
    ("ReduceLogSumExp", [doubles(3, 100) * 1e50], [], {}),
    ("CumSum", [doubles(50), np.int64(0)], [1], {}),
    ("TopK", [CLOSE, np.int64([5])], [1], {}),
    ("ArgMax", [CLOSE], [], {"axis": 1}),
    ("Gather", [doubles(300, 3), np.int64([7, -1])], [0], {}),
    ("Pad", [IMAGE, np.int64([0, 0, 1, 2] * 2), np.float64(0.1)], [1, 2], {}),
    ("Range", [np.float64(0.1), np.float64(1 + 1e-12), np.float64(0.3)], [0, 1, 2], {}),
    ("DFT", [doubles(1, 12, 2)], [], {}),
    ("Det", [doubles(2, 4, 4)], [], {}),
    ("GridSample", [IMAGE, doubles(2, 4, 5, 2) / 2], [], {}),
]


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer[0])
def test_layer(layer):
    operator, operands, constant, attributes = layer
    model, feed = single(operator, *operands, constant=constant, opset=20, **attributes)
    if operator == "TopK":
        model.graph.node[0].output.append("positions")
    # ONNX's own GridSample rounds its coordinates to float32.
    reference = reference_session if operator == "GridSample" else onnx.reference.ReferenceEvaluator
    expected = reference(model).run(None, feed)[0]
    assert_close(run(model, feed, target="native")[0], expected, tolerance=1e-13)


def test_one_target_without_it_makes_all_compute_in_float32(capfd):
    x = np.float64([1 + 2.0**-40])
    model = build([onnx.helper.make_node("Neg", ["x"], ["y"])], {"x": x}, ["y"])
    assert run(model, {"x": x}, target="native")[0] == -x
    assert "float32" not in capfd.readouterr().err
    assert run(model, {"x": x}, target=["native", "portable"])[0] == -1
    assert "computed in float32" in capfd.readouterr().err


def test_only_a_model_that_computes_in_it_requires_it(tmp_path):
    for dtype in ("f4", "f8"):
        model, _ = single("Sqrt", np.ones(3, dtype))
        modelc.compile(model, target="native").save(tmp_path / "model.mcb")
        report = command("inspect", tmp_path / "model.mcb").stdout
        needs = next(line for line in report.splitlines() if "requirements:" in line)
        assert ("float64" in needs) == (dtype == "f8")
