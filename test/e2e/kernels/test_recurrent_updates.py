"""In a loop, the maps that update states become one kernel, which overwrites what it reads."""

import numpy as np
import onnx
import onnxruntime
import pytest

import modelc

STATES, STEPS = 4, 11


def make_loop(rng, rows, columns):
    """Random formulas of the states, of which some move elements."""
    names, lines = ["x", *(f"s{i}" for i in range(STATES))], ["mixed = MatMul(s0, w)"]
    names.append("mixed")
    for number in range(14):
        a, b = rng.choice(names, 2)
        formulas = [f"Sub({a}, {b})", f"Max({a}, {b})", f"Tanh({a})", f"Mul({a}, x)"]
        formulas.append(f"Gather <axis = 1> ({a}, order)")
        lines.append(f"t{number} = {rng.choice(formulas)}")
        names.append(f"t{number}")
    lines += [f"n{i} = Tanh({name})" for i, name in enumerate(rng.choice(names, STATES - 1))]
    lines += [f"n{STATES - 1} = Add(mixed, t13)", f"y = Identity({rng.choice(names)})"]
    shape = f"{rows}, {columns}"

    def join(pattern):
        return ", ".join(pattern.format(i) for i in range(STATES))

    return onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        loop ({join(f"float[{shape}] a{{}}")}, float[{STEPS}, {shape}] xs,
              float[{columns}, {columns}] w, int64[{columns}] order) => ({join("z{}")}, ys) {{
          {join("z{}")}, ys = Scan({join("a{}")}, xs) <num_scan_inputs = 1, body = step (
              {join(f"float[{shape}] s{{}}")}, float[{shape}] x) => ({join("n{}")}, y) {{
            {" ".join(lines)}
          }}>
        }}""")


@pytest.mark.parametrize("target", ["native", "portable"])
@pytest.mark.parametrize("seed", range(6))
def test_random_updates(seed, target):
    rng = np.random.default_rng(seed)
    rows, columns = [(1, 701), (37, 130), (5, 333)][seed % 3]
    model = make_loop(rng, rows, columns)
    shapes = {f"a{i}": (rows, columns) for i in range(STATES)}
    shapes |= {"xs": (STEPS, rows, columns), "w": (columns, columns)}
    inputs = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    inputs |= {"w": inputs["w"] / columns, "order": rng.permutation(columns)}
    actual = modelc.Session(modelc.compile(model, target=target)).run(inputs)
    reference = onnxruntime.InferenceSession(model.SerializeToString())
    for ours, expected in zip(actual.values(), reference.run(None, inputs)):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)
