"""The command line. ./dev reads it too, to refuse a mistake before it installs anything."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..catalog import ONNX_MODELS
from ..options import names_among
from .goals import GOAL_GPUS, REQUIREMENTS
from .gpus import DEFAULT_GPUS, GPUS

#: They have dense and depthwise convolutions, matmuls, and attention with heads of 32 and 64.
_DEFAULT_MODELS = ["resnet18", "mobilenetv2", "minilm", "whisper"]


def parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev shaders",
        description="Build models' kernels with Mesa's drivers, which needs no GPU.",
        epilog="Other options go to modelc compile, and take their values after '='.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"a model file, a bundle, one of {', '.join(ONNX_MODELS)}, or all of those "
        f"(default: {' '.join(_DEFAULT_MODELS)})",
    )
    parser.add_argument(
        "--gpus",
        type=names_among(GPUS),
        metavar="A,B",
        help=f"among {', '.join(GPUS)}; or all (default: {','.join(DEFAULT_GPUS)})",
    )
    parser.add_argument(
        "--target",
        help="'family' for each GPU's family with its default profile (the default), 'profile' for "
        "the GPU's own profile, or a target of modelc for all of them",
    )
    parser.add_argument("--kernels", action="store_true", help="also print a row for each kernel")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON instead")
    parser.add_argument(
        "--require",
        type=names_among(REQUIREMENTS),
        default=[],
        metavar="A,B",
        help="exit with 1 unless every kernel is built (built), also has no spill (no-spills), or "
        "the main loops of matmuls and attention are 70%% multiply-adds (multiply-adds)",
    )
    parser.add_argument(
        "--goals",
        action="store_true",
        help="require the project's goals of each GPU, in fp32, in fp16 and for portable "
        f"(default GPUs: {','.join(GOAL_GPUS)})",
    )
    parser.add_argument(
        "--seconds",
        type=int,
        default=60,
        metavar="N",
        help="the CPU time that a driver gets for one kernel (default: %(default)s)",
    )
    parser.add_argument("--update", action="store_true", help="fetch Debian's newest Mesa again")
    options, options_of_modelc = parser.parse_known_intermixed_args(arguments)
    options.flags = options_of_modelc
    if options.goals:
        if options.target or options.require or any("--precision" in f for f in options.flags):
            parser.error("--goals chooses --target, --precision and --require itself")
        if any(name.lower().endswith(".mcb") for name in options.models):
            parser.error("--goals compiles for several targets, so it takes no bundle")
    else:
        options.target = options.target or "family"
    options.gpus = options.gpus or (GOAL_GPUS if options.goals else DEFAULT_GPUS)
    names = options.models or _DEFAULT_MODELS
    options.models = [each for name in names for each in (ONNX_MODELS if name == "all" else [name])]
    for name in [*options.models, *options.flags]:
        if name not in ONNX_MODELS and not name.startswith("-") and not Path(name).is_file():
            parser.error(f"'{name}' is neither a file nor a model of the benchmark")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    return options
