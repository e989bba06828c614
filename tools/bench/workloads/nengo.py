"""Circular convolution, which is Nengo OCL's benchmark."""

from __future__ import annotations

import time
from typing import Any

import nengo
import numpy as np

import modelc.nengo

from .timing import least_seconds, print_header, print_row

DIMENSIONS = (16, 64, 256)
TOLERANCES = {nengo.LIF: 1e-2, nengo.LIFRate: 1e-4}
_STEPS = 1000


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


def report(rounds: int) -> bool:
    print_header(
        f"Nengo {nengo.__version__}: circular convolution, with 256 neurons in each ensemble.",
        *("Dimensions", "Type", "Neurons", "modelc, ms a step", "Nengo, ms a step", "Lead"),
        *("Relative RMS", "modelc builds, s", "Nengo builds, s"),
    )
    results = [_compare(size, neurons, rounds) for neurons in TOLERANCES for size in DIMENSIONS]
    return all(results)
