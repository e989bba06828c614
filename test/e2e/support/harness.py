"""Builds small models, runs them through modelc, and compares the results.

    model = parse("(float[n, 3] x) => (y) { y = Add(x, w) }", w=floats(3))
    check(model, {"x": floats(1, 3)}, {"x": floats(5, 3)}, dims={"n": (1, 8)})

    model, feed = single("Softmax", floats(2, 5), axis=0)
    check(model, feed, target="native")
    assert_close(run(model, feed)[0], expected)

Keywords that these functions do not name go to `modelc.compile`. Outputs need no declared type.
"""

from __future__ import annotations

import json
import os
import random
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import modelc

RUN_ALL = os.environ.get("MODELC_TEST_ALL") == "1"
GPU_FAMILIES = ["nvidia", "amd", "intel", "apple", "mali", "adreno"]

# Ways to compile that must all give the same numbers.
VARIANTS = {
    "portable": {"target": "portable"},
    "native": {"target": "native"},
    "no-fusion": {"_flags": ["--no-fusion"]},
    "no-buffer-reuse": {"target": "native", "_flags": ["--no-buffer-reuse"]},
}

_IR_VERSION = 10


def _commit():
    """The start of its hash, or 0 outside a checkout."""
    if not shutil.which("git"):
        return 0
    ask = ["git", "-C", Path(__file__).parent, "rev-parse", "HEAD"]
    answer = subprocess.run(ask, capture_output=True, text=True, check=False)
    return int(answer.stdout[:6], 16) if answer.returncode == 0 else 0


# Chooses the samples of long suites, so that over many commits every case gets its turn.
ROTATION = int(os.environ.get("MODELC_TEST_ROTATION") or _commit())


def sample(cases, count):
    """`count` of the cases, in their order, or all of them with MODELC_TEST_ALL=1."""
    cases = list(cases)
    chosen = set(random.Random(ROTATION).sample(range(len(cases)), min(count, len(cases))))
    return [case for index, case in enumerate(cases) if RUN_ALL or index in chosen]


def floats(*shape, seed=0):
    """Normal float32 values that depend only on the shape and the seed."""
    rng = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())])
    return rng.standard_normal(shape).astype(np.float32)


def integers(dtype, *shape, seed=0):
    """Uniform over the whole range of the type."""
    limits = ml_dtypes.iinfo(dtype)
    rng = np.random.default_rng([seed, *shape])
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(*shape, seed=0):
    return np.asarray(0.01 + np.abs(floats(*shape, seed=seed)) * 0.02, "f4")


def on_grid(bits, channels, *depth, seed=0):
    """Weights that `--weights` holds exactly: integers times a power of two for each channel.

    The extreme integer recurs along the longest axis, so each block of `int4` has it too.
    """
    rng = np.random.default_rng([bits, seed, channels, *depth])
    # `int4` gives 8 bits to a weight that has no axis as long as a block.
    bits = bits if max(depth) >= 32 else 8
    limit = 2 ** (bits - 1) - 1
    values = rng.integers(-limit, limit + 1, (channels, *depth))
    lines = np.moveaxis(values, values.ndim - 1 - np.argmax(depth[::-1]), 0)
    lines[::8] = -8 if bits == 4 else limit
    # A last block of a few weights fits several scales, so it holds what is exact in them all.
    if bits == 4 and 0 < (rest := len(lines) % 32) < 8:
        lines[-rest:] = 7 * np.sign(lines[-rest:])
    steps = 2.0 ** rng.integers(-bits - 3, -bits, (channels, *[1] * len(depth)))
    return (values * steps).astype(np.float32)


def _opsets(opset):
    return [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]


def _initializers(constants):
    return [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]


def parse(text, /, *, opset=17, **constants):
    """A model from a graph in onnx.parser's syntax, less its name. Keywords are initializers."""
    graph = onnx.parser.parse_graph(f"test {text}")
    graph.initializer.extend(_initializers(constants))
    return helper.make_model(graph, opset_imports=_opsets(opset), ir_version=_IR_VERSION)


def build(nodes, inputs, outputs, constants=None, *, opset=17):
    """A model from onnx.helper nodes. `inputs` maps a name to an array or to (dtype, shape)."""
    declared = []
    for name, like in inputs.items():
        dtype, shape = like if isinstance(like, tuple) else (like.dtype, like.shape)
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        declared.append(helper.make_tensor_value_info(name, element, shape))
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", declared, results, _initializers(constants or {}))
    return helper.make_model(graph, opset_imports=_opsets(opset), ir_version=_IR_VERSION)


