"""Prints the tables. A refused model or a crashed driver is a result, unless goals are required."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from dev.process import DevError, say

from ..catalog import MODELS, ONNX_MODELS
from ..files import exported
from ..programs import BenchError, describe_exit
from . import report
from .figures import occupancy_unit, read_figures
from .goals import Check, find_faults, list_goals
from .gpus import GPUS
from .mesa import Launcher, Mesa
from .options import parse_options
from .pipelines import Refused, build_kernels, read_profile


def _modelc(*arguments: str | Path) -> str:
    done = subprocess.run(["modelc", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode == 1:
        raise Refused(done.stderr.strip().removeprefix("error: "))
    if done.returncode != 0:
        raise BenchError(f"modelc: {describe_exit(done.returncode)}\n{done.stderr.strip()}")
    return done.stdout


def _describe_kernels(
    gpu: str, launcher: Launcher, bundle: Path, programs: list[Any], seconds: int
) -> list[report.Kernel]:
    if len(programs) != 1:
        raise BenchError(f"{bundle} has {len(programs)} programs, and may have only one")
    program, kernels = programs[0], []
    program["kernels"] += program["image_kernels"]
    for index, folder in enumerate(build_kernels(launcher, bundle, program, seconds)):
        uses = [dispatch for dispatch in program["dispatches"] if dispatch["kernel"] == index]
        figures = read_figures(GPUS[gpu].driver.name, folder)
        kernels.append(
            {
                **program["kernels"][index],
                "tiling": uses[0]["tiling"] if uses else "",
                "nodes": [node for dispatch in uses for node in dispatch["nodes"]],
                "dispatches": len(uses),
                "operations": sum(dispatch["operations"] for dispatch in uses),
                "multiply_add_share": report.shares_of(figures.get("main_loop")),
                **figures,
                "folder": str(folder),
            }
        )
    return kernels


def _measure(
    gpu: str, launcher: Launcher, models: dict[str, Path], options: argparse.Namespace
) -> list[report.Result]:
    driver, profile = GPUS[gpu].driver, read_profile(launcher)

    def try_target(name: str, file: Path, check: Check, target: str) -> report.Result:
        result: dict[str, Any] = {
            "gpu": gpu,
            "gpu_title": GPUS[gpu].title,
            "driver": driver.name,
            "mesa": launcher.mesa_version,
            "profile": profile,
            "occupancy_unit": occupancy_unit(driver.name),
            "model": MODELS.get(name, name),
            "target": target,
            "flags": check.flags,
            "failure": None,
            "kernels": [],
        }
        bundle = file if file.suffix.lower() == ".mcb" else compiled
        try:
            if bundle is compiled:
                chosen = {"family": driver.family, "profile": profile_file}.get(target, target)
                _modelc(
                    "compile", file, "-o", bundle, f"--target={chosen}", "--best-tier", *check.flags
                )
            facts = json.loads(_modelc("inspect", bundle, "--json"))
            kernels = _describe_kernels(gpu, launcher, bundle, facts["programs"], options.seconds)
            is_fp16 = bool(re.search(r"--precision[ =]fp16", facts["flags"]))
            faults = find_faults(kernels, check.requirements, is_fp16=is_fp16)
            result.update(kernels=kernels, faults=list(faults))
        except Refused as refusal:
            result.update(failure=f"refused: {refusal}", faults=[f"refused: {refusal}"])
        say(f"{result['gpu_title']}: {result['model']}, {_describe_flags(result)}")
        return result

    def try_targets(name: str, file: Path, check: Check) -> report.Result:
        tried = []
        for target in check.targets:
            tried.append(try_target(name, file, check, target))
            if not tried[-1]["faults"]:
                break
        return min(tried, key=lambda result: (bool(result["failure"]), len(result["faults"])))

    checks = [Check((options.target,), tuple(options.flags), options.require)]
    if options.goals:
        checks = list_goals(gpu, options.flags)
    with tempfile.TemporaryDirectory() as scratch:
        profile_file, compiled = Path(scratch, f"{gpu}.json"), Path(scratch, "model.mcb")
        profile_file.write_text(json.dumps(profile))
        return [try_targets(name, file, check) for check in checks for name, file in models.items()]


def _describe_flags(result: report.Result) -> str:
    return " ".join([f"--target={result['target']}", *result["flags"]])


def _print_tables(results: list[report.Result], options: argparse.Namespace) -> None:
    versions = ", ".join(dict.fromkeys(result["mesa"] for result in results))
    parts = []
    for flags in dict.fromkeys(map(_describe_flags, results)):
        group = [result for result in results if _describe_flags(result) == flags]
        for result in group:
            if options.kernels and result["kernels"]:
                parts += [f"{result['gpu_title']}, {result['model']}:", report.kernel_table(result)]
        parts += [f"Mesa {versions}, with {flags}:", report.summary_table(group)]
        if faults := report.list_faults(group):
            parts.append("\n".join(f"- {fault}" for fault in faults))
    print(*parts, sep="\n\n")


def main(options: argparse.Namespace) -> int:
    architectures = dict.fromkeys(GPUS[gpu].driver.architecture for gpu in options.gpus)
    mesas = {each: Mesa.ensure(each, update=options.update) for each in architectures}
    models = {n: exported(n).onnx if n in ONNX_MODELS else Path(n) for n in options.models}

    def measure(gpu: str) -> list[report.Result]:
        launcher = mesas[GPUS[gpu].driver.architecture].launcher_for(GPUS[gpu])
        try:
            return _measure(gpu, launcher, models, options)
        except BenchError as error:
            raise BenchError(f"{GPUS[gpu].title}: {error}") from None

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        # The slowest, under QEMU, come last in the table and start first.
        jobs = {gpu: pool.submit(measure, gpu) for gpu in reversed(options.gpus)}
        results = [result for gpu in options.gpus for result in jobs[gpu].result()]
    finally:
        pool.shutdown(cancel_futures=True)
    if options.json:
        print(json.dumps({"target": options.target, "flags": options.flags, "results": results}))
    else:
        _print_tables(results, options)
    # A model that no GPU takes is more likely a mistake than a finding.
    if {each["model"] for each in results} - {e["model"] for e in results if not e["failure"]}:
        return 1
    return int(bool(options.require or options.goals) and any(each["faults"] for each in results))


if __name__ == "__main__":
    try:
        sys.exit(main(parse_options(sys.argv[1:])))
    except (BenchError, DevError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
