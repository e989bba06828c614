"""Compares with Nengo's own simulator. nengo_suite.ini runs Nengo's tests."""

import functools
import pickle
import warnings
from unittest import mock

import nengo
import numpy as np
import pytest
from nengo.exceptions import SimulationError
from scipy import signal

import modelc
import modelc.nengo
from bench.workloads.nengo import TOLERANCES, make_network, relative_rms
from harness import count_dispatches


def simulate(kind, network, *steps):
    with kind(network, progress_bar=False) as simulator:
        for count in steps:
            simulator.run_steps(count)
    return simulator


def check(network, tolerance=1e-4, steps=(70, 1, 29)):
    ours, theirs = (simulate(k, network, *steps) for k in (modelc.nengo.Simulator, nengo.Simulator))
    np.testing.assert_array_equal(ours.trange(), theirs.trange())
    for probe in network.all_probes:
        assert ours.data[probe].shape == theirs.data[probe].shape
        assert relative_rms(ours.data[probe], theirs.data[probe]) <= tolerance, probe


def wave(size=1):
    return nengo.Node(lambda t: np.sin(40 * t + np.arange(size)))


@pytest.mark.parametrize("neurons", TOLERANCES)
def test_circular_convolution(neurons):
    check(make_network(16, neurons)[0], TOLERANCES[neurons], steps=[1000])


def test_dispatches_do_not_grow_with_the_dimensions(tmp_path):
    counts = []
    # With fewer, all the steps are one kernel.
    for dimensions in (8, 16, 64):
        with modelc.nengo.Simulator(make_network(dimensions, nengo.LIF)[0]) as simulator:
            counts.append(count_dispatches(simulator._stepper.session.bundle))
    assert counts[0] >= counts[1] >= counts[2]


@pytest.mark.parametrize(
    "neurons",
    [
        *(nengo.LIF(min_voltage=-1), nengo.LIF(tau_rc=0.002, tau_ref=0.0005), nengo.LIFRate()),
        *(nengo.AdaptiveLIF(), nengo.AdaptiveLIFRate(), nengo.Sigmoid()),
        *(nengo.Tanh(0.002), nengo.RectifiedLinear(2), nengo.SpikingRectifiedLinear()),
        *(nengo.RegularSpiking(nengo.LIFRate()), nengo.StochasticSpiking(nengo.Tanh(0.002))),
    ],
    ids=repr,
)
@pytest.mark.parametrize("probes_state", [False, True])
@pytest.mark.sampled(8)
def test_neuron_types(neurons, probes_state):
    with nengo.Network(seed=2) as network:
        cells = nengo.Ensemble(30, 2, neuron_type=neurons)
        nengo.Connection(wave(2), cells)
        for name in cells.neurons.probeable if probes_state else ["output"]:
            nengo.Probe(cells.neurons, name)
    check(network, 1e-3)


@pytest.mark.parametrize("mean", [0.3, 5, 40])
def test_poisson_counts(mean):
    with nengo.Network(seed=1) as network:
        rates = {"gain": np.ones(200), "bias": np.full(200, 1000 * mean)}
        cells = nengo.Ensemble(
            200, 1, neuron_type=nengo.PoissonSpiking(nengo.RectifiedLinear()), **rates
        )
        probe = nengo.Probe(cells.neurons)
    counts = simulate(modelc.nengo.Simulator, network, 500).data[probe] / 1000
    assert (counts.mean(), counts.var()) == pytest.approx((mean, mean), rel=0.02)


def test_synapses_and_many_shapes():
    synapses = [None, 0, 0.01, 5.0, nengo.Alpha(0.01), nengo.Triangle(0.007)]
    synapses += [
        nengo.LinearFilter([0.01, 2], [0.02, 1]),
        nengo.LinearFilter([1], [1e-6, 2e-4, 0.02, 1]),
    ]
    with nengo.Network() as network:
        source = wave(3)
        for size, synapse in enumerate(synapses, 1):
            end = nengo.Node(size_in=size + 1)
            weights = np.arange(3 * size).reshape(size, 3) - 2.5
            nengo.Connection(source, end[:size], transform=weights, synapse=synapse)
            nengo.Connection(source[[2, 0]], end[[size, size]], transform=[2, 3], synapse=synapse)
            nengo.Probe(end, sample_every=0.003)
    check(network)


