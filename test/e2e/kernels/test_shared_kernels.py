"""Dispatches that differ only in offsets or small constants share kernels, and stay right."""

import numpy as np
import pytest
from onnx.helper import make_node

import modelc
from harness import build, check, count_dispatches, describe_program, floats, integers, parse


def count_kernels(bundle):
    return len(describe_program(bundle)["kernels"])


def unrolled_cell(steps, dtype, width):
    """Each step reads another slice, in a shuffled order, and has a factor of its own."""
    nodes, constants = [], {"w": floats(width, width) / 8}
    for i, place in enumerate(np.random.default_rng(0).permutation(steps)):
        constants |= {f"i{i}": place, f"k{i}": np.float32((i - 5.5) / 999)}
        nodes += [
            make_node("Gather", ["x", f"i{i}"], [f"x{i}"], axis=1),
            make_node("Cast", [f"x{i}"], [f"f{i}"], to=1),
            make_node("Mul", [f"f{i}", f"k{i}"], [f"s{i}"]),
            make_node("MatMul", [f"h{i}", "w"], [f"m{i}"]),
            make_node("Add", [f"m{i}", f"s{i}"], [f"a{i}"]),
            make_node("Sin", [f"a{i}"], [f"h{i + 1}"]),
        ]
    feed = {"x": integers("i1", 4, steps, width).astype(dtype), "h0": floats(4, width)}
    return build(nodes, feed, [f"h{steps}"], constants), feed


@pytest.mark.parametrize(("dtype", "width"), [("f4", 32), ("f2", 7), ("i1", 6), ("i8", 8)])
def test_steps_of_an_unrolled_loop(dtype, width, target):
    assert count_kernels(check(*unrolled_cell(40, dtype, width), target=target)) <= 10


def test_assignments_to_slices(target):
    nodes, constants = [], {}
    for i in range(30):
        constants |= {f"to{i}": np.int64([[i]]), f"from{i}": np.int64([i - 1])}
        nodes += [
            make_node("Gather", [f"x{i}", f"from{i}"], [f"r{i}"]),
            make_node("Tanh", [f"r{i}"], [f"t{i}"]),
            make_node("ScatterND", [f"x{i}", f"to{i}", f"t{i}"], [f"x{i + 1}"]),
        ]
    feed = {"x0": floats(30, 1000)}
    assert count_kernels(check(build(nodes, feed, ["x30"], constants), feed, target=target)) <= 15


def test_experts_with_counts_of_their_own(target):
    nodes, constants = [], {}
    for i in range(12):
        constants |= {f"e{i}": np.int64(i - 6), f"w{i}": floats(8, 8, seed=i)}
        nodes += [
            make_node("Equal", ["route", f"e{i}"], [f"m{i}"]),
            make_node("NonZero", [f"m{i}"], [f"n{i}"]),
            make_node("Transpose", [f"n{i}"], [f"i{i}"]),
            make_node("GatherND", ["y0", f"i{i}"], [f"g{i}"]),
            make_node("MatMul", [f"g{i}", f"w{i}"], [f"u{i}"]),
            make_node("ScatterND", [f"y{i}", f"i{i}", f"u{i}"], [f"y{i + 1}"]),
        ]
    feed = {"y0": floats(64, 8), "route": np.arange(64) % 11 - 6}
    assert count_kernels(check(build(nodes, feed, ["y12"], constants), feed, target=target)) <= 25


def embeddings(count):
    nodes, constants = [], {}
    for i in range(count):
        constants |= {f"i{i}": np.int64(i), f"t{i}": floats(10, 4, seed=i)}
        nodes += [
            make_node("Gather", ["ids", f"i{i}"], [f"c{i}"], axis=1),
            make_node("Gather", [f"t{i}", f"c{i}"], [f"e{i}"], name=f"table{i}"),
        ]
    nodes.append(make_node("Concat", [f"e{i}" for i in range(count)], ["y"], axis=1))
    feed = {"ids": np.random.default_rng(0).integers(-10, 10, (3, count))}
    return build(nodes, feed, ["y"], constants), feed


@pytest.mark.parametrize(
    ("count", "most", "blamed"),
    [(6, 13, r"'table4' \(Gather, opset 17\)"), (300, 4, "or one of 299 other nodes like it")],
)
def test_embeddings_are_still_checked(count, most, blamed, target):
    model, feed = embeddings(count)
    bundle = check(model, feed, target=target)
    assert count_dispatches(bundle) <= most and count_kernels(bundle) <= 4
    feed["ids"][1, 4] = 10
    with pytest.raises(modelc.Error, match=f"{blamed}.*out of range"):
        modelc.Session(bundle).run(feed)


def test_many_parts_of_unknown_lengths(target):
    names = [f"x{i}" for i in range(24)]
    nodes = [make_node("Concat", names, ["c"], axis=0), make_node("Softmax", ["c"], ["y"], axis=0)]
    model = build(nodes, {name: ("f4", [f"n{name}", 8]) for name in names}, ["y"])
    feeds = [
        {name: floats((i + shift) % 5, 8, seed=i) for i, name in enumerate(names)}
        for shift in (0, 2)
    ]
    bundle = check(model, *feeds, dims={f"n{name}": (0, 4) for name in names}, target=target)
    assert count_kernels(bundle) <= 10


def test_no_kernel_is_made_for_a_size_that_cannot_occur():
    def compile_for(shape):
        text = "(float[n, 2048] x) => (y) { r = Reshape(x, shape)  y = MatMul(r, w) }"
        model = parse(text, shape=np.int64(shape), w=floats(shape[1], 64))
        feeds = [{"x": floats(rows, 2048)} for rows in (1, 0, 3)]
        return check(model, *feeds, dims={"n": (0, 256)}, target="native")

    assert count_kernels(compile_for([-1, 32])) == 1 < count_kernels(compile_for([-1, 2048]))
