"""Each network runs in BindsNET and in modelc, which must leave the same state behind."""

import copy
from unittest import mock

import pytest
import torch
from bindsnet import models
from bindsnet.conversion import ann_to_snn
from bindsnet.learning import (
    MSTDP,
    MSTDPET,
    DiehlAndCook,
    Hebbian,
    MCC_learning,
    PostPre,
    Rmax,
    WeightDependentPostPre,
)
from bindsnet.network import Network, nodes, topology, topology_features
from bindsnet.network.monitors import Monitor, NetworkMonitor

import modelc
import modelc.bindsnet
from bench.workloads import bindsnet as benchmark

RULES = [PostPre, WeightDependentPostPre, Hebbian, MSTDP, MSTDPET]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def spikes(*shape, steps=30, batch=1, rate=0.3):
    return (torch.rand(steps, batch, *shape) < rate).byte()


def connect(source, target, kind=topology.Connection, *arguments, batch=1, **options):
    network = Network(batch_size=batch)
    network.add_layer(source, "X")
    network.add_layer(target, "Y")
    network.add_connection(kind(source, target, *arguments, **options), "X", "Y")
    network.add_monitor(Monitor(target, ["s", "v"]), "Y")
    return network


def list_tensors(network):
    parts = {**network.layers, **network.connections}
    for key, connection in network.connections.items():
        parts[key, "rule"] = getattr(connection, "update_rule", connection)
        for feature in getattr(connection, "pipeline", ()):
            parts[key, feature.name] = feature
            parts[key, feature.name, "rule"] = feature.learning_rule
    found = {}
    for key, part in parts.items():
        members = {
            **vars(part),
            **getattr(part, "_buffers", {}),
            **getattr(part, "_parameters", {}),
        }
        found.update({(key, n): x for n, x in members.items() if torch.is_tensor(x)})
    for key, monitor in network.monitors.items():
        if isinstance(monitor, Monitor):
            found.update({("monitor", key, n): monitor.get(n) for n in monitor.state_vars})
        else:
            found.update({(key, p, n): x for p, r in monitor.get().items() for n, x in r.items()})
    # Scratch space of BindsNET's.
    scratch = ("s_unfold", "_decay_", "_a_plus_default", "_a_minus_default")
    return {key: x.to_dense() for key, x in found.items() if not key[-1].startswith(scratch)}


def assert_same_state(actual, reference):
    """Gives the reference's tensors, since a monitor can be read only once."""
    expected = list_tensors(reference)
    torch.testing.assert_close(list_tensors(actual), expected, rtol=1e-4, atol=1e-4)
    return expected


def check(network, inputs, runs=2, **options):
    ours = modelc.bindsnet.compile(copy.deepcopy(network))
    for _ in range(runs):
        for each in (network, ours):
            each.run(copy.deepcopy(inputs), time=len(inputs["X"]) * network.dt, **options)
        expected = assert_same_state(ours.network, network)
        assert all(x.any() for key, x in expected.items() if key[::2] == ("monitor", "s"))
    assert ours.compilations == 1
    return ours


def check_step_by_step(network, inputs):
    """For cells that magnify a last bit a thousand times during a spike, as Izhikevich's do.

    Over a run, BindsNET then differs from itself by more than the tolerance between CPUs that add
    in another order. So both take each step from one state, and a run must equal its single steps.
    """
    stepped, whole = (modelc.bindsnet.compile(copy.deepcopy(network)) for _ in range(2))
    voltages = []
    for step in inputs["X"].split(1):
        reference = copy.deepcopy(stepped.network)
        for each in (reference, stepped):
            each.run({"X": step.clone()}, time=1)
        assert_same_state(stepped.network, reference)
        voltages.append(stepped.Y.v.clone())
    whole.run(inputs, time=len(voltages))
    assert torch.equal(whole.monitors["Y"].get("v"), torch.stack(voltages))
    assert whole.monitors["Y"].get("s").any(0).all()


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (nodes.McCullochPitts, {"thresh": 5.0}),
        (nodes.IFNodes, {"lbound": -64.0, "traces_additive": True}),
        (nodes.LIFNodes, {"thresh": torch.linspace(-60, -50, 12).tolist(), "sum_input": True}),
        (nodes.BoostedLIFNodes, {"sum_input": True}),
        (nodes.CurrentLIFNodes, {"refrac": 2}),
        (nodes.AdaptiveLIFNodes, {"theta_plus": 0.5}),
        (nodes.DiehlAndCookNodes, {"one_spike": False}),
        (nodes.IzhikevichNodes, {"excitatory": 0.7}),
        (nodes.CSRMNodes, {"thresh": 10.0, "tau": 2.0}),
    ],
)
@pytest.mark.sampled(8)
def test_node_types(kind, options, batch):
    network = connect(nodes.Input(40), kind(12, traces=True, **options), batch=batch)
    compare = check_step_by_step if kind is nodes.IzhikevichNodes else check
    compare(network, {"X": spikes(40, batch=batch, rate=0.5)})


