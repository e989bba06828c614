"""`verify` compares in Python and `run --expect` in C++. Both must judge these cases alike."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

import modelc
from harness import command, single
from modelc._verify.compare import compare

INF, NAN = math.inf, math.nan
# The type, the actual and the expected values, the tolerance, whether they agree, and the error.
CASES = {
    "equal": ("f4", [1, -0.0], [1, 0], 0, True, 0),
    "a share of the largest value": ("f4", [-8, 1], [-8, 0], 0.125, True, 0.125),
    "beyond the tolerance": ("f4", [-8, 1], [-8, 0], 0.12, False, 0.125),
    "all zero": ("f4", [0, 1e-9], [0, 0], 0.5, False, INF),
    "equal infinities": ("f4", [INF, 3], [INF, 4], 0.3, True, 0.25),
    "opposite infinities": ("f4", [-INF, 4], [INF, 4], 0.5, False, INF),
    "overflow": ("f4", [INF, 4], [1, 4], 0.5, False, INF),
    "our NaN": ("f4", [NAN, 4], [1, 4], 0.5, False, INF),
    "their NaN": ("f4", [1, 4], [NAN, 4], 0.5, False, INF),
    "subnormal halves": ("f2", [2**-24, 2**-22], [0, 2**-22], 0.3, True, 0.25),
    "small floats by value": (ml_dtypes.float8_e4m3fn, [1, 8], [2, 8], 0.2, True, 0.125),
    "a byte off by one": ("u1", [3, 4], [2, 4], 1e-3, True, 0.25),
    "a byte off by two": ("i1", [-1, 4], [1, 4], 1e-3, False, 0.5),
    "a byte within the tolerance": ("i1", [3, -100], [1, -100], 0.03, True, 0.02),
    "a byte with no tolerance": ("u1", [3, 4], [2, 4], 0, False, 0.25),
    "a wider integer": ("i4", [1, 1000], [0, 1000], 0.5, False, 1e-3),
    "integers that are one double": ("i8", [2**53 + 1, 0], [2**53, 0], 0.5, False, 2**-53),
    "bools": ("?", [1, 1], [1, 0], 0.5, False, 1),
}


@functools.cache
def identity(dtype):
    return modelc.compile(single("Identity", np.zeros(2, dtype), opset=21)[0])


def run_and_expect(actual, expected, tolerance, folder):
    identity(actual.dtype).save(folder / "m.mcb")
    np.save(folder / "x.npy", actual)
    np.savez(folder / "y.npz", y0=expected)
    flags = ["--input=x0=x.npy", "--expect=y.npz", f"--tolerance={tolerance}"]
    done = command("run", "m.mcb", *flags, cwd=folder)
    return done.returncode == 0, float(done.stdout.split("error ")[1])


@pytest.mark.parametrize("name", CASES)
def test_both_judge_alike(name, tmp_path):
    dtype, actual, expected, tolerance, agrees, error = CASES[name]
    actual, expected = np.array(actual, dtype), np.array(expected, dtype)
    wanted = (agrees, pytest.approx(error, rel=1e-5, abs=0))
    difference = compare("y", actual, expected, tolerance)
    assert (difference.problem is None, difference.error) == wanted
    assert run_and_expect(actual, expected, tolerance, tmp_path) == wanted


def test_only_verify_fails_a_shared_nan(tmp_path):
    """It judges the model and its inputs too, where `run` judges only the device."""
    values = np.float32([NAN, 1])
    assert "as in the reference" in compare("y", values, values, 0).problem
    assert run_and_expect(values, values, 0, tmp_path) == (True, 0)
