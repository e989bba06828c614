"""Prints a table for each workload. The exit status is 1 if a result is wrong."""

from __future__ import annotations

import importlib
import sys

from .. import machine
from ..options import parse_options
from ..programs import BenchError


def main() -> int:
    options = parse_options(sys.argv[1:])
    device = machine.select_device()
    are_right = []
    for name in options.workloads:
        are_right.append(importlib.import_module(f"{__package__}.{name}").report(options.rounds))
        print(flush=True)
    print(*(f"- {fact}" for fact in machine.describe_hardware(device)), sep="\n")
    return 0 if all(are_right) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"error: {error}")
