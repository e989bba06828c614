"""./dev bench --kernels: that its cases are what they claim to be, and its table."""

import numpy as np
import pytest

from bench.catalog import MASK_CASES, RANGE_CASES
from bench.kernels import cases
from bench.kernels.__main__ import ratio_cell, report
from bench.kernels.timing import _compute_expected
from bench.options import parse_options
from bench.results import EngineResult


def attend(inputs, *, causal):
    q, k, v = (inputs[name][0] for name in "qkv")
    if is_packed := q.ndim == 2:
        q, k, v = (x.reshape(len(x), -1, 64).swapaxes(0, 1) for x in (q, k, v))
    weights = np.exp(q @ k.swapaxes(1, 2) / 8)
    weights = np.tril(weights) if causal else weights
    heads = weights / weights.sum(2, keepdims=True) @ v
    return np.concatenate(heads, axis=1) if is_packed else heads


@pytest.mark.parametrize("case", MASK_CASES)
def test_each_mask_is_causal_and_its_yardstick_has_none(case, monkeypatch):
    monkeypatch.setattr(cases, "TOKENS", 9)
    static, symbolic = cases.mask_rows(case)
    assert [row.run.program.dims["count"] for row in (static, symbolic)] == [9, (1, 9)]
    for run, causal in [(static.run, True), (static.yardstick, False)]:
        expected = attend(run.inputs, causal=causal)
        np.testing.assert_allclose(_compute_expected(run)[0], expected, atol=1e-5)


@pytest.mark.parametrize("case", RANGE_CASES)
def test_a_wide_bundle_is_set_against_one_for_the_size(case):
    for count, row in zip([1, 3], cases.range_rows(case), strict=True):
        assert row.run.program.dims["count"] == (1, 512)
        assert row.yardstick.program.dims["count"] == count
        assert count in next(iter(row.run.inputs.values())).shape
        assert np.isfinite(_compute_expected(row.run)).all()


def test_a_missed_goal_is_bold_and_a_wrong_result_has_no_ratio():
    fast, slow = EngineResult("modelc", 0.002), EngineResult("modelc", 0.004)
    assert ratio_cell(fast, slow, 0.65) == "2.0 / 4.0 = 0.50"
    assert ratio_cell(slow, fast, 1.5) == "4.0 / 2.0 = **2.00**"
    assert ratio_cell(fast, EngineResult("modelc", 0.004, 0.1), 0.65) == "wrong result (1e-01)"


def test_a_failed_target_is_listed_beside_the_others(capsys):
    assert not report(parse_options(["--kernels=cache", "--target=native,none", "--rounds=1"]))
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "cache, " in line]
    assert [(" = " in row[2], "failed: " in row[3]) for row in rows] == [(True, True)] * 2
