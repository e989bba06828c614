"""Chains of data movement, whose index formulas could double in length at every link."""

import numpy as np
import pytest

from harness import check, floats, parse

SHUFFLE = "a$ = Reshape(X, wide) b$ = Transpose(a$) c$ = Reshape(b$, tall)"
CHAINS = {
    "shuffles": f"{SHUFFLE} Y = Transpose(c$)",
    "shuffles-between-arithmetic": f"{SHUFFLE} Y = Neg(c$)",
    "reflections": 'Y = Pad<mode = "reflect">(X, pads)',
    "rolls": "a$, b$ = Split<axis = 1, num_outputs = 2>(X) Y = Concat<axis = 1>(b$, a$)",
}
LINKS = 30


def chain(link, shape):
    links = (
        link.replace("X", f"x{at}").replace("Y", f"x{at + 1}").replace("$", str(at))
        for at in range(LINKS)
    )
    lists = {"wide": [10, 21], "tall": [14, 15], "pads": [1] * 4, "first": [0, 1], "last": [9, -1]}
    text = f"(float{shape} x0) => (x{LINKS}) {{ {' '.join(links)} }}"
    return parse(text, opset=18, **{name: np.int64(each) for name, each in lists.items()})


@pytest.mark.parametrize("name", CHAINS)
def test_views(name, target):
    check(chain(CHAINS[name], [6, 35]), {"x0": floats(6, 35)}, target=target)


def test_slices_of_a_symbolic_axis(target):
    feeds = [{"x0": floats(4, length)} for length in (5, 2 * LINKS, 99)]
    check(chain("Y = Slice(X, first, last)", "[4, n]"), *feeds, target=target)