def test_one_spike_is_a_fair_choice():
    network = connect(
        nodes.Input(4), nodes.DiehlAndCookNodes(8, refrac=0), w=torch.full((4, 8), 99.0)
    )
    modelc.bindsnet.compile(network).run({"X": torch.ones(2001, 2, 4)}, time=2001)
    fired = network.monitors["Y"].get("s")[1:]
    assert (fired.sum(2) == 1).all()
    assert 400 < fired.sum((0, 1)).min() <= fired.sum((0, 1)).max() < 600


def test_srm0_fires_at_bindsnets_rate():
    network = connect(nodes.Input(20), nodes.SRM0Nodes(200))
    ours, inputs = modelc.bindsnet.compile(copy.deepcopy(network)), spikes(20, steps=300)
    for each in (network, ours):
        each.run({"X": inputs.clone()}, time=300)
    counts = [int(each.monitors["Y"].get("s").sum()) for each in (network, ours)]
    assert counts[1] == pytest.approx(counts[0], rel=0.03)


SHAPES = {
    "dense": (topology.Connection, (150,), (120,), (), {"b": torch.rand(120), "norm": 40.0}),
    "conv1d": (topology.Conv1dConnection, (2, 12), (3, 6), (4, 2, 1), {}),
    "conv2d": (topology.Conv2dConnection, (2, 7, 7), (3, 4, 4), (3, 2, 1), {"norm": 5.0}),
    "conv3d": (topology.Conv3dConnection, (2, 5, 5, 5), (3, 3, 3, 3), (3, 2, 1), {}),
    "local3d": (topology.LocalConnection3D, (2, 4, 4, 4), (2, 3, 3, 3), (2, 1, 2), {}),
    "local1d": (topology.LocalConnection1D, (2, 12), (3, 5), (4, 2, 3), {}),
    "local2d": (topology.LocalConnection2D, (2, 7, 7), (2, 3, 3), (3, 2, 2), {}),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("shape", "batch"), [*((s, 2) for s in SHAPES), ("dense", 1)])
@pytest.mark.sampled(10)
def test_learning(shape, batch, rule):
    kind, source, target, arguments, options = SHAPES[shape]
    layers = nodes.Input(shape=source, traces=True), nodes.LIFNodes(shape=target, traces=True)
    learning = {"update_rule": rule, "nu": (1e-3, 3e-3), "wmin": 0.1, "wmax": 0.9}
    network = connect(
        *layers, kind, *arguments, batch=batch, weight_decay=1e-4, **learning, **options
    )
    before = network.X_to_Y.w.clone()
    reward = 20.0 if rule is MSTDPET else 0.5
    ours = check(network, {"X": spikes(*source, batch=batch)}, reward=reward, a_minus=-0.7)
    assert not torch.allclose(ours.X_to_Y.w, before, atol=1e-2)


@pytest.mark.parametrize(
    ("kind", "source", "target", "arguments", "options"),
    [
        (topology.Conv3dConnection, (2, 4, 4, 4), (2, 3, 3, 3), (2,), {}),
        (topology.LocalConnection3D, (2, 4, 4, 4), (2, 3, 3, 3), (2, 1, 2), {}),
        (topology.MaxPool1dConnection, (2, 9), (2, 4), (3, 2), {"decay": 0.5}),
        (topology.MaxPool2dConnection, (2, 6, 6), (2, 3, 3), (3, 2, 1), {"decay": 0.5}),
        (topology.MaxPoo3dConnection, (2, 4, 4, 4), (2, 2, 2, 2), (2, 2), {"decay": 0.5}),
    ],
)
def test_other_connections(kind, source, target, arguments, options):
    layers = nodes.Input(shape=source), nodes.IFNodes(shape=target, thresh=-62.0)
    check(connect(*layers, kind, *arguments, batch=2, **options), {"X": spikes(*source, batch=2)})