def digital(numerator, denominator):
    return nengo.LinearFilter(numerator, denominator, analog=False)


def test_filters_of_high_order():
    slow = signal.butter(3, 3, fs=1000)
    filters = [
        digital(*signal.butter(4, 2, fs=1000)),
        digital(*signal.butter(2, [4, 8], "band", fs=1000)),
        digital(*signal.ellip(6, 1, 60, 20, fs=1000)),
        digital(*signal.cheby1(5, 1, 8, "high", fs=1000)),
        digital(*signal.butter(4, [95, 105], "band", fs=1000)),
        digital(slow[0], np.polymul(slow[1], [1, -1])),
        digital([1], [1, -2.002, 1.002]),
        digital(signal.firwin(31, 0.1), [1] + [0] * 30),
        digital([1], [1] + [0] * 19 + [-0.5]),
        nengo.LinearFilter(*signal.butter(4, [30, 50], "band", analog=True)),
        nengo.LinearFilter([1], [1, 0, 0]),
        nengo.LinearFilter([900], [1, 0, 900]),
    ]
    with nengo.Network() as network:
        source = nengo.Node(lambda t: np.sin([40 * t, 630 * t]) + np.sin(6 * t))
        for synapse in filters:
            nengo.Probe(source, synapse=synapse)
    check(network, steps=[1000])


def test_a_delay_line_is_exact_and_has_no_matrix():
    with nengo.Network() as network:
        probe = nengo.Probe(
            nengo.Node(lambda t: round(t * 1000)), synapse=digital([1], [1] + [0] * 200)
        )
    ours, theirs = (simulate(k, network, 300) for k in (modelc.nengo.Simulator, nengo.Simulator))
    np.testing.assert_array_equal(ours.data[probe], theirs.data[probe])
    assert len(ours._program.emit_phases()[0].nodes) < 20


@pytest.mark.parametrize("probes_change", [True, False])
@pytest.mark.parametrize(
    "rule", [nengo.PES(1e-3), nengo.RLS(), nengo.BCM(), nengo.Oja(), nengo.Voja()]
)
def test_learning_rules(rule, probes_change):
    with nengo.Network(seed=3) as network:
        network.config[nengo.Ensemble].neuron_type = nengo.LIFRate()
        for size in (20, 20, 25):
            pre, post = nengo.Ensemble(size, 2), nengo.Ensemble(15, 2)
            nengo.Connection(wave(2), pre)
            solver = nengo.solvers.LstsqL2(weights=rule.modifies == "weights")
            link = nengo.Connection(pre, post, learning_rule_type=rule, solver=solver)
            if rule.modifies == "decoders":
                nengo.Connection(post, link.learning_rule)
            if probes_change:
                nengo.Probe(link.learning_rule, "delta")
            nengo.Probe(link, "weights")
            nengo.Probe(post)
    check(network, 1e-3)


@pytest.mark.parametrize("rules", [[nengo.BCM(1e-8)], [nengo.BCM(1e-8), nengo.Oja(1e-5)]])
def test_a_change_that_is_kept_as_factors_is_read_and_written(rules):
    with nengo.Network(seed=3) as network:
        network.config[nengo.Ensemble].neuron_type = nengo.LIFRate()
        pre, post = nengo.Ensemble(110, 1), nengo.Ensemble(90, 1)
        nengo.Connection(wave(), pre)
        solver = nengo.solvers.LstsqL2(weights=True)
        link = nengo.Connection(pre, post, learning_rule_type=rules, solver=solver)
        probe = nengo.Probe(link, "weights", sample_every=0.007)
    results = []
    for kind in (modelc.nengo.Simulator, functools.partial(nengo.Simulator, optimize=False)):
        with kind(network, progress_bar=False) as simulator:
            delta = simulator.model.sig[link.learning_rule[-1]]["delta"]
            simulator.run_steps(20)
            seen = simulator.signals[delta].copy()
            simulator.run_steps(5)
            simulator.signals[delta] = 50 * np.tril(seen)
            simulator.run_steps(30)
            results.append((seen, np.diff(simulator.data[probe], axis=0)))
    for ours, theirs in zip(*results):
        assert relative_rms(ours, theirs) < 1e-3


