"""Recommends films with a small network in DSSTNE's format.

    python samples/recommend/recommend.py [FOLDER]

It makes up viewers who each like one genre, fits a linear autoencoder to them, writes DSSTNE's
files into FOLDER, and runs `python -m modelc.dsstne predict` on them.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray

GENRES = ("comedy", "drama", "horror", "western")
FILMS = [f"{genre}{number}" for genre in GENRES for number in range(32)]
INPUT, HIDDEN, OUTPUT, LINEAR = 0, 1, 2, 3


def write_network(path: Path, basis: NDArray[Any]) -> None:
    layers = [
        ("Films", INPUT, len(FILMS)),
        ("Taste", HIDDEN, len(basis)),
        ("Liking", OUTPUT, len(FILMS)),
    ]
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"layers": 3, "weights": 2})
        for i, (name, kind, width) in enumerate(layers):
            facts = {"name": name, "kind": kind, "Nx": width, "activation": LINEAR}
            file.setncatts({f"layer{i}_{key}": value for key, value in facts.items()})
        for i, weights in enumerate([basis.T, basis]):
            file.setncatts(
                {f"weight{i}_inputLayer": layers[i][0], f"weight{i}_outputLayer": layers[i + 1][0]}
            )
            for part, values in (("weights", weights.ravel()), ("bias", 0 * weights[0])):
                file.createDimension(f"weight{i}_{part}Dim", len(values))
                file.createVariable(f"weight{i}_{part}", "f4", f"weight{i}_{part}Dim")[:] = values


def main(folder: Path) -> None:
    tastes = np.arange(400) % len(GENRES)
    is_liked = tastes[:, None] == np.arange(len(FILMS)) // 32
    seen = np.random.default_rng(0).random(is_liked.shape) < np.where(is_liked, 0.3, 0.01)
    folder.mkdir(exist_ok=True)
    write_network(folder / "films.nc", np.linalg.svd(seen.astype(float))[2][: len(GENRES)])
    (folder / "films.index").write_text("".join(f"{film}\t{i}\n" for i, film in enumerate(FILMS)))
    lines = (
        f"{GENRES[t]}-fan\t{':'.join(np.array(FILMS)[row])}\n" for t, row in zip(tastes[:4], seen)
    )
    (folder / "viewers.txt").write_text("".join(lines))
    flags = (
        "-n films.nc -i films.index -o films.index -r viewers.txt -f viewers.txt -s best.txt -k 3"
    )
    subprocess.run(
        [sys.executable, "-m", "modelc.dsstne", "predict", *flags.split()], cwd=folder, check=True
    )
    print((folder / "best.txt").read_text(), end="")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "films"))
