"""samples/chat against ONNX Runtime, on a tiny language model and on an exported one."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from decoding import Model, generate, measure_perplexity
from feedback import FedBack, zeros
from harness import command, floats, parse

# A user asks SmolLM2 "Why is the sky blue?".
QUESTION = [1, 4093, 198, 4898, 314, 260, 6376, 4461, 47, 2, 198, 1, 520, 9531, 198]


@pytest.fixture
def tiny(tmp_path):
    """One layer, in which four heads share two of the cache, scaled as PyTorch exports it."""
    model = parse(
        """(int64[1, count] tokens, int64[1, 1] "past.token",
            float[1, 2, length, 16] "past.0.key", float[1, 2, length, 16] "past.0.value")
            => (token, log_probabilities, "present.token", "present.0.key", "present.0.value") {
            again = Less(tokens, zero)
            ids = Where(again, "past.token", tokens)
            x = Gather(table, ids)
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            v = MatMul(x, wv)
            "present.0.key" = Concat<axis=2>("past.0.key", k)
            "present.0.value" = Concat<axis=2>("past.0.value", v)
            turned = Transpose<perm=[0, 1, 3, 2]>("present.0.key")
            left = Mul(q, half)
            right = Mul(turned, half)
            scores = MatMul(left, right)
            size = Shape(scores)
            before = Shape<start=2, end=3>("past.0.key")
            offset = Squeeze(before)
            all = Expand(yes, size)
            seen = Trilu<upper=0>(all, offset)
            masked = Where(seen, scores, hidden)
            p = Softmax(masked)
            mixed = MatMul(p, "present.0.value")
            heads = MatMul(mixed, wo)
            total = ReduceSum<keepdims=0>(heads, head_axes)
            sum = Add(total, x)
            logits = MatMul(sum, head)
            log_probabilities = LogSoftmax(logits)
            final = Gather<axis=1>(logits, last)
            token = ArgMax<axis=2, keepdims=0>(final)
            "present.token" = Identity(token)
        }""",
        zero=np.int64(0),
        half=np.float32(0.5),
        hidden=np.float32(-np.inf),
        yes=np.array(True),
        head_axes=[0, 2],
        last=[-1],
        table=floats(100, 32),
        wq=floats(2, 1, 2, 32, 16) / 4,
        wk=floats(1, 2, 32, 16) / 4,
        wv=floats(1, 2, 32, 16, seed=1) / 4,
        wo=floats(2, 16, 32),
        head=floats(32, 100) / 16,
    )
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def open_reference(path):
    pairs, empty = {}, {}
    for value in onnx.load(path, load_external_data=False).graph.input[1:]:
        shape = [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        pairs[value.name] = value.name.replace("past", "present")
        empty[value.name] = zeros(*shape, dtype=np.int64 if len(shape) == 2 else np.float32)
    return FedBack(path, pairs, empty)


def check_decoding(path, prompt, target, folder):
    reference, expected = open_reference(path), []
    while len(expected) < 64:
        expected.append(reference.run({"tokens": [expected[-1:] or prompt]})["token"].item())
    assert len(set(expected)) > 5
    session = Model(path, target).open("token", 1, 4096)
    assert list(generate(session, prompt, 64)) == expected

    # A copy of one layer's keys would have to lie among the activations.
    session.bundle.save(folder / "model.mcb")
    report = command("inspect", folder / "model.mcb").stdout
    (folder / "model.mcb").unlink()
    activations = int(re.search(r"activation memory: .*?(\d+) bytes", report)[1])
    per_token = session.read_state("past.0.key")[:, :, 0].nbytes
    assert activations < per_token * 4096 / 2


def test_greedy_decoding(tiny, target, tmp_path):
    check_decoding(tiny, [token % 100 for token in QUESTION], target, tmp_path)


def test_perplexity(tiny):
    text = np.random.default_rng(0).integers(0, 100, 129)
    predicted = open_reference(tiny).run({"tokens": text[None, :-1]})["log_probabilities"][0]
    session = Model(tiny, "native").open("log_probabilities", 64, 128)
    expected = np.exp(-predicted[range(128), text[1:]].mean())
    assert measure_perplexity(session, text.tolist()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif("MODELC_TEST_CHAT" not in os.environ, reason="MODELC_TEST_CHAT is not set")
def test_an_exported_model(tmp_path):
    check_decoding(Path(os.environ["MODELC_TEST_CHAT"], "model.onnx"), QUESTION, "native", tmp_path)
