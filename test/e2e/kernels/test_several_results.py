"""Dispatches that do the work of several give the same numbers."""

import numpy as np
import pytest

import modelc
from feedback import follow, zeros
from harness import (
    GPU_FAMILIES,
    check,
    count_dispatches,
    describe_program,
    floats,
    parse,
    sample,
)

TARGETS = ["portable", "native", *(f"{family}@native" for family in sample(GPU_FAMILIES, 2))]
PRECISIONS = [{}, {"precision": "fp16", "tolerance": 1e-2}]


@pytest.mark.parametrize("options", PRECISIONS, ids=["fp32", "fp16"])
@pytest.mark.parametrize("width", [50, 384])
@pytest.mark.parametrize("family", TARGETS)
@pytest.mark.sampled(6)
def test_a_residual_add_joins_the_next_norm(family, width, options):
    model = parse(
        f"""(float[n, {width}] x, float[n, {width}] skip) => (y) {{
        sum = Add(x, skip)
        normal = LayerNormalization(sum, scale)
        mixed = MatMul(normal, w)
        y = Add(mixed, sum)
    }}""",
        scale=floats(width),
        w=floats(width, width) / 16,
    )
    feeds = [{"x": floats(n, width), "skip": floats(n, width, seed=1)} for n in (2, 37)]
    bundle = check(model, *feeds, dims={"n": (2, 40)}, target=family, **options)
    assert count_dispatches(bundle, "map") == 0


@pytest.mark.parametrize("options", PRECISIONS, ids=["fp32", "fp16"])
@pytest.mark.parametrize(("depth", "width"), [(33, 70), (512, 1024)])
@pytest.mark.parametrize("family", TARGETS)
@pytest.mark.sampled(6)
def test_a_gated_mlp_reads_its_input_once(family, depth, width, options):
    model = parse(
        f"""(float[n, {depth}] x) => (y) {{
        gate = MatMul(x, v)
        share = Sigmoid(gate)
        active = Mul(gate, share)
        up = MatMul(x, w)
        y = Mul(active, up)
    }}""",
        v=floats(depth, width) / 8,
        w=floats(depth, width, seed=1) / 8,
    )
    feeds = [{"x": floats(n, depth)} for n in (2, 131)]
    bundle = check(model, *feeds, dims={"n": (2, 256)}, target=family, **options)
    # Each is a variant of the one dispatch, for some numbers of rows.
    assert all({"gate", "up"} <= {*d["nodes"]} for d in describe_program(bundle)["dispatches"])
    check(model, {"x": floats(1, depth)}, feeds[1], dims={"n": (1, 256)}, target=family, **options)


@pytest.mark.parametrize("family", TARGETS)
def test_a_rotary_embedding_is_written_into_the_cache(family):
    model = parse(
        """(float[1, 2, n, 16] k, float[1, 2, past, 16] keys) => (y, all_keys) {
        low, high = Split<axis = 3>(k)
        negated = Neg(high)
        turned = Concat<axis = 3>(negated, low)
        straight = Mul(k, cos)
        across = Mul(turned, sin)
        rotated = Add(straight, across)
        all_keys = Concat<axis = 2>(keys, rotated)
        y = ReduceSum(all_keys, last)
    }""",
        cos=floats(16),
        sin=floats(16, seed=1),
        last=np.int64([3]),
    )
    pairs, options = (
        {"keys": "all_keys"},
        {"dims": {"n": (1, 8), "past": (0, 20)}, "target": family},
    )
    feeds = [{"k": floats(1, 2, n, 16)} for n in (5, 1, 8)]
    follow(model, pairs, {"keys": zeros(1, 2, 0, 16)}, feeds, **options)
    assert count_dispatches(modelc.compile(model, state=pairs, **options), "map") == 1


def test_dispatches_with_equal_code_share_a_kernel(target):
    model = parse(
        "(float[64, 64] a, float[1, 64, 64] b) => (x, y) { x = Softmax(a)  y = Softmax(b) }"
    )
    feed = {"a": floats(64, 64), "b": floats(1, 64, 64)}
    program = describe_program(check(model, feed, target=target))
    assert (len(program["dispatches"]), len(program["kernels"])) == (2, 1)
