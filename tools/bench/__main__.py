"""Prints the tables. The exit status is 1 if modelc failed or was wrong on any model."""

from __future__ import annotations

import sys

from . import machine
from .compare import compare
from .options import Options, parse_options
from .programs import BenchError
from .report import compile_table, run_table


def main(options: Options) -> int:
    device = machine.select_device()
    results = [compare(model, options) for model in options.models]
    print(f"Least time of a run in ms, over {options.rounds} round(s), in fp32 with batch 1.")
    print("In brackets: the error against ONNX Runtime on the CPU, over the largest output.\n")
    print(run_table(results))
    if {"modelc", "iree"} & set(options.engines):
        print(f"\nCompiling:\n\n{compile_table(results)}")
    print("", *(f"- {fact}" for fact in machine.describe(device, options)), sep="\n")
    if "modelc" in options.engines and not all(r.engines["modelc"].counts for r in results):
        return 1
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main(parse_options(sys.argv[1:])))
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