def test_sparse_connection():
    weights, inputs = torch.rand(9, 5) * (torch.rand(9, 5) < 0.5), spikes(9)
    dense, sparse = (
        connect(nodes.Input(9), nodes.IFNodes(5), kind, w=weights)
        for kind in (topology.Connection, topology.SparseConnection)
    )
    modelc.bindsnet.compile(sparse).run({"X": inputs}, time=30)
    dense.run({"X": inputs}, time=30)
    torch.testing.assert_close(sparse.monitors["Y"].get("v"), dense.monitors["Y"].get("v"))


def test_sparse_weights_decay():
    weights = torch.rand(40, 12) * (torch.rand(40, 12) < 0.5)
    options, inputs = {"w": weights, "weight_decay": 1e-2}, spikes(40)
    ours, theirs = (
        connect(nodes.Input(40), nodes.LIFNodes(12), topology.SparseConnection, **options)
        for _ in range(2)
    )
    for each in (modelc.bindsnet.compile(ours), theirs):
        each.run({"X": inputs.clone()}, time=30)
    assert ours.X_to_Y.w.is_sparse
    assert_same_state(ours, theirs)


def test_diehl_and_cook_on_a_connection():
    layers = nodes.Input(40, traces=True), nodes.LIFNodes(9, traces=True)
    options = {"update_rule": DiehlAndCook, "nu": 0.05, "wmin": 0, "wmax": 1, "x_tar": 0.4, "mu": 2}
    check(connect(*layers, **options), {"X": spikes(40)})


def test_rmax(monkeypatch):
    # With numbers that are not random, both draw the same.
    monkeypatch.setattr(torch, "rand_like", lambda x: torch.full_like(x, 0.3))
    layers = nodes.Input(40, traces=True, traces_additive=True), nodes.SRM0Nodes(9)
    network, inputs = connect(*layers, update_rule=Rmax, nu=1e-3), spikes(40)
    monkeypatch.setattr(torch, "rand", lambda shape: torch.full(shape, 0.3))
    before = network.X_to_Y.w.clone()
    assert not torch.allclose(check(network, {"X": inputs}, reward=0.7).X_to_Y.w, before, atol=1e-2)


def test_ann_to_snn():
    nn = torch.nn
    ann = nn.Sequential(
        *(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(36, 10), nn.ReLU(), nn.Linear(10, 4)),
    )
    theirs = ann_to_snn(ann, input_shape=(1, 8, 8))
    for name, layer in theirs.layers.items():
        theirs.add_monitor(Monitor(layer, ["s"]), name)
    ours, inputs = modelc.bindsnet.compile(copy.deepcopy(theirs)), 3 * torch.rand(60, 1, 1, 8, 8)
    for each in (theirs, ours):
        each.run({"Input": inputs.clone()}, time=60)
    expected = assert_same_state(ours.network, theirs)
    assert all(x.any() for key, x in expected.items() if key[::2] == ("monitor", "s"))


def test_probability_draws_each_synapse_in_each_step():
    chances = torch.tensor([0, 0.1, 0.5, 1]).repeat(50, 1)
    pipeline = [topology_features.Probability("p", chances)]
    layers = nodes.Input(50), nodes.McCullochPitts(4)
    network = connect(*layers, topology.MulticompartmentConnection, "cpu", pipeline)
    ours, runs = modelc.bindsnet.compile(network), []
    for number in (0, 1, 0):
        torch.manual_seed(number)
        ours.run({"X": torch.ones(2001, 1, 50)}, time=2001)
        runs.append(network.monitors["Y"].get("v")[1:, 0])
    torch.testing.assert_close(runs[0].mean(0), 50 * chances[0], rtol=0.03, atol=0)
    torch.testing.assert_close(runs[0].var(0), 50 * (chances * (1 - chances))[0], rtol=0.1, atol=0)
    assert [torch.equal(runs[0], other) for other in runs[1:]] == [False, True]


