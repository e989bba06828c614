"""ONNX's node cases on `portable`: each gives the right answer, or the refusal that is listed.

A sample runs by default. `-k` chooses among all the cases, and MODELC_TEST_ALL=1 runs them.
"""

import re

import numpy as np
import onnx.reference
import pytest

import modelc
import modelc.backend
import node_cases
from attention_reference import attend
from harness import reference_session, sample

REFUSALS = node_cases.read_refusals()
# These draw random numbers, so only their distribution can be checked.
RANDOM = [
    name
    for name in node_cases.NAMES
    if name.startswith(("bernoulli", "training_dropout")) and "zero_ratio" not in name
]
# Their stored results wrap around, where the standard says that they saturate.
WRAPPED = [name for name in node_cases.NAMES if name.startswith("qlinear") and "_int8" in name]
ONE_IN = 8
RELATIVE = {"float16": 2e-3, "bfloat16": 2**-6}


def evaluate(model, inputs):
    feed = {value.name: array for value, array in zip(model.graph.input, inputs)}
    return onnx.reference.ReferenceEvaluator(model).run(None, feed)


def run_onnx_runtime(model, inputs):
    feed = {value.name: array for value, array in zip(model.graph.input, inputs)}
    model.ir_version = 10
    return reference_session(model).run(None, feed)


def attend_as_corrected(model, inputs):
    (node,) = model.graph.node
    feed = {value.name: array for value, array in zip(model.graph.input, inputs)}
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    results = attend(*map(feed.get, node.input), **attributes)
    return [result for name, result in zip(node.output, results) if name]


# Cases whose stored outputs are wrong, and how to compute the right ones.
ERRATA = {
    # It was stored with an epsilon of 0.01, which its node does not have.
    "adam_multiple": evaluate,
    # They align the corners of a size that is not whole, as no engine or framework does.
    "resize_downsample_scales_cubic_align_corners": run_onnx_runtime,
    "resize_downsample_scales_linear_align_corners": run_onnx_runtime,
    # ONNX has since exchanged the modes 1 and 2 of the scores.
    **{
        name: attend_as_corrected
        for name in node_cases.NAMES
        if re.fullmatch(r"attention_.*_qk_matmul_(softcap|bias(_.d_mask)?(_causal)?)", name)
    },
}


def pytest_generate_tests(metafunc):
    if "case" not in metafunc.fixturenames:
        return
    names = [name for name in node_cases.NAMES if name not in RANDOM + WRAPPED]
    count = len(names) // (1 if metafunc.config.option.keyword else ONE_IN)
    metafunc.parametrize("case", sample(names, count))


def run(name, model, inputs):
    """The outputs, or None after the refusal that is expected."""
    prepared = modelc.backend.prepare(model, target="portable")
    if name not in REFUSALS:
        return prepared.run(inputs)
    with pytest.raises(modelc.CompileError) as refusal:
        prepared.compile(inputs)
    assert node_cases.summarize(refusal.value) == REFUSALS[name]
    return None


def assert_matches(actual, expected):
    if not isinstance(expected, np.ndarray):
        assert type(actual) is type(expected)
        for pair in zip(actual or [], expected or [], strict=True):
            assert_matches(*pair)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    relative = RELATIVE.get(expected.dtype.name, 1e-3)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=relative, atol=1e-6 * largest)


def test_node(case):
    model, inputs, expected = node_cases.load(case)
    if case in ERRATA:
        stored, expected = expected, ERRATA[case](model, inputs)
        agree = [np.allclose(*pair, rtol=1e-3) for pair in zip(stored, expected)]
        assert not all(agree), "the case has been corrected"
    if outputs := run(case, model, inputs):
        for pair in zip(outputs, expected, strict=True):
            assert_matches(*pair)


@pytest.mark.parametrize("name", RANDOM)
def test_random_node(name):
    model, inputs, expected = node_cases.load(name)
    x, draws = inputs[0], 2000
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value *= draws
    if outputs := run(name, model, [np.concatenate([x] * draws), *inputs[1:]]):
        assert [output.dtype for output in outputs] == [value.dtype for value in expected]
        samples = outputs[0].reshape(draws, *x.shape)
        chance, value = (x, 1) if "bernoulli" in name else (1 - inputs[1], x / (1 - inputs[1]))
        if "expanded" in name:
            # The standard's expansion tests `random > x`, which is the opposite event.
            chance = 1 - chance
        drawn = samples != 0
        np.testing.assert_allclose(samples, drawn * value, rtol=1e-5)
        # Five standard deviations.
        np.testing.assert_allclose(drawn.mean(axis=0), chance, atol=2.5 / np.sqrt(draws))
        for mask in outputs[1:]:
            np.testing.assert_array_equal(mask.reshape(drawn.shape), drawn)


@pytest.mark.parametrize("name", WRAPPED)
def test_wrapped_node(name):
    model, inputs, (stored,) = node_cases.load(name)
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype(np.float64) for x in inputs)
    exact = np.rint((a - a_zero) @ (b - b_zero) * (a_scale * b_scale / scale)) + zero
    np.testing.assert_allclose((exact + 128) % 256 - 128, stored, atol=1)
    assert exact.min() < -128
    assert_matches(run(name, model, inputs)[0], np.clip(exact, -128, 127).astype(np.int8))


def test_the_list_names_only_cases():
    assert set(REFUSALS) <= set(node_cases.NAMES)
