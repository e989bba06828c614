"""Compiles the digit classifier with modelc, and runs it on pictures that it has never seen."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import modelc
from display import show
from drawing import Floats, Labels, draw

_MODEL = Path(__file__).with_name("digits.onnx")
_PICTURES = 200
_SHOWN = 8
_LEAST_ACCURACY = 0.95


def compile_model(bundle: Path) -> None:
    options = ["--target", "native", "--dim", f"batch=1..{_PICTURES}"]
    print(f"$ modelc compile {_MODEL.name} -o {bundle.name}", *options, flush=True)
    start = time.perf_counter()
    if subprocess.run(["modelc", "compile", _MODEL, "-o", bundle, *options]).returncode != 0:
        sys.exit("error: the demo model did not compile")
    print(f"Compiled in {time.perf_counter() - start:.2f} s to {bundle.stat().st_size:,} bytes.\n")


def classify(session: modelc.Session, pictures: Floats) -> Floats:
    return session.run({"pictures": pictures})["probabilities"]


def caption(probabilities: Floats, label: int) -> str:
    digit = probabilities.argmax()
    return f"{digit} ({probabilities[digit]:.0%})" + ("" if digit == label else f", was {label}")


def demonstrate(session: modelc.Session, pictures: Floats, labels: Labels) -> None:
    # One bundle serves both batch sizes.
    shown = classify(session, pictures[:_SHOWN])
    show(pictures[:_SHOWN], [caption(row, label) for row, label in zip(shown, labels)])
    start = time.perf_counter()
    right = classify(session, pictures).argmax(axis=1) == labels
    milliseconds = (time.perf_counter() - start) * 1e3
    print(f"Device: {session.device}")
    print(f"{right.sum()} of {len(right)} new pictures were read right, in {milliseconds:.1f} ms.")
    if right.mean() < _LEAST_ACCURACY:
        sys.exit(f"error: expected at least {_LEAST_ACCURACY:.0%}: the results are wrong")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--seed", type=int, help="draw the same pictures every time")
    pictures, labels = draw(_PICTURES, np.random.default_rng(parser.parse_args().seed))
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "digits.mcb")
        compile_model(bundle)
        demonstrate(modelc.Session(modelc.load(bundle)), pictures, labels)


if __name__ == "__main__":
    try:
        main()
    except modelc.Error as error:
        sys.exit(f"error: {error}")
