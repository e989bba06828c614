"""The functions that kernels spell out, against float64, over the whole range of float32."""

import math

import numpy as np
import pytest

from harness import RUN_ALL, run, single

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LIMITS = np.finfo(np.float32)
SPECIAL = np.float32([0, -0.0, 1, -1, 0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan, LIMITS.max])


def sweep(seed=0):
    """Every exponent, and more of the values that models have."""
    rng = np.random.default_rng(seed)
    count = 2_000_000 if RUN_ALL else 50_000
    anywhere = rng.integers(0x00800000, 0x7F800000, count, "u4").view("f4")
    signed = anywhere * rng.choice(np.float32([-1, 1]), count)
    return np.r_[SPECIAL, signed, rng.uniform(-10, 10, count).astype("f4")]


def assert_within(actual, exact, units, *operands):
    """`units` are those of the last place. A device may flush subnormal values to zero."""
    rounded = exact.astype("f4")
    allowed = units * np.spacing(np.minimum(np.abs(rounded), LIMITS.max * 0.75)) + 2 * LIMITS.tiny
    same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    # Infinity is one unit above the largest number.
    error = np.abs(np.clip(actual.astype("f8"), -(2.0**128), 2.0**128) - exact)
    wrong = np.flatnonzero(~same & ~(error <= allowed))[:5]
    assert wrong.size == 0, f"{[x[wrong] for x in operands]}: {actual[wrong]}, not {exact[wrong]}"


UNARY = {
    "Log": (np.log, 4),
    "Tanh": (np.tanh, 8),
    "Erf": (np.vectorize(math.erf), 8),
    "Sin": (np.sin, 4),
    "Cos": (np.cos, 4),
    "Sqrt": (np.sqrt, 4),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 8),
    "Round": (np.rint, 0),
    "Floor": (np.floor, 0),
    "Ceil": (np.ceil, 0),
}


@pytest.mark.parametrize("operator", UNARY)
def test_unary(operator):
    function, units = UNARY[operator]
    x = np.r_[sweep(), (np.arange(1, 2000) * np.pi / 2).astype("f4")]
    assert_within(run(*single(operator, x))[0], function(x.astype("f8")), units, x)


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("Exp", np.exp),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("Softplus", lambda x: np.logaddexp(x, 0)),
    ],
)
def test_exponentials(operator, function):
    x = sweep()
    # Vulkan allows `exp` 3 + 2|x| units.
    units = 8 + 2 * np.minimum(np.abs(x), 100)
    assert_within(run(*single(operator, x))[0], function(x.astype("f8")), units, x)


def test_log_of_subnormal_numbers():
    x = np.float32([1e-45, 3e-42, 1.1e-38, -1e-40])
    assert_within(run(*single("Log", x))[0], np.log(x.astype("f8")), 4, x)


def pairs():
    first, second = np.meshgrid(SPECIAL, SPECIAL)
    return np.r_[first.ravel(), sweep(1)], np.r_[second.ravel(), sweep(2)]


def test_pow():
    base, exponent = pairs()
    base, exponent = np.r_[base, np.abs(base), base], np.r_[exponent, exponent, np.rint(exponent)]
    exact = np.power(base.astype("f8"), exponent.astype("f8"))
    units = 8 + 8 * np.minimum(np.abs(np.log(np.abs(exact))), 100)
    assert_within(run(*single("Pow", base, exponent))[0], exact, units, base, exponent)


@pytest.mark.parametrize(
    ("operator", "function", "attributes"),
    [("Mod", np.fmod, {"fmod": 1}), ("Min", np.minimum, {}), ("Max", np.maximum, {})],
)
def test_exact_binary(operator, function, attributes):
    lhs, rhs = pairs()
    actual = run(*single(operator, lhs, rhs, **attributes))[0]
    assert_within(actual, function(lhs.astype("f8"), rhs.astype("f8")), 0, lhs, rhs)
