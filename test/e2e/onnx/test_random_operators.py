"""The random operators, by their distributions. Limits are about five standard deviations."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import modelc
from harness import assert_close, floats, parse, run, single

COUNT = 200_000


def assert_uniform(values):
    """The Kolmogorov-Smirnov test, and no correlation between elements."""
    values = values.ravel().astype("f8")
    gap = np.abs(np.sort(values) - (np.arange(values.size) + 0.5) / values.size).max()
    assert gap < 2.5 / math.sqrt(values.size)
    for lag in (1, 2, 3, 256, 1000):
        assert_unrelated(values[lag:], values[:-lag])


def assert_unrelated(first, second):
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 5 / math.sqrt(first.size)


def assert_frequency(hits, probability):
    deviation = math.sqrt(probability * (1 - probability) / hits.size)
    assert abs(hits.mean() - probability) <= 5 * deviation


def draw(operator, like, **attributes):
    if like:
        return run(*single(f"{operator}Like", np.zeros((COUNT // 1000, 1000), "f4"), **attributes))
    return run(*single(operator, shape=[COUNT // 1000, 1000], **attributes))


@pytest.mark.parametrize("like", [False, True])
def test_uniform(like):
    (values,) = draw("RandomUniform", like, low=-2.0, high=6.0)
    assert values.shape == (COUNT // 1000, 1000) and values.dtype == np.float32
    assert values.min() >= -2 and values.max() <= 6
    assert_uniform((values + 2) / 8)


@pytest.mark.parametrize("like", [False, True])
def test_normal(like):
    (values,) = draw("RandomNormal", like, mean=3.0, scale=0.5, seed=7.0)
    assert_uniform(0.5 + 0.5 * np.vectorize(math.erf)((values - 3) / 0.5 / math.sqrt(2)))
    assert_frequency(np.abs(values - 3) > 1.5, math.erfc(3 / math.sqrt(2)))


def test_the_seed_decides_the_numbers(capfd):
    first, again, other = (draw("RandomUniform", False, seed=s)[0] for s in (1.0, 1.0, 2.0))
    assert (first == again).all()
    assert_unrelated(first, other)
    assert "each run draws new random numbers" in capfd.readouterr().err


def test_each_run_draws_anew_unless_the_counter_is_set():
    session = modelc.Session(modelc.compile(single("RandomUniform", shape=[20000])[0]))
    first, second = (session.run({})["y0"] for _ in range(2))
    assert_unrelated(first, second)
    session.write_state("random_counter", 1)
    assert (session.run({})["y0"] == second).all()
    session.reset_state()
    assert (session.run_steps({}, 2)["y0"] == [first, second]).all()


def test_a_number_does_not_depend_on_how_many_are_drawn():
    few, more = (run(*single("RandomUniform", shape=[n]))[0] for n in (10, 1000))
    many = draw("RandomUniform", False)[0].ravel()
    assert (few == many[:10]).all() and (more == many[:1000]).all()


def test_two_nodes_draw_different_numbers_at_any_size():
    model = parse(
        "(float[n] x) => (a, b) { a = RandomNormalLike(x) b = RandomNormalLike<dtype=10>(x) }"
    )
    a, b = run(model, {"x": floats(5000)}, dims={"n": (1, 9000)})
    assert (a.shape, b.dtype) == ((5000,), np.float16)
    assert_unrelated(a, b)


@pytest.mark.parametrize("trips", [3, 20])
def test_each_trip_of_a_loop_draws_anew(trips):
    model = parse(
        """() => (y) { y = Loop<body = step (int64 i, bool go) => (bool on, float[2000] r) {
            on = Identity(go)
            r = RandomUniform<shape=[2000], seed=1.0>()
        }>(trips, yes) }""",
        trips=np.int64(trips),
        yes=np.True_,
    )
    (values,) = run(model, {})
    assert_uniform(values)
    assert_unrelated(values[1:], values[:-1])


def test_bernoulli():
    probabilities = np.float32([0, 0.01, 0.5, 0.9, 1])
    x = np.tile(probabilities, (COUNT, 1))
    (values,) = run(*single("Bernoulli", x, dtype=TensorProto.UINT8))
    assert values.dtype == np.uint8 and values.max() == 1
    for hits, probability in zip(values.T, probabilities):
        assert_frequency(hits, probability)


def test_multinomial():
    logits = np.float32([[0, 1, -np.inf, 2], [1e7, 1e7, 1e7, 1e7 + 1]])
    (values,) = run(*single("Multinomial", logits, sample_size=COUNT))
    assert values.shape == (2, COUNT) and values.dtype == np.int32
    for samples, row in zip(values, logits):
        weights = np.exp(row - row.max())
        for label, probability in enumerate(weights / weights.sum()):
            assert_frequency(samples == label, probability)


def test_dropout_follows_its_inputs():
    x = floats(COUNT)
    model, feed = single("Dropout", x, np.float32(0.25), np.True_, outputs=2, seed=3)
    session = modelc.Session(modelc.compile(model))
    y, mask = session.run(feed).values()
    assert_frequency(mask, 0.75)
    assert_close(y, x * mask / np.float32(0.75), tolerance=1e-6)
    for change in ({"x1": np.float32(0)}, {"x2": np.False_}):
        y, mask = session.run({**feed, **change}).values()
        assert mask.all() and (y == x).all()
