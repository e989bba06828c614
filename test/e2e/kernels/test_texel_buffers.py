"""Adreno's rows that read weights and activations through texel buffers."""

import pytest

import modelc
from harness import assert_close, emit, floats, parse, reference_session
from validation import run_validated

ROWS = {"fp32": 16, "fp16": 20}


def convolutions():
    return parse(
        """(float[1, 8, h, 12] x) => (y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, u)  b = Relu(a)
            y = Conv<pads = [1, 0, 1, 0], strides = [2, 1]>(b, v) }""",
        u=floats(32, 8, 3, 3),
        v=floats(24, 32, 3, 3),
    )


@pytest.mark.parametrize("precision", ROWS)
def test_views_follow_a_session_that_grows(precision, tmp_path):
    model = convolutions()
    flags = ["--target=adreno@native", f"--precision={precision}", "--dim=h=1..4000"]
    flags.append(f"--force-tiling=contraction:{ROWS[precision]}")
    # The second layer's weights, and its input in the arena.
    last = emit(model, "spirv", *flags).split("; contraction_")[-1]
    assert "OpImageFetch" in last
    assert last.count(" UniformConstant\n") == 2

    modelc.compile(model, _flags=flags).save(tmp_path / "model.mcb")
    feeds = [{"x": floats(1, 8, height, 12)} for height in (3, 400, 1, 401)]
    for feed, outputs in zip(feeds, run_validated(tmp_path / "model.mcb", feeds), strict=True):
        (expected,) = reference_session(model).run(None, feed)
        assert_close(outputs["y"], expected, tolerance=1e-5 if precision == "fp32" else 1e-2)


def test_only_tuning_chooses_them():
    assert "SampledBuffer" not in emit(convolutions(), "spirv", "--target=adreno", "--dim=h=64")
