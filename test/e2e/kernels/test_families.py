"""Every row of every family's tile tables, forced in turn, at odd and at symbolic sizes.

A row that this device can run is compared with ONNX Runtime. The others only pass spirv-val, and
are listed as skipped (`pytest -rs`).
"""

import functools
import json
import re
import subprocess

import numpy as np
import pytest

import modelc
from harness import (
    GPU_FAMILIES,
    assert_close,
    check,
    describe_program,
    floats,
    parse,
    run,
    sample,
    try_emit,
)
from validation import run_validated

FAMILIES = ["portable", "cpu", *GPU_FAMILIES]
HALVES = {"precision": "fp16", "tolerance": 1e-2}

ROOMY_PROFILE = {
    "version": 1,
    "family": "portable",
    "subgroup_size": 32,
    "max_workgroup_size": 1024,
    "shared_memory_bytes": 65536,
    "storage_buffers": 16,
    "binding_bytes": 1 << 30,
    "features": ["subgroup_basic", "subgroup_arithmetic", "float16", "cooperative_matrix"],
    "matrices": [[16, 16, 16]],
}


def products():
    """A packed weight with odd columns, a padded window, and two factors along the sum."""
    text = """(float[m, 139] x, float[1, 20, 9, 15] image, float[2, m, k] q, float[2, n, k] keys)
        => (linear, features, scores) {
        product = MatMul(x, w) biased = Add(product, b) linear = Relu(biased)
        features = Conv<pads = [1, 1, 1, 1]>(image, filters)
        turned = Transpose<perm = [0, 2, 1]>(keys) scores = MatMul(q, turned) }"""
    model = parse(text, w=floats(139, 131), b=floats(131), filters=floats(36, 20, 3, 3))
    feeds = [
        {
            "x": floats(m, 139),
            "image": floats(1, 20, 9, 15),
            "q": floats(2, m, k),
            "keys": floats(2, n, k, seed=1),
        }
        for m, n, k in [(1, 1, 1), (7, 33, 64), (133, 130, 301)]
    ]
    return model, feeds, {"m": (1, 133), "n": (1, 130), "k": (1, 301)}


def maps():
    text = """(float[m, 76] x, float[1, 12, m, 5] image) => (sum, pooled) {
        sum = Add(x, b) pooled = MaxPool<kernel_shape = [1, 2]>(image) }"""
    feeds = [{"x": floats(m, 76), "image": floats(1, 12, m, 5)} for m in (1, 7, 37)]
    return parse(text, b=floats(76)), feeds, {"m": (1, 37)}


def rows():
    text = """(float[m, 1100] x, float[m, k, 4] y, int32[m, 44] i) => (odds, low, total) {
        odds = Softmax(x) low = ReduceMin<axes = [1, 2]>(y) total = ReduceSum(i, last) }"""
    feeds = [
        {"x": floats(m, 1100), "y": floats(m, k, 4), "i": (floats(m, 44) * 99).astype(np.int32)}
        for m, k in [(1, 1), (3, 19), (11, 301)]
    ]
    return parse(text, last=np.array([1])), feeds, {"m": (1, 11), "k": (1, 301)}


def attention():
    """Grouped heads of an odd width, with a causal mask that skips blocks."""
    text = """(float[1, 4, m, 48] q, float[1, 2, n, 48] k, float[1, 2, n, 44] v) => (y) {
        y = Attention<is_causal = 1>(q, k, v) }"""
    feeds = [
        {"q": floats(1, 4, m, 48), "k": floats(1, 2, n, 48, seed=1), "v": floats(1, 2, n, 44)}
        for m, n in [(1, 1), (3, 70), (130, 33), (277, 300)]
    ]
    return parse(text, opset=23), feeds, {"m": (1, 277), "n": (1, 300)}


CASES = {"contraction": products, "map": maps, "row": rows, "attention": attention}


def force(table, row):
    return ["--force-tiling", f"{table}:{row}"]


@functools.cache
def count_rows(family, table):
    refused = try_emit(maps()[0], "graph", f"--target={family}", *force(table, 999))
    return int(re.search(r"table has (\d+) rows", refused.stderr)[1])


def list_rows():
    def pick(table, count):
        return sample([(f, table, n) for f in FAMILIES for n in range(count_rows(f, table))], count)

    return [*pick("contraction", 7), *pick("row", 2), *pick("map", 1), *pick("attention", 5)]


def validate(spirv):
    kernels = re.split(r"^; \w+\n", spirv, flags=re.M)[1:]
    assert kernels
    for kernel in kernels:
        vulkan = ["--target-env", "vulkan1.1"]
        binary = subprocess.check_output(["spirv-as", *vulkan, "-o", "-"], input=kernel.encode())
        subprocess.run(["spirv-val", *vulkan, "-"], input=binary, check=True)


