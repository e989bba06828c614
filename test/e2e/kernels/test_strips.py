"""Local operators in strips, under a memory limit or where no binding reaches a tensor."""

import re

import numpy as np
import onnx
import pytest

import modelc
from harness import check, command, describe_program, floats, parse, sample
from random_graphs import generate

TALL = {"x": floats(1, 3, 512, 24)}
WEIGHTS = {
    "wide": floats(32, 3, 3, 3) / 4,
    "same": floats(32, 32, 3, 3) / 16,
    "narrow": floats(3, 32, 3, 3) / 16,
    "joined": floats(3, 64, 3, 3) / 16,
    "depth": floats(32, 1, 5, 5) / 4,
    "up": floats(32, 32, 4, 4) / 16,
    "shuffled": floats(128, 32, 1, 1) / 4,
    "gain": floats(32),
    "eight": floats(8),
    "twice": np.float32([1, 1, 2, 2]),
    "margins": np.int64([0, 0, 2, 2, 0, 0, 2, 2]),
    "groups": np.int64([1, 8, -1]),
}
PADS = "pads = [1, 1, 1, 1]"
# Each takes `a` to `b`, both of 32 channels.
MIDDLES = {
    "residual": f"c = Conv<{PADS}>(a, same) d = Relu(c) e = Conv<{PADS}>(d, same) b = Add(e, a)",
    "dilated": "b = Conv<dilations = [3, 3], pads = [3, 3, 3, 3]>(a, same)",
    "valid and strided": "c = Conv(a, same) b = Conv<strides = [2, 1]>(c, same)",
    "depthwise": "b = Conv<group = 32, pads = [2, 2, 2, 2]>(a, depth)",
    "reflected": 'c = Pad<mode = "reflect">(a, margins) b = Conv(c, same)',
    "pools": f"""c = MaxPool<kernel_shape = [3, 3], {PADS}>(a)
        b = AveragePool<kernel_shape = [3, 3], {PADS}>(c)""",
    "transposed": f"b = ConvTranspose<strides = [2, 2], {PADS}>(a, up)",
    "bilinear": 'b = Resize<mode = "linear">(a, "", twice)',
    "pixel shuffle": 'c = Conv(a, shuffled) b = DepthToSpace<blocksize = 2, mode = "CRD">(c)',
    "u-net": f"""c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
        d = Conv<{PADS}>(c, same) e = Resize(d, "", twice) f = Concat<axis = 1>(a, e)
        g = Conv<{PADS}>(f, joined) b = Conv<{PADS}>(g, wide)""",
    "instance norm": f"c = InstanceNormalization(a, gain, gain) b = Conv<{PADS}>(c, same)",
    "group norm": f"""c = Reshape(a, groups) d = InstanceNormalization(c, eight, eight)
        size = Shape(a) e = Reshape(d, size) b = Conv<{PADS}>(e, same)""",
    "squeeze and excite": "c = GlobalAveragePool(a) d = Sigmoid(c) b = Mul(a, d)",
}
SYMBOLIC = ["residual", "reflected", "transposed", "pixel shuffle", "u-net", "group norm"]


def network(middle, shape="1, 3, 512, 24"):
    text = f"""(float[{shape}] x) => (y) {{
        first = Conv<{PADS}>(x, wide) a = Relu(first)
        {MIDDLES[middle]}
        y = Conv<{PADS}>(b, narrow)
    }}"""
    return parse(text, **{name: value for name, value in WEIGHTS.items() if name in text})


def find_least_limit(model, **options):
    try:
        modelc.compile(model, memory_limit=1, **options)
    except modelc.CompileError as error:
        return int(re.search(r"(\d+) bytes", str(error).split("least")[-1])[1])
    return 1


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("middle", MIDDLES)
@pytest.mark.sampled(8)
def test_a_limit_below_one_tensor_is_met(middle, target):
    limit = 32 * 512 * 24 * 4 // 2
    bundle = check(network(middle), TALL, target=target, memory_limit=limit)
    assert describe_program(bundle)["activation_bytes"] <= limit


@pytest.mark.parametrize("middle", SYMBOLIC)
def test_symbolic_sizes_end_in_any_strip(middle):
    feeds = [{"x": floats(*shape)} for shape in [(1, 3, 4, 4), (2, 3, 138, 10), (2, 3, 512, 24)]]
    dims = {"n": (1, 2), "h": (2, 512), "w": (2, 24)}
    bundle = check(network(middle, "n, 3, h, w"), *feeds, dims=dims, memory_limit="2M")
    assert describe_program(bundle)["activation_bytes"] <= 2 << 20


@pytest.mark.parametrize(
    ("target", "precision"), [("portable", "fp16"), ("native", "fp32"), ("nvidia@native", "fp32")]
)
def test_strips_give_the_whole_runs_bits(target, precision):
    options = {"target": target, "precision": precision}
    model, feed = network("u-net", "1, 3, 256, 12"), {"x": floats(1, 3, 256, 12)}
    whole, strips = (
        modelc.Session(modelc.compile(model, memory_limit=limit, **options)).run(feed)
        for limit in [None, "256K"]
    )
    np.testing.assert_array_equal(strips["y"], whole["y"])


@pytest.mark.parametrize("seed", sample(range(200), 6))
def test_a_random_graph_at_its_least_limit(seed):
    model, feeds, dims = generate(seed)
    options = {"dims": dims, "target": ["portable", "native"][seed % 2]}
    least = find_least_limit(model, **options)
    bundle = check(model, *feeds, memory_limit=least, **options)
    assert describe_program(bundle)["activation_bytes"] <= least


def test_a_limit_too_low_names_the_node_and_the_least():
    model = parse(
        "(float[512, 64] x) => (y) { a = MatMul(x, w) t = Transpose(a) y = MatMul(t, a) }",
        w=floats(64, 256),
    )
    for node, name in zip(model.graph.node, ["project", "turn", "gram"]):
        node.name = name
    with pytest.raises(modelc.CompileError, match=r"(?s)'(project|gram)'.*--memory-limit \w+") as e:
        modelc.compile(model, memory_limit="4K")
    advice = re.findall(r"--memory-limit (\w+)", str(e.value))[-1]
    check(model, {"x": floats(512, 64)}, memory_limit=advice)


@pytest.mark.parametrize("limit", ["0", "-1", "M", "64X", "1.5M", "99999999999G", ""])
def test_a_limit_that_is_no_size_is_wrong_usage(limit, tmp_path):
    onnx.save(network("dilated"), tmp_path / "m.onnx")
    done = command("compile", "m.onnx", "-o", "m.mcb", f"--memory-limit={limit}", cwd=tmp_path)
    assert (done.returncode, "--memory-limit" in done.stderr) == (2, True)


def test_a_tensor_that_no_binding_reaches_never_exists_whole():
    dims = {"h": (2, 2160), "w": (2, 3840)}
    feeds = [{"x": floats(1, 3, 1200, 6)}, {"x": floats(1, 3, 4, 700)}]
    bundle = check(network("residual", "1, 3, h, w"), *feeds, dims=dims)
    assert describe_program(bundle)["activation_bytes"] < 32 * 2160 * 3840 * 4 // 4


def test_a_symbolic_input_may_pass_a_binding():
    model = parse("(float[h, w] x) => (y) { y = Relu(x) }")
    feeds = [{"x": floats(3, 5)}, {"x": np.tile(floats(8, 6000), (740, 1))}]
    check(model, *feeds, dims={"h": (1, 6000), "w": (1, 6000)})