@pytest.mark.parametrize("last", [True, False])
@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("shape", [(9,), (7, 8)])
def test_convolutions(shape, padding, last):
    rank, full = len(shape), (*shape, 4) if last else (4, *shape)
    options = {"kernel_size": (4, 3)[:rank], "strides": (2, 3)[:rank], "padding": padding}
    with nengo.Network(seed=1) as network:
        source = wave(np.prod(full))
        for kind, more in [(nengo.Convolution, {"groups": 2}), (nengo.ConvolutionTranspose, {})]:
            transform = kind(6, full, channels_last=last, **options, **more)
            end = nengo.Node(size_in=transform.size_out)
            nengo.Connection(source, end, transform=transform, synapse=None)
            nengo.Probe(end)
    check(network, 1e-6)


def make_loop_through_python():
    with nengo.Network(seed=1) as network:
        cells = nengo.Ensemble(30, 1, neuron_type=nengo.LIFRate())
        first, second = (nengo.Node(lambda t, x: np.cos(x + t), size_in=1) for _ in range(2))
        nengo.Connection(cells, first, synapse=None)
        nengo.Connection(first, second, transform=2, synapse=None)
        nengo.Connection(second, cells)
        nengo.Probe(second)
    return network


def test_a_node_with_input_is_announced_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check(make_loop_through_python())
    assert sum("runs on the host" in str(warning.message) for warning in caught) == 1


def count_submissions(network, steps=50):
    with modelc.nengo.Simulator(network, progress_bar=False) as simulator:
        stepper = simulator._stepper
        stepper.run = mock.Mock(wraps=stepper.run)
        simulator.run_steps(steps)
    return stepper.run.call_count


@pytest.mark.parametrize(
    ("synapses", "submissions"), [([0.01, 0.01], 1), ([None, 0.01], 2), ([None, None], 3)]
)
def test_each_operator_runs_once_in_a_step(synapses, submissions):
    with nengo.Network(seed=1) as network:
        last = wave()
        for synapse in synapses:
            cells, node = nengo.Ensemble(30, 1), nengo.Node(lambda t, x: np.cos(x + t), size_in=1)
            nengo.Connection(last, cells, synapse=None)
            nengo.Connection(cells, node, synapse=synapse)
            nengo.Connection(last, node, transform=0.5, synapse=None)
            nengo.Probe(last := node, synapse=0.005)
    check(network)
    assert count_submissions(network) == 50 * submissions
    graphs = simulate(modelc.nengo.Simulator, network)._program.emit_phases()
    # A step of LIF neurons has one such node, which ensembles of one phase share.
    sizes = [sum(node.op_type == "Abs" for node in graph.nodes) for graph in graphs]
    assert sum(sizes) == min(submissions, 2)


def make_watched(stimulus, watcher):
    with nengo.Network(seed=1) as network:
        cells = nengo.Ensemble(30, 1, neuron_type=nengo.LIFRate())
        nengo.Connection(nengo.Node(stimulus, size_out=1), cells)
        nengo.Connection(cells, nengo.Node(watcher, size_in=1, size_out=0), synapse=0.01)
        nengo.Probe(cells)
    return network


def test_a_watcher_is_called_after_the_batch():
    log, speed = [], 40
    network = make_watched(lambda t: np.sin(speed * t), lambda t, x: log.append((t, *x)))
    assert count_submissions(network) == 1
    simulate(nengo.Simulator, network, 50)
    np.testing.assert_allclose(log[:50], log[50:], atol=1e-5)


def test_a_watcher_that_feeds_another_node_is_called_in_time():
    class Robot:
        position = 0

        def move(self, _, x):
            self.position = x[0]

    def assign(_, x):
        nonlocal position
        position = x[0]

    robot, position, memory = Robot(), 0, np.zeros(2)
    view = memory[:1]
    for stimulus, watcher in [
        (lambda t: 1 - robot.position * (t > 0.0015), robot.move),
        (lambda t: 1 - position * (t > 0.0015), assign),
        (lambda t: 1 - memory[0] * (t > 0.0015), lambda _, x: np.copyto(view, x)),
    ]:
        network = make_watched(stimulus, watcher)
        assert count_submissions(network) == 50
        ours, theirs = (
            simulate(k, network, 100) for k in (modelc.nengo.Simulator, nengo.Simulator)
        )
        # Nengo may call the two nodes in either order.
        assert relative_rms(*(each.data[network.probes[0]] for each in (ours, theirs))) < 0.05


