"""Builds the fuzzers of test/fuzz, gives them their seeds and runs them."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence

from .build import build
from .paths import ROOT, build_dir
from .process import DevError, say, step
from .toolchain import Toolchain

FUZZERS = ("onnx", "tflite", "caffe", "bundle")

# An input that takes more than this, under the sanitizers, is a finding.
_CAPS = ["-timeout=120", "-rss_limit_mb=3000"]


def fuzz(toolchain: Toolchain, names: Sequence[str], minutes: float, flags: Sequence[str]) -> None:
    """Each fuzzer keeps its corpus in build/fuzz/NAME, and goes on from it the next time."""
    programs = [f"modelc-fuzz-{name}" for name in names]
    build(toolchain, targets=["all", *programs], definitions=["-DMODELC_BUILD_FUZZERS=ON"])
    env = toolchain.run_environment()
    for name, program in zip(names, programs):
        folder = build_dir() / "fuzz" / name
        (folder / "corpus").mkdir(parents=True, exist_ok=True)
        shutil.rmtree(folder / "seeds", ignore_errors=True)
        seeds = [*toolchain.python(), str(ROOT / "test" / "fuzz" / "seeds.py"), name, str(folder)]
        step(f"writing seeds for {name}", seeds, env=env, quiet=True)
        say(f"fuzzing {name} for {minutes:g} minutes")
        command = [program, f"-max_total_time={round(minutes * 60)}", "-print_final_stats=1"]
        command += [*_CAPS, *flags, "corpus", "seeds"]
        if subprocess.run(command, env=env, cwd=folder, check=False).returncode != 0:
            raise DevError(
                f"{program} has a finding, whose input is in {folder}\n"
                f"  note: ./dev run {program} FILE repeats it"
            )
    say("no findings")
