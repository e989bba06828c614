"""Attention as one kernel, in the spellings of several exporters."""

import numpy as np
import pytest

from harness import assert_close, check, count_dispatches, floats, parse, run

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
    assert count_dispatches(bundle, "attention") == 1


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
    assert count_dispatches(check(model, feed, target=target), "attention|contraction|row") == 1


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


def test_causal_attention_with_grouped_heads(target):
    model = parse(
        """(float[1, 4, 13, 8] q, float[1, 2, 13, 8] k, float[1, 2, 13, 8] v) => (y) {
            y = Attention<is_causal = 1, softcap = 2.0>(q, k, v)
        }""",
        opset=23,
    )
    feed = {**operands((1, 2), 13, 13, 8, 8), "q": floats(1, 4, 13, 8)}
    assert count_dispatches(check(model, feed, target=target), "attention") == 1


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
