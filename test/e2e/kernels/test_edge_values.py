"""Values at which a GPU's compiler may depart from lavapipe. The rough device runs all of these."""

from fractions import Fraction

import numpy as np
import pytest

import modelc
from harness import assert_close, check, floats, integers, parse, run, single

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = {"f4": "float", "f8": "double"}
QUOTIENTS, DIVISORS = (each.ravel() for each in np.mgrid[1:101, 1:101])


@pytest.fixture(params=NAMES)
def dtype(request):
    if request.param == "f8" and run(*single("Neg", np.float64([1e-60])), target="native")[0] == 0:
        pytest.skip("the device has no float64")
    return request.param


def compute(dtype, outputs, body, opset=26, **vectors):
    """The outputs of a graph whose inputs are vectors of one type."""
    feed = {name: np.asarray(values, dtype) for name, values in vectors.items()}
    inputs = ", ".join(f"{NAMES[dtype]}[{len(values)}] {name}" for name, values in feed.items())
    model = parse(f"({inputs}) => ({outputs}) {{ {body} }}", opset=opset)
    return run(model, feed, target="native" if dtype == "f8" else "portable")


def any_normal(dtype, seed):
    """Of either sign and any size, within half of the range of exponents."""
    rng, reach = np.random.default_rng(seed), np.finfo(dtype).maxexp // 2 - 2
    significands = rng.uniform(1, 2, 4000) * rng.choice([-1, 1], 4000)
    return np.ldexp(significands, rng.integers(-reach, reach, 4000)).astype(dtype)


def test_exact_quotients_before_each_discontinuity(dtype):
    # Each has a division of its own, which no other's need can make exact.
    steps = ["Floor(_)", "Ceil(_)", "Cast<to = 7>(_)", "Equal(_, q)", "Less(_, q)"]
    steps += ["Mod<fmod = 1>(_, q)"]
    body = " ".join(
        f"r{i} = Div(x{i}, d)  y{i} = {step.replace('_', f'r{i}')}" for i, step in enumerate(steps)
    )
    tops = {f"x{i}": QUOTIENTS * DIVISORS for i in range(len(steps))}
    outputs = compute(dtype, "y0, y1, y2, y3, y4, y5", body, d=DIVISORS, q=QUOTIENTS, **tops)
    for actual, expected in zip(outputs, [QUOTIENTS] * 3 + [True, False, 0], strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "between",
    [
        "t = Transpose(r)  n = Neg(t)  s = Abs(n)",
        "i = ArgMax<axis = 1, keepdims = 1>(x)  g = GatherElements<axis = 1>(r, i)  s = Max(g, r)",
        "c = Concat<axis = 1>(r, r)  s = ReduceMin<axes = [1]>(c)",
        """s = If(yes)<then_branch = a() => (float[] p) { p = Neg(r) },
                       else_branch = b() => (float[] o) { o = Relu(r) }>""",
        """s = Loop(trips, , x)<body = l(int64 i, bool on, float[n, 1] old)
               => (bool still, float[n, 1] new) { still = Identity(on)  new = Div(x, d) }>""",
    ],
    ids=["views", "gather", "reduction", "branch", "loop"],
)
def test_a_quotient_on_a_long_way_to_its_floor(between):
    model = parse(
        f"""(float[n, 1] x, float[n, 1] d, bool yes) => (y) {{
            r = Div(x, d)  {between}  y = Floor(s) }}""",
        trips=np.int64(9),
    )
    feed = {"x": np.float32(QUOTIENTS * DIVISORS)[:, None], "d": np.float32(DIVISORS)[:, None]}
    check(model, {**feed, "yes": np.array(True)}, dims={"n": 10_000}, tolerance=0)


def test_a_quotient_that_the_next_run_floors():
    model = parse("""(float[10000] x, float[10000] d, float[10000] old) => (y, new) {
        y = Floor(old)  new = Div(x, d) }""")
    session = modelc.Session(modelc.compile(model, state={"old": "new"}))
    feed = {"x": np.float32(QUOTIENTS * DIVISORS), "d": np.float32(DIVISORS)}
    session.run(feed)
    np.testing.assert_array_equal(session.run(feed)["y"], QUOTIENTS)


def test_the_mean_of_equal_numbers(target):
    model = parse("""(float[1, 100, 41] x) => (a, b) {
        m = ReduceMean<axes = [2]>(x)  a = Floor(m)
        p = AveragePool<kernel_shape = [41], pads = [40, 0]>(x)  b = Cast<to = 6>(p) }""")
    x = np.tile(np.arange(100, dtype="f4")[:, None], (1, 1, 41))
    for actual in run(model, {"x": x}, target=target):
        np.testing.assert_array_equal(actual, x[..., : actual.shape[2]])


