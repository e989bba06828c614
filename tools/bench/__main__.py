"""Prints the tables. The exit status is 1 if modelc failed or was wrong on any model."""

from __future__ import annotations

import sys

from . import machine
from .compare import compare
from .options import Options, parse_options
from .programs import BenchError
from .report import compile_table, describe_lead, run_table
from .results import ModelResult
from .startup import compare_startup


def _time_runs(options: Options) -> list[ModelResult]:
    results = [compare(model, options) for model in options.models]
    print(f"Least time of a run in ms, over {options.rounds} round(s), in fp32 with batch 1.")
    print("In brackets: the error against ONNX Runtime on the CPU, over the largest output.\n")
    print(run_table(results))
    if lead := describe_lead(results):
        print(f"\n{lead}")
    if {"modelc", "iree"} & set(options.engines):
        print(f"\nCompiling:\n\n{compile_table(results)}")
    return results


def _time_startup(options: Options) -> list[ModelResult]:
    startups = [compare_startup(model, options) for model in options.models]
    warm, cold = [each.warm for each in startups], [each.cold for each in startups]
    print(f"Least ms from process start to the first result, over {options.rounds} round(s).")
    print(f"\nWith a warm driver cache:\n\n{run_table(warm)}")
    print(f"\nWith an empty one:\n\n{run_table(cold)}")
    return warm + cold


def main(options: Options) -> int:
    device = machine.select_device()
    results = _time_startup(options) if options.startup else _time_runs(options)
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
