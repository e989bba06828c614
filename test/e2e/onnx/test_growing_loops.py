"""Loops whose lists and tensors grow, and lists of a symbolic length, against ONNX Runtime."""

import numpy as np
import pytest

import modelc
from harness import check, floats, parse

YES = np.array(True)


@pytest.mark.parametrize("join", ["axis=0, new_axis=1", "axis=-1, new_axis=1", "axis=1"])
def test_a_loop_appends_to_a_list(join, target):
    model = parse(
        f"""(float[steps, 2, 6] x) => (y, length, last) {{
            s = Shape(x)  n = Gather(s, zero)  start = SequenceConstruct(h0)
            h, all = Loop(n, yes, h0, start)<body =
                b(int64 i, bool go, float[2, 6] h1, seq(float[]) list) => (on, h2, more) {{
                on = Identity(go)  u = Gather(x, i)  m = MatMul(h1, w)  a = Add(m, u)  h2 = Tanh(a)
                some = SequenceInsert(list, h2)  more = SequenceInsert(some, u) }}>
            y = ConcatFromSequence<{join}>(all)  length = SequenceLength(all)
            last = SequenceAt(all, end) }}""",
        zero=np.int64(0),
        end=np.int64(-2),
        yes=YES,
        h0=floats(2, 6),
        w=floats(6, 6) / 3,
    )
    check(
        model, *({"x": floats(n, 2, 6)} for n in (7, 1, 16)), dims={"steps": (1, 16)}, target=target
    )


def test_a_loop_that_reads_its_list_is_refused():
    model = parse(
        """(float[n] x) => (y) { count = Size(x)  empty = SequenceEmpty()
            all = Loop(count, yes, empty)<body = b(int64 i, bool go, seq(float[]) list)
                => (on, more) {
                on = Identity(go)  k = SequenceLength(list)  f = Cast<to=1>(k)
                more = SequenceInsert(list, f) }>
            y = ConcatFromSequence<axis=0, new_axis=1>(all) }""",
        yes=YES,
    )
    with pytest.raises(modelc.CompileError, match="can only append to a sequence"):
        modelc.compile(model)


def test_repeat_interleave():
    model = parse(
        """(float[n, 8] x, int64[n] durations) => (y) {
            count = Size(durations)  s = Shape(durations)
            ones = ConstantOfShape<value = int64[1] {1}>(s)
            rows = SplitToSequence(x, ones)  times = SplitToSequence(durations, ones)
            empty = SequenceEmpty<dtype=1>()
            all = Loop(count, yes, empty)<body = b(int64 i, bool go, seq(float[]) list)
                => (on, more) {
                on = Identity(go)  r = SequenceAt(rows, i)  t = SequenceAt(times, i)
                to = Concat<axis=0>(t, one)  e = Expand(r, to)  more = SequenceInsert(list, e) }>
            y = ConcatFromSequence<axis=0>(all) }""",
        yes=YES,
        one=[1],
    )
    cases = ([1, 3, 2, 1, 4], [2], [1, 40, 1])
    check(
        model,
        *({"x": floats(len(d), 8), "durations": np.array(d)} for d in cases),
        dims={"n": (1, 16)},
    )


@pytest.mark.parametrize("bags", [4, "bags"])
def test_embedding_bags(bags):
    model = parse(
        f"""(int64[10] flat, int64[{bags}] offsets) => (y) {{
            n = Shape(flat)  edges = Concat<axis=0>(offsets, n)  bags = Size(offsets)
            y = Loop(bags, yes)<body = b(int64 i, bool go) => (on, row) {{
                on = Identity(go)  at = Unsqueeze(i, zero)  next = Add(at, one)
                from = Gather(edges, at)  to = Gather(edges, next)  part = Slice(flat, from, to)
                e = Gather(table, part)  row = ReduceSum<keepdims=0>(e, zero) }}> }}""",
        yes=YES,
        zero=[0],
        one=[1],
        table=floats(20, 8),
    )
    flat = np.random.default_rng(0).integers(0, 20, 10)
    check(model, *({"flat": flat, "offsets": np.array(o)} for o in ([0, 2, 4, 7], [0, 0, 9, 10])))


def test_greedy_decoding_inside_a_model(target):
    model = parse(
        """(int64[1, n] prompt) => (y) {
            y = Loop(most, yes, prompt)<body = b(int64 i, bool go, int64[1, k] ids) => (on, more) {
                e = Gather(table, ids)  h = ReduceMean<axes=[1], keepdims=0>(e)  l = MatMul(h, w)
                t = ArgMax<axis=1>(l)  more = Concat<axis=1>(ids, t)  s = Squeeze(t)
                on = Greater(s, end) }> }""",
        most=np.int64(12),
        yes=YES,
        end=np.int64(2),
        table=floats(12, 8),
        w=floats(8, 12),
    )
    feeds = [{"prompt": np.array([p])} for p in ([1, 2], [7], [3, 3, 9, 11], [5, 0])]
    check(model, *feeds, dims={"n": (1, 4)}, target=target)


def test_a_loop_filters_what_it_carries():
    model = parse(
        """(float[9] x, int64 trips) => (y) {
            y = Loop(trips, yes, x)<body = b(int64 i, bool go, float[k] left) => (on, fewer) {
                on = Identity(go)  m = ReduceMax(left)  keep = Less(left, m)
                fewer = Compress(left, keep) }> }""",
        yes=YES,
    )
    check(model, *({"x": floats(9), "trips": np.array(n)} for n in (0, 3, 8)))


def test_a_carried_scalar_broadcasts_on_its_first_trip():
    model = parse(
        """(float[4] x) => (y, sums) {
            y, sums = Loop(most, yes, start)<body = b(int64 i, bool go, float[] h)
                => (on, h2, sum) {
                on = Identity(go)  sum = ReduceSum<keepdims=0>(h)  a = Add(h, x)
                h2 = Tanh(a) }> }""",
        most=np.int64(20),
        yes=YES,
        start=np.float32(0.5),
    )
    check(model, {"x": floats(4)})


@pytest.mark.parametrize(
    "split", ["<keepdims=0>(x)", "<axis=0>(x)", "<axis=0>(x, two)", "<axis=0>(x, parts)"]
)
def test_a_symbolic_axis_is_split(split):
    model = parse(
        f"""(float[n, 3] x, int64[2] parts, int64 i) => (y, length) {{
            s = SplitToSequence{split}  y = SequenceAt(s, i)  length = SequenceLength(s) }}""",
        two=np.int64(2),
    )
    cases = [(5, 1), (5, -1), (8, 0)]
    check(
        model,
        *({"x": floats(n, 3), "parts": np.array([n - 3, 3]), "i": np.array(i)} for n, i in cases),
    )


def test_an_iteration_is_not_checked_with_the_sizes_of_the_one_before():
    model = parse(
        """(float[8] x, int64[n] cuts) => (y) { count = Size(cuts)
            y = Loop(count, yes)<body = b(int64 i, bool go) => (on, row) {
                on = Identity(go)  at = Unsqueeze(i, zero)  cut = Gather(cuts, at)
                head = Slice(x, zero, cut)  tail = Slice(x, cut, eight)
                turned = Concat<axis=0>(tail, head)  row = Reshape(turned, eight) }> }""",
        yes=YES,
        zero=[0],
        eight=[8],
    )
    check(model, {"x": floats(8), "cuts": np.array([1, 6, 0, 8, 3])})