def test_an_identity_crop_moves_no_pixel():
    x, region, sizes = floats(1, 1, 42, 42), np.float32([0] * 4 + [1] * 4), np.int64([1, 1, 42, 42])
    rules = {"coordinate_transformation_mode": "tf_crop_and_resize", "nearest_mode": "floor"}
    (y,) = run(*single("Resize", x, region, None, sizes, constant=[3], **rules))
    np.testing.assert_array_equal(y, x)


def test_what_is_looked_at_bit_by_bit_is_correctly_rounded(dtype):
    special = [0, -0.0, np.inf, -np.inf, 1, np.finfo(dtype).max, np.finfo(dtype).tiny * 8]
    x, d = (np.append(any_normal(dtype, 0), special), np.append(any_normal(dtype, 1), [-3] * 7))
    x, d = x.astype(dtype), d.astype(dtype)
    squares = np.append(np.abs(x), np.arange(1000) ** 2).astype(dtype)
    to = 6 if dtype == "f4" else 7
    body = f"q = Div(x, d)  a = BitCast<to = {to}>(q)  r = Sqrt(s)  b = BitCast<to = {to}>(r)"
    quotients, roots = compute(dtype, "a, b", body, x=x, d=d, s=squares)
    np.testing.assert_array_equal(quotients.view(dtype), x / d)
    np.testing.assert_array_equal(roots.view(dtype), np.sqrt(squares))


def test_powers_that_are_floats_are_exact(dtype):
    cases = [
        (sign * root**down, sign_up * up / down, float(sign * root) ** (sign_up * up))
        for root in [*range(2, 70), 0.5, 1.5, 0.75, 255, 4095]
        for down in (1, 2, 4)
        for up in range(1, 101)
        for sign, sign_up in [(1, 1), *[(-1, 1)] * (down == 1), *[(1, -1)] * (root in (2, 4, 0.5))]
        if Fraction(root).numerator ** max(up, down) < 2**24 or (root in (2, 4) and up < 63)
    ]
    base, exponent, expected = np.transpose(cases)
    (same,) = compute(dtype, "y", "p = Pow(b, e)  y = Equal(p, w)", b=base, e=exponent, w=expected)
    assert [case for case, is_same in zip(cases, same) if not is_same] == []


def test_a_power_before_a_discontinuity_is_right_elsewhere_too():
    special = np.float32([0, -0.0, 1, -1, -2, 0.5, 3, np.inf, -np.inf, np.nan, 1e-30, 300])
    base = np.append(np.abs(floats(3000)) * 4, special.repeat(len(special)))
    exponent = np.append(floats(3000, seed=1) * 8, np.tile(special, len(special)))
    (bits,) = compute("f4", "y", "p = Pow(b, e)  y = BitCast<to = 6>(p)", b=base, e=exponent)
    expected = np.float32(np.float64(base) ** exponent)
    np.testing.assert_allclose(bits.view("f4"), expected, rtol=2e-5, atol=2e-38)
    np.testing.assert_allclose(bits.view("f4")[:3000], expected[:3000], rtol=2e-7, atol=2e-38)


def test_huge_divisors(dtype):
    huge = np.finfo(dtype).max * np.array([0.9, -0.3, 0.6], dtype)
    ratios, signs = compute(dtype, "a, b", "a = Div(x, d)  b = Softsign(x)", x=huge, d=huge[::-1])
    np.testing.assert_allclose(ratios, [1.5, 1, 2 / 3], rtol=1e-6)
    np.testing.assert_allclose(signs, [1, -1, 1], rtol=1e-6)


def test_the_ends_of_exp_and_sqrt(dtype):
    x = np.array([-np.inf, -1e30, -800, -1, 800, 1e30, np.inf, np.nan], dtype)
    outputs = compute(dtype, "a, b", "a = Exp(x)  b = Sqrt(x)", x=x)
    for actual, expected in zip(outputs, [np.exp(x), np.sqrt(x)]):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_ties_round_to_even(dtype):
    whole = 1 / np.finfo(dtype).eps
    x = np.array([0.5, 1.5, 2.5, 3.5, 0.3, whole - 0.5, whole + 1, 2**25 + 0.5, np.inf], dtype)
    x = np.tile([*x, *-x, np.nextafter(x[0], 0), np.nan], 4).astype(dtype)
    (y,) = compute(dtype, "y", "y = Round(x)", x=x)
    np.testing.assert_array_equal(y, np.rint(x))
    np.testing.assert_array_equal(np.signbit(y[:18]), np.signbit(x[:18]))


