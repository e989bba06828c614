"""The figures as Markdown."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul
from typing import Any

from ..report import markdown
from .goals import spills
from .loops import KINDS, count_multiply_adds

# One model on one GPU, and one of its kernels, as `--json` prints them.
Result = dict[str, Any]
Kernel = dict[str, Any]


def shares_of(loop: dict[str, int] | None) -> dict[str, float] | None:
    """The multiply-adds among a loop's vector arithmetic, and among all its instructions."""
    if not loop:
        return None
    count = count_multiply_adds(loop)
    return {"arithmetic": count / (count + loop["arithmetic"]), "all": count / sum(loop.values())}


def _mean_shares(kernels: Sequence[Kernel]) -> list[str]:
    looped = [kernel for kernel in kernels if kernel["multiply_add_share"]]
    if not looped:
        return ["-", "-"]
    weights = [max(kernel["operations"], 1) for kernel in looped]
    shares = [[k["multiply_add_share"][of] for k in looped] for of in ("arithmetic", "all")]
    return [f"{sum(map(mul, each, weights)) / sum(weights):.0%}" for each in shares]


def _occupancy(result: Result, kernels: Sequence[Kernel]) -> str:
    if not result["occupancy_unit"]:
        return "-"
    return f"{min(kernel['occupancy'] for kernel in kernels):,} {result['occupancy_unit']}"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def summary_table(results: Sequence[Result]) -> str:
    header = ["GPU (driver)", "Model", "Kernels", "Not built", "That spill", "Most spills"]
    header += ["Most registers", "Least occupancy", "Multiply-adds / arithmetic", "/ all"]
    rows = []
    for result in results:
        kernels = result["kernels"]
        built = [kernel for kernel in kernels if not kernel["failure"]]
        row = [f"{result['gpu_title']} ({result['driver']})", _cell(result["model"])]
        if result["failure"]:
            row += ["-", result["failure"].partition(":")[0]]
        else:
            row += [str(len(kernels)), str(len(kernels) - len(built))]
        if built:
            row.append(str(sum(map(spills, built))))
            row += [
                f"{max(kernel[name] for kernel in built):,}" for name in ("spills", "registers")
            ]
            row += [_occupancy(result, built), *_mean_shares(built)]
        rows.append(row + ["-"] * (len(header) - len(row)))
    return markdown(header, rows)


def kernel_table(result: Result) -> str:
    header = [
        "Kernel",
        "Tiling",
        "First node",
        "Operations",
        "Registers",
        "Spills",
        "Scratch bytes",
    ]
    header += ["Occupancy", "Instructions", *(f"Loop: {kind}" for kind in KINDS)]
    header += ["Multiply-adds / arithmetic", "/ all"]
    total = max(sum(kernel["operations"] for kernel in result["kernels"]), 1)
    rows = []
    for kernel in result["kernels"]:
        row = [kernel["name"], kernel["tiling"], _cell("".join(kernel["nodes"][:1]))]
        row.append(f"{kernel['operations'] / total:.0%}")
        if kernel["failure"]:
            row.append("not built")
        else:
            counts = [kernel[name] for name in ("registers", "spills", "scratch_bytes")]
            counts += [kernel["occupancy"], kernel["instructions"]]
            counts += [kernel["main_loop"] and kernel["main_loop"][kind] for kind in KINDS]
            row += ["-" if count is None else f"{count:,}" for count in counts]
            row += _mean_shares([kernel])
        rows.append(row + ["-"] * (len(header) - len(row)))
    return markdown(header, rows)


def list_faults(results: Sequence[Result]) -> list[str]:
    return [
        f"{result['gpu_title']}, {result['model']}: {_cell(fault)}"
        for result in results
        for fault in result["faults"]
    ]
