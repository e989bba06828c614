"""Attention over hundreds of keys: blocks that a mask hides, and few queries."""

import numpy as np
import pytest

import modelc
from harness import (
    GPU_FAMILIES,
    assert_close,
    check,
    count_dispatches,
    describe_program,
    emit,
    floats,
    parse,
    sample,
)

LOWEST = np.finfo(np.float32).min


@pytest.fixture(params=["native", "portable", *(f"{f}@native" for f in sample(GPU_FAMILIES, 2))])
def target(request):
    return request.param


def attention(masking, inputs="", depth=16, **constants):
    return parse(
        f"""(float[2, m, {depth}] q, float[2, n, {depth}] k, float[2, n, {depth}] v {inputs})
        => (y) {{
        turned = Transpose<perm = [0, 2, 1]>(k)
        scores = MatMul(q, turned)
        {masking}
        p = Softmax(logits)
        y = MatMul(p, v) }}""",
        **constants,
    )


def operands(queries, keys, depth=16):
    return {
        "q": floats(2, queries, depth),
        "k": floats(2, keys, depth, seed=1),
        "v": floats(2, keys, depth, seed=2),
    }


def patterns(queries, keys):
    """Which keys each query sees. In the last two, some rows see none."""
    causal = np.tri(queries, keys, keys - queries, bool)
    window = causal & ~np.tri(queries, keys, keys - queries - 50, bool)
    scattered = np.random.default_rng(0).random((queries, keys)) < 0.004
    holed = causal & (np.arange(keys) != keys // 3)
    return [causal, window, causal[:, ::-1], holed, scattered, np.zeros_like(causal)]


DIMS = {"m": (1, 300), "n": (1, 700)}
SIZES = [(300, 300), (1, 700), (3, 333), (40, 7)]


def test_an_added_mask_of_any_pattern(target):
    feeds = [
        {**operands(*size), "mask": np.float32(np.where(seen, 0, hidden))}
        for size, hidden in zip(SIZES, [-np.inf, LOWEST, LOWEST, -np.inf])
        for seen in patterns(*size)
    ]
    model = attention("logits = Add(scores, mask)", ", float[m, n] mask")
    check(model, *feeds, dims=DIMS, target=target)
    assert " within " in emit(model, "graph", "--dim=m=1..300", "--dim=n=1..700")


def test_a_selecting_mask_of_any_pattern(target):
    feeds = [{**operands(*size), "seen": seen} for size in SIZES for seen in patterns(*size)]
    masking = "logits = Where(seen, scores, hidden)"
    model = attention(masking, ", bool[m, n] seen", hidden=np.float32(-1e9))
    check(model, *feeds, dims=DIMS, target=target)


def test_a_bias_between_the_ends_of_a_mask_counts(target):
    feed = operands(300, 300)
    feed["mask"] = np.float32(np.where(np.tri(300), 0, -np.inf))
    feed["mask"][250:, 100] = 3
    model = attention("logits = Add(scores, mask)", ", float[m, n] mask")
    check(model, feed, dims={"m": 300, "n": 300}, target=target)


def test_a_mask_of_positions_is_not_stored(target):
    masking = """count = Shape<start = 1, end = 2>(k)  end = Squeeze(count)
        keys = Range(zero, end, one)  queries = Unsqueeze(keys, ones)
        unseen = Greater(keys, queries)  logits = Where(unseen, hidden, scores)"""
    numbers = {"zero": np.int64(0), "one": np.int64(1), "ones": np.int64([1])}
    model = attention(masking, hidden=np.float32(-np.inf), **numbers)
    bundle = check(model, operands(1000, 1000), dims={"m": 1000, "n": 1000}, target=target)
    assert not any(d["nodes"] == ["unseen"] for d in describe_program(bundle)["dispatches"])


def reads_every_key(bundle):
    """Whether the search for each query's keys is a reduction."""
    return count_dispatches(bundle, "row") > 0


POSITIONS = """m = Shape<start = 1, end = 2>(q)  rows = Squeeze(m)  own = Range(zero, rows, one)
    n = Shape<start = 1, end = 2>(k)  end = Squeeze(n)  keys = Range(zero, end, one)
    column = Unsqueeze(own, ones)  queries = Add(column, past)  age = Sub(queries, keys)"""
COMPARISONS = {
    "causal": "seen = LessOrEqual(keys, queries)",
    "ahead": "seen = Greater(keys, queries)",
    "diagonal": "seen = Equal(age, one)",
    "holed": "hole = Equal(keys, queries)  seen = Not(hole)",
    "window": "a = GreaterOrEqual(age, zero)  b = Less(age, width)  seen = And(a, b)",
    "sinks": """a = GreaterOrEqual(age, zero)  b = Less(age, width)  c = Less(keys, one)
        d = Or(b, c)  seen = And(a, d)""",
    "strided": "rest = Mod(age, width)  seen = Equal(rest, zero)",
    "steep": "twice = Add(keys, keys)  seen = Less(twice, queries)",
}


@pytest.mark.parametrize("dims", [DIMS, {"m": 300, "n": 300}], ids=["symbolic", "static"])
@pytest.mark.parametrize("form", COMPARISONS)
@pytest.mark.sampled(6)
def test_a_comparison_of_positions_is_solved_for_the_key(form, dims):
    masking = f"{POSITIONS}  {COMPARISONS[form]}  logits = Where(seen, scores, hidden)"
    numbers = {"zero": np.int64(0), "one": np.int64(1), "ones": np.int64([1])}
    model = attention(masking, ", int64[1] past", hidden=LOWEST, width=np.int64(50), **numbers)
    feeds = [
        {**operands(*size), "past": np.int64([past])}
        for size in (SIZES if dims is DIMS else SIZES[:1])
        for past in (0, 1, 31, size[1] - size[0], -9, 800, 1 << 40, -(1 << 40))
    ]
    bundle = check(model, *feeds, dims=dims)
    assert reads_every_key(bundle) == (form in ("strided", "steep"))


@pytest.mark.parametrize("selects", [False, True])
@pytest.mark.parametrize("pattern", range(6))
@pytest.mark.sampled(4)
def test_a_constant_mask_with_few_runs_is_searched_by_the_compiler(pattern, selects):
    masking = """m = Shape<start = 1, end = 2>(q)  n = Shape<start = 1, end = 2>(k)
        ends = Concat<axis = 0>(m, n)  starts = Sub(all, ends)  mask = Slice(table, starts, all)"""
    masking += "  logits = " + ("Where(mask, scores, hidden)" if selects else "Add(scores, mask)")
    seen = patterns(300, 700)[pattern]
    table = seen if selects else np.float32(np.where(seen, 0, LOWEST))
    model = attention(masking, table=table, all=np.int64([300, 700]), hidden=LOWEST)
    bundle = check(model, *(operands(*size) for size in SIZES), dims=DIMS)
    assert reads_every_key(bundle) == (pattern in (3, 4))


@pytest.mark.parametrize("last", [True, False])
def test_only_a_constant_mask_that_hides_nothing_is_dropped(last):
    seen = np.ones((300, 300), bool)
    seen[-1, -1] = last
    masking = "mask = Where(seen, zero, hidden)  logits = Add(scores, mask)"
    model = attention(masking, seen=seen, zero=np.float32(0), hidden=LOWEST)
    bundle = check(model, operands(300, 300), dims={"m": 300, "n": 300})
    assert (count_dispatches(bundle) == 1) == last


def test_a_weak_mask_hides_no_key(target):
    feed = operands(70, 400)
    feed["k"][:, 399] = feed["q"][:, 0] * 3000
    feed["mask"] = np.float32(np.where(np.tri(70, 400), 0, -10000))
    model = attention("logits = Add(scores, mask)", ", float[m, n] mask")
    check(model, feed, dims={"m": 70, "n": 400}, target=target, tolerance=2e-3)


def test_hidden_blocks_are_not_read(target):
    feed = {**operands(64, 1024), "mask": np.float32(np.where(np.tri(64, 1024), 0, -np.inf))}
    model = attention("logits = Add(scores, mask)", ", float[m, n] mask")
    session = modelc.Session(modelc.compile(model, dims={"m": 64, "n": 1024}, target=target))
    expected = session.run(feed)["y"]
    feed["v"][:, 512:] = np.nan
    assert_close(session.run(feed)["y"], expected, tolerance=0)


def test_layers_share_the_search_of_their_mask():
    layer = """t{0} = Transpose<perm = [0, 2, 1]>(x{0})  s{0} = MatMul(x{0}, t{0})
        l{0} = Add(s{0}, mask)  p{0} = Softmax(l{0})  x{1} = MatMul(p{0}, x{0})  """
    layers = "".join(layer.format(i, i + 1) for i in range(3))
    model = parse(f"(float[2, 256, 8] x0, float[256, 256] mask) => (x3) {{ {layers} }}")
    mask = np.float32(np.where(np.tri(256), 0, LOWEST))
    assert count_dispatches(check(model, {"x0": floats(2, 256, 8), "mask": mask})) == 4


@pytest.mark.parametrize("options", [{}, {"precision": "fp16", "tolerance": 1e-2}], ids=str)
@pytest.mark.parametrize("depth", sample([32, 64, 80, 96, 128, 256], 2))
@pytest.mark.sampled(4)
def test_heads_of_every_usual_width(depth, options, target):
    feeds = [operands(*size, depth) for size in [(1, 257), (5, 40), (130, 257)]]
    model = attention("logits = Mul(scores, scale)", depth=depth, scale=np.float32(depth**-0.5))
    check(model, *feeds, dims={"m": (1, 4096), "n": (1, 4096)}, target=target, **options)


@pytest.mark.parametrize("queries", [1, 3])
def test_heads_that_share_keys_share_a_workgroup(queries, target):
    model = parse(
        f"""(float[1, 12, {queries}, 32] q, float[1, 2, n, 32] k, float[1, 2, n, 32] v) => (y) {{
        wide_k = Unsqueeze(k, two)  many_k = Expand(wide_k, six)  keys = Reshape(many_k, heads)
        wide_v = Unsqueeze(v, two)  many_v = Expand(wide_v, six)  values = Reshape(many_v, heads)
        turned = Transpose<perm = [0, 1, 3, 2]>(keys)
        scores = MatMul(q, turned)  p = Softmax(scores)  y = MatMul(p, values) }}""",
        two=np.int64([2]),
        six=np.int64([1, 1, 6, 1, 1]),
        heads=np.int64([1, 12, -1, 32]),
    )
    feeds = [
        {
            "q": floats(1, 12, queries, 32),
            "k": floats(1, 2, n, 32),
            "v": floats(1, 2, n, 32, seed=1),
        }
        for n in (1, 255, 257, 3000)
    ]
    bundle = check(model, *feeds, dims={"n": (1, 4096)}, target=target)
    tiling = describe_program(bundle)["dispatches"][0]["tiling"]
    assert "6 heads together" in tiling
    assert ("workgroups" in tiling) == ("@" in target)