def test_casts_to_64_bits_saturate(dtype):
    body = "a = Cast<to = 7>(x)  m = Abs(x)  b = Cast<to = 13>(m)"
    signed, unsigned = compute(dtype, "a, b", body, x=[np.inf, -np.inf, 2.0**63, -1e30])
    assert signed.tolist() == [2**63 - 1, -(2**63), 2**63 - 1, -(2**63)]
    assert unsigned.tolist() == [2**64 - 1, 2**64 - 1, 2**63, 2**64 - 1]


@pytest.mark.parametrize("scaling", ["Mul", "Div"])
def test_a_masked_row_that_is_then_scaled(scaling, target):
    model = parse(
        f"""(float[9, 4] q, float[12, 4] k, bool[9, 12] seen, float t) => (rows, mixed) {{
            s = Gemm<transB = 1>(q, k)  m = Where(seen, s, low)  z = {scaling}(m, t)
            p = Softmax(z)  mixed = MatMul(p, k)
            f = Cast<to = 1>(seen)  n = Where(seen, f, low)  w = {scaling}(n, t)  rows = Softmax(w)
        }}""",
        low=np.float32(-1e30),
    )
    feed = {"q": floats(9, 4), "k": floats(12, 4), "seen": np.tri(9, 12, -2, bool)}
    check(model, *({**feed, "t": np.array(t, "f4")} for t in (0.7, 1.3)), target=target)


@pytest.mark.parametrize("operator", ["ScatterElements", "ScatterND"])
def test_the_last_of_repeated_updates_wins(operator, target):
    at, updates = np.arange(3000) % 7 - 3, np.arange(3000, dtype="f4")
    expected = -np.ones(10, "f4")
    expected[at[-7:]] = updates[-7:]
    at = at[:, None] if operator == "ScatterND" else at
    (y,) = run(*single(operator, -np.ones(10, "f4"), at, updates), target=target)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("largest", [1e-4, 300], ids=["all tiny", "tiny beside large"])
def test_subnormal_fp16_weights(largest, target):
    w = (floats(64, 48) * 3e-5).astype("f2")
    w[0, 0] = largest
    model = parse(
        """(float[3, 64] x, int64[5] ids) => (a, b, c) {
            wide = Cast<to = 1>(w)  a = MatMul(x, wide)  b = Gather(wide, ids)
            bias = Cast<to = 1>(v)  c = Mul(x, bias) }""",
        w=w,
        v=w[:, 1],
    )
    x, ids = floats(3, 64), np.int64([1, 63, 7, 1, 30])
    a, b, c = run(model, {"x": x, "ids": ids}, target=target)
    assert_close(a[:, 1:], x @ np.float32(w[:, 1:]), tolerance=1e-6)
    assert_close(b, np.float32(w[ids]), tolerance=0)
    assert_close(c, x * w[:, 1], tolerance=0)


def test_subnormal_fp16_scales(target):
    codes, scale = integers("i1", 64, 300), np.linspace(1e-6, 5e-5, 600).astype("f2").reshape(2, -1)
    model = parse(
        """(float[3, 64] x) => (y) { wide = Cast<to = 1>(scale)
            w = DequantizeLinear<axis = 0, block_size = 32>(codes, wide)  y = MatMul(x, w) }""",
        opset=21,
        codes=codes,
        scale=scale,
    )
    (y,) = run(model, {"x": floats(3, 64)}, target=target)
    assert_close(y, floats(3, 64) @ (codes * np.float32(scale).repeat(32, 0)), tolerance=1e-5)


def test_cooperative_matrices_round_to_nearest():
    """Truncation would shrink every sum, and turn an overflow into 65,504."""
    model = parse("(float[256, 64] x) => (y) { y = MatMul(x, w) }", w=np.ones((64, 64), "f4"))
    x = np.abs(floats(256, 64))
    x[0, 0] = 7e4
    (y,) = run(model, {"x": x}, target="nvidia@native", precision="fp16")
    assert abs(np.mean(y[1:, 0] / x[1:].sum(1)) - 1) < 3e-5
    assert y[0, 0] >= 7e4


def test_a_softmax_over_a_pad_of_minus_infinity(target):
    model = parse(
        """(float[13, 13] x, float[13, 9] mask) => (y) {
            padded = Pad(mask, pads, low)  z = Add(x, padded)  y = Softmax(z) }""",
        pads=np.int64([0, 0, 0, 4]),
        low=np.float32(-np.inf),
    )
    check(model, {"x": floats(13, 13), "mask": floats(13, 9)}, target=target)
