"""modelc against the newest ONNX and ONNX Runtime, which correct operators in place."""

import os
import re
import subprocess

import pytest
from onnx.reference import ReferenceEvaluator

import function_bodies
from attention_reference import attend, standard_cases
from dev.paths import ROOT
from harness import assert_close, check, floats, parse, sample, single
from random_graphs import generate


def test_no_expanded_function_has_changed():
    """One that has needs a handler of its own, as Attention got."""
    page = (ROOT / "docs/reference/operators.md").read_text()
    assert set(re.findall(r"\| (\w+) \|.*standard body", page)) == set(function_bodies.FUNCTIONS)
    command = [os.environ["MODELC_TOOLCHAIN_PYTHON"], function_bodies.__file__]
    pinned = subprocess.check_output(command, text=True).splitlines()
    assert pinned == list(function_bodies.list_nodes())


@pytest.mark.parametrize("case", standard_cases())
def test_attention(case):
    operands, attributes, outputs = standard_cases()[case]
    opset = 25 if case == "window" else 24
    model, feed = single("Attention", *operands, outputs=outputs, opset=opset, **attributes)
    # ONNX Runtime refuses a short mask, and ONNX's evaluator caps the scores of mode 0 too.
    if case != "short mask":
        check(model, feed)
    if case != "scores 0":
        expected = ReferenceEvaluator(model).run(None, feed)
        for pair in zip(attend(*operands, **attributes), expected):
            assert_close(*pair)


def test_resize_with_aligned_corners():
    model = parse("""(float[1, 2, 15, 21] x) => (y) {
        s = Constant<value = float[4] {1, 1, 0.5, 0.5}>()
        y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , s) }""")
    check(model, {"x": floats(1, 2, 15, 21)})


@pytest.mark.parametrize("seed", sample(range(40), 4))
def test_random_graph(seed):
    model, feeds, dims = generate(seed)
    check(model, *feeds, dims=dims)
