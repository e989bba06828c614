"""Grows a random model from a seed.

Each new node is run at once by ONNX Runtime, for several choices of the symbolic sizes. That gives
its shape, so no operator's rules are repeated here, and drops the nodes that are invalid or that
would magnify rounding errors.

For a narrow mode the weights are ones that the mode holds exactly, and fp16 is taken as a larger
rounding error. So a wrong element shows in every mode.
"""

from __future__ import annotations

import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper

from harness import build, reference_session

OPSET = 18
POINTS = 4
MAX_ELEMENTS = 40_000
EXTENTS = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16, 17, 24, 32, 33, 40, 64, 67, 130]


@dataclass(frozen=True)
class Mode:
    options: dict
    # As shares of a tensor's largest value: the error that each node may add, the most that may
    # gather in a value which is kept, and what a result may then be off by.
    noise: float
    gathered: float
    tolerance: float


MODES = {
    "fp32": Mode({}, 5e-7, 3e-5, 1e-4),
    "fp16": Mode({"precision": "fp16"}, 1e-4, 3e-3, 1e-2),
    "int8": Mode({"weights": "int8"}, 5e-7, 3e-5, 1e-4),
    # Its scales are fp16, which rounds them once a norm is folded in.
    "int4": Mode({"weights": "int4"}, 1e-4, 3e-3, 1e-2),
}


class Rejected(Exception):
    """The step does not suit the values that it drew."""


def require(condition):
    if not condition:
        raise Rejected


@dataclass
class Value:
    name: str
    arrays: list  # One for each choice of sizes.
    shaken: list  # The same, with more rounding error than any sound implementation makes.

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """A number for a static axis, and a tuple of its values for a symbolic one."""
        axes = zip(*(array.shape for array in self.arrays))
        return [axis[0] if len(set(axis)) == 1 else axis for axis in axes]

    @property
    def is_filled(self):
        return all(array.size > 0 for array in self.arrays)

    def least(self, axis):
        return min(array.shape[axis] for array in self.arrays)


def is_static(extent):
    return isinstance(extent, int)


def largest_of(array):
    return np.abs(array).max(initial=0)


def reads(nodes):
    """The names that the nodes and their subgraphs take from outside or from each other."""
    names = set()
    for node in nodes:
        names.update(node.input)
        for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            own = {name for inner in graph.node for name in inner.output}
            names |= reads(graph.node) - own - {port.name for port in graph.input}
    return names


def ints(*values):
    return np.array(values, np.int64)


