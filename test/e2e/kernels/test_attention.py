"""Attention as one kernel, in the spellings of several exporters."""

import numpy as np
import pytest

import modelc
from attention_reference import attend, standard_cases
from harness import (
    GPU_FAMILIES,
    assert_close,
    check,
    count_dispatches,
    floats,
    parse,
    run,
    sample,
    single,
)

SEQUENCES = {"m": (1, 70), "n": (1, 70)}


@pytest.fixture(params=["portable", "native", "nvidia@native"])
def target(request):
    """The last divides the keys among slices of a workgroup."""
    return request.param


def operands(batch, queries, keys, depth, width):
    return {
        "q": floats(*batch, queries, depth),
        "k": floats(*batch, keys, depth, seed=1),
        "v": floats(*batch, keys, width, seed=2),
    }


def test_masked_attention_at_any_length(target):
    model = parse(
        """(float[2, 3, m, 12] q, float[2, 3, n, 12] k, float[2, 3, n, 6] v, float[2, 1, 1, n] mask)
        => (y) {
            kt = Transpose<perm = [0, 1, 3, 2]>(k)
            scores = MatMul(q, kt)
            scaled = Div(scores, root)
            logits = Add(scaled, mask)
            p = Softmax<axis = -1>(logits)
            y = MatMul(p, v)
        }""",
        root=np.float32(3),
    )
    feeds = []
    for queries, keys in [(1, 1), (70, 8), (9, 67)]:
        mask = np.zeros((2, 1, 1, keys), np.float32)
        mask[0, ..., : keys - 1] = -np.inf
        mask[1] = np.finfo(np.float32).min
        feeds.append({**operands((2, 3), queries, keys, 12, 6), "mask": mask})
    bundle = check(model, *feeds, dims=SEQUENCES, target=target)
    assert count_dispatches(bundle, "attention") > 0


def test_rows_that_are_all_masked_give_zeros_where_the_model_says_so(target):
    model = parse(
        """(float[9, 4] q, float[11, 4] k, float[11, 3] v, bool[9, 11] seen) => (y) {
            kt = Transpose(k)
            left = Mul(q, half)
            right = Mul(half, kt)
            scores = MatMul(left, right)
            logits = Where(seen, scores, hidden)
            p = Softmax<axis = -1>(logits)
            undefined = IsNaN(p)
            safe = Where(undefined, zero, p)
            y = MatMul(safe, v)
        }""",
        half=np.float32(0.5),
        hidden=np.float32(-np.inf),
        zero=np.float32(0),
    )
    feed = {**operands((), 9, 11, 4, 3), "seen": np.tri(9, 11, -1, bool)}
    assert (
        count_dispatches(check(model, feed, target=target), "attention", "contraction", "row") == 1
    )


def test_large_logits_do_not_overflow_and_a_nan_stays_in_its_row():
    model = parse("""(float[8, 2] q, float[20, 2] k, float[20, 2] v) => (y) {
        scores = Einsum<equation = "md,nd->mn">(q, k)
        p = Softmax<axis = 1>(scores)
        y = Einsum<equation = "ne,mn->em">(v, p)
    }""")
    feed = operands((), 8, 20, 2, 2)
    feed["q"] *= 300
    feed["q"][5, 0] = np.nan
    scores = np.float64(feed["q"]) @ feed["k"].T
    weights = np.exp(scores - scores.max(1, keepdims=True))
    expected = (weights / weights.sum(1, keepdims=True) @ feed["v"]).T
    assert_close(run(model, feed)[0], np.float32(expected))


@pytest.mark.parametrize("case", standard_cases())
@pytest.mark.sampled(16)
def test_the_standard_operator(case, target):
    operands, attributes, outputs = standard_cases()[case]
    model, feed = single("Attention", *operands, outputs=outputs, opset=25, **attributes)
    for actual, expected in zip(run(model, feed, target=target), attend(*operands, **attributes)):
        assert_close(actual, expected, tolerance=1e-5)


