"""The command line. ./dev reads it too, to refuse a mistake before it installs anything."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Callable

from .catalog import DEFAULT_MODELS, ENGINES, MODELS, ONNX_MODELS, STARTUP_ENGINES, STARTUP_MODELS

_WORKLOADS = ["dsstne", "nengo", "bindsnet"]


@dataclass(frozen=True)
class Options:
    models: list[str]
    engines: list[str]
    rounds: int
    target: str
    reconvert: bool = False
    startup: bool = False
    workloads: Sequence[str] = ()
    precision: str = "fp32"
    seconds_a_turn: float = 1.5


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
    parser.add_argument("--target", default="native", help="modelc's target (default: native)")
    parser.add_argument(
        "--reconvert",
        action="store_true",
        help="convert the peers' files again, which measures IREE's compile time afresh",
    )
    parser.add_argument(
        "--startup",
        action="store_true",
        help="time from process start to the first result (default: resnet50 on modelc and ncnn)",
    )
    parser.add_argument(
        "--workloads",
        type=names_among(_WORKLOADS),
        nargs="?",
        const=_WORKLOADS,
        default=[],
        metavar="A,B",
        help=f"time the front ends instead, among {', '.join(_WORKLOADS)} (default: all)",
    )
    parsed = parser.parse_args(arguments)
    parsed.models = parsed.models or (STARTUP_MODELS if parsed.startup else DEFAULT_MODELS)
    parsed.engines = parsed.engines or (STARTUP_ENGINES if parsed.startup else list(ENGINES))
    if parsed.startup and "iree" in parsed.engines:
        parser.error("--startup cannot time iree, which runs in a program of its own")
    if parsed.startup and set(parsed.models) - set(ONNX_MODELS):
        parser.error("--startup times bundles, which are the same from any format")
    if parsed.rounds < 1:
        parser.error("--rounds must be at least 1")
    return Options(**vars(parsed))
