"""Usage: python -m bench.cuda [--tune SECONDS] [--profile] FOLDER [MODEL...]

Times modelc beside PyTorch on an NVIDIA GPU. It needs PyTorch for CUDA and an installed modelc, and
no download: the models have the benchmark's architectures and seeded weights. Both engines upload
the inputs and download the output in every run. FOLDER keeps the exported files.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Callable

import numpy as np
import torch

import modelc

from .catalog import MODELS, ONNX_MODELS
from .engines.base import Array, relative_error
from .export import export_onnx
from .networks import create

_ROUNDS, _SECONDS_A_TURN = 3, 0.15
_PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16}
Runner = Callable[[], Array]


def _modelc(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "modelc", *arguments], check=True)


def _export(name: str, folder: Path) -> None:
    torch.set_num_threads(2)
    if not (path := folder / f"{name}.onnx").exists():
        export_onnx(*create(name, pretrained=False), path)


def _torch_runners(module: Any, inputs: dict[str, Any], dtype: Any) -> dict[str, Runner]:
    """Eager, and replayed from a CUDA graph, which takes Python out of the time."""
    module = module.to("cuda", dtype)
    held = [x.to("cuda", dtype if x.is_floating_point() else x.dtype) for x in inputs.values()]

    def run(compute: Callable[[], Any]) -> Array:
        for there, here in zip(held, inputs.values()):
            there.copy_(here.cuda())
        return np.asarray(compute().float().cpu())

    runners: dict[str, Runner] = {"PyTorch": lambda: run(lambda: module(*held))}
    for _ in range(3):
        runners["PyTorch"]()
    graph = torch.cuda.CUDAGraph()
    try:
        with torch.cuda.graph(graph):
            output = module(*held)
    except RuntimeError:
        return runners
    return {**runners, "CUDA graph": lambda: run(lambda: graph.replay() or output)}


def _modelc_runner(bundle: Path, inputs: dict[str, Any]) -> Runner:
    session = modelc.Session(modelc.load(bundle))
    arrays = {name: tensor.numpy() for name, tensor in inputs.items()}
    return lambda: session.run(arrays)["output"]


def _least_seconds(run: Runner) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_A_TURN:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def _compare(name: str, options: argparse.Namespace) -> None:
    module, inputs = create(name, pretrained=False)
    expected = module(*inputs.values()).numpy()
    for precision, dtype in _PRECISIONS.items():
        stem = options.folder / f"{name}-{precision}"
        flags = [options.folder / f"{name}.onnx", "--target=native", f"--precision={precision}"]
        _modelc("compile", *flags, f"-o={stem}.mcb")
        runners = {"modelc": _modelc_runner(Path(f"{stem}.mcb"), inputs)}
        if options.profile:
            _modelc("bench", f"{stem}.mcb", "--profile", "--runs=20")
        if options.tune:
            _modelc("tune", *flags, f"-o={stem}.tuning", f"--budget={options.tune}")
            _modelc("compile", *flags, f"-o={stem}-tuned.mcb", f"--tuning={stem}.tuning")
            runners["modelc, tuned"] = _modelc_runner(Path(f"{stem}-tuned.mcb"), inputs)
        runners.update(_torch_runners(module, inputs, dtype))
        rounds = [[_least_seconds(run) for run in runners.values()] for _ in range(_ROUNDS)]
        cells = [
            f"{engine} {seconds * 1e3:.3f} ms ({relative_error(run(), expected):.0e})"
            for (engine, run), seconds in zip(runners.items(), np.min(rounds, axis=0))
        ]
        print(f"| {MODELS[name]}, {precision} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=ONNX_MODELS)
    parser.add_argument("--tune", type=int, metavar="SECONDS")
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(_export, options.models, [options.folder] * len(options.models)))
    # fp32 means fp32: cuDNN would otherwise round its operands to ten bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.no_grad():
        for name in options.models:
            _compare(name, options)


if __name__ == "__main__":
    main()
