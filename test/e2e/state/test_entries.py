"""Several graphs in one bundle, which share weights, memory and states."""

import json

import numpy as np
import onnx
import pytest

import language_models as lm
import modelc
from harness import assert_close, command, describe_program, floats, parse, reference_session

W = floats(256, 256) / 16
ENCODE = parse("(float[n, 256] x) => (encoded) { encoded = MatMul(x, w) }", w=W)
DECODE = parse(
    """(float[1, 256] q, float[m, 256] memory) => (y) {
        h = MatMul(q, w)  y = Gemm<transB=1>(h, memory) }""",
    w=W,
)


@pytest.mark.parametrize("order", [1, -1])
def test_an_output_stays_on_the_device_for_another_entry(target, order):
    models = dict([("encode", ENCODE), ("decode", DECODE)][::order])
    bundle = modelc.compile(
        models, state={"memory": "encoded"}, dims={"n": (1, 600)}, target=target
    )
    assert list(bundle.entries) == list(models)
    assert [t.name for t in bundle.entries["decode"].inputs] == ["q"]
    assert bundle.entries["encode"].outputs == ()
    apart = sum(
        modelc.compile(m, dims={d: (1, 600)}, target=target).size
        for m, d in ((ENCODE, "n"), (DECODE, "m"))
    )
    assert bundle.size < apart - 0.9 * W.nbytes
    assert describe_program(bundle)["weight_bytes"] < 1.1 * W.nbytes
    for session in (modelc.Session(bundle), modelc.Session(bundle, reserve=True)):
        for n in (3, 600, 1):
            x, q = floats(n, 256), floats(1, 256, seed=n)
            session.run({"x": x}, entry="encode")
            for _ in range(2):
                assert_close(session.run({"q": q}, entry="decode")["y"], q @ W @ (x @ W).T)
            assert_close(session.read_state("memory"), x @ W)


def test_a_state_that_only_the_host_writes_may_change_its_length():
    session = modelc.Session(modelc.compile(DECODE, state={"memory": None}))
    for m in (5, 2):
        session.write_state("memory", floats(m, 256))
        assert_close(session.run({"q": floats(1, 256)})["y"], floats(1, 256) @ W @ floats(m, 256).T)


def test_each_entry_has_its_own_checks_and_failures():
    lookup = parse("(int64[n] i) => (y) { y = Gather(table, i) }", table=floats(4))
    pairs = parse(
        "(float[n] x, int64[1] j) => (y) { p = Reshape(x, two)  z = Gather(p, j)  y = Relu(z) }",
        two=[-1, 2],
    )
    session = modelc.Session(modelc.compile({"lookup": lookup, "pairs": pairs}))
    assert_close(session.run({"i": [3, 0, 1]})["y"], floats(4)[[3, 0, 1]])
    for entry, feed, message in (
        ("pairs", {"x": floats(3), "j": [0]}, "cannot reshape"),
        ("pairs", {"x": floats(4), "j": [2]}, "node 'z'"),
        ("lookup", {"i": [4]}, "node 'y'"),
        ("lookup", {"x": floats(4)}, "no input named 'x'"),
        ("other", {}, "no entry named 'other'"),
    ):
        with pytest.raises(modelc.Error, match=message):
            session.run(feed, entry=entry)


@pytest.mark.parametrize("merged", [False, True])
def test_decoders_share_their_caches(target, merged):
    models = (
        lm.merged_decoder()
        if merged
        else {"first": lm.first_decoder(), "later": lm.later_decoder()}
    )
    bundle = modelc.compile(
        models, state={"past_key_values.*": "present.*"}, dims={"batch_size": 1}, target=target
    )
    session = modelc.Session(bundle)
    for length, ids in ((7, [3, 1, 4, 1, 5, 9]), (2, [2, 7, 1, 8])):
        mask = {"encoder_attention_mask": np.ones((1, length), np.int64)}
        both = {**mask, "encoder_hidden_states": floats(1, length, 16)}
        for end in range(2, len(ids) + 1):
            is_first = end == 2
            feed = {
                "input_ids": [ids[0 if is_first else end - 1 : end]],
                **(both if is_first or merged else mask),
            }
            if merged:
                logits = session.run({**feed, "use_cache_branch": [not is_first]})["logits"]
            else:
                logits = session.run(feed, entry="first" if is_first else "later")["logits"]
            assert_close(logits[0, -1], lm.last_logits(lm.first_decoder(), ids[:end], **both))
        assert session.state_length("past_key_values.0.decoder.key") == len(ids)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": {"k": 3}}, "--dim names 'k'"),
        ({"shapes": {"z": [1]}}, "--shape names 'z', which no entry has"),
        ({"state": {"memory": "nothing"}}, "which is no entry's output"),
        ({"state": {"q": "encoded"}, "dims": {"n": 2}}, r"state 'q' is float32\[1, 256\]"),
        ({"keep": "y"}, "--keep goes only with one model"),
    ],
)
def test_flags_that_fit_no_entry(options, message):
    with pytest.raises(modelc.CompileError, match=message):
        modelc.compile({"encode": ENCODE, "decode": DECODE}, **options)


def test_the_commands(tmp_path):
    feed = {"q": floats(1, 256), "memory": floats(3, 256)}
    onnx.save(ENCODE, tmp_path / "e.onnx")
    onnx.save(DECODE, tmp_path / "d.onnx")
    np.savez(tmp_path / "in.npz", **feed)
    np.savez(tmp_path / "out.npz", y=reference_session(DECODE).run(None, feed)[0])

    def run(line, status=0):
        result = command(*line.split(), cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr * (status != 0)

    run("compile encode=e.onnx decode=d.onnx -o m.mcb --self-check")
    assert [e["name"] for e in json.loads(run("inspect m.mcb --json"))["entries"]] == [
        "encode",
        "decode",
    ]
    assert "inputs of 'decode'" in run("inspect m.mcb")
    assert "agrees" in run("run m.mcb --entry decode --input in.npz --expect out.npz")
    assert "input memory" in run("bench m.mcb --entry decode --runs 1 --profile")
    assert "its entries are 'encode', 'decode'" in run("run m.mcb --entry x", 1)
    assert "two entries" in run("compile a=e.onnx a=d.onnx -o m.mcb", 2)
    assert "a file that the command reads" in run("compile a=e.onnx b=d.onnx -o d.onnx", 1)
