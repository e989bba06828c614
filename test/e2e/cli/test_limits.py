"""Small files that describe endless work. Each ends soon, under a cap on memory and time."""

import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import modelc
from harness import RUN_ALL, build, floats, parse, run

CPU_SECONDS, BYTES = 20, 1 << 30
STEPS = "the limit for a model of this size"


def set_caps():
    # Each thread's stack counts toward the cap, so their number must not follow the machine's.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))


@pytest.fixture
def compile_capped(tmp_path):
    def compile_capped(model, status):
        content = model if isinstance(model, bytes) else model.SerializeToString()
        (tmp_path / "model.onnx").write_bytes(content)
        program = Path(modelc.__file__).parent / "bin" / "modelc"
        command = [program, "compile", "model.onnx", "-o", "model.mcb"]
        result = subprocess.run(
            command, cwd=tmp_path, preexec_fn=set_caps, capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stderr
        return result.stderr

    return compile_capped


def chain(link, count, inputs="float[4] x0", last="y = Identity(X)", **constants):
    """`link` turns X into Y, and its own names end in $."""
    links = [link.replace("Y", f"x{i + 1}").replace("$", str(i)) for i in range(count)] + [last]
    text = " ".join(link.replace("X", f"x{i}") for i, link in enumerate(links))
    return parse(f"({inputs}) => (y) {{ {text} }}", **constants)


def call(name, source, result):
    return helper.make_node(name, [source], [result], domain="local" if name[0] == "f" else "")


def with_functions(bodies):
    """A model that calls f0."""
    model = build([call("f0", "x", "y")], {"x": floats(4)}, ["y"])
    model.opset_import.append(helper.make_opsetid("local", 1))
    for number, nodes in enumerate(bodies):
        model.functions.append(
            helper.make_function("local", f"f{number}", ["x"], ["y"], nodes, model.opset_import)
        )
    return model


def doubling_functions(leaf, levels=40):
    twice = [[call(f"f{i + 1}", "x", "t"), call(f"f{i + 1}", "t", "y")] for i in range(levels)]
    return with_functions([*twice, [call(leaf, "x", "y")]])


def nested_loops(depth):
    body = "Y = Neg(X)"
    for level in range(depth):
        inner = body.replace("X", f"a{level}").replace("Y", f"b{level}")
        body = f"""Y = Loop(eight, "", X) <body =
            g (int64 i{level}, bool c{level}, float[4] a{level})
            => (bool c{level}, float[4] b{level}) {{ {inner} }}>"""
    return chain(body, 1, eight=np.int64(8))


def field(number, content):
    """Protobuf's own library refuses to nest as deeply as these tests do."""
    header, length = [number << 3 | 2], len(content)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + content


def nested_branches(depth, condition):
    output = onnx.GraphProto(output=[{"name": "y"}]).SerializeToString()
    graph = leaf = field(1, call("Neg", "x", "y").SerializeToString()) + output
    for _ in range(depth):
        node = helper.make_node("If", [condition], ["y"]).SerializeToString()
        for name, branch in ((b"then_branch", graph), (b"else_branch", leaf)):
            node += field(5, field(1, name) + field(6, branch))
        graph = field(1, node) + output
    model = build([], {"x": floats(4), "data": np.bool_(1)}, [], {"known": True})
    return model.SerializeToString() + field(7, graph)


def many_nodes():
    model = build([call("Neg", "x", "y")], {"x": floats(4)}, ["y"])
    return model.SerializeToString() + field(7, field(1, b"") * 1_000_000)


def sparse_constants():
    values, indices = (onnx.numpy_helper.from_array(x) for x in (floats(1), np.int64([0])))
    sparse = helper.make_sparse_tensor(values, indices, [1 << 26])
    nodes = [helper.make_node("Constant", [], [f"c{i}"], sparse_value=sparse) for i in range(50)]
    return build(nodes, {}, [node.output[0] for node in nodes])


def one_input(shape):
    return build([call("Neg", "x", "y")], {"x": ("f4", shape)}, ["y"])


def product_of_sums():
    inputs = ", ".join(f"float[{', '.join(f'{x}{i}' for i in range(6))}] {x}" for x in "abcd")
    return parse(
        f"""({inputs}) => (y) {{ p = Shape(a)  q = Shape(b)  r = Shape(c)  s = Shape(d)
        all = Sum(p, q, r, s)  y = ConstantOfShape(all) }}"""
    )


REFUSED = {
    "nodes": (many_nodes, "1000001 nodes, and the limit is 1000000"),
    "rank": (lambda: one_input([1] * 17), "17 axes, and the limit is 16"),
    "rank-by-unsqueeze": (lambda: chain("Y = Unsqueeze(X, z)", 99, z=np.int64([0])), "limit is 16"),
    "declared-shape": (lambda: one_input([1 << 40] * 4), "too large"),
    "declared-bytes": (lambda: one_input([1 << 20] * 2), "4398046511104 bytes"),
    "filled-shape": (
        lambda: parse("() => (y) { y = ConstantOfShape(s) }", s=np.int64([1 << 20] * 2)),
        "4398046511104 bytes",
    ),
    "range": (
        lambda: parse("() => (y) { y = Range(a, b, a) }", a=np.int64(1), b=np.int64(1 << 50)),
        "32 bits",
    ),
    "doubled-weight": (
        lambda: chain("Y = Concat<axis = 0>(X, X)", 40, inputs="", x0=floats(300)),
        "bytes",
    ),
    "recursion": (lambda: with_functions([[call("f0", "x", "y")]]), "nested more than 64 deep"),
    "known-branches": (lambda: nested_branches(70, "known"), "nested more than 64 deep"),
    "branches-on-data": (lambda: nested_branches(40, "data"), "nested more than 32 deep"),
    "messages": (lambda: nested_branches(400, "known"), "not an ONNX model"),
    "doubling-functions": (lambda: doubling_functions("Identity"), STEPS),
    "doubling-functions-with-work": (lambda: doubling_functions("Asin"), STEPS),
    "unrolled-loops": (lambda: nested_loops(12), STEPS),
    "folding": (
        lambda: chain("s$ = Asin(X) Y = Sin(s$)", 400, inputs="", x0=floats(256) / 9),
        STEPS,
    ),
    "sparse-constants": (sparse_constants, STEPS),
    "product-of-sums": (product_of_sums, "formula of a size is too long"),
    "squared-number": (
        lambda: chain(
            "a$ = Add(X, one) Y = Mul(a$, a$)",
            40,
            inputs="float[n] x",
            last="x0 = Shape(x) y = Identity(X)",
            one=np.int64(1),
        ),
        "may not fit in 32 bits",
    ),
    "squared-size": (
        lambda: chain(
            "s$ = Shape(X) a$ = Mul(s$, s$) b$ = Mod(a$, m) Y = Slice(X, b$, s$)",
            60,
            inputs="float[n] x0",
            m=np.int64([7]),
        ),
        "--dim",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, compile_capped):
    if name == "folding" and not RUN_ALL:
        pytest.skip("takes several seconds; set MODELC_TEST_ALL=1")
    make, phrase = REFUSED[name]
    message = compile_capped(make(), status=1)
    assert phrase in message
    assert message.count("error: ") == 1


ACCEPTED = {
    "nesting": lambda: nested_branches(64, "known"),
    "doubled-weight": lambda: chain("Y = Concat<axis = 0>(X, X)", 17, inputs="", x0=floats(300)),
    "shifted-weight": lambda: chain(
        "a$ = Transpose(X) b$ = Pad(a$, pads) Y = Add(X, b$)",
        20,
        inputs="",
        x0=floats(300, 300),
        pads=np.int64([1, 0, -1, 0]),
    ),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_is_too_long_to_fold_is_left_to_the_device(name, compile_capped):
    compile_capped(ACCEPTED[name](), status=0)


def test_functions_and_loops_within_the_limits_give_the_right_values():
    x = floats(4)
    for model in (doubling_functions("Neg", levels=8), nested_loops(3)):
        np.testing.assert_array_equal(run(model, {model.graph.input[0].name: x})[0], x)
