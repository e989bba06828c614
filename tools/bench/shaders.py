"""./dev shaders: what AMD's shader compiler makes of the `amd` family's kernels.

The exit status is 1 if any kernel spills.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dev.process import Command

from .catalog import MODELS, ONNX_MODELS
from .files import exported
from .programs import BenchError
from .radv import Built, Radv

_SPILLS = ("Spilled VGPRs", "Spilled SGPRs", "Scratch size")
_KINDS = {
    "multiply-add": r"v_(dual_|pk_)?(fma|mad|mac)\w*_f(16|32)|v_fma_mix|v_dot",
    "other vector": r"v_",
    "shared memory": r"ds_",
    "memory": r"buffer_|global_",
    "scalar": r"",
}


@dataclass(frozen=True)
class Kernel:
    name: str
    built: Built

    @property
    def spills(self) -> bool:
        return any(self.built.statistics[name] for name in _SPILLS)


def count_kinds(lines: Sequence[str]) -> Counter[str]:
    words = [line.split()[0] for line in lines if line[:1].isspace() and line.strip()]
    return Counter(next(k for k, form in _KINDS.items() if re.match(form, w)) for w in words)


def find_main_loop(assembly: str) -> Counter[str]:
    """The instructions of the loop with the most multiply-adds; none if there is no loop."""
    lines = assembly.splitlines()
    labels: dict[str, int] = {}
    loops = [Counter[str]()]
    for number, line in enumerate(lines):
        if label := re.match(r"(BB\d+):", line):
            labels[label[1]] = number
        elif (jump := re.match(r"\s+s_c?branch\w* (BB\d+)", line)) and jump[1] in labels:
            loops.append(count_kinds(lines[labels[jump[1]] : number + 1]))
    return max(loops, key=lambda loop: loop["multiply-add"])


def describe_share(loop: Counter[str]) -> str:
    vector = loop["multiply-add"] + loop["other vector"]
    return f"{loop['multiply-add'] / vector:.1%}" if vector else "-"


def _output(command: Command, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{command[0]}: {done.stderr.decode().strip()}")
    return done.stdout


def compile_kernels(model: Path, flags: Sequence[str]) -> dict[str, bytes]:
    """Each kernel's SPIR-V, with the float controls that the runtime would add."""
    text = _output(["modelc", "compile", model, "--target=amd", "--emit=spirv", *flags]).decode()
    parts = re.split(r"^; (\w+)\n", text, flags=re.M)
    kernels = {}
    for name, code in zip(parts[1::2], parts[2::2]):
        controls = 'OpCapability SignedZeroInfNanPreserve\nOpExtension "SPV_KHR_float_controls"\n'
        code = code.replace("OpExtension", controls + "OpExtension", 1)
        code = re.sub(
            r"(OpExecutionMode %\w+) .*\n", r"\g<0>\1 SignedZeroInfNanPreserve 32\n", code, count=1
        )
        assemble = ["spirv-as", "--target-env", "vulkan1.1", "-o", "-", "-"]
        kernels[name] = _output(assemble, code.encode())
    return kernels


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def _heading(*cells: str) -> None:
    _row(*cells)
    _row(*["---"] * len(cells))


def print_summary(models: dict[str, list[Kernel]]) -> None:
    _heading("Model", "Kernels", "That spill", "Most VGPRs", "Multiply-adds in the largest loop")
    for name, kernels in models.items():
        loops = [find_main_loop(kernel.built.assembly) for kernel in kernels]
        _row(
            name,
            len(kernels),
            sum(kernel.spills for kernel in kernels),
            max(kernel.built.statistics["VGPRs"] for kernel in kernels),
            describe_share(max(loops, key=lambda loop: loop["multiply-add"])),
        )


def print_kernels(models: dict[str, list[Kernel]]) -> None:
    shown = ("VGPRs", "SGPRs", *_SPILLS, "LDS size", "Subgroups per SIMD", "Instructions")
    _heading("Model", "Kernel", *shown, *(f"Loop: {kind}" for kind in _KINDS), "Share")
    for name, kernels in models.items():
        for kernel in kernels:
            loop = find_main_loop(kernel.built.assembly)
            figures = [kernel.built.statistics[each] for each in shown]
            _row(
                name, kernel.name, *figures, *(loop[kind] for kind in _KINDS), describe_share(loop)
            )


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="./dev shaders",
        description="Build the amd family's kernels with RADV, which needs no GPU.",
        epilog="Other options go to modelc compile, and take their values after '='.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "models", nargs="*", metavar="MODEL", help="a benchmark's name or a file (default: all)"
    )
    parser.add_argument("--chips", default="gfx1100,navi21", help="default: %(default)s")
    parser.add_argument("--kernels", action="store_true", help="print a line for each kernel")
    options, flags = parser.parse_known_args(arguments)
    compiled = {
        MODELS.get(name, name): compile_kernels(
            exported(name).onnx if name in ONNX_MODELS else Path(name), flags
        )
        for name in options.models or ONNX_MODELS
    }
    spills = False
    for chip in options.chips.split(","):
        driver = Radv(chip)
        models = {
            model: [Kernel(name, driver.build(spirv)) for name, spirv in kernels.items()]
            for model, kernels in compiled.items()
        }
        print(f"\n{chip}:\n")
        (print_kernels if options.kernels else print_summary)(models)
        spills |= any(kernel.spills for kernels in models.values() for kernel in kernels)
    return int(spills)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