def single(operator, /, *operands, constant=(), outputs=1, opset=17, **attributes):
    """A model of one node, and its feed.

    An operand is an array, or None to leave it out. `constant` lists those that are initializers.
    """
    names = ["" if value is None else f"x{index}" for index, value in enumerate(operands)]
    feed, constants = {}, {}
    for index, (name, value) in enumerate(zip(names, operands)):
        if name:
            (constants if index in constant else feed)[name] = np.asarray(value)
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(operator, names, results, **attributes)
    return build([node], feed, results, constants, opset=opset), feed


def with_constant_inputs(model, feed):
    """A copy of the model in which the fed inputs are initializers."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    del copy.graph.input[:]
    copy.graph.input.extend(each for each in model.graph.input if each.name not in feed)
    copy.graph.initializer.extend(_initializers(feed))
    return copy


def reference_session(model):
    """ONNX Runtime on the CPU, with the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model, feed, **options):
    """The list of modelc's outputs."""
    return list(modelc.Session(modelc.compile(model, **options)).run(feed).values())


def assert_close(actual, expected, *, tolerance=1e-4, floor=0, name="output"):
    """Floats may be off by `tolerance` times the largest finite value, or by `floor`.

    Other types are exact. An array or a NumPy scalar also fixes the type, which a list does not.
    """
    if isinstance(expected, (np.ndarray, np.generic)):
        assert actual.dtype == expected.dtype, f"{name} has the wrong type"
    expected = np.asarray(expected, actual.dtype)
    assert actual.shape == expected.shape, f"{name} has the wrong shape"
    if "float" not in actual.dtype.name:
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    allowed = max(tolerance * largest, floor)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, err_msg=name)


def check(model, /, *feeds, tolerance=1e-4, **options):
    """Compiles once, and compares each feed's outputs with ONNX Runtime's. Returns the bundle."""
    reference = reference_session(model)
    names = [output.name for output in reference.get_outputs()]
    bundle = modelc.compile(model, **options)
    session = modelc.Session(bundle)
    for feed in feeds or [{}]:
        outputs = session.run(feed)
        shapes = {name: np.shape(value) for name, value in feed.items()}
        for name, expected in zip(names, reference.run(names, feed)):
            label = f"'{name}' for {shapes} with {options}"
            assert_close(outputs[name], expected, tolerance=tolerance, name=label)
    return bundle


def check_variants(model, /, *feeds, **options):
    """`check` on both targets, and with fusion and buffer reuse off."""
    for variant in VARIANTS.values():
        check(model, *feeds, **options, **variant)


def command(*arguments, env=None, cwd=None):
    """Runs the modelc program. `env` adds to the environment."""
    return subprocess.run(
        [Path(modelc.__file__).parent / "bin" / "modelc", *map(str, arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def emit(model, stage, *flags):
    """What `modelc compile --emit STAGE` prints."""
    result = try_emit(model, stage, *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def try_emit(model, stage, *flags):
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "model.onnx"))
        return command("compile", "model.onnx", f"--emit={stage}", *flags, cwd=folder)


def describe_program(bundle):
    """The first program, as `modelc inspect --json` gives it."""
    with tempfile.TemporaryDirectory() as folder:
        bundle.save(Path(folder, "model.mcb"))
        report = command("inspect", Path(folder, "model.mcb"), "--json").stdout
    return json.loads(report)["programs"][0]


def count_dispatches(bundle, *generators):
    """How many dispatches there are, or how many of these generators."""
    kinds = [each["tiling"].split()[0] for each in describe_program(bundle)["dispatches"]]
    return sum(not generators or kind in generators for kind in kinds)


def count_waits(bundle):
    """How many places in the schedule make the host wait for a value."""
    return describe_program(bundle)["read_backs"]


def pretrained(name):
    """The path of a file under MODELC_TEST_MODELS. Skips the test where that is not set."""
    folder = os.environ.get("MODELC_TEST_MODELS")
    if not folder:
        pytest.skip("MODELC_TEST_MODELS is not set")
    assert Path(folder).is_dir(), f"MODELC_TEST_MODELS names '{folder}', which is not a folder"
    return Path(folder, name)
