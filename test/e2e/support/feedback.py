"""The reference for --state: ONNX Runtime, which gets each output back as its input."""

import numpy as np

import modelc
from harness import assert_close, reference_session


class FedBack:
    def __init__(self, model, pairs, initial):
        self.session, self.pairs, self.state = reference_session(model), pairs, dict(initial)

    def run(self, feed):
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(None, {**feed, **self.state})))
        self.state = {old: outputs[new] for old, new in self.pairs.items()}
        return {name: value for name, value in outputs.items() if name not in self.pairs.values()}


def assert_same(outputs, expected, **limits):
    assert list(outputs) == list(expected)
    for name, value in expected.items():
        assert_close(outputs[name], value, name=name, **limits)


def follow(model, pairs, initial, feeds, tolerance=1e-4, **options):
    """Compares the outputs and the states after each run, and returns the session."""
    session = modelc.Session(modelc.compile(model, state=pairs, **options))
    reference = FedBack(model, pairs, initial)
    for feed in feeds:
        assert_same(session.run(feed), reference.run(feed), tolerance=tolerance)
        states = {name: session.read_state(name) for name in pairs}
        assert_same(states, reference.state, tolerance=tolerance)
    return session


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)
