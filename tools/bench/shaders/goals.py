"""What can be required of a model's kernels, and what the project requires on each GPU."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .gpus import GPUS, NVK, PVR, RADV, V3DV

BUILT, NO_SPILLS, MULTIPLY_ADDS = REQUIREMENTS = ("built", "no-spills", "multiply-adds")
_LEAST_MULTIPLY_ADDS = 0.7
# Below this share of a model's operations, a kernel such as a classifier's waits for memory.
_LEAST_OPERATIONS = 0.01
_MULTIPLYING_KERNELS = ("contraction", "attention")
_TUNED_GPUS = ["rdna2", "rdna3", "ada", "iris-xe", "arc-a770", "arc-b580"]
_TUNED_GPUS += ["adreno-618", "adreno-740", "mali-g610", "m1"]
GOAL_GPUS = [*_TUNED_GPUS, "pi5", "powervr"]


@dataclass(frozen=True)
class Check:
    #: A model must meet the requirements with one of these, which are tried in order.
    targets: tuple[str, ...]
    flags: tuple[str, ...]
    requirements: Collection[str]


def list_goals(gpu: str, flags: Sequence[str]) -> list[Check]:
    portable = Check(
        ("portable",), tuple(flags), [BUILT if GPUS[gpu].driver is V3DV else NO_SPILLS]
    )
    if GPUS[gpu].driver in (V3DV, PVR):
        return [portable]
    requirements = [NO_SPILLS, *([MULTIPLY_ADDS] if GPUS[gpu].driver in (RADV, NVK) else [])]
    tuned = [
        Check(("family", "profile"), (f"--precision={precision}", *flags), requirements)
        for precision in ("fp32", "fp16")
    ]
    return [*tuned, portable]


def spills(kernel: dict[str, Any]) -> bool:
    """An array that the compiler could not keep in registers shows only as scratch memory."""
    return not kernel["failure"] and bool(kernel["spills"] or kernel["scratch_bytes"])


def find_faults(
    kernels: Sequence[dict[str, Any]], requirements: Collection[str], *, is_fp16: bool
) -> Iterator[str]:
    """A kernel that is not built is always listed."""
    total = sum(kernel["operations"] for kernel in kernels)
    for kernel in kernels:
        where = f"{kernel['name']} ({kernel['tiling']})"
        if kernel["failure"]:
            yield f"{where}: {kernel['failure']}"
            continue
        if NO_SPILLS in requirements and spills(kernel):
            scratch = kernel["scratch_bytes"] or 0
            yield f"{where}: {kernel['spills']:,} spills, {scratch:,} bytes of scratch memory"
        if (
            MULTIPLY_ADDS in requirements
            and kernel["name"].startswith(_MULTIPLYING_KERNELS)
            and kernel["operations"] >= _LEAST_OPERATIONS * total
            and (fault := _judge_loop(kernel["main_loop"], is_fp16))
        ):
            yield f"{where}: {fault}"


def _judge_loop(loop: dict[str, int] | None, is_fp16: bool) -> str | None:
    if not loop:
        return "has no main loop"
    wide = loop["matrix"] + loop["packed"]
    count = wide if is_fp16 else wide + loop["multiply_add"]
    arithmetic = wide + loop["multiply_add"] + loop["arithmetic"]
    if count / arithmetic >= _LEAST_MULTIPLY_ADDS:
        return None
    kind = "packed or matrix multiply-adds" if is_fp16 else "multiply-adds"
    return f"{count} of {arithmetic} in the main loop ({count / arithmetic:.0%}) are {kind}"
