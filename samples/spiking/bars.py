"""A BindsNET network of Diehl and Cook that learns, without labels, to tell bars apart.

    python samples/spiking/bars.py

It plots each cell's weights to bars.png.
"""

import matplotlib.pyplot as plt
import torch
from bindsnet.models import DiehlAndCook2015

import modelc.bindsnet

SIDE, CELLS, STEPS = 8, 16, 50


def main() -> None:
    torch.manual_seed(0)
    lines = torch.eye(SIDE).repeat_interleave(SIDE, dim=1).view(SIDE, SIDE, SIDE)
    bars = torch.cat([lines, lines.transpose(1, 2)]).flatten(1)
    network = DiehlAndCook2015(
        SIDE**2, n_neurons=CELLS, inh=120, nu=(1e-3, 5e-2), norm=SIDE, theta_plus=0.5, device="cpu"
    )
    network = modelc.bindsnet.compile(network)  # The one changed line.

    for bar in bars[torch.randint(len(bars), (200,))]:
        network.run({"X": torch.rand(STEPS, 1, SIDE**2) < 0.5 * bar}, time=STEPS)
        network.reset_state_variables()

    weights = network.connections["X", "Ae"].pipeline[0].value.T
    # A cell has learnt the bar that holds most of its weight.
    shares, favourites = (weights @ bars.T / SIDE).max(dim=1)
    print(f"the cells have learnt {len(favourites[shares > 0.5].unique())} of the {len(bars)} bars")
    for axes, cell in zip(plt.subplots(4, CELLS // 4)[1].flat, weights):
        axes.imshow(cell.view(SIDE, SIDE), cmap="gray_r")
        axes.set(xticks=[], yticks=[])
    plt.savefig("bars.png")


if __name__ == "__main__":
    main()
