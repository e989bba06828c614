"""Prints the table. The exit status is 1 if a run fails or is wrong, but not for a missed goal."""

from __future__ import annotations

import sys

import modelc
from dev.process import say

from .. import machine
from ..catalog import GROWTH_SIZES
from ..options import Options, parse_options
from ..programs import BenchError
from ..report import format_ms, markdown
from .costs import Costs, measure
from .jobs import make_job

MOST_KERNELS, MOST_BYTES = 40, 256_000_000
_MOST_RATIO = 30
_HEADER = [
    "Job",
    "Size",
    "Kernels",
    "Dispatches",
    "MB",
    "Compile, s",
    "Run, ms",
    "ORT, ms",
    "Ratio",
]


def _mark(text: str, *, misses: bool) -> str:
    return f"**{text}**" if misses else text


def format_costs(costs: Costs) -> list[str]:
    ratio = costs.seconds / costs.reference_seconds
    return [
        _mark(str(costs.kernels), misses=costs.kernels > MOST_KERNELS),
        str(costs.dispatches),
        _mark(f"{costs.activation_bytes / 1e6:.1f}", misses=costs.activation_bytes > MOST_BYTES),
        f"{costs.compile_seconds:.1f}",
        format_ms(costs.seconds),
        format_ms(costs.reference_seconds),
        _mark(f"{ratio:.1f}", misses=ratio > _MOST_RATIO),
    ]


def report(options: Options) -> bool:
    """Whether every run was right."""
    rows, failures = [], []
    for name in options.growth:
        # ONNX Runtime's own DFT is off by about 1e-3 unless the length is a power of two.
        tolerance = 2e-3 if name == "dft_symbolic" else 1e-4
        for size in GROWTH_SIZES[name]:
            say(f"{name} at {size}")
            try:
                costs = measure(make_job(name, size), options.target, options.rounds)
            except modelc.Error as error:
                failures.append(f"{name} at {size} failed: {str(error).splitlines()[0]}")
                continue
            if costs.error <= tolerance:
                rows.append([name, f"{size:,}", *format_costs(costs)])
            else:
                failures.append(f"{name} at {size} gave a wrong result ({costs.error:.0e})")
    print("CPU time, beside one thread of ONNX Runtime (ORT). A missed goal is in bold.\n")
    print(markdown(_HEADER, rows), *failures, sep="\n\n", end="\n\n", flush=True)
    return not failures


def main(options: Options) -> int:
    device = machine.select_device()
    is_right = report(options)
    facts = [*machine.describe_hardware(device), f"Version: modelc {machine.revision()}"]
    print(*(f"- {fact}" for fact in facts), sep="\n")
    return 0 if is_right else 1


if __name__ == "__main__":
    try:
        sys.exit(main(parse_options(sys.argv[1:])))
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