@pytest.mark.parametrize(("case", "dispatches"), [("softcap", 1), ("hidden rows", 3)])
def test_the_standard_operator_is_fused(case, dispatches):
    """The other dispatches prepare the mask, which all layers share."""
    operands, attributes, _ = standard_cases()[case]
    model, _ = single("Attention", *operands, opset=23, **attributes)
    bundle = modelc.compile(model, target="nvidia")
    assert (count_dispatches(bundle, "attention"), count_dispatches(bundle)) == (1, dispatches)


def test_a_nan_is_not_taken_for_a_hidden_row():
    (q, k, v, mask), *_ = standard_cases()["hidden rows"]
    q[1, 0, [1, 7], 0] = np.nan
    (y,) = run(*single("Attention", q, k, v, mask, opset=23))
    assert np.isnan(y[1, 0, 7]).all() and not y[1, 0, 1].any()


SPLIT = """(float[1, 2, s, {all}] x) => (y) {{
    q, k, v = Split<axis = 3, num_outputs = 3>(x)
    t = Transpose<perm = [0, 1, 3, 2]>(k)  z = MatMul(q, t)  p = Softmax(z)  y = MatMul(p, v) }}"""
LONG = [
    (target, width, precision)
    for target in ["portable", "native", *(f"{family}@native" for family in GPU_FAMILIES)]
    for width in (64, 128)
    for precision in ("fp32", "fp16")
]


@pytest.mark.parametrize(
    ("device", "width", "precision"), dict.fromkeys([("mali@native", 64, "fp32"), *sample(LONG, 2)])
)
def test_real_heads_from_one_key_to_hundreds(device, width, precision):
    feeds = [{"x": floats(1, 2, s, 3 * width) * 0.3} for s in (75, 5, 1, 8, 301, 520)]
    model = parse(SPLIT.format(all=3 * width), opset=18)
    options = {"precision": precision, "tolerance": 1e-5 if precision == "fp32" else 2e-3}
    bundle = check(model, *feeds, dims={"s": (1, 520)}, target=device, **options)
    assert count_dispatches(bundle, "attention") > 0


def test_a_deep_and_wide_head_with_learned_queries():
    model = parse(
        """(float[3, 130] k, float[3, 134] v) => (y) {
            scores = Gemm<transB = 1>(q, k)
            p = Softmax<axis = -1>(scores)
            mixed = MatMul(p, v)
            y = Relu(mixed)
        }""",
        q=floats(8, 130) / 8,
    )
    assert count_dispatches(check(model, {"k": floats(3, 130), "v": floats(3, 134)})) == 1


@pytest.mark.parametrize(("axis", "outputs"), [(0, "y"), (1, "y, p")])
def test_what_only_looks_like_attention_is_left_alone(axis, outputs):
    model = parse(f"""(float[9, 4] q, float[9, 4] k, float[9, 4] v) => ({outputs}) {{
        scores = Gemm<transB = 1>(q, k)
        p = Softmax<axis = {axis}>(scores)
        y = MatMul(p, v)
    }}""")
    assert count_dispatches(check(model, operands((), 9, 9, 4, 4)), "attention") == 0


def test_projections_of_one_tensor_share_a_dispatch(target):
    model = parse(
        """(float[m, 10] x) => (y) {
            plain = MatMul(x, wq)
            q = Add(plain, bq)
            k = MatMul(x, wk)
            unbiased = MatMul(x, wv)
            v = Add(bv, unbiased)
            scores = Gemm<transB = 1, alpha = 0.125>(q, k)
            p = Softmax<axis = -1>(scores)
            y = MatMul(p, v)
        }""",
        wq=floats(10, 8),
        wk=floats(10, 8, seed=1),
        wv=floats(10, 4),
        bq=floats(8),
        bv=floats(4),
    )
    feeds = ({"x": floats(m, 10)} for m in (1, 19))
    bundle = check(model, *feeds, dims={"m": (1, 70)}, target=target)
    assert count_dispatches(bundle, "contraction") <= 2
