"""Every element type as an input, a constant and an output, and the casts between them."""

import sys

import ml_dtypes
import numpy as np
import pytest
from onnx import helper, numpy_helper

import modelc
from harness import build, command, run, single

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
SMALL_FLOATS = ["float16", "bfloat16", *FLOAT8, "float4_e2m1fn"]
TINY_INTEGERS = ["int4", "uint4", "int2", "uint2"]
SMALL_INTEGERS = ["int8", "uint8", "int16", "uint16", *TINY_INTEGERS]
INTEGERS = [*SMALL_INTEGERS, "int32", "uint32", "int64", "uint64"]
POWERS = "float8_e8m0fnu"

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(name):
    dtype = np.dtype(name)
    bits = (ml_dtypes.finfo if "float" in name else ml_dtypes.iinfo)(dtype).bits
    return np.arange(1 << bits, dtype=f"u{dtype.itemsize}").view(dtype)


def assert_same(actual, expected, message=""):
    """The same bits, except that any NaN will do for another."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    unsigned = f"u{actual.itemsize}"
    differs = actual.view(unsigned) != expected.view(unsigned)
    if "float" in actual.dtype.name:
        differs &= ~(np.isnan(actual.astype("f8")) & np.isnan(expected.astype("f8")))
    at = np.flatnonzero(differs)[:5]
    assert at.size == 0, f"{message}: at {at}, {actual.flat[at]} is not {expected.flat[at]}"


def check_casts(values, expected, **attributes):
    """Casts to the type of each expected array: in a kernel, in the Builder and as a weight."""
    rng = np.random.default_rng(0)
    few = np.unique(np.r_[:8, -8:0, rng.integers(values.size, size=41)] % values.size)
    many = np.arange(max(values.size, 301)) % values.size
    picks = {"input": np.arange(values.size), "few": few, "many": many}
    nodes, wanted = [], {}
    for source, pick in picks.items():
        for result in expected:
            name = f"{source} to {result.dtype}"
            wanted[name] = result[pick]
            to = code_of(result.dtype)
            nodes.append(helper.make_node("Cast", [source], [name], to=to, **attributes))
    feed = {"input": values}
    model = build(nodes, feed, wanted, {"few": values[few], "many": values[many]}, opset=25)
    for (name, result), actual in zip(wanted.items(), run(model, feed)):
        assert_same(actual, result, name)


@pytest.mark.parametrize("name", [*SMALL_FLOATS, POWERS, *SMALL_INTEGERS])
def test_every_value_passes_through_and_widens(name):
    values = every_value(name)
    check_casts(values, [values, values.astype("float32")])


def around_every_step(name):
    """Each number of the type, each midpoint, and the float32 values on both sides of those."""
    numbers = np.unique(every_value(name).astype("f8"))
    numbers = numbers[np.isfinite(numbers)]
    beyond = 2 * numbers[-1] - numbers[-2]
    numbers = np.r_[-beyond, numbers, beyond]
    points = np.r_[numbers, (numbers[1:] + numbers[:-1]) / 2].astype("f4")
    below, above = np.nextafter(points, np.float32("-inf")), np.nextafter(points, np.float32("inf"))
    return np.r_[np.float32([np.nan, np.inf, -np.inf, -0.0, 1e-40, 3e38]), points, below, above]


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_narrowing_rounds_to_even(name):
    values = around_every_step(name)
    if name == "float4_e2m1fn":
        values = values[~np.isnan(values)]
    check_casts(values, [values.astype(name)], saturate=0)


@pytest.mark.parametrize("name", FLOAT8)
def test_narrowing_saturates_by_default(name):
    values = around_every_step(name)
    largest = float(ml_dtypes.finfo(name).max)
    check_casts(values, [np.clip(values, -largest, largest).astype(name)])


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_rounding_to_a_power_of_two(mode, saturate):
    values = np.abs(around_every_step(POWERS))
    fraction, exponent = np.frexp(values.astype("f8"))
    rounds_up = {"up": fraction > 0.5, "down": False, "nearest": fraction >= 0.75}[mode]
    codes = np.where(np.isinf(values), 255, exponent + 126 + rounds_up)
    codes = np.where(values < 2.0**-127, -1, codes)
    codes = np.clip(codes, 0, 254) if saturate else np.where(codes < 0, 255, np.minimum(codes, 255))
    expected = np.where(np.isnan(values), 255, codes).astype("u1").view(POWERS)
    check_casts(values, [expected], round_mode=mode, saturate=saturate)


def edges_of(name):
    """Integers near each power of two, and just past the midpoints between floats."""
    limits = ml_dtypes.iinfo(name)
    near = [(1 << bit) + step for bit in range(65) for step in (-1, 0, 1)]
    near += [(1 << bit) + (1 << (bit - 24)) + step for bit in range(24, 64) for step in (0, 1)]
    numbers = [n for n in sorted({*near, *(-n for n in near)}) if limits.min <= n <= limits.max]
    return np.array(numbers, "u8" if limits.min == 0 else "i8")


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap_and_round(name):
    wide = edges_of(name)
    others = ["bool", "float32", "int4", "uint2", "int8", "uint16", "int32", "int64", "uint64"]
    check_casts(wide.astype(name), [wide.astype(other) for other in others])


@pytest.mark.parametrize("name", INTEGERS)
def test_floats_truncate_to_integers(name):
    limits = ml_dtypes.iinfo(name)
    values = np.r_[edges_of(name).astype("f4"), np.arange(-9, 9, 0.75, "f4")]
    values = values[[limits.min <= int(value) <= limits.max for value in values]]
    expected = np.array([int(value) for value in values], "u8" if limits.min == 0 else "i8")
    check_casts(values, [expected.astype(name)])


def test_bools():
    values = np.float32([0, -0.0, 0.25, -3, np.nan, np.inf, 256])
    check_casts(values, [values != 0])
    flags = values != 0
    others = ["bool", "float16", "float32", "float8_e5m2", "int4", "int8", "int32", "uint64"]
    check_casts(flags, [flags.astype("u1").astype(other) for other in others])


def test_float64_is_computed_in_float32(capfd):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(500) * 10.0 ** rng.uniform(-30, 45, 500)
    values = np.r_[0, -0.0, np.nan, np.inf, -np.inf, 1e-300, 1 + 2.0**-24, 1 + 3 * 2.0**-24, values]
    narrow = values.astype("f4")
    check_casts(values, [narrow, narrow.astype("f8")])
    assert "float64 values are computed in float32" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["float16", "float8_e4m3fnuz", "float4_e2m1fn", "int4", "uint2"])
def test_constants_in_the_typed_field(name):
    values = every_value(name)[[1, 2, 3, 0, 2, 1, 3]]
    tensor = helper.make_tensor("w", code_of(name), values.shape, values)
    assert tensor.int32_data
    assert_same(run(*single("Constant", value=tensor, opset=25))[0], values)


def test_packed_external_data(tmp_path):
    values = np.resize(every_value("int4"), (33, 11))
    model, _ = single("Identity", values, constant=[0], opset=25)
    weight = model.graph.initializer[0]
    (tmp_path / "data").write_bytes(weight.raw_data + b"other")
    weight.ClearField("raw_data")
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value="data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert_same(run(tmp_path / "model.onnx", {})[0], values)


def test_a_short_packed_constant_is_refused():
    tensor = numpy_helper.from_array(np.zeros(5, "int4"))
    tensor.raw_data = tensor.raw_data[:2]
    with pytest.raises(modelc.CompileError, match="needs 3 bytes, but has 2"):
        run(*single("Constant", value=tensor, opset=25))


@pytest.mark.parametrize("name", ["int4", "uint2", "float4_e2m1fn"])
def test_the_spare_bits_of_an_input_are_ignored(name):
    values = every_value(name)
    noisy = (values.view("u1") | 0xF0).view(name)
    assert_same(run(*single("Identity", noisy, opset=25))[0], values)


@pytest.mark.parametrize("name", ["float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn", "int2"])
def test_an_input_fixed_at_compile_time(name):
    values = np.resize(every_value(name), 11)
    model, feed = single("Identity", values, opset=25)
    assert_same(run(model, {}, consts=feed)[0], values)


def test_symbolic_sizes_with_elements_of_less_than_a_word():
    node = helper.make_node("Transpose", ["x"], ["y"])
    model = build([node], {"x": ("int4", ["n", 3])}, ["y"], opset=25)
    session = modelc.Session(modelc.compile(model, dims={"n": (1, 9)}))
    for rows in (1, 2, 9):
        values = np.resize(every_value("int4"), (rows, 3))
        assert_same(session.run({"x": values})["y"], values.T.copy())


def test_python_numbers_take_a_narrow_type():
    for name, numbers in [("int4", [-8, 7]), ("bfloat16", [0.5, 3]), ("float8_e4m3fn", [1, 448])]:
        model, _ = single("Identity", np.zeros(2, name), opset=25)
        assert_same(run(model, {"x0": numbers})[0], np.array(numbers, name))
    with pytest.raises(modelc.Error, match="int4"):
        run(single("Identity", np.zeros(2, "int4"), opset=25)[0], {"x0": [0, 8]})


def test_without_ml_dtypes_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(modelc.Error, match="install ml_dtypes"):
        modelc._arrays.numpy_type("float6_unknown_to_numpy")


def test_the_commands_read_write_and_print_narrow_types(tmp_path):
    names = [*FLOAT8, POWERS, "float4_e2m1fn", *TINY_INTEGERS]
    feed = {name: np.resize(every_value(name)[::-1], 256)[1::26] for name in names}
    nodes = [helper.make_node("Identity", [name], [f"{name}.out"]) for name in names]
    bundle = tmp_path / "model.mcb"
    modelc.compile(build(nodes, feed, [f"{name}.out" for name in names], opset=25)).save(bundle)
    arguments = ["run", bundle]
    for name, values in feed.items():
        np.save(tmp_path / f"{name}.npy", values)
        arguments += ["--input", f"{name}={tmp_path / name}.npy"]
    assert command(*arguments, "--output-dir", tmp_path).returncode == 0
    printed = command(*arguments).stdout.splitlines()[1::2]
    assert len(printed) == len(names)
    for (name, values), line in zip(feed.items(), printed):
        assert_same(np.load(tmp_path / f"{name}.out.npy").view(name), values, name)
        np.testing.assert_allclose(np.array(line.split(), "f8"), values.astype("f8"), rtol=1e-5)


@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_64_bits_are_shifted_by_every_amount(direction):
    x, bits = np.full(64, 0xF123456789ABCDEF, np.uint64), np.arange(64, dtype=np.uint64)
    (y,) = run(*single("BitShift", x, bits, direction=direction))
    np.testing.assert_array_equal(y, x << bits if direction == "LEFT" else x >> bits)
