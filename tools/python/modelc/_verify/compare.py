"""How far a value is from the reference's.

The rule is that of tools/host/Tolerance.h, except that a NaN fails even where both have it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Difference:
    value: str
    error: float
    """The largest difference, as a share of the reference's largest finite value."""
    problem: str | None
    """What is wrong with the value, as a predicate. None if it agrees."""


def _show(index: Any, shape: tuple[int, ...]) -> list[int]:
    return [int(i) for i in np.unravel_index(index, shape)]


def measure_loss(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """The root mean square of the difference, as a share of that of the reference's values."""
    if ours.size != theirs.size:
        return math.inf
    a, b = ours.astype(np.float64).ravel(), theirs.astype(np.float64).ravel()
    finite = np.isfinite(b)
    gap, scale = (float(np.linalg.norm(x)) for x in (a[finite] - b[finite], b[finite]))
    if not math.isfinite(gap):
        return math.inf
    return gap / scale if scale else math.inf if gap else 0


def compare(name: str, ours: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> Difference:
    theirs = np.asarray(theirs)
    if ours.size != theirs.size:
        problem = f"has the shape {list(ours.shape)} in place of {list(theirs.shape)}"
        return Difference(name, math.inf, problem)
    a, b = ours.astype(np.float64).ravel(), theirs.astype(np.float64).ravel()
    if np.isnan(a).any():
        is_shared = np.array_equal(np.isnan(a), np.isnan(b))
        cause = ", as in the reference: the model or its inputs are the cause" if is_shared else ""
        place = _show(np.isnan(a).argmax(), ours.shape)
        return Difference(name, math.inf, f"turns NaN at {place}{cause}")
    with np.errstate(invalid="ignore"):
        gaps = np.nan_to_num(np.where(a == b, 0, np.abs(a - b)), nan=np.inf, posinf=np.inf)
    if ours.dtype.kind in "iu" and theirs.dtype.kind in "iu":
        # Large integers may differ and yet be the same double.
        gaps = np.maximum(gaps, ours.ravel() != theirs.ravel())
    if not gaps.any():
        return Difference(name, 0, None)
    largest, worst = float(np.abs(b[np.isfinite(b)]).max(initial=0)), gaps.argmax()
    if ours.dtype in (np.int8, np.uint8):
        # Quantised values round as floats do.
        allowed = max(tolerance * largest, 1) if tolerance else 0
    else:
        allowed = tolerance * largest if "float" in ours.dtype.name else 0
    problem = f"departs: {a[worst]:.6g} in place of {b[worst]:.6g} at {_show(worst, ours.shape)}"
    error = float(gaps[worst]) / largest if largest else math.inf
    return Difference(name, error, problem if gaps[worst] > allowed else None)