class Graph:
    def __init__(self, seed, mode):
        self.mode = mode
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.values = [], {}, {}, []
        self.symbols, self.by_name = {}, {}
        for name in "ab"[: self.random.choice([0, 1, 1, 2])]:
            low = self.random.choice([0, 1, 1, 1, 2, 4, 9])
            high = low + self.random.choice([2, 5, 8, 17, 40, 150, 300])
            between = [self.random.randint(low, high - 1) | 1, self.random.randint(low, high)]
            between[1] = 1 if low == 0 else between[1]
            self.symbols[(*self.random.sample([low, high], 2), *between)] = name
        # Leaving some steps out makes long runs of the others likely.
        self.weights = [each * self.random.choice([0, 1, 1, 3]) + 0.01 for each in STEPS.values()]
        self.depth = 0
        self.names = (f"v{number}" for number in range(10**6))

    def chance(self, probability):
        return self.random.random() < probability

    def extent(self, most=200):
        return self.random.choice([extent for extent in EXTENTS if extent <= most])

    def axis(self, value):
        require(value.rank > 0)
        return self.random.randrange(value.rank)

    def pick(self, fits=lambda value: True, dtype=np.float32):
        """Mostly the newest value, so that chains form, and sometimes an older one, to share it."""
        values = [v for v in self.values if (dtype is None or v.dtype == dtype) and fits(v)]
        require(values)
        return values[-1] if self.chance(0.65) else self.random.choice(values)

    def normal(self, shape, scale=1.0):
        return np.asarray(self.rng.standard_normal(shape) * scale, np.float32)

    def weight(self, shape, scale=1.0):
        if "weights" not in self.mode.options:
            return self.normal(shape, scale)
        # Any block of these is on the grid of int8 and of int4, whichever way it lies.
        return np.float32(self.rng.integers(-1, 2, shape) * 7 / 4 * 2 ** round(np.log2(scale)))

    def is_clear(self, gap, array):
        """Where no rounding error can close a gap between values of the array."""
        return gap > self.mode.gathered / 3 * largest_of(array)

    def input(self, shape, make=None):
        require(all(is_static(extent) or extent in self.symbols for extent in shape))
        shapes = [[e if is_static(e) else e[point] for e in shape] for point in range(POINTS)]
        require(max(map(np.prod, shapes)) <= MAX_ELEMENTS)
        arrays = [np.asarray((make or self.normal)(each)) for each in shapes]
        value = Value(next(self.names), arrays, arrays)
        self.inputs[value.name] = self.by_name[value.name] = value
        return value

    def operand(self, shape, make=None):
        """A weight where it can be one, but now and then an input."""
        if all(map(is_static, shape)) and self.chance(0.75):
            return np.asarray((make or self.normal)(shape))
        return self.input(shape, make)

    def partner(self, value):
        """Something that broadcasts with the value."""

        def broadcasts(other):
            pairs = zip(reversed(other.shape), reversed(value.shape))
            return all(a == b or 1 in (a, b) for a, b in pairs)

        if self.chance(0.5):
            return self.pick(broadcasts, value.dtype)
        shape = value.shape[self.random.randint(0, value.rank) if self.chance(0.5) else 0 :]
        shape = [extent if self.chance(0.6) else 1 for extent in shape]
        return self.operand(shape, lambda shape: self.normal(shape, 2).astype(value.dtype))

    def name_of(self, operand):
        if operand is None or isinstance(operand, Value):
            return operand.name if operand else ""
        name = next(self.names)
        self.constants[name] = operand
        return name

    def add(self, operator, *operands, outputs=1, **attributes):
        names = [self.name_of(operand) for operand in operands]
        results = [next(self.names) for _ in range(outputs)]
        node = helper.make_node(operator, names, results, **attributes)
        needed = sorted(reads([node]))
        values = {name: self.by_name[name] for name in needed if name in self.by_name}
        constants = {name: self.constants[name] for name in needed if name in self.constants}
        types = {name: (value.dtype, [None] * value.rank) for name, value in values.items()}
        try:
            session = reference_session(build([node], types, results, constants, opset=OPSET))
            exact, shaken = (
                [
                    session.run(None, {name: getattr(v, kind)[at] for name, v in values.items()})
                    for at in range(POINTS)
                ]
                for kind in ("arrays", "shaken")
            )
        except Exception:  # ONNX Runtime's exceptions have no base of their own.
            raise Rejected from None
        made = [self.accept(*each) for each in zip(results, zip(*exact), zip(*shaken))]
        self.nodes.append(node)
        self.by_name.update((value.name, value) for value in made)
        return made[0] if outputs == 1 else made

    def accept(self, name, arrays, shaken):
        require(all(array.size <= MAX_ELEMENTS and array.ndim <= 6 for array in arrays))
        require(any(array.size > 0 for array in arrays))
        if arrays[0].dtype != np.float32:
            require(all(map(np.array_equal, arrays, shaken)))
            require(all(largest_of(array.astype(float)) < 1e6 for array in arrays))
            return Value(name, arrays, shaken)
        noisy = []
        for array, other in zip(arrays, shaken):
            largest = largest_of(array) if array.size else 1
            require(
                1e-2 < largest < 1e3 and largest_of(array - other) < self.mode.gathered * largest
            )
            noisy.append(np.asarray(other + self.normal(array.shape, self.mode.noise * largest)))
        return Value(name, arrays, noisy)

    def size_of(self, value, axis):
        """One extent, as exporters spell it."""
        if is_static(value.shape[axis]) and self.chance(0.8):
            return ints(value.shape[axis])
        return self.add("Gather", self.add("Shape", value), ints(axis))

    def reshape(self, value, sizes):
        if any(isinstance(size, Value) for size in sizes):
            return self.add("Reshape", value, self.add("Concat", *sizes, axis=0))
        return self.add("Reshape", value, np.concatenate(sizes))

    def grow(self, step):
        count = len(self.nodes)
        try:
            made = step(self)
        except Rejected:
            del self.nodes[count:]
        else:
            self.values += made if isinstance(made, list) else [made]

    def extend(self, count):
        goal = len(self.values) + count
        while len(self.values) < goal:
            self.grow(self.random.choices(list(STEPS), self.weights)[0])

    def nest(self, start):
        """A few steps for a subgraph: their nodes, a value like `start`, and any other."""
        require(self.depth < 2)
        nodes, values = self.nodes, self.values
        self.nodes, self.values, self.depth = [], [*values, start], self.depth + 1
        try:
            self.extend(self.random.randint(1, 3))
            last = change = self.pick()
            if last.shape != start.shape:
                require(last.is_filled)
                change = self.add("ReduceMean", last, keepdims=0)
            like = self.add("Sub", self.add("Tanh", change), start)
            return self.nodes, like, self.add("Identity", last)
        finally:
            self.nodes, self.values, self.depth = nodes, values, self.depth - 1

    def finish(self):
        used = reads(self.nodes)
        outputs = [
            value.name
            for value in self.values
            if value.name not in self.inputs and (value.name not in used or self.chance(0.08))
        ]
        inputs = {name: value for name, value in self.inputs.items() if name in used}
        types = {
            name: (value.dtype, [self.symbols.get(extent, extent) for extent in value.shape])
            for name, value in inputs.items()
        }
        constants = {name: array for name, array in self.constants.items() if name in used}
        symbols = {extent for value in inputs.values() for extent in value.shape}
        dims = {name: (min(s), max(s)) for s, name in self.symbols.items() if s in symbols}
        # Tilings are chosen for the upper bounds, and a range may hold sizes that cannot run.
        if self.chance(0.4):
            dims = {name: (min(low, 1), high + 23) for name, (low, high) in dims.items()}
        feeds = [{name: v.arrays[at] for name, v in inputs.items()} for at in range(POINTS)]
        model = build(self.nodes, types, outputs, constants, opset=OPSET)
        return model, feeds if dims else feeds[:2], dims


