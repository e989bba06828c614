"""Realises a linear filter as a normalised lattice, which 32-bit floats can run.

Nengo's companion form moves clustered poles far when its coefficients are rounded. A lattice is a
chain of plane rotations, so it is stable and its states are all of one size. For a delay line or
any other filter without feedback, it is a plain shift.
"""

from __future__ import annotations

import decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[Any]

_DIGITS = 200
"""Going through polynomials loses many digits for each pole."""
_to_decimals: Any = np.frompyfunc(decimal.Decimal, 1, 1)


def to_lattice(a: Matrix, b: Matrix, c: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Another state-space model with the same transfer function."""
    with decimal.localcontext(decimal.Context(_DIGITS)):
        numerator, denominator = _find_polynomials(a, b, c)
        # A lattice has its poles inside the unit circle, so an integrator's are scaled into it.
        radius = decimal.Decimal(1)
        while True:
            powers = np.array([radius**-power for power in range(len(denominator))])
            if stages := _find_stages(numerator * powers[1:], denominator * powers):
                break
            radius = 1 + max(4 * (radius - 1), decimal.Decimal("1e-6"))
    order = len(stages)
    rows, forward = np.zeros((order + 1, order + 1)), np.eye(1, order + 1, order)[0]
    for state, (sine, cosine, _) in reversed(list(enumerate(stages))):
        backward = np.eye(1, order + 1, state)[0]
        rows[state + 1] = sine * forward + cosine * backward
        forward = cosine * forward - sine * backward
    rows[0] = forward
    rows = rows[:order] * float(radius)
    return rows[:, :order], rows[:, order:], np.array([[weight for _, _, weight in stages]])


def _find_polynomials(a: Matrix, b: Matrix, c: Matrix) -> tuple[Matrix, Matrix]:
    """By the powers of the delay: from one for the numerator, and from zero for the denominator."""
    order = len(a)
    if np.array_equal(np.hstack([b, a])[1:], np.eye(order, order + 1)[1:]) and b[0, 0] == 1:
        return _to_decimals(c[0]), _to_decimals(np.append(1.0, -a[0]))
    # The Faddeev-LeVerrier recursion.
    a, b, c, identity = map(_to_decimals, (a, b, c, np.eye(order)))
    numerator, denominator, adjugate = [], [decimal.Decimal(1)], identity
    for power in range(1, order + 1):
        numerator.append((c @ adjugate @ b).item())
        product = a @ adjugate
        denominator.append(-product.trace() / power)
        adjugate = product + identity * denominator[-1]
    return np.array(numerator), np.array(denominator)


def _find_stages(numerator: Matrix, denominator: Matrix) -> list[tuple[float, float, float]]:
    """Each state's rotation, and its weight in the output. Empty for an unstable filter."""
    stages, gain = [], decimal.Decimal(1)
    while len(numerator):
        sine = denominator[-1]
        if abs(sine) >= 1:
            return []
        square = 1 - sine * sine
        denominator = (denominator - denominator[::-1] * sine)[:-1] / square
        gain /= square.sqrt()
        stages.append((float(sine), float(square.sqrt()), float(numerator[-1] * gain)))
        numerator = (numerator - denominator[::-1] * numerator[-1])[:-1]
    return stages[::-1]
