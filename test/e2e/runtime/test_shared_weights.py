"""A bundle holds each weight once, and programs pack it on the device as they load."""

import numpy as np
import pytest

import modelc
from harness import GPU_FAMILIES, check, floats, parse

WEIGHTS = {
    "filters": floats(70, 33, 3, 3) / 16,
    "depth": floats(70, 1, 3, 3),
    "matrix": floats(70, 4099) / 8,
    "turned": floats(130, 4099) / 64,
}
MODEL = parse(
    """(float[1, 33, 6, 5] x) => (y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, filters) b = Conv<group = 70>(a, depth)
        c = Reshape(b, rows) d = Transpose(c) e = MatMul(d, matrix) y = Gemm<transB = 1>(e, turned)
    }""",
    rows=np.int64([70, 12]),
    **WEIGHTS,
)
FEED = {"x": floats(1, 33, 6, 5)}
BYTES = sum(weight.nbytes for weight in WEIGHTS.values())
MODES = {
    "fp32": ({}, 1, 1e-4),
    "fp16": ({"precision": "fp16"}, 1 / 2, 1e-2),
    "int8": ({"weights": "int8"}, 1 / 4, 5e-2),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("first", ["native", "portable", *(f"{f}@native" for f in GPU_FAMILIES)])
@pytest.mark.sampled(8)
def test_more_targets_add_kernels_and_no_weights(first, mode):
    options, share, tolerance = MODES[mode]
    bundle = check(MODEL, FEED, target=[first, "mali", "nvidia"], tolerance=tolerance, **options)
    assert bundle.size < BYTES * share + 500_000
    alone = modelc.Session(modelc.compile(MODEL, target=first, **options))
    np.testing.assert_array_equal(modelc.Session(bundle).run(FEED)["y"], alone.run(FEED)["y"])


@pytest.mark.parametrize("target", ["portable", "native"])
def test_winograd_is_transformed_at_load(target):
    filters = floats(256, 256, 3, 3) / 48
    model = parse(
        "(float[1, 256, 24, 24] x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }", w=filters
    )
    bundle = check(model, {"x": floats(1, 256, 24, 24)}, target=target)
    assert bundle.size < 1.15 * filters.nbytes


@pytest.mark.parametrize("staging", ["0", "1"], ids=["mapped", "staged"])
def test_a_tied_embedding_larger_than_the_staging_buffer(staging, monkeypatch):
    monkeypatch.setenv("MODELC_FORCE_STAGING", staging)
    table = floats(20_011, 256)
    model = parse(
        "(int64[5] ids) => (y) { a = Gather(table, ids) t = Transpose(table) y = MatMul(a, t) }",
        table=table,
    )
    bundle = check(model, {"ids": np.int64([0, 7, 20_010, 9000, 1])}, target="native")
    assert bundle.size < 1.05 * table.nbytes


def test_sessions_of_a_bundle_share_its_model():
    bundle = modelc.compile(MODEL)
    first, second = modelc.Session(bundle), modelc.Session(bundle)
    assert first._model is second._model
    expected = first.run(FEED)["y"]
    del first
    np.testing.assert_array_equal(second.run(FEED)["y"], expected)
