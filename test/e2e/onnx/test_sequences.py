"""Sequences and optionals, which are resolved at compile time."""

import numpy as np
import pytest

import modelc
from harness import check, floats, parse


def test_split_edit_map_and_join():
    model = parse(
        """(float[n, 5] x) => (y, picked, count) {
        parts = SplitToSequence<axis = 1>(x, two)
        fewer = SequenceErase(parts, one)
        more = SequenceInsert(fewer, x, minus)
        mapped = SequenceMap(more) <body = f (float[a, b] v) => (float[a, b] w) { w = Exp(v) }>
        y = ConcatFromSequence<axis = 1>(mapped)
        picked = SequenceAt(parts, minus)
        count = SequenceLength(more)
    }""",
        one=np.int64(1),
        two=np.int64(2),
        minus=np.int64(-1),
    )
    check(model, {"x": floats(3, 5)}, dims={"n": (1, 4)})


def test_a_loop_that_builds_a_sequence_is_unrolled():
    model = parse(
        """(float[2] x) => (y) {
        none = SequenceEmpty()
        all = Loop(count, , none) <body = step (int64 i, bool go, seq(float[2]) items)
                => (bool again, seq(float[2]) next) {
            again = Identity(go)
            scale = Cast<to = 1>(i)
            item = Mul(x, scale)
            next = SequenceInsert(items, item)
        }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(all)
    }""",
        count=np.int64(11),
    )
    check(model, {"x": floats(2)})


def test_an_optional_gives_back_its_value():
    model = parse("""(float[2] x) => (y, has) {
        maybe = Optional(x)
        has = OptionalHasElement(maybe)
        y = OptionalGetElement(maybe)
    }""")
    check(model, {"x": floats(2)})


@pytest.mark.parametrize("use", ["Identity", "Relu"])
def test_a_sequence_is_not_a_tensor(use):
    model = parse(f"(float[2] x) => (y) {{ s = SequenceConstruct(x) y = {use}(s) }}")
    with pytest.raises(modelc.CompileError, match=r"'y'.*sequence"):
        modelc.compile(model)
