"""Gives the drivers' statistics common names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..programs import BenchError
from . import listings
from .loops import Instruction, find_main_loop
from .pipelines import FAILURE, STATISTICS


@dataclass(frozen=True)
class _Names:
    """What one driver calls each figure. None where it has no such figure."""

    registers: str | None
    spills: tuple[str, ...]
    scratch_bytes: str | None
    occupancy: str | None
    occupancy_unit: str | None
    instructions: str
    listing: str
    read: Callable[[str], Iterable[Instruction]]


_NAMES = {
    "RADV": _Names(
        registers="VGPRs",
        spills=("Spilled VGPRs", "Spilled SGPRs"),
        scratch_bytes="Scratch size",
        occupancy="Subgroups per SIMD",
        occupancy_unit="subgroups/SIMD",
        instructions="Instructions",
        listing="Assembly.txt",
        read=listings.read_amd,
    ),
    "NVK": _Names(
        registers="Number of GPRs",
        spills=("Spills to memory",),
        scratch_bytes="SLM size",
        occupancy="Max warps/SM",
        occupancy_unit="warps/SM",
        instructions="Instruction count",
        listing="NAK assembly.txt",
        read=listings.read_nvidia,
    ),
    "ANV": _Names(
        registers="Max live registers",
        spills=("Spills",),
        scratch_bytes="Scratch Memory Size",
        # The number of threads is fixed, and the compiler narrows them until the registers fit.
        occupancy="Subgroup size",
        occupancy_unit="lanes/thread",
        instructions="Instructions",
        listing="GEN Assembly.txt",
        read=listings.read_intel,
    ),
    "Turnip": _Names(
        registers="Registers used",
        spills=("STP Count",),
        scratch_bytes=None,
        occupancy="Max Waves Per Core",
        occupancy_unit="waves/core",
        instructions="Instruction Count",
        listing="IR3 Assembly.txt",
        read=listings.read_adreno,
    ),
    "PanVK": _Names(
        registers="Registers used",
        spills=("Spills",),
        scratch_bytes=None,
        occupancy="Threads",
        occupancy_unit="of 2 threads",
        instructions="Instructions",
        listing="Assembly.txt",
        read=listings.read_mali,
    ),
    "Honeykrisp": _Names(
        registers="GPRs",
        spills=("Spills",),
        scratch_bytes="Scratch",
        occupancy="Threads",
        occupancy_unit="threads/core",
        instructions="Instructions",
        listing="log",
        read=listings.read_apple,
    ),
    "V3DV": _Names(
        registers=None,
        spills=("TMU Spills",),
        scratch_bytes="Spill Size",
        occupancy="Thread Count",
        occupancy_unit="of 4 threads",
        instructions="Instruction Count",
        listing="QPU (MESA_SHADER_COMPUTE).txt",
        read=listings.read_videocore,
    ),
    "PVR": _Names(
        registers="Temp count",
        spills=("Spill count",),
        scratch_bytes="Scratch size",
        occupancy=None,
        occupancy_unit=None,
        instructions="Inst group count",
        listing="log",
        read=listings.read_powervr,
    ),
}


def occupancy_unit(driver: str) -> str | None:
    return _NAMES[driver].occupancy_unit


def read_figures(driver: str, folder: Path) -> dict[str, Any]:
    """What the driver made of the kernel that modelc-pipelines has described in `folder`."""
    if (folder / FAILURE).exists():
        return {"failure": (folder / FAILURE).read_text()}
    names = _NAMES[driver]
    lines = (line.split("\t") for line in (folder / STATISTICS).read_text().splitlines())
    statistics = {name: int(text) if text.isdigit() else float(text) for name, text in lines}

    def get(name: str | None) -> Any:
        if name and name not in statistics:
            raise BenchError(f"this Mesa's {driver} has no statistic '{name}': see {folder}")
        return name and statistics[name]

    file = folder / names.listing
    listing = file.read_text(errors="replace") if file.exists() else ""
    code = list(names.read(listing))
    if not any(line.kinds for line in code):
        raise BenchError(f"this Mesa's {driver} gives no assembly that can be read: see {folder}")
    return {
        "failure": None,
        # V3DV gives no count, but its listing names them.
        "registers": get(names.registers) or len(set(re.findall(r"\brf\d+", listing))),
        "spills": sum(map(get, names.spills)),
        "scratch_bytes": get(names.scratch_bytes),
        "occupancy": get(names.occupancy),
        "subgroup_size": get("Subgroup size"),
        "instructions": get(names.instructions),
        "main_loop": find_main_loop(code),
        "statistics": statistics,
    }
