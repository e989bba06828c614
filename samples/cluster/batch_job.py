"""Spreads a batch job over the GPUs of a Dask cluster.

    python samples/cluster/batch_job.py [SCHEDULER_ADDRESS]

Start one worker for each GPU, with modelc installed. Without an address, two start on this machine.
The bundle is compiled once, and travels to the workers as a pickle.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from dask.distributed import Client, get_worker
from numpy.typing import NDArray

import modelc

MODEL = Path(__file__).parents[1] / "digits" / "digits.onnx"
BATCH = 64


def open_session(bundle: modelc.Bundle, places: dict[str, int], dask_worker: Any) -> str:
    """The workers of one machine take its GPUs in turn."""
    listing = subprocess.check_output([sys.executable, "-m", "modelc", "devices", "--json"])
    devices = json.loads(listing)["devices"]
    gpus = [each for each in devices if "GPU" in each["kind"]] or [
        d for d in devices if d["default"]
    ]
    index = gpus[places[dask_worker.address] % len(gpus)]["index"]
    dask_worker.session = modelc.Session(bundle, device=index)
    return f"process {os.getpid()} has device {index}, {dask_worker.session.device}"


def classify(pictures: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    worker = get_worker()
    [scores] = worker.session.run({"pictures": pictures}).values()
    return worker.address, scores.argmax(axis=1)


def main(address: str | None = None) -> None:
    # Each worker runs the first program that its device can.
    bundle = modelc.compile(MODEL, target=["nvidia", "portable"], dims={"batch": (1, BATCH)})
    batches = np.random.default_rng(0).random((32, BATCH, 1, 16, 16), np.float32)
    local = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(address, **({} if address else local)) as client:
        hosts = {
            name: worker["host"] for name, worker in client.scheduler_info(-1)["workers"].items()
        }
        places = {name: [*hosts.values()][:at].count(hosts[name]) for at, name in enumerate(hosts)}
        print(*client.run(open_session, bundle, places).values(), sep="\n")
        workers, digits = zip(*client.gather(client.map(classify, client.scatter(list(batches)))))
    print(f"{len(set(workers))} workers classified {len(batches) * BATCH} pictures")
    print(f"digits: {np.bincount(np.concatenate(digits), minlength=10).tolist()}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
