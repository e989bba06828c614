"""TFLite models with subgraphs, variables and sparse weights."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from formats.tflite import Model, Subgraph
from harness import floats

F32, I32 = np.float32, np.int32


def sparse_model(block):
    dense = floats(6, 8) * np.kron(floats(6 // block[0], 8 // block[1]) > 0, np.ones(block, F32))
    blocks = dense.reshape(6 // block[0], block[0], -1, block[1]).transpose(0, 2, 1, 3)
    is_stored = blocks.any((2, 3))
    model = Model()
    graph = model.main
    weights = graph.constant(blocks[is_stored].ravel())
    rows = schema.Int32VectorT([0, *np.cumsum(is_stored.sum(1)).tolist()])
    columns = schema.Uint8VectorT(np.nonzero(is_stored)[1].tolist())
    levels = [
        schema.DimensionMetadataT(0, len(blocks)),
        schema.DimensionMetadataT(1, 0, 1, rows, 3, columns),
    ]
    blocked = [0, 1] if block != (1, 1) else []
    levels += [schema.DimensionMetadataT(0, block[axis]) for axis in blocked]
    weights.tensor.shape = [6, 8]
    weights.tensor.sparsity = schema.SparsityParametersT(list(range(len(levels))), blocked, levels)
    x = graph.input("x", F32, [3, 8])
    made_dense = graph.apply("DENSIFY", weights, shape=[6, 8])
    graph.output(graph.apply("FULLY_CONNECTED", x, made_dense, None, keepNumDims=False), "y")
    return model, dense


def branch_model():
    model = Model()
    sides = []
    for code in ("NEG", "EXP"):
        side = Subgraph(model)
        side.output(side.apply(code, side.input("x", F32, [5]), shape=[5]))
        sides.append(side.number)
    graph = model.main
    operands = graph.input("c", bool, [1]), graph.input("x", F32, [5])
    options = {"thenSubgraphIndex": sides[0], "elseSubgraphIndex": sides[1]}
    graph.output(graph.apply("IF", *operands, kind=F32, shape=[5], **options), "y")
    return model


def loop_model(limit, *, writes_list=False):
    """Carries a counter, its limit and a table, to which each trip adds or writes a row."""
    model = Model()
    condition, body, graph = Subgraph(model), Subgraph(model), model.main
    declared = [("i", I32, []), ("n", I32, []), ("x", F32, [12, 3])]
    i, n, _ = (condition.input(*each) for each in declared)
    condition.output(condition.apply("LESS", i, n, kind=bool))
    i, n, x = (body.input(*each) for each in declared)
    row = body.apply("GATHER", x, body.apply("RESHAPE", i, [1]), axis=0)
    following = body.apply("ADD", i, 1, fusedActivationFunction=0)
    if writes_list:
        head = body.apply("SLICE", x, [0, 0], body.apply("PACK", i, 3, valuesCount=2))
        tail = body.apply("SLICE", x, body.apply("PACK", following, 0, valuesCount=2), [-1, -1])
        x = body.apply("CONCATENATION", head, body.apply("SIN", row), tail, axis=0, shape=[12, 3])
    else:
        x = body.apply("ADD", x, body.apply("SIN", row), fusedActivationFunction=0, shape=[12, 3])
    for result in (following, n, x):
        body.output(result)
    operands = [0, limit or graph.input("n", I32, []), graph.input("x", F32, [12, 3])]
    results = [graph.tensor(kind, shape) for _, kind, shape in declared]
    options = {"condSubgraphIndex": condition.number, "bodySubgraphIndex": body.number}
    graph.add("WHILE", operands, results, **options)
    graph.output(results[2], "y")
    return model


def variable_model(first):
    """Adds each input to a variable, within a branch."""
    model = Model()
    start, add, skip, graph = Subgraph(model), Subgraph(model), Subgraph(model), model.main

    def handle(owner):
        return owner.apply("VAR_HANDLE", kind="resource", container="", sharedName="total")

    start.add("ASSIGN_VARIABLE", [handle(start), first], [])
    for side in (add, skip):
        x = side.input("x", F32, [5])
        old = side.apply("READ_VARIABLE", handle(side), kind=F32, shape=[5])
        new = side.apply("ADD", old, x, fusedActivationFunction=0, shape=[5])
        if side is add:
            side.add("ASSIGN_VARIABLE", [handle(side), new], [])
        side.output(new)
    graph.add("CALL_ONCE", [], [], initSubgraphIndex=start.number)
    operands = graph.input("c", bool, [1]), graph.input("x", F32, [5])
    options = {"thenSubgraphIndex": add.number, "elseSubgraphIndex": skip.number}
    graph.output(graph.apply("IF", *operands, kind=F32, shape=[5], **options), "y")
    return model


def all_models():
    loops = loop_model(None), loop_model(11), loop_model(3, writes_list=True)
    return [sparse_model((3, 2))[0], branch_model(), variable_model(floats(5)), *loops]
