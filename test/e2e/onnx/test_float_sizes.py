"""Shapes that exporters compute in floats stay known, and round as the model's own floats do."""

import numpy as np
import pytest

from harness import check, floats, parse


@pytest.mark.parametrize(
    ("operator", "factor", "rounding"),
    [
        ("Mul", np.float32(0.5), "Floor"),
        ("Mul", np.float32(0.7), "Floor"),
        ("Mul", np.float64(0.7), "Floor"),
        ("Mul", np.float32(1.1), "Ceil"),
        ("Mul", np.float32(0.29), "Identity"),
        ("Div", np.float32(3), "Ceil"),
        ("Div", np.float32(4), "Round"),
    ],
)
def test_every_size_in_range(operator, factor, rounding):
    model = parse(
        f"""(float[n] x) => (y) {{
            shape = Shape(x)
            size = CastLike(shape, factor)
            scaled = {operator}(size, factor)
            whole = {rounding}(scaled)
            count = Cast<to = 7>(whole)
            y = ConstantOfShape(count)
        }}""",
        factor=factor,
    )
    check(model, *({"x": np.zeros(n, np.float32)} for n in range(1, 201)), dims={"n": (1, 200)})


def images(*sizes):
    return [{"x": floats(1, 2, height, width)} for height, width in sizes]


def test_sizes_for_resize():
    model = parse(
        """(float[1, 2, h, w] x) => (y) {
            shape = Shape(x)
            all = Cast<to = 1>(shape)
            lead, rest = Split(all)
            scaled = Mul(rest, factors)
            joined = Concat<axis = 0>(lead, scaled)
            whole = Floor(joined)
            sizes = Cast<to = 7>(whole)
            y = Resize<mode = "linear">(x, , , sizes)
        }""",
        factors=np.float32([1.5, 0.6]),
    )
    check(model, *images((7, 10), (32, 3)))


def test_scales_for_resize():
    model = parse(
        """(float[1, 2, h, w] x) => (y) {
            shape = Shape(x)
            all = Cast<to = 1>(shape)
            scales = Div(target, all)
            y = Resize<mode = "linear">(x, scales)
        }""",
        opset=10,
        target=np.float32([1, 2, 12, 8]),
    )
    check(model, *images((4, 16), (24, 2)))


def test_a_range_of_floats():
    model = parse(
        "(float[1, 2, h, w] x) => (y) { n = Size(x) end = Cast<to = 1>(n) y = Range(a, end, b) }",
        a=np.float32(1),
        b=np.float32(2),
    )
    check(model, *images((1, 1), (3, 5)), dims={"h": (1, 8), "w": (1, 8)})


def test_what_the_host_cannot_follow_is_read_from_the_device():
    model = parse(
        """(float[n] x) => (y) {
            shape = Shape(x)
            size = Cast<to = 1>(shape)
            root = Log(size)
            count = Cast<to = 7>(root)
            y = ConstantOfShape(count)
        }"""
    )
    check(model, *({"x": floats(n)} for n in (1, 5, 8)))