@pytest.mark.parametrize(
    ("rule", "reduction", "batch"),
    [
        *((rule, None, 1) for rule in ("Hebbian", "DiehlAndCook", "MSTDP", "MSTDPET")),
        *(("MSTDP", reduction, 3) for reduction in (torch.sum, torch.mean)),
    ],
)
def test_multicompartment(rule, reduction, batch):
    learning = {"learning_rule": getattr(MCC_learning, rule), "reduction": reduction}
    pipeline = [
        topology_features.Bias("b", torch.rand(20, 9) / 9),
        topology_features.Weight("w", torch.rand(20, 9), range=[0, 1], nu=(0.01, 0.02), **learning),
        topology_features.Mask("m", torch.rand(20, 9) < 0.8),
    ]
    layers = nodes.Input(20, traces=True), nodes.LIFNodes(9, traces=True)
    network = connect(*layers, topology.MulticompartmentConnection, "cpu", pipeline, batch=batch)
    check(network, {"X": spikes(20, batch=batch)}, reward=0.8)


@pytest.mark.parametrize(
    "make",
    [
        lambda: models.TwoLayerNetwork(64, 20, norm=30),
        lambda: models.DiehlAndCook2015(64, n_neurons=20, norm=30, device="cpu"),
        lambda: models.DiehlAndCook2015v2(64, 20, norm=30),
        lambda: models.IncreasingInhibitionNetwork(64, 16, norm=30),
        lambda: models.LocallyConnectedNetwork(64, [8, 8], 4, 2, 3, norm=0.9),
    ],
)
def test_stock_models(make):
    network = make()
    output = list(network.layers.values())[1]
    output.one_spike = False
    network.add_monitor(Monitor(output, ["s"], time=40), "output")
    check(network, {"X": spikes(64)})


@pytest.mark.parametrize("make", [benchmark.make_diehl_and_cook, benchmark.make_convolutional])
def test_benchmark_networks_learn_the_same_weights(make):
    network, inputs = make()
    before = benchmark.get_weights(network).clone()
    ours = check(network, {"X": inputs}, runs=1)
    assert not torch.allclose(benchmark.get_weights(ours), before, atol=1e-2)


def test_benchmark_counts_the_same_spikes_and_never_recompiles():
    network, inputs = benchmark.make_benchmark(250)
    network.add_monitor(Monitor(network.Y, ["s"]), "Y")
    ours = modelc.bindsnet.compile(copy.deepcopy(network))
    for time in (1000, 1, 333, 2500):
        for each in (network, ours):
            each.X_to_Y.w *= 0.9
            each.run({"X": inputs.repeat(3, 1, 1)}, time=time)
        counts = [int(each.monitors["Y"].get("s").sum()) for each in (network, ours)]
        assert counts[1] == pytest.approx(counts[0], rel=0.01)
    assert ours.compilations == 1


@pytest.mark.parametrize(
    "options",
    [
        {"one_step": True},
        {
            "clamp": {"Y": torch.tensor([1, 4])},
            "unclamp": {"Y": torch.arange(30 * 9).view(30, 9) % 4 == 0},
        },
        {"injects_v": {"Y": torch.linspace(0, 2, 9)}},
        {"injects_v": {"Y": torch.linspace(0, 2, 30 * 9).view(30, 9)}},
        {"masks": {("X", "Y"): torch.arange(180).view(20, 9) % 3 == 0}},
    ],
)
def test_keywords_of_run(options):
    network = connect(nodes.Input(20), nodes.LIFNodes(9))
    network.add_monitor(NetworkMonitor(network), "all")
    check(network, {"X": spikes(20)[:, 0].float(), "Y": torch.rand(30, 1, 9)}, **options)