def source(g):
    rank = g.random.choice([1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5])
    return g.input(
        [
            g.random.choice(list(g.symbols))
            if g.symbols and g.chance(0.35)
            else g.extent(200 if rank < 3 else 40)
            for _ in range(rank)
        ]
    )


def integers(g):
    dtype = g.random.choice([bool, np.int8, np.uint8, np.int16, np.int32, np.int64])
    low, high = (0, 2) if dtype is bool else (-9, 10)
    return g.input(g.pick().shape, lambda shape: g.rng.integers(low, high, shape).astype(dtype))


def unary(g):
    names = "Relu Relu Neg Abs Sigmoid Tanh Erf Exp Sin Softplus HardSwish LeakyRelu Identity"
    return g.add(g.random.choice(names.split()), g.pick())


def binary(g):
    x = g.pick(lambda value: value.dtype != bool, None)
    name = g.random.choice(["Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"])
    return g.add(name, *g.random.sample([x, g.partner(x)], 2))


def compare(g):
    x, limit = g.pick(), g.normal([], 0.5)
    require(all(np.all(g.is_clear(np.abs(a - limit), a)) for a in x.arrays))
    return g.add("Greater", x, limit)


def select(g):
    condition = g.pick(dtype=bool)
    x = g.pick(lambda value: value.shape == condition.shape[-value.rank :])
    return g.add("Where", condition, x, g.partner(x))


def cast(g):
    x = g.pick(lambda value: value.dtype != np.float32, None)
    to = g.random.choice([np.float32, np.float32, np.int32, np.int64, np.int8, np.uint8, np.int16])
    return g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))


def transpose(g):
    x = g.pick(lambda value: value.rank > 1, None)
    return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


def reshape(g):
    # A zero in the new shape would mean "the old extent".
    x = g.pick(lambda value: value.is_filled, None)
    axis = g.axis(x)
    sizes = [g.size_of(x, each) for each in range(x.rank)]
    if g.chance(0.6):
        sizes[axis : axis + g.random.randint(2, 3)] = [ints(-1)]
    else:
        sizes[axis] = ints(-1)
    if g.chance(0.7):
        factor = ints(g.random.choice([1, 2, 2, 3, 4, 8]))
        sizes.insert(axis + g.random.randint(0, 1), factor)
    if g.chance(0.15):
        g.random.shuffle(sizes)
    return g.reshape(x, sizes)


def slice_(g):
    x = g.pick(dtype=None)
    axis, step = g.axis(x), g.random.choice([1, 1, 1, 2, 3, -1, -2])
    start = g.random.choice([0, 1, 2, 4, -2, -5]) if step > 0 else g.random.choice([-1, -2, 6])
    end = g.random.choice([2**62, -1, 3, 8]) if step > 0 else g.random.choice([-(2**62), 0])
    return g.add("Slice", x, ints(start), ints(end), ints(axis), ints(step))