def need_family(family):
    """`cpu` alone asks something of a device."""
    if family == "cpu" and try_emit(maps()[0], "graph", "--target=cpu@native").returncode != 0:
        pytest.skip("this device's subgroups do not suit the cpu family")


def find_tilings(bundle):
    return "\n".join(dispatch["tiling"] for dispatch in describe_program(bundle)["dispatches"])


def check_patches(family, row):
    text = """(float[n, 12, 8, 20] x) => (y) {
        first = Transpose<perm = [0, 3, 1, 2]>(x)
        y = Conv<group = 20, pads = [1, 1, 1, 1]>(first, w) }"""
    feeds = [{"x": floats(n, 12, 8, 20)} for n in (1, 3)]
    options = {"dims": {"n": (1, 3)}, "target": f"{family}@native", "_flags": force("map", row)}
    assert "patches" in find_tilings(check(parse(text, w=floats(20, 1, 3, 3)), *feeds, **options))


@pytest.mark.parametrize(("family", "table", "row"), list_rows())
def test_row(family, table, row, tmp_path):
    need_family(family)
    model, feeds, dims = CASES[table]()
    flags = [*force(table, row), *(f"--dim={name}={a}..{b}" for name, (a, b) in dims.items())]
    # No device can run a row for fp16 on the portable profile, which is how one is known.
    plain = try_emit(model, "graph", f"--target={family}@portable", *flags).stderr
    options = HALVES if re.search("matrix unit|packed fp16", plain) else {}
    flags += ["--precision=fp16"] if options else []

    graph = try_emit(model, "graph", f"--target={family}@native", *flags)
    if "is not legal" in graph.stderr:
        (tmp_path / "roomy.json").write_text(json.dumps(ROOMY_PROFILE))
        spirv = try_emit(model, "spirv", f"--target={family}@{tmp_path}/roomy.json", *flags)
        assert spirv.returncode == 0, spirv.stderr
        validate(spirv.stdout)
        pytest.skip(f"passes spirv-val: {family} {graph.stderr.split('model.onnx: ')[-1].strip()}")

    if table == "map" and "no dispatch can take" in graph.stderr:
        return check_patches(family, row)

    # The compiler refuses a forced row that no dispatch takes. Here all must take the same one.
    assert graph.returncode == 0, graph.stderr
    taken = re.findall(rf"tiling <{table}, (.*?)>", graph.stdout)
    assert len(taken) >= len(model.graph.output)
    assert len({re.sub(r", (unroll|band|splits) = \d+", "", tiling) for tiling in taken}) == 1
    check(model, *feeds, dims=dims, target=f"{family}@native", _flags=force(table, row), **options)


@pytest.mark.parametrize("family", FAMILIES[2:])
def test_default_profile(family):
    spirv = try_emit(products()[0], "spirv", f"--target={family}")
    assert spirv.returncode == 0, spirv.stderr
    # A program asks only for what its kernels use.
    assert set(re.findall(r"OpCapability (\w+)", spirv.stdout)) == {"Shader"}


@pytest.mark.parametrize("family", ["nvidia", "amd"])
def test_desktops_use_matrix_units_at_fp16(family):
    model = parse("(float[512, 256] x) => (y) { y = MatMul(x, w) }", w=floats(256, 512))
    spirv = try_emit(model, "spirv", f"--target={family}", "--precision=fp16").stdout
    shapes = re.findall(r"OpTypeCooperativeMatrixKHR %(\w+) %\w+ %\w+?_(\d+) %\w+?_(\d+)", spirv)
    assert sorted(shapes) == [("float", "16", "16"), ("half", "16", "16"), ("half", "16", "16")]
    assert "OpCooperativeMatrixMulAddKHR" in spirv
    validate(spirv)


def test_matrix_units_under_the_validation_layers(tmp_path):
    model = parse("(float[130, 96] x) => (y) { y = MatMul(x, w) }", w=floats(96, 100))
    bundle = modelc.compile(model, target="nvidia@native", precision="fp16")
    if "matrix unit" not in find_tilings(bundle):
        pytest.skip("this device has no cooperative matrices")
    x = floats(130, 96)
    bundle.save(tmp_path / "model.mcb")
    (outputs,) = run_validated(tmp_path / "model.mcb", [{"x": x}])
    # The operands are rounded, but not the sums.
    rounded = [each.astype(np.float16).astype(np.float32) for each in (x, floats(96, 100))]
    assert_close(outputs["y"], rounded[0] @ rounded[1], tolerance=1e-3)


@pytest.mark.parametrize("row", [3, 13])
def test_steps_beyond_the_sum_add_nothing(row):
    """A prologue makes infinities of the zeros that stand in for them."""
    text = """(float[5, k] x, float[k, 8] w) => (y) {
        a = Reciprocal(x) b = Reciprocal(w) y = MatMul(a, b) }"""
    feeds = [{"x": floats(5, k) ** 2 + 1, "w": floats(k, 8) ** 2 + 1} for k in (0, 1, 21)]
    flags = force("contraction", row)
    check(parse(text), *feeds, dims={"k": (0, 40)}, target="nvidia@native", _flags=flags)