def test_changes_to_the_network_are_followed():
    layers = nodes.Input(20, traces=True), nodes.AdaptiveLIFNodes(9, traces=True)
    network = connect(*layers, update_rule=PostPre, nu=0.01, reduction=torch.sum)
    ours = modelc.bindsnet.compile(copy.deepcopy(network))
    changes = [
        lambda each: each.X_to_Y.update_rule.nu.mul_(2),
        lambda each: each.reset_state_variables(),
        lambda each: each.train(False),
        lambda each: each.Y.thresh.fill_(-60),
    ]
    for change, batch in zip(changes, (1, 1, 4, 4)):
        inputs = spikes(20, batch=batch)
        for each in (network, ours):
            change(each)
            each.run({"X": inputs.clone()}, time=30)
        torch.testing.assert_close(list_tensors(ours.network), list_tensors(network))


def test_a_closed_loop_keeps_its_trace(monkeypatch):
    network = connect(nodes.Input(40), nodes.LIFNodes(9), update_rule=MSTDP, nu=0.01)
    ours = modelc.bindsnet.compile(copy.deepcopy(network))
    trace = mock.Mock(wraps=modelc.bindsnet._network.trace_step)
    monkeypatch.setattr(modelc.bindsnet._network, "trace_step", trace)

    def run(step):
        inputs, forced = spikes(40, steps=1), torch.rand(9) < 0.1
        for each in (network, ours):
            each.Y.thresh.fill_(-60 + step / 10)
            each.Y.v[0, step % 9] += 1
            each.X_to_Y.w.data[step] *= 0.5
            each.run({"X": inputs.clone()}, time=1, reward=step / 30, clamp={"Y": forced})
        assert_same_state(ours.network, network)

    for step in range(30):
        run(step)
    # The first run adds the rule's attributes.
    assert (trace.call_count, ours.compilations) == (2, 1)
    for change in (
        lambda each: each.Y.rest.fill_(-61),
        lambda each: setattr(each.Y, "lbound", -62.0),
        lambda each: each.X_to_Y.update_rule.nu.zero_(),
        lambda each: each.add_monitor(Monitor(each.Y, ["refrac_count"]), "more"),
    ):
        for each in (network, ours):
            change(each)
        run(0)


def test_methods_keep_the_network_compiled():
    ours = modelc.bindsnet.compile(connect(nodes.Input(2), nodes.LIFNodes(2)))
    assert all(x is ours for x in (ours.to("cpu"), ours.cpu(), ours.train(), ours.eval()))
    assert not ours.network.learning
    clone = ours.clone()
    assert isinstance(clone, modelc.bindsnet.CompiledNetwork)
    assert clone.network is not ours.network


def test_saved_bundle_goes_on_from_the_state(tmp_path):
    layers = nodes.Input(20, traces=True), nodes.LIFNodes(9, traces=True)
    network, inputs = connect(*layers, update_rule=PostPre, nu=0.01), spikes(20)
    check(network, {"X": inputs}, runs=1).save_bundle(tmp_path / "network.mcb")
    session = modelc.Session(modelc.load(tmp_path / "network.mcb"))
    parts = [session.run({"X": part.numpy()})["Y.v.record"] for part in inputs.split(20)]
    network.run({"X": inputs.clone()}, time=30)
    torch.testing.assert_close(
        torch.cat([*map(torch.tensor, parts)]), network.monitors["Y"].get("v")
    )


def test_refusals_name_the_class():
    class MyCells(nodes.LIFNodes):
        pass

    class MyRule(MSTDPET):
        pass

    with pytest.raises(modelc.CompileError, match="layer 'Y': MyCells is not supported"):
        modelc.bindsnet.compile(connect(nodes.Input(2), MyCells(2)))
    with pytest.raises(modelc.CompileError, match="'X' to 'Y': MyRule is not supported"):
        modelc.bindsnet.compile(
            connect(nodes.Input(2), nodes.LIFNodes(2), update_rule=MyRule, nu=1)
        )
    ours = modelc.bindsnet.compile(connect(nodes.Input(2), nodes.LIFNodes(2)))
    with pytest.raises(modelc.Error, match="'X' has 30 steps, but the run takes 31"):
        ours.run({"X": spikes(2)}, time=31)
    with pytest.raises(modelc.Error, match=r"shape \(1, 3\), but the layer has \(1, 2\)"):
        ours.run({"X": spikes(3)}, time=30)
