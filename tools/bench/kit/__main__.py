"""Runs the kit's stages, in the environment that launch.py has made."""

from __future__ import annotations

import argparse
import json
import math
import os
import platform
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from dev.process import say

from ..options import names_among
from ..programs import BenchError
from .benchmark import run_benchmark
from .profiling import run_profile
from .stage import PRECISIONS, OutOfTime, Stage, started
from .testing import run_tests
from .workloads import run_workloads

_STAGES = ("tests", "bench", "profile", "workloads", "command")
# Container runtimes mount NVIDIA's driver here, where the loader does not look.
_MOUNTED_DRIVER = Path("/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json")
_MOUNTED_VENDOR = Path("/usr/local/nvidia/share/glvnd/egl_vendor.d/10_nvidia.json")
_LIBRARIES = (
    "numpy",
    "onnx",
    "onnxruntime",
    "onnxruntime-gpu",
    "ncnn",
    "torch",
    "timm",
    "transformers",
)
_SECONDS_TO_FIND_A_DEVICE = 30


def _part(text: str) -> str:
    numbers = re.fullmatch(r"([0-9]+)/([0-9]+)", text)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise argparse.ArgumentTypeError(f"'{text}' is not a part such as 1/2")
    return text


def _parse(arguments: list[str], models: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 KIT/run",
        description="Test and time modelc on this machine's GPU.",
        epilog="Words after -- go to pytest, or are the command of the stage 'command', which runs "
        "with modelc on its paths and the models in $MODELS.",
    )
    add = parser.add_argument
    add("stages", nargs="+", choices=_STAGES, metavar="STAGE", help=", ".join(_STAGES))
    add("--out", type=Path, default=Path("kit-results"), metavar="FOLDER", help="%(default)s")
    add("--minutes", type=float, default=8.5, metavar="N", help="for all the stages: %(default)s")
    add("--part", type=_part, default="1/1", metavar="I/N", help="one of N parts of the tests")
    add("--models", type=names_among(models), default=models, metavar="A,B", help=", ".join(models))
    add("--precisions", type=names_among(PRECISIONS), default=PRECISIONS, metavar="A,B")
    add("--rounds", type=int, default=3, metavar="N", help="turns for each engine: %(default)s")
    add("--target", default="native", help="modelc's, in bench and profile: %(default)s")
    add("--no-peers", dest="peers", action="store_false", help="leave out the other engines")
    add("--no-baseline", dest="baseline", action="store_false", help="leave out the kit's baseline")
    add("--software", action="store_true", help="accept a software device, to try the kit")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.rest = arguments[split + 1 :]
    if not 0 < options.minutes < math.inf or options.rounds < 1:
        parser.error("--minutes and --rounds must be above 0")
    if "command" in options.stages and not options.rest:
        parser.error("the stage 'command' needs a command after --")
    return options


def _query_device() -> tuple[dict[str, Any] | None, str]:
    """The default device, if there is one, and what the loader said."""
    done = subprocess.run(
        ["modelc", "devices", "--json"],
        env={"VK_LOADER_DEBUG": "error", **os.environ},
        capture_output=True,
        text=True,
        timeout=_SECONDS_TO_FIND_A_DEVICE,
    )
    devices = json.loads(done.stdout)["devices"] if done.returncode == 0 else []
    return next((device for device in devices if device["default"]), None), done.stderr


def _find_device(accept_software: bool) -> dict[str, Any]:
    def suits(device: dict[str, Any] | None) -> bool:
        return device is not None and (accept_software or device["kind"] != "software device")

    device, messages = _query_device()
    if not suits(device) and _MOUNTED_DRIVER.exists() and "VK_DRIVER_FILES" not in os.environ:
        say(f"found no GPU, so trying {_MOUNTED_DRIVER}")
        os.environ["VK_DRIVER_FILES"] = str(_MOUNTED_DRIVER)
        os.environ.setdefault("__EGL_VENDOR_LIBRARY_FILENAMES", str(_MOUNTED_VENDOR))
        device, messages = _query_device()
    if device is None:
        raise BenchError(f"found no Vulkan device; VK_DRIVER_FILES can name a driver\n{messages}")
    if not suits(device):
        raise BenchError(f"{device['name']} is no GPU; --software accepts it\n{messages}")
    return device


def _describe(stage: Stage, facts: dict[str, Any]) -> str:
    versions = [f"modelc {facts['revision']}", f"Python {platform.python_version()}"]
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    if stage.baseline:
        versions.insert(1, f"baseline {stage.baseline}")
    if facts["llama.cpp"]:
        versions.append(f"llama.cpp {facts['llama.cpp']}")
    return (
        f"Device: {json.dumps(stage.device)}\n"
        f"Machine: {platform.platform()}, {len(os.sched_getaffinity(0))} cores\n"
        f"Versions: {', '.join(versions)}\n"
    )


def _run_command(stage: Stage, command: Sequence[str]) -> bool:
    stage.restore_models()
    with started(command, env={**os.environ, "MODELS": str(stage.work / "models")}) as child:
        try:
            return child.wait(stage.seconds_left()) == 0
        except subprocess.TimeoutExpired:
            raise OutOfTime from None


def main(arguments: list[str]) -> int:
    facts = json.loads(os.environ["MODELC_KIT"])
    options = _parse(arguments, facts["models"])
    if not platform.python_version().startswith(f"{facts['python']}."):
        say(f"ncnn will fail: the kit was written with --python {facts['python']}")
    stage = Stage(
        kit=Path(facts["kit"]),
        work=Path(facts["work"]),
        out=options.out.resolve(),
        deadline=facts["started"] + options.minutes * 60,
        device=_find_device(options.software),
        models=options.models,
        precisions=options.precisions,
        target=options.target,
        baseline=facts["baseline"] if options.baseline else None,
    )
    stage.out.mkdir(parents=True, exist_ok=True)
    (stage.out / "machine.txt").write_text(_describe(stage, facts))
    say(f"ready on {stage.device['name']} after {time.time() - facts['started']:.1f} s")
    # The tests take the samples that they take in the checkout.
    os.environ.setdefault("MODELC_TEST_ROTATION", str(int(facts["commit"][:6], 16)))
    runners = {
        "tests": lambda: run_tests(stage, options.part, options.rest),
        "bench": lambda: run_benchmark(stage, options.rounds, peers=options.peers),
        "profile": lambda: run_profile(stage),
        "workloads": lambda: run_workloads(stage, options.rounds),
        "command": lambda: _run_command(stage, options.rest),
    }
    status = 0
    for name in options.stages:
        try:
            outcome = "passed" if runners[name]() else "FAILED"
        except OutOfTime:
            outcome = "RAN OUT OF TIME"
        say(f"{name} {outcome} at {time.time() - facts['started']:.0f} s; see {stage.out}")
        status |= outcome != "passed"
    return status


if __name__ == "__main__":
    # Either signal unwinds, which ends the children and keeps the results.
    # A background job starts with SIGINT ignored, and pytest would inherit that.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
