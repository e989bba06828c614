"""Prints the tables. The exit status is 1 if a run fails or is wrong, but not for a missed goal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dev.process import say

from .. import machine
from ..catalog import MASK_CASES, RANGE_CASES
from ..options import Options, parse_options
from ..programs import BenchError
from ..report import format_ms, markdown, run_cell
from ..results import EngineResult
from .cases import MOST_ROWS, TOKENS, Row, mask_rows, range_rows
from .timing import measure


@dataclass(frozen=True)
class _Table:
    title: str
    cases: Sequence[str]
    make_rows: Callable[[str], list[Row]]
    most_ratio: float


_TABLES = (
    _Table(f"Causal / unmasked attention over {TOKENS:,} tokens", MASK_CASES, mask_rows, 0.65),
    _Table(f"A bundle for 1 to {MOST_ROWS} rows / for this size", RANGE_CASES, range_rows, 1.5),
)


def ratio_cell(run: EngineResult, yardstick: EngineResult, most_ratio: float) -> str:
    for result in (run, yardstick):
        if not result.counts:
            return run_cell(result)
    ratio = run.seconds / yardstick.seconds
    text = f"**{ratio:.2f}**" if ratio > most_ratio else f"{ratio:.2f}"
    return f"{format_ms(run.seconds)} / {format_ms(yardstick.seconds)} = {text}"


def report(options: Options) -> bool:
    """Whether every run was right."""
    is_right, targets = True, options.target.split(",")
    for table in _TABLES:
        lines = []
        for case in filter(options.kernels.__contains__, table.cases):
            rows = table.make_rows(case)
            cells = [[f"{row.case}, {row.detail}"] for row in rows]
            for target in targets:
                say(f"{case} for {target}")
                results = measure(rows, target, options.rounds)
                is_right &= all(result.counts for result in results.values())
                for row, line in zip(rows, cells):
                    pair = results[row.run], results[row.yardstick]
                    line.append(ratio_cell(*pair, table.most_ratio))
            lines += cells
        if lines:
            print(f"{table.title}, in ms. A ratio above {table.most_ratio} is in bold.\n")
            print(markdown(["Case", *targets], lines), end="\n\n", flush=True)
    return is_right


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