def test_subgroup_extremes_keep_nan_and_sign():
    x = -np.abs(floats(4, 300))
    x[1, 77], x[2, 299], x[3, 5] = np.nan, np.inf, -np.inf
    i = (floats(4, 300) * 1e8).astype(np.int32)
    text = """(float[4, 300] x, int32[4, 300] i, uint32[4, 300] u) => (a, b, c, d, e, f) {
        a = ReduceMax<axes = [1]>(x) b = ReduceMin<axes = [1]>(x)
        c = ReduceMax<axes = [1]>(i) d = ReduceMin<axes = [1]>(i)
        e = ReduceMax<axes = [1]>(u) f = ReduceMin<axes = [1]>(u) }"""
    feed = {"x": x, "i": i, "u": i.view(np.uint32)}
    outputs = run(parse(text), feed, target="amd@native", _flags=force("row", 1))
    expected = [f(each, axis=1, keepdims=True) for each in feed.values() for f in (np.max, np.min)]
    for actual, wanted in zip(outputs, expected):
        assert_close(actual, wanted, tolerance=0)


@pytest.mark.parametrize("target", ["portable", "native", "nvidia@native"])
def test_few_rows_have_kernels_of_their_own(target):
    text = "(float[b, s, 260] x) => (y) { product = MatMul(x, w) y = Relu(product) }"
    feeds = [
        {"x": floats(b, s, 260) / 16} for b, s in [(1, 1), (2, 1), (1, 0), (1, 8), (1, 9), (2, 33)]
    ]
    dims = {"b": (1, 2), "s": (0, 64)}
    bundle = check(parse(text, w=floats(260, 300)), *feeds, dims=dims, target=target)
    heights = re.findall(r"contraction (\d+)x", find_tilings(bundle))
    assert heights[0] == "1" and int(heights[1]) <= 8


@pytest.mark.parametrize("options", [{}, HALVES], ids=["fp32", "fp16"])
@pytest.mark.parametrize("family", ["nvidia", "apple"])
@pytest.mark.sampled(2)
def test_a_long_sum_is_split_over_workgroups(family, options):
    text = "(float[m, 8192] x) => (y) { p = MatMul(x, w)  q = Add(p, b)  y = Relu(q) }"
    model = parse(text, w=floats(8192, 70) / 64, b=floats(70))
    feeds = [{"x": floats(m, 8192)} for m in (1, 5, 40, 100)]
    bundle = check(model, *feeds, dims={"m": (1, 100)}, target=f"{family}@native", **options)
    assert "workgroups" in find_tilings(bundle)


@pytest.mark.parametrize("depth", [75, 4096, 16384])
@pytest.mark.parametrize("family", ["mali", "adreno", "apple"])
@pytest.mark.sampled(2)
def test_sums_in_fp16_stay_short(family, depth):
    """One sum in fp16 would stop growing at 2,048."""
    model = parse(
        f"(float[512, {depth}] x) => (y) {{ y = MatMul(x, w) }}", w=np.ones((depth, 64), "f4")
    )
    spirv = try_emit(model, "spirv", f"--target={family}", "--precision=fp16").stdout
    assert re.search(r"OpExtInst %v2half %\w+ Fma", spirv)
    x = np.ones((512, depth), "f4")
    assert (run(model, {"x": x}, target=f"{family}@native", precision="fp16")[0] == depth).all()


@pytest.mark.parametrize(("shape", "lanes"), [([8, 8, 16], 8), ([8, 16, 16], 16)])
def test_intel_matrices_take_their_own_subgroup_width(shape, lanes, tmp_path):
    features = [*ROOMY_PROFILE["features"], "subgroup_size_control"]
    profile = {**ROOMY_PROFILE, "family": "intel", "features": features, "matrices": [shape]}
    (tmp_path / "arc.json").write_text(json.dumps(profile))
    model = parse("(float[512, 256] x) => (y) { y = MatMul(x, w) }", w=floats(256, 512))
    kernel = try_emit(model, "kernel", f"--target={tmp_path}/arc.json", "--precision=fp16").stdout
    assert f"subgroup {lanes} " in kernel and "kernel.matrix_product" in kernel


@pytest.mark.parametrize("matrices", [[[16, 16]], [[16, 0, 16]], "16"])
def test_bad_matrix_shapes_are_refused(matrices, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps({**ROOMY_PROFILE, "matrices": matrices}))
    refused = try_emit(maps()[0], "graph", f"--target={tmp_path}/bad.json")
    assert refused.returncode == 1
    assert "is not a device profile" in refused.stderr