def split(g):
    x = g.pick(dtype=None)
    axis, count = g.axis(x), g.random.randint(2, 3)
    require(is_static(x.shape[axis]))
    return g.add("Split", x, axis=axis, outputs=count, num_outputs=count)


def concat(g):
    x = g.pick(dtype=None)
    axis = g.axis(x)
    before, after = x.shape[:axis], x.shape[axis + 1 :]

    def fits(v):
        return v.rank == x.rank and v.shape[:axis] == before and v.shape[axis + 1 :] == after

    parts = [x]
    for _ in range(g.random.choice([1, 1, 2, 5])):
        fresh = x.dtype == np.float32 and g.chance(0.4)
        parts.append(g.operand([*before, g.extent(16), *after]) if fresh else g.pick(fits, x.dtype))
    return g.add("Concat", *g.random.sample(parts, len(parts)), axis=axis)


def pad(g):
    x = g.pick(lambda value: value.rank > 0 and value.is_filled)
    mode = g.random.choice(["constant", "constant", "edge", "reflect"])
    pads = [g.random.choice([0, 0, 0, 1, 2, 4]) for _ in range(2 * x.rank)]
    if mode == "reflect":
        pads = [min(count, x.least(at % x.rank) - 1) for at, count in enumerate(pads)]
    return g.add("Pad", x, ints(*pads), g.normal([]) if g.chance(0.5) else None, mode=mode)


def repeat(g):
    x = g.pick(lambda value: value.rank > 0, None)
    if g.chance(0.5):
        return g.add("Tile", x, ints(*g.random.choices([1, 1, 2, 3], k=x.rank)))
    shape = [g.extent(9) if extent == 1 else 1 for extent in [1, *x.shape]]
    return g.add("Expand", x, ints(*shape[g.random.randint(0, 1) :]))


def gather(g):
    x = g.pick(dtype=None)
    axis, dtype = g.axis(x), g.random.choice([np.int32, np.int64])
    require(x.least(axis) > 0)
    if g.chance(0.2):
        computed = g.pick(dtype=np.int64)
        return g.add("Gather", x, g.add("Mod", computed, np.int64(x.least(axis))), axis=axis)

    def positions(shape):
        return g.rng.integers(-x.least(axis), x.least(axis), shape, dtype)

    if g.chance(0.3):
        shape = [g.extent(17) if at == axis else extent for at, extent in enumerate(x.shape)]
        return g.add("GatherElements", x, g.operand(shape, positions), axis=axis)
    shape = g.random.choices([1, 3, 4, 8, 9, *g.symbols], k=g.random.randint(0, 2))
    return g.add("Gather", x, g.operand(shape, positions), axis=axis)


def reduce(g):
    x = g.pick(lambda value: value.rank > 0 and value.dtype != bool, None)
    names = ["Sum", "Max", "Min"] + (["Mean", "Mean", "L2"] if x.dtype == np.float32 else [])
    axes = g.random.sample(range(x.rank), min(g.random.choice([1, 1, 2, 3]), x.rank))
    return g.add(f"Reduce{g.random.choice(names)}", x, ints(*axes), keepdims=g.chance(0.65))


def argmax(g):
    x = g.pick()
    axis = g.axis(x)
    require(x.least(axis) > 0)
    for array in x.arrays:
        near = ~g.is_clear(array.max(axis, keepdims=True) - array, array)
        require(np.all(near.sum(axis) == 1))
    return g.add("ArgMax", x, axis=axis, keepdims=g.chance(0.5))


def normalize(g):
    x = g.pick()
    axis, kind = g.axis(x), g.random.randrange(5)
    if kind < 2:
        return g.add(["Softmax", "LogSoftmax"][kind], x, axis=axis)
    # ONNX Runtime loses digits where the variance is small.
    steady = {"epsilon": 0.1}
    if kind == 2:
        shape = x.shape[axis:]
        return g.add(
            "LayerNormalization", x, g.operand(shape), g.operand(shape), axis=axis, **steady
        )
    require(x.rank > 1 and is_static(x.shape[1]) and x.is_filled)
    scale, shift, mean, spread = (g.normal(x.shape[1:2]) for _ in range(4))
    if kind == 3:
        return g.add("InstanceNormalization", x, scale, shift, **steady)
    return g.add("BatchNormalization", x, scale, shift, mean, np.abs(spread) + 0.5)


