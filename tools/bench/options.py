"""The command line. ./dev reads it too, to refuse a mistake before it installs anything."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from .catalog import (
    DEFAULT_MODELS,
    ENGINES,
    GROWTH_SIZES,
    KERNEL_TARGETS,
    MASK_CASES,
    MODELS,
    ONNX_MODELS,
    RANGE_CASES,
    STARTUP_ENGINES,
    STARTUP_MODELS,
    can_read,
)

_WORKLOADS = ["dsstne", "nengo", "bindsnet"]
_GENERATION_BITS = ["fp32", "fp16", "int4"]
_KERNEL_CASES = [*MASK_CASES, *RANGE_CASES]


@dataclass(frozen=True)
class Options:
    models: list[str]
    engines: list[str]
    rounds: int
    target: str
    reconvert: bool = False
    startup: bool = False
    workloads: Sequence[str] = ()
    kernels: Sequence[str] = ()
    growth: Sequence[str] = ()
    generation: Sequence[str] = ()
    precision: str = "fp32"
    seconds_a_turn: float = 1.5
    #: The folder that has the package `modelc` of the engine "baseline".
    baseline: Path | None = None


def names_among(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = list(known) if text == "all" else text.split(",")
        if unknown := [name for name in names if name not in known]:
            raise argparse.ArgumentTypeError(
                f"unknown name '{unknown[0]}': choose from {', '.join(known)}, or all"
            )
        return [name for name in known if name in names]

    return parse


def parse_options(arguments: Sequence[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="./dev bench", description="Time modelc beside other engines on one Vulkan device."
    )
    parser.add_argument(
        "--models",
        type=names_among(MODELS),
        metavar="A,B",
        help=f"among {', '.join(MODELS)}; or all (default: all but the three slowest)",
    )
    parser.add_argument(
        "--engines",
        type=names_among(ENGINES),
        metavar="A,B",
        help=f"among {', '.join(ENGINES)} (default: all)",
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns for each engine (default: 3)")
    parser.add_argument(
        "--target",
        help=f"modelc's (default: native); a list for --kernels (default: {KERNEL_TARGETS})",
    )
    parser.add_argument(
        "--reconvert",
        action="store_true",
        help="convert the peers' files again, which measures IREE's compile time afresh",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--startup",
        action="store_true",
        help="time from process start to the first result (default: resnet50 on modelc and ncnn)",
    )
    modes.add_argument(
        "--workloads",
        type=names_among(_WORKLOADS),
        nargs="?",
        const=_WORKLOADS,
        default=[],
        metavar="A,B",
        help=f"time the front ends instead, among {', '.join(_WORKLOADS)} (default: all)",
    )
    modes.add_argument(
        "--kernels",
        type=names_among(_KERNEL_CASES),
        nargs="?",
        const=_KERNEL_CASES,
        default=[],
        metavar="A,B",
        help="time what a causal mask saves and what a wide range of sizes costs instead, among "
        f"{', '.join(_KERNEL_CASES)} (default: all)",
    )
    modes.add_argument(
        "--growth",
        type=names_among(GROWTH_SIZES),
        nargs="?",
        const=list(GROWTH_SIZES),
        default=[],
        metavar="A,B",
        help=f"measure how costs grow with size instead, among {', '.join(GROWTH_SIZES)} "
        "(default: all)",
    )
    modes.add_argument(
        "--generation",
        type=names_among(_GENERATION_BITS),
        nargs="?",
        const=_GENERATION_BITS,
        default=[],
        metavar="A,B",
        help="time a language model beside llama.cpp and ONNX Runtime instead, with weights in "
        f"{', '.join(_GENERATION_BITS)} (default: all)",
    )
    parsed = parser.parse_args(arguments)
    if parsed.generation and (parsed.models or parsed.engines):
        parser.error("--generation has its own model and peers")
    if parsed.growth and (parsed.models or parsed.engines):
        parser.error("--growth has its own models, and times modelc beside ONNX Runtime's CPU")
    if parsed.kernels and (parsed.models or parsed.engines):
        parser.error("--kernels has its own models, and times modelc alone")
    parsed.target = parsed.target or (KERNEL_TARGETS if parsed.kernels else "native")
    parsed.models = parsed.models or (STARTUP_MODELS if parsed.startup else DEFAULT_MODELS)
    parsed.engines = parsed.engines or (STARTUP_ENGINES if parsed.startup else list(ENGINES))
    if parsed.startup and "iree" in parsed.engines:
        parser.error("--startup cannot time iree, which runs in a program of its own")
    for engine in parsed.engines if parsed.engines != list(ENGINES) else []:
        if not any(can_read(engine, model) for model in parsed.models):
            parser.error(f"{engine} reads none of these models: add mobilenetv2-tflite")
    if parsed.startup and set(parsed.models) - set(ONNX_MODELS):
        parser.error("--startup times bundles, which are the same from any format")
    if parsed.rounds < 1:
        parser.error("--rounds must be at least 1")
    return Options(**vars(parsed))
