"""BindsNET's own benchmark, networks that learn, and a closed loop."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch
from bindsnet.learning import MSTDP, PostPre
from bindsnet.models import DiehlAndCook2015
from bindsnet.network import Network, nodes, topology
from bindsnet.network.monitors import Monitor

import modelc.bindsnet

from .timing import least_seconds, print_header, print_row

SIZES = (250, 500, 1000, 2000, 4000, 10_000)


def draw_spikes(steps: int, *shape: int, most: float = 0.1) -> torch.Tensor:
    """Each cell has its own rate, up to `most` spikes in a step."""
    return (torch.rand(steps, 1, *shape) < most * torch.rand(shape)).byte()


def make_benchmark(cells: int) -> tuple[Any, torch.Tensor]:
    network = Network()
    network.add_layer(nodes.Input(cells), "X")
    network.add_layer(nodes.LIFNodes(cells), "Y")
    network.add_connection(topology.Connection(network.X, network.Y), "X", "Y")
    return network, draw_spikes(1000, cells)


def make_diehl_and_cook(cells: int = 400) -> tuple[Any, torch.Tensor]:
    network = DiehlAndCook2015(
        784, n_neurons=cells, norm=78.4, inh=120, inpt_shape=(1, 28, 28), device="cpu"
    )
    network.layers["Ae"].one_spike = False
    return network, draw_spikes(250, 1, 28, 28, most=0.05)


def make_convolutional() -> tuple[Any, torch.Tensor]:
    network = Network()
    network.add_layer(nodes.Input(shape=(1, 28, 28), traces=True), "X")
    network.add_layer(nodes.AdaptiveLIFNodes(shape=(25, 13, 13), traces=True), "Y")
    options = {"update_rule": PostPre, "nu": (1e-4, 1e-3), "norm": 8.0, "wmin": 0, "wmax": 1}
    filters = topology.Conv2dConnection(network.X, network.Y, 4, 2, **options)
    network.add_connection(filters, "X", "Y")
    return network, draw_spikes(250, 1, 28, 28, most=0.2)


def make_conv_mnist() -> tuple[Any, torch.Tensor]:
    """The sizes of BindsNET's example, in which the filters at one place inhibit each other."""
    network = Network()
    network.add_layer(nodes.Input(shape=(1, 28, 28), traces=True), "X")
    network.add_layer(nodes.DiehlAndCookNodes(shape=(25, 4, 4), traces=True, one_spike=False), "Y")
    options = {"update_rule": PostPre, "nu": (1e-4, 1e-2), "norm": 102.4, "wmax": 1.0}
    network.add_connection(
        topology.Conv2dConnection(network.X, network.Y, 16, 4, **options), "X", "Y"
    )
    inhibition = torch.kron(100 * (torch.eye(25) - 1), torch.eye(16))
    network.add_connection(topology.Connection(network.Y, network.Y, w=inhibition), "Y", "Y")
    return network, draw_spikes(50, 1, 28, 28, most=0.05)


def make_rewarded() -> tuple[Any, torch.Tensor]:
    network = Network()
    network.add_layer(nodes.Input(40, traces=True), "X")
    network.add_layer(nodes.LIFNodes(12, traces=True), "Y")
    network.add_connection(
        topology.Connection(network.X, network.Y, update_rule=MSTDP, nu=1e-3), "X", "Y"
    )
    return network, draw_spikes(250, 40, most=0.5)


def get_weights(network: Any) -> torch.Tensor:
    first = next(iter(network.connections.values()))
    return first.pipeline[0].value if hasattr(first, "pipeline") else first.w


def _compare(
    label: str, make: Callable[[], tuple[Any, torch.Tensor]], rounds: int, time: int | None = None
) -> bool:
    """`time` is that of each call of `run`."""
    torch.manual_seed(0)
    theirs, spikes = make()
    theirs.add_monitor(Monitor(list(theirs.layers.values())[1], ["s"]), "spikes")
    ours = modelc.bindsnet.compile(copy.deepcopy(theirs))

    def count(network: Any) -> int:
        network.reset_state_variables()
        for part in spikes.clone().split(time or len(spikes)):
            network.run({"X": part}, time=len(part), reward=1.0)
        return int(network.monitors["spikes"].get("s").count_nonzero())

    counts = [count(ours), count(theirs)]
    gap = float((get_weights(ours) - get_weights(theirs)).abs().max())
    times = least_seconds(rounds, lambda: count(ours), lambda: count(theirs))
    cells = *(f"{seconds * 1e3:,.1f}" for seconds in times), f"{times[1] / times[0]:.1f}x"
    print_row(label, len(spikes), *cells, *(f"{n:,}" for n in counts), f"{gap:.0e}" if gap else 0)
    return abs(counts[0] - counts[1]) <= 0.01 * counts[1] and gap <= 1e-4


def report(rounds: int) -> bool:
    print_header(
        f"BindsNET on PyTorch {torch.__version__}: a run after the first.",
        *("Network", "Steps", "modelc, ms", "BindsNET, ms", "Lead"),
        *("modelc's spikes", "BindsNET's spikes", "Weights differ by"),
    )
    results = [
        _compare(f"{n:,} cells", functools.partial(make_benchmark, n), rounds) for n in SIZES
    ]
    results.append(_compare("eth_mnist", functools.partial(make_diehl_and_cook, 100), rounds))
    results.append(_compare("conv_mnist", make_conv_mnist, rounds))
    results.append(_compare("MSTDP, a run for each step", make_rewarded, rounds, time=1))
    results.append(_compare("Diehl and Cook", make_diehl_and_cook, rounds))
    results.append(_compare("Convolutional", make_convolutional, rounds))
    return all(results)
