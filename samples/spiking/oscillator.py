"""A Nengo network of spiking neurons that oscillates after one kick.

    python samples/spiking/oscillator.py

It plots the result to oscillator.png, and saves oscillator.mcb, which steps.c runs.
"""

import matplotlib.pyplot as plt
import nengo
import numpy as np

import modelc.nengo

HERTZ, TAU = 2.0, 0.1


def main() -> None:
    turn = 2 * np.pi * HERTZ * TAU
    with nengo.Network(seed=1) as network:
        cells = nengo.Ensemble(1000, dimensions=2)
        kick = nengo.Node(lambda t: [float(t < 0.1), 0])
        nengo.Connection(kick, cells, synapse=TAU)
        nengo.Connection(cells, cells, transform=[[1.05, -turn], [turn, 1.05]], synapse=TAU)
        probe = nengo.Probe(cells, synapse=0.02)

    with modelc.nengo.Simulator(network) as simulator:  # The one changed line.
        simulator.run(3.0)
        simulator.save_bundle("oscillator.mcb")

    spectrum = np.abs(np.fft.rfft(simulator.data[probe][-2000:, 0]))
    print(f"it oscillates at {spectrum.argmax() / 2} Hz")
    plt.plot(simulator.trange(), simulator.data[probe])
    plt.xlabel("seconds")
    plt.savefig("oscillator.png")


if __name__ == "__main__":
    main()