def product(g):
    x = g.pick(lambda value: value.rank > 0)
    if g.chance(0.3):
        y = g.pick(lambda value: value.rank > 1 and value.shape[-1] == x.shape[-1])
        swapped = [*range(y.rank - 2), y.rank - 1, y.rank - 2]
        return g.add("MatMul", x, g.add("Transpose", y, perm=swapped))
    if g.chance(0.2):
        return g.add("MatMul", x, g.pick(lambda y: y.rank > 1 and y.shape[-2] == x.shape[-1]))
    batch = [extent if g.chance(0.7) else 1 for extent in x.shape[:-2]] if g.chance(0.3) else []
    if x.rank > 1 and g.chance(0.25):
        return g.add("MatMul", g.operand([*batch, g.extent(), x.shape[-2]], g.weight), x)
    return g.add("MatMul", x, g.operand([*batch, x.shape[-1], g.extent()], g.weight))


def dense(g):
    """A product with a weight that is large enough to be narrowed, and a deep one if need be."""
    x = g.pick(lambda value: value.rank > 0 and is_static(value.shape[-1]))
    for columns in g.random.choices([32, 33, 64, 67, 96, 130], k=1 + (x.shape[-1] < 32)):
        x = g.add("MatMul", x, g.weight([x.shape[-1], columns], x.shape[-1] ** -0.5))
    return x


def attention(g):
    q = g.pick(lambda value: value.rank > 1 and is_static(value.shape[-1]) and value.is_filled)
    *batch, queries, depth = q.shape
    keys = g.random.choice([129, 200, 257, 300, *(each for each in g.symbols if min(each) > 0)])
    k, v = g.input([*batch, keys, depth]), g.input([*batch, keys, g.extent(64)])
    turned = g.add("Transpose", k, perm=[*range(len(batch)), q.rank - 1, q.rank - 2])
    scale = np.float32(4 / depth**0.5 / max(map(largest_of, q.arrays)))
    logits = g.add("Mul", g.add("MatMul", q, turned), scale)
    if g.chance(0.5):
        logits = g.add("Add", logits, g.input([g.random.choice([1, queries]), keys]))
    return g.add("MatMul", g.add("Softmax", logits), v)


def window(g, x):
    """The attributes of a window that fits at every size."""
    require(all(x.least(axis) > 0 for axis in range(1, x.rank)))
    kernel = g.random.choices([1, 1, 2, 3, 3, 5], k=x.rank - 2)
    pads = [g.random.randrange(extent) for extent in kernel * 2]
    dilations = g.random.choices([1, 1, 1, 2], k=len(kernel))
    for at, (extent, dilation) in enumerate(zip(kernel, dilations)):
        require(x.least(at + 2) + pads[at] + pads[at + len(kernel)] > (extent - 1) * dilation)
    strides = g.random.choices([1, 1, 2, 3], k=len(kernel))
    return {"kernel_shape": kernel, "pads": pads, "strides": strides, "dilations": dilations}


