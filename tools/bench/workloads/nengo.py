"""Nengo OCL's benchmark of circular convolution, and small models that learn or run Python."""

from __future__ import annotations

import functools
import time
import warnings
from collections.abc import Callable
from typing import Any

import nengo
import numpy as np

import modelc.nengo

from .timing import least_seconds, print_header, print_row

DIMENSIONS = (16, 64, 256)
TOLERANCES = {nengo.LIF: 1e-2, nengo.LIFRate: 1e-4}
_STEPS = 1000
_SMALL_TOLERANCE = 5e-2
"""With few neurons, one spike that moves by a step weighs more."""


def make_network(dimensions: int, neurons: Any) -> tuple[Any, Any]:
    """The network, and the probe of its result."""
    vectors = np.random.default_rng(0).standard_normal((2, dimensions)) / np.sqrt(dimensions)
    with nengo.Network(seed=1) as network:
        network.config[nengo.Ensemble].neuron_type = neurons()
        product = nengo.networks.CircularConvolution(256, dimensions)
        ends = [nengo.networks.EnsembleArray(256, dimensions, radius=0.5) for _ in range(3)]
        for vector, array, port in zip(vectors, ends, (product.input_a, product.input_b)):
            nengo.Connection(nengo.Node(vector), array.input)
            nengo.Connection(array.output, port)
        nengo.Connection(product.output, ends[2].input)
        return network, nengo.Probe(ends[2].output, synapse=0.03)


def _add_channel(cells: int = 100) -> Any:
    ensemble = nengo.Ensemble(cells, 1)
    nengo.Connection(nengo.Node(lambda t: np.sin(8 * t)), ensemble)
    return ensemble


def _add_pes() -> Any:
    pre, post, error = _add_channel(60), nengo.Ensemble(60, 1), nengo.Ensemble(60, 1)
    link = nengo.Connection(pre, post, function=lambda _: 0, learning_rule_type=nengo.PES())
    nengo.Connection(post, error)
    nengo.Connection(pre, error, transform=-1)
    nengo.Connection(error, link.learning_rule)
    return post


def _add_bcm(cells: int = 100, sample_every: float = 0.01) -> Any:
    pre, post = _add_channel(cells), nengo.Ensemble(cells, 1)
    options = {
        "solver": nengo.solvers.LstsqL2(weights=True),
        "learning_rule_type": nengo.BCM(5e-10),
    }
    nengo.Probe(nengo.Connection(pre, post, **options), "weights", sample_every=sample_every)
    return post


def _add_watched() -> Any:
    cells = _add_channel()
    nengo.Connection(cells, nengo.Node(lambda _t, _x: None, size_in=1), synapse=0.01)
    return cells


def _add_controlled() -> Any:
    cells, controller = _add_channel(), nengo.Node(lambda _, x: -x / 2, size_in=1)
    nengo.Connection(cells, controller)
    nengo.Connection(controller, cells)
    return cells


def _add_delay() -> Any:
    end, delay = nengo.Node(size_in=1), nengo.LinearFilter([1], [1] + [0] * 50, analog=False)
    nengo.Connection(nengo.Node(np.sin), end, synapse=delay)
    return end


SMALL_MODELS: dict[str, Callable[[], Any]] = {
    "PES, 180 neurons": _add_pes,
    "BCM, 200 neurons": _add_bcm,
    "BCM, 1,400 neurons, weights sampled each second": functools.partial(_add_bcm, 700, 1.0),
    "a node that watches": _add_watched,
    "a node in a closed loop": _add_controlled,
    "a delay of 50 steps": _add_delay,
}
"""Each fills the present network, and gives what to probe."""


def relative_rms(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def _compare(dimensions: int, neurons: Any, rounds: int) -> bool:
    network, probe = make_network(dimensions, neurons)
    # This fills the cache of decoders, which both then find.
    nengo.builder.Model(decoder_cache=nengo.cache.get_default_decoder_cache()).build(network)
    simulators, builds = [], []
    for kind in (modelc.nengo.Simulator, nengo.Simulator):
        start = time.perf_counter()
        simulators.append(kind(network, progress_bar=False))
        builds.append(f"{time.perf_counter() - start:.1f}")
    with simulators[0] as ours, simulators[1] as theirs:
        times = least_seconds(
            rounds, lambda: ours.run_steps(_STEPS), lambda: theirs.run_steps(_STEPS)
        )
        error = relative_rms(ours.data[probe][:_STEPS], theirs.data[probe][:_STEPS])
    steps = (f"{seconds / _STEPS * 1e3:.3f}" for seconds in times)
    row = dimensions, neurons.__name__, f"{network.n_neurons:,}"
    print_row(*row, *steps, f"{times[1] / times[0]:.1f}x", f"{error:.1e}", *builds)
    return error <= TOLERANCES[neurons]


def _compare_small(label: str, rounds: int) -> bool:
    with nengo.Network(seed=1) as network:
        probe = nengo.Probe(SMALL_MODELS[label](), synapse=0.03)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Python code that takes input")
        ours = modelc.nengo.Simulator(network, progress_bar=False)
    with ours, nengo.Simulator(network, progress_bar=False) as theirs:
        times = least_seconds(
            rounds, lambda: ours.run_steps(_STEPS), lambda: theirs.run_steps(_STEPS)
        )
        error = relative_rms(ours.data[probe][:_STEPS], theirs.data[probe][:_STEPS])
    steps = (f"{seconds / _STEPS * 1e3:.3f}" for seconds in times)
    print_row(label, *steps, f"{times[1] / times[0]:.1f}x", f"{error:.1e}")
    return error <= _SMALL_TOLERANCE


def report(rounds: int) -> bool:
    print_header(
        f"Nengo {nengo.__version__}: circular convolution, with 256 neurons in each ensemble.",
        *("Dimensions", "Type", "Neurons", "modelc, ms a step", "Nengo, ms a step", "Lead"),
        *("Relative RMS", "modelc builds, s", "Nengo builds, s"),
    )
    results = [_compare(size, neurons, rounds) for neurons in TOLERANCES for size in DIMENSIONS]
    print_header(
        "\nNengo: small models.",
        *("Model", "modelc, ms a step", "Nengo, ms a step", "Lead", "Relative RMS"),
    )
    results += [_compare_small(label, rounds) for label in SMALL_MODELS]
    return all(results)
