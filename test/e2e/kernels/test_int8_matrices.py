"""8-bit matmuls and convolutions on cooperative matrices, which must be exact."""

import functools
import json
import re

import numpy as np
import pytest

import modelc
from harness import assert_close, check, command, describe_program, emit, floats, integers, parse
from validation import run_validated

# The rows of each family's table that use cooperative matrices.
ROWS = [("nvidia", 6), ("nvidia", 7), ("nvidia", 8), ("amd", 7), ("amd", 8)]
ROWS += [("intel", 4), ("intel", 5), ("mali", 18), ("adreno", 15)]
FEATURES = "subgroup_basic float16 integer_dot_product cooperative_matrix subgroup_size_control"
WEIGHTS = integers("i1", 332, 131)


@functools.cache
def read_profile():
    return json.loads(command("devices", "--profile").stdout)


@pytest.fixture
def matrices():
    if "int8_matrices" not in read_profile():
        pytest.skip("this device has no cooperative matrices of int8")


def layer(rows="m"):
    text = f"(uint8[{rows}, 332] x) => (y) {{ y = MatMulInteger(x, w, z) }}"
    return parse(text, w=WEIGHTS, z=np.uint8(201))


def compute_layer(x):
    return (x.astype("i4") - 201) @ WEIGHTS.astype("i4")


def count_matrix_dispatches(bundle):
    return sum("matrix unit" in each["tiling"] for each in describe_program(bundle)["dispatches"])


def write_profile(folder, family, **fields):
    profile = {
        "version": 1,
        "family": family,
        "subgroup_size": 32,
        "max_workgroup_size": 1024,
        "shared_memory_bytes": 32768,
        "storage_buffers": 16,
        "binding_bytes": 1 << 30,
        "features": FEATURES.split(),
        **fields,
    }
    (folder / "gpu.json").write_text(json.dumps(profile))
    return f"--target={folder}/gpu.json"


def find_shape(spirv, operand):
    """The rows, the columns and the depth."""
    found = re.findall(
        rf"OpTypeCooperativeMatrixKHR %{operand} %\w+ %\w+?_(\d+) %\w+?_(\d+) %\w+?_([01])", spirv
    )
    sides = {use: (int(rows), int(columns)) for rows, columns, use in found}
    return [sides["0"][0], sides["1"][1], sides["0"][1]]


@pytest.mark.parametrize(("family", "row"), ROWS)
@pytest.mark.sampled(3)
def test_each_row_at_odd_sizes(family, row, matrices):
    options = {"target": f"{family}@native", "_flags": ["--force-tiling", f"contraction:{row}"]}
    try:
        bundle = modelc.compile(layer(), dims={"m": (1, 133)}, **options)
    except modelc.CompileError as error:
        if "bytes of shared memory" not in str(error):
            raise
        pytest.skip("this device has too little shared memory")
    assert count_matrix_dispatches(bundle) == 1
    session = modelc.Session(bundle)
    for x in (integers("u1", rows, 332) for rows in (1, 7, 133)):
        assert np.array_equal(session.run({"x": x})["y"], compute_layer(x))


def test_padded_convolutions(matrices):
    model = parse(
        """(int8[n, 16, 19, 23] x) => (y) {
            h = QLinearConv<pads=[1, 0, 2, 1], strides=[2, 1]>(x, s, z, w1, s, zw, t, z)
            y = QLinearConv<pads=[1, 1, 1, 1], group=2>(h, t, z, w2, s, zw, u, z)
        }""",
        s=np.float32(1 / 64),
        t=np.float32(4),
        u=np.float32(2048),
        z=np.int8(-13),
        zw=np.int8(0),
        w1=integers("i1", 72, 16, 3, 3),
        w2=integers("i1", 66, 36, 3, 3),
    )
    options = {"target": "nvidia@native", "_flags": ["--force-tiling", "contraction:7"]}
    bundle = check(model, {"x": integers("i1", 2, 16, 19, 23)}, dims={"n": (1, 2)}, **options)
    assert count_matrix_dispatches(bundle) == 2


def test_beside_fp16_matrices_under_the_validation_layers(matrices, tmp_path):
    text = """(uint8[600, 332] x, float[600, 96] a) => (y, b) {
        y = MatMulInteger(x, w, z) b = MatMul(a, v) }"""
    a, v = (each.astype("f2").astype("f4") for each in (floats(600, 96), floats(96, 100)))
    model = parse(text, w=WEIGHTS, z=np.uint8(201), v=v)
    bundle = modelc.compile(model, target="nvidia@native", precision="fp16")
    assert count_matrix_dispatches(bundle) == 2
    bundle.save(tmp_path / "model.mcb")
    x = integers("u1", 600, 332)
    (outputs,) = run_validated(tmp_path / "model.mcb", [{"x": x, "a": a}])
    assert np.array_equal(outputs["y"], compute_layer(x))
    assert_close(outputs["b"], a @ v, tolerance=1e-3)


@pytest.mark.parametrize(
    ("family", "shape"), [("nvidia", [16, 16, 32]), ("amd", [16, 16, 16]), ("intel", [8, 16, 32])]
)
def test_a_desktop_family_has_a_tier_with_and_a_tier_without(family, shape):
    assert find_shape(emit(layer(600), "spirv", f"--target={family}"), "u?char") == shape
    # Whichever of them this device can run.
    x = integers("u1", 600, 332)
    session = modelc.Session(modelc.compile(layer(600), target=family))
    assert np.array_equal(session.run({"x": x})["y"], compute_layer(x))


@pytest.mark.parametrize(
    ("family", "row", "lanes", "halves", "bytes_"),
    [
        ("intel", 5, 32, [[8, 8, 16]], [[8, 8, 32]]),
        ("nvidia", 7, 32, [[16, 16, 16], [16, 8, 8]], [[16, 16, 32], [8, 8, 16]]),
        ("mali", 18, 16, [[4, 8, 8], [16, 32, 32]], [[4, 16, 16]]),
        ("adreno", 15, 64, [[64, 64, 16]], [[64, 64, 32]]),
    ],
)
def test_a_profile_names_its_shapes(family, row, lanes, halves, bytes_, tmp_path):
    fields = {"subgroup_size": lanes, "matrices": halves, "int8_matrices": bytes_}
    flags = [write_profile(tmp_path, family, **fields), f"--force-tiling=contraction:{row}"]
    assert find_shape(emit(layer(600), "spirv", *flags), "u?char") == bytes_[0]
    real = parse("(float[600, 332] x) => (y) { y = MatMul(x, w) }", w=floats(332, 131))
    assert find_shape(emit(real, "spirv", *flags, "--precision=fp16"), "half") == halves[0]


def test_a_profile_without_them_keeps_its_dot_products(tmp_path):
    spirv = emit(layer(600), "spirv", write_profile(tmp_path, "nvidia", matrices=[[16, 16, 16]]))
    assert "OpSDot" in spirv and "CooperativeMatrix" not in spirv