def test_a_failing_watcher_leaves_the_data_before_it():
    network = make_watched(np.sin, lambda t, _: 1 / (t < 0.0105) and None)
    with modelc.nengo.Simulator(network) as simulator:
        with pytest.raises(ZeroDivisionError):
            simulator.run_steps(50)
        assert len(simulator.data[network.probes[0]]) == len(simulator.trange()) == 10
        with pytest.raises(SimulationError, match="needs a reset"):
            simulator.step()


def test_a_node_reads_the_simulator():
    def stimulus(t):
        data = simulator.data[probe]
        assert len(data) == simulator.n_steps == round(t / simulator.dt) - 1
        return float(len(data) == 0 or data[-1, 0] < 0.5)

    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(stimulus, size_out=1), synapse=0.02)
    results = []
    for kind in (modelc.nengo.Simulator, nengo.Simulator):
        with kind(network) as simulator:
            simulator.run_steps(100)
        results.append(simulator.data[probe])
    np.testing.assert_allclose(*results, atol=1e-6)


def test_rare_samples_are_not_recorded_in_each_step():
    with nengo.Network(seed=1) as network:
        network.config[nengo.Ensemble].neuron_type = nengo.LIFRate()
        pre, post = nengo.Ensemble(1200, 1), nengo.Ensemble(20, 1)
        nengo.Connection(wave(), pre)
        weights = np.full((20, 1200), 1e-6)
        for rule, period in [(nengo.BCM(), 0.0255), (None, 0.02)]:
            link = nengo.Connection(
                pre.neurons, post.neurons, transform=weights, learning_rule_type=rule
            )
            nengo.Probe(link, "weights", sample_every=period)
        nengo.Probe(pre.neurons, "input", sample_every=0.04)
        nengo.Probe(post)
    check(network)
    assert simulate(modelc.nengo.Simulator, network)._program.record.width == 1


def test_steps_before_a_failing_node_count():
    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(lambda t: np.nan if t > 0.0105 else t))
    with modelc.nengo.Simulator(network) as simulator, pytest.raises(SimulationError):
        simulator.run(1)
    np.testing.assert_allclose(simulator.data[probe][:, 0], np.arange(1, 11) / 1000, rtol=1e-6)


def make_channel():
    with nengo.Network(seed=4) as network:
        source, cells = (
            nengo.Node(nengo.processes.Piecewise({0: 0.5, 0.03: -0.5})),
            nengo.Ensemble(40, 1),
        )
        nengo.Connection(source, cells)
        return network, source, cells, nengo.Probe(cells, synapse=0.01)


def test_signals_are_read_and_written():
    network, _, cells, _ = make_channel()
    results = []
    for kind in (modelc.nengo.Simulator, nengo.Simulator):
        with kind(network) as simulator:
            simulator.run_steps(20)
            voltage = simulator.model.sig[cells.neurons]["voltage"]
            simulator.signals[voltage] = simulator.signals[voltage] / 2
            with pickle.loads(pickle.dumps(simulator)) as copy:
                copy.run_steps(30)
            results.append(copy.data[copy.model.probes[0]])
    assert relative_rms(*results) < 1e-4
    with modelc.nengo.Simulator(network) as simulator:
        simulator.step()
        with pytest.raises(SimulationError, match="Probe it, or pass optimize=False"):
            simulator.signals[simulator.model.sig[cells.neurons]["in"]]


def test_saved_bundle(tmp_path):
    network, source, _, probe = make_channel()
    with modelc.nengo.Simulator(network) as simulator:
        simulator.run_steps(40)
        columns = simulator.save_bundle(tmp_path / "channel.mcb")
        simulator.run_steps(50)
    assert columns == {source: slice(0, 1), probe: slice(0, 1)}
    session = modelc.Session(modelc.load(tmp_path / "channel.mcb"))
    parts = [session.run({"inputs": [[-0.5]] * steps})["probes"] for steps in (20, 30)]
    assert relative_rms(np.concatenate(parts), simulator.data[probe][40:]) < 1e-4


def test_unknown_device():
    with pytest.raises(modelc.Error, match="no-such-gpu"):
        modelc.nengo.Simulator(make_channel()[0], device="no-such-gpu")
