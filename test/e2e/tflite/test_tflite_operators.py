"""Each TFLite operator against LiteRT's reference kernels."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import modelc
import tflite_cases
from formats.tflite import Model
from harness import assert_close, floats
from litert import OpResolverType, Reference, check, compare, compile_model

CASES = [case for family in tflite_cases.FAMILIES for case in family()]
DOCS = Path(__file__).parents[3] / "docs/reference"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_operator(case):
    model, feed = case.build()
    # The reference kernels lack custom operators, and their normalisation is one channel short.
    is_usual = "custom" in case.options or case.code == "LOCAL_RESPONSE_NORMALIZATION"
    kernels = OpResolverType["BUILTIN_WITHOUT_DEFAULT_DELEGATES" if is_usual else "BUILTIN_REF"]
    session, reference = modelc.Session(compile_model(model)), Reference(model, kernels)
    # The second run shows the state that the first left.
    for _ in range(2):
        outputs = session.run(feed)
        for name, expected in reference.run(feed).items():
            compare(outputs[name], expected, name, case.steps, case.tolerance)


@pytest.mark.parametrize("case", list(tflite_cases.mediapipe()))
def test_mediapipes_transposed_convolution(case):
    """LiteRT runs it only at some sizes, so the reference spreads each pixel with NumPy."""
    image, filters, bias = case.operands
    kernel, (_, height, width, _) = filters.shape[1], image.values.shape
    spread = np.zeros((1, 2 * height + kernel - 2, 2 * width + kernel - 2, 4), np.float32)
    for row, column in np.ndindex(kernel, kernel):
        taps = image.values @ filters[:, row, column].T
        spread[:, row : row + 2 * height : 2, column : column + 2 * width : 2] += taps
    if case.options["custom"][0] == 1:
        spread = spread[:, : 2 * height, : 2 * width]
    model, feed = case.build()
    assert_close(modelc.Session(compile_model(model)).run(feed)["y0"], spread + bias)


def test_a_spectrogram():
    model = Model()
    graph = model.main
    x = graph.input("x", np.float32, [3, 2, 13])
    spectrum = graph.apply("RFFT2D", x, [4, 16], kind=np.complex64)
    spectrum = graph.apply("RESHAPE", spectrum, [3, -1])
    for code in ("COMPLEX_ABS", "REAL", "IMAG"):
        graph.output(graph.apply(code, spectrum, kind=np.float32))
    check(model, {"x": floats(3, 2, 13)})


def test_the_page_is_current_and_every_operator_is_tested():
    page = subprocess.check_output(["modelc-operators", "tflite"], text=True)
    assert page == (DOCS / "tflite-operators.md").read_text()
    suite = Path(__file__).parents[1]
    written = "".join(file.read_text() for file in suite.rglob("*tflite_*.py"))
    tested = {case.code for case in [*CASES, *tflite_cases.mediapipe()]}
    tested.update(re.findall(r'"(\w+)"', written))
    assert set(re.findall(r"(?m)^- (\w+)", page.partition("## Refused")[0])) <= tested