def convolve(g):
    x = g.pick(lambda value: 3 <= value.rank <= 5 and is_static(value.shape[1]))
    channels, attributes = x.shape[1], window(g, x)
    groups = g.random.choice([1, 1, 1, 2, 4, channels, channels])
    require(channels % groups == 0)
    each = g.random.choice([1, 1, 1, 2]) if groups == channels > 1 else g.extent(40)
    name = "Conv" if g.chance(0.8) else "ConvTranspose"
    shape = [each * groups, channels // groups] if name == "Conv" else [channels, each]
    weight = g.operand(shape + attributes["kernel_shape"], lambda shape: g.weight(shape, 0.3))
    bias = g.normal([each * groups]) if g.chance(0.5) else None
    return g.add(name, x, weight, bias, group=groups, **attributes)


def pool(g):
    x = g.pick(lambda value: 3 <= value.rank <= 5)
    if g.chance(0.2):
        return g.add("GlobalAveragePool", x)
    attributes = window(g, x)
    if g.chance(0.5):
        return g.add("MaxPool", x, **attributes)
    del attributes["dilations"]
    return g.add("AveragePool", x, count_include_pad=g.chance(0.5), **attributes)


def resize(g):
    x = g.pick(lambda value: value.rank == 4 and value.is_filled)
    scales = np.array([1, 1, *g.random.choices([1, 2, 2, 4], k=2)], np.float32)
    if g.chance(0.5):
        return g.add("Resize", x, None, scales, mode="linear")
    rules = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.add("Resize", x, None, scales, **rules)


def accumulate(g):
    x = g.pick(lambda value: value.dtype != bool, None)
    flags = {"exclusive": g.chance(0.3), "reverse": g.chance(0.3)}
    return g.add("CumSum", x, np.int64(g.axis(x)), **flags)


def top(g):
    x = g.pick(lambda value: value.is_filled)
    axis = g.axis(x)
    count = ints(g.random.randint(1, x.least(axis)))
    values, indices = g.add("TopK", x, count, outputs=2, axis=axis, largest=g.chance(0.5))
    apart = all(np.all(g.is_clear(np.diff(np.sort(a, axis), axis=axis), a)) for a in x.arrays)
    return [indices, values] if apart else values


def scatter(g):
    x = g.pick(lambda value: value.is_filled)
    axis = g.axis(x)
    updates = g.pick(lambda value: value.shape == x.shape)
    positions = g.operand(x.shape, lambda shape: g.rng.integers(0, x.least(axis), shape))
    reduction = g.random.choice(["add", "max"])
    return g.add("ScatterElements", x, positions, updates, axis=axis, reduction=reduction)


def compress(g):
    x = g.pick(lambda value: value.is_filled, None)
    axis = g.axis(x)
    keep = g.input([x.shape[axis]], lambda shape: g.rng.random(shape) < 0.7)
    made = g.add("Compress", x, keep, axis=axis)
    # Sizes are told apart by their values, so this one must not look like another.
    require(not is_static(made.shape[axis]) and made.shape[axis] != x.shape[axis])
    return made


def subgraph(nodes, inputs, outputs):
    inputs, outputs = ([*map(helper.make_empty_tensor_value_info, n)] for n in (inputs, outputs))
    return helper.make_graph(nodes, "inner", inputs, outputs)


def branch(g):
    x, bodies = g.pick(), {}
    for name in ["then_branch", "else_branch"]:
        nodes, like, _ = g.nest(x)
        bodies[name] = subgraph(nodes, [], [like.name])
    return g.add("If", g.input([], lambda shape: g.rng.random(shape) < 0.5), **bodies)


def loop(g):
    x = g.pick()
    step, going, still, state = (next(g.names) for _ in range(4))
    g.by_name[state] = Value(state, x.arrays, x.shaken)
    nodes, like, other = g.nest(g.by_name[state])
    nodes.append(helper.make_node("Identity", [going], [still]))
    stacked = [other.name] if g.chance(0.5) else []
    body = subgraph(nodes, [step, going, state], [still, like.name, *stacked])
    body.input[0].CopyFrom(helper.make_tensor_value_info(step, TensorProto.INT64, []))
    body.input[1].CopyFrom(helper.make_tensor_value_info(going, TensorProto.BOOL, []))
    trips = np.int64(g.random.choice([1, 2, 3, 9]))
    if not stacked and g.chance(0.5):
        trips = g.input([], lambda shape: g.rng.integers(0, 4, shape))
    return g.add("Loop", trips, None, x, outputs=1 + len(stacked), body=body)


STEPS = {
    source: 0.5,
    unary: 4,
    binary: 6,
    compare: 1.5,
    select: 2,
    cast: 1,
    transpose: 3,
    reshape: 4,
    slice_: 2,
    split: 1,
    concat: 2,
    pad: 1,
    repeat: 1,
    gather: 1.5,
    reduce: 2,
    argmax: 0.5,
    normalize: 3,
    product: 3,
    dense: 1,
    attention: 1,
    convolve: 6,
    pool: 2,
    resize: 1,
    integers: 0.7,
    accumulate: 0.5,
    top: 0.5,
    scatter: 0.5,
    compress: 0.7,
    branch: 0.7,
    loop: 1,
}


def generate(seed, mode="fp32"):
    """A model, feeds of several sizes, and the ranges of its symbolic sizes."""
    graph = Graph(seed, MODES[mode])
    while not graph.values:
        graph.grow(source)
    while not graph.nodes:
        graph.extend(graph.random.randint(1, 4))
    # Only what a product has touched is narrowed.
    if mode != "fp32":
        graph.grow(dense)
    graph.extend(graph.random.randint(2, 10))
    return graph.finish()
