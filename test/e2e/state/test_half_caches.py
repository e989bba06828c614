"""Growing states that are stored as float16: a float16 model's, and with --precision fp16."""

import json

import numpy as np
import pytest

import modelc
from feedback import FedBack, assert_same, follow, zeros
from harness import assert_close, command, floats, parse
from validation import run_validated

PAIRS = {"keys": "all_keys", "values": "all_values"}
CAPACITY = 4096


def attention(kind, dtype):
    return parse(
        f"""({kind}[2, 3, seq, 16] x, {kind}[2, 3, past, 16] keys, {kind}[2, 3, past, 16] values)
            => (y, all_keys, all_values) {{
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            all_keys = Concat<axis=2>(keys, k)
            all_values = Concat<axis=2>(values, v)
            turned = Transpose<perm=[0, 1, 3, 2]>(all_keys)
            scores = MatMul(x, turned)
            weights = Softmax(scores)
            y = MatMul(weights, all_values)
        }}""",
        wk=(floats(16, 16) / 32).astype(dtype),
        wv=floats(16, 16, seed=1).astype(dtype),
    )


@pytest.mark.parametrize(
    ("kind", "dtype", "precision", "most"),
    [("float16", np.float16, None, 1), ("float", np.float32, "fp16", 16)],
    ids=["float16 model", "--precision fp16"],
)
def test_a_cache_of_halves_grows_in_place(kind, dtype, precision, most, target, tmp_path, capfd):
    model, path = attention(kind, dtype), tmp_path / "model.mcb"
    empty = {name: zeros(2, 3, 0, 16, dtype=dtype) for name in PAIRS}
    feeds = [{"x": floats(2, 3, min(n, most), 16, seed=n).astype(dtype)} for n in (5, 1, 16, 2)]
    dims = {"seq": (1, most), "past": (0, CAPACITY)}
    session = follow(
        model, PAIRS, empty, feeds, tolerance=4e-3, dims=dims, target=target, precision=precision
    )
    assert "state '" not in capfd.readouterr().err
    assert {info.dtype for info in session.bundle.states} == {np.dtype(dtype).name}

    session.bundle.save(path)
    (program,) = json.loads(command("inspect", path, "--json").stdout)["programs"]
    cache_bytes = 2 * 3 * CAPACITY * 16 * 2
    assert 2 * cache_bytes <= program["state_bytes"] < 2 * cache_bytes + 1024
    if most == 1:
        # A copy would have to lie among the activations.
        assert program["activation_bytes"] < cache_bytes / 2

    kept = {name: session.read_state(name)[:, :, ::-2] for name in PAIRS}
    for name, value in kept.items():
        session.write_state(name, value)
        np.testing.assert_array_equal(session.read_state(name), value)
    expected = FedBack(model, PAIRS, kept).run(feeds[0])
    assert_same(session.run(feeds[0]), expected, tolerance=4e-3)
    (validated,) = run_validated(path, feeds[:1])
    assert_same(validated, FedBack(model, PAIRS, empty).run(feeds[0]), tolerance=4e-3)


def test_halves_that_share_a_word_are_appended_exactly(target):
    model = parse("""(float16[3, n] x, float16[3, n] z, float16[3, past] h) => (g) {
        sum = Add(x, z) g = Concat<axis=1>(h, sum) }""")
    dims = {"n": (1, 9), "past": (0, 23)}
    session = modelc.Session(modelc.compile(model, state={"h": "g"}, dims=dims, target=target))
    expected = zeros(3, 0, dtype=np.float16)
    edges = [(2048, 1), (2048, 3), (65504, 16), (-np.inf, 1), (np.nan, 1), (2.0**-14, 0)]
    for seed, (count, kept) in enumerate([(9, 9), (1, 3), (4, 7), (7, 14), (9, 23)]):
        x, z = (floats(3, count, seed=seed + 9 * side).astype(np.float16) for side in (0, 1))
        if seed == 3:
            x[1, :6], z[1, :6] = np.transpose(edges)
        session.run({"x": x, "z": z})
        with np.errstate(over="ignore"):
            expected = np.concatenate([expected, x + z], axis=1)[:, :kept]
        # The next run writes over what is cut off here.
        session.truncate_state(kept)
        np.testing.assert_array_equal(session.read_state("h"), expected)


def test_a_cache_that_fp16_could_harm_stays_wide_with_a_note(capfd):
    model = parse(
        """(float[n, 16] x, float[past, 16] k, float[past, 16] raw, float[past, 16] front)
            => (k2, raw2, front2) {
            new = MatMul(x, w)
            k2 = Concat<axis=0>(k, new)
            raw2 = Concat<axis=0>(raw, x)
            front2 = Concat<axis=0>(new, front)
        }""",
        w=floats(16, 16),
    )
    pairs = {name: f"{name}2" for name in ("k", "raw", "front")}
    dims = {"n": (1, 4), "past": (0, 9)}
    session = modelc.Session(modelc.compile(model, state=pairs, dims=dims, precision="fp16"))
    notes = capfd.readouterr().err
    assert "state 'k'" not in notes
    assert "state 'raw' stays in fp32, because its new values" in notes
    assert "state 'front' stays in fp32, because it does not grow in place" in notes
    x = floats(3, 16)
    session.run({"x": x})
    np.testing.assert_array_equal(session.read_state("raw"), x)
    for name in ("k", "front"):
        assert_close(session.read_state(name), x @ floats(16, 16), tolerance=4e-3)
