"""The command line of ./dev."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Callable

from bench.options import parse_options
from bench.shaders.options import parse_options as parse_shader_options

from . import rough, vulkan
from .build import build, cmake_settings, install
from .conda import ensure_environment
from .fuzz import FUZZERS, fuzz
from .lint import lint
from .paths import BENCH_ENVIRONMENT, ROOT, TOOLCHAIN_ENVIRONMENT, WORKLOADS_ENVIRONMENT
from .process import DevError, become
from .testing import run_end_to_end_tests, run_sanitized_tests, run_tests
from .toolchain import Toolchain, prepend
from .wheel import make_wheel

_USAGE = """\
usage: ./dev COMMAND [ARGUMENT...]

  build [TARGET...] [-DNAME=VALUE...]   create the toolchain if needed, and build
  demo                                  compile a small model, run it and show the result
  test [--all] [PYTEST_ARGUMENT...]     run the lit, GoogleTest and pytest suites
  lint [--all] [--fix] [--base REV]     check format, style and types
  bench [--help]                        time modelc beside other Vulkan engines
  install PREFIX [--runtime-only]       install the programs, the runtime and its CMake package
  wheel                                 write the Python wheel to dist/
  cmake-cache                           print the toolchain's settings, as a script for cmake -C
  shaders [--help]                      report what Mesa's compilers for eight GPUs make of kernels
  gpu-kit [--help]                      write a folder that tests and times modelc on a GPU
  fuzz [NAME...] [--minutes N]          fuzz the importers and the bundle loader under sanitizers
  run [--rough[=MODES]] COMMAND...      run a command with modelc and the toolchain on its paths
"""


def _build(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev build")
    parser.add_argument("targets", nargs="*", metavar="TARGET")
    parser.add_argument(
        "-D", action="append", default=[], metavar="NAME=VALUE", help="set a CMake variable"
    )
    options = parser.parse_intermixed_args(arguments)
    build(Toolchain.ensure(), targets=options.targets, definitions=[f"-D{d}" for d in options.D])


def _demo(arguments: Sequence[str]) -> None:
    toolchain = Toolchain.ensure()
    build(toolchain)
    demo = ROOT / "samples" / "digits" / "demo.py"
    become([*toolchain.python(), demo, *arguments], toolchain.run_environment())


def _test(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./dev test", epilog="Other arguments go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--all", action="store_true", help="run the long suites in full")
    parser.add_argument(
        "--sanitizers",
        action="store_true",
        help="run only the runtime's tests, under ASan, UBSan and TSan; other arguments go to them",
    )
    parser.add_argument(
        "--rough",
        action="store_true",
        help="run only the end-to-end tests, on the rough device; --rough=MODES chooses its modes",
    )
    parser.add_argument(
        "--gpu-assisted",
        action="store_true",
        help="run only the end-to-end tests, under GPU-assisted validation",
    )
    device, arguments = rough.take_flag(arguments)
    options, pytest_arguments = parser.parse_known_args(arguments)
    if options.gpu_assisted:
        device |= vulkan.GPU_ASSISTED
    toolchain = Toolchain.ensure()
    if options.sanitizers:
        run_sanitized_tests(toolchain, pytest_arguments)
        return
    build(toolchain)
    if device:
        run_end_to_end_tests(toolchain, pytest_arguments, device, everything=options.all)
    else:
        run_tests(toolchain, pytest_arguments, everything=options.all)


def _lint(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev lint")
    parser.add_argument("--all", action="store_true", help="run clang-tidy on every file")
    parser.add_argument("--fix", action="store_true", help="format files instead of reporting")
    parser.add_argument("--base", metavar="REV", help="run clang-tidy on changes since REV")
    parser.add_argument(
        "--tidy-minutes",
        type=float,
        default=math.inf,
        metavar="N",
        help="start no more files in clang-tidy after N minutes, and list those that are left",
    )
    options = parser.parse_args(arguments)
    lint(
        Toolchain.ensure(),
        everything=options.all,
        fix=options.fix,
        base=options.base,
        tidy_minutes=options.tidy_minutes,
    )


def _bench(arguments: Sequence[str]) -> None:
    options = parse_options(arguments)
    toolchain = Toolchain.ensure()
    if "modelc" in options.engines:
        build(toolchain)
    if options.workloads:
        _become_bench(toolchain, "bench.workloads", arguments, WORKLOADS_ENVIRONMENT)
    if options.kernels:
        _become_bench(toolchain, "bench.kernels", arguments, TOOLCHAIN_ENVIRONMENT)
    if options.generation:
        _become_bench(toolchain, "bench.generation", arguments)
    if options.growth:
        _become_bench(toolchain, "bench.growth", arguments, TOOLCHAIN_ENVIRONMENT)
    _become_bench(toolchain, "bench", arguments)


def _shaders(arguments: Sequence[str]) -> None:
    parse_shader_options(arguments)
    toolchain = Toolchain.ensure()
    build(toolchain, targets=["modelc"], quiet=True)
    _become_bench(toolchain, "bench.shaders", arguments, TOOLCHAIN_ENVIRONMENT)


def _gpu_kit(arguments: Sequence[str]) -> None:
    _become_bench(Toolchain.ensure(), "bench.kit.write", arguments, TOOLCHAIN_ENVIRONMENT)


def _become_bench(
    toolchain: Toolchain,
    module: str,
    arguments: Sequence[str],
    environment: Path = BENCH_ENVIRONMENT,
) -> None:
    """Runs a module of tools/bench with the Python of `environment`."""
    prefix = ensure_environment(environment)
    env = toolchain.run_environment()
    prepend(env, "PYTHONPATH", ROOT / "tools")
    become([prefix / "bin" / "python", "-s", "-P", "-m", module, *arguments], env)


def _install(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev install")
    parser.add_argument("prefix", type=Path, metavar="PREFIX", help="gains bin/, include/ and lib/")
    parser.add_argument("--runtime-only", action="store_true", help="leave out the programs")
    options = parser.parse_args(arguments)
    prefix = options.prefix.expanduser().absolute()
    install(Toolchain.ensure(), prefix, compiler=not options.runtime_only)


def _wheel(arguments: Sequence[str]) -> None:
    argparse.ArgumentParser(prog="./dev wheel").parse_args(arguments)
    print(make_wheel(Toolchain.ensure(), ROOT / "dist"))


def _cmake_cache(arguments: Sequence[str]) -> None:
    argparse.ArgumentParser(prog="./dev cmake-cache").parse_args(arguments)
    for name, value in cmake_settings(Toolchain.ensure()).items():
        print(f'set({name} [==[{value}]==] CACHE STRING "")')


def _fuzz(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="./dev fuzz", epilog="Other flags go to libFuzzer.", allow_abbrev=False
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=" or ".join(FUZZERS))
    parser.add_argument("--minutes", type=float, default=30, help="for each (default: 30)")
    options, flags = parser.parse_known_args(arguments)
    for name in set(options.names) - set(FUZZERS):
        parser.error(f"there is no fuzzer '{name}': choose from {', '.join(FUZZERS)}")
    fuzz(Toolchain.ensure(), options.names or FUZZERS, options.minutes, flags)


def _run(arguments: Sequence[str]) -> None:
    device = rough.read_flag(arguments[0]) if arguments else {}
    if device:
        arguments = arguments[1:]
    if arguments[:1] == ["--"]:
        arguments = arguments[1:]
    if not arguments:
        raise DevError("./dev run needs a command, such as: ./dev run modelc devices", status=2)
    toolchain = Toolchain.ensure()
    build(toolchain, quiet=True)
    become(arguments, {**toolchain.run_environment(), **device})


_COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {
    "build": _build,
    "demo": _demo,
    "test": _test,
    "lint": _lint,
    "bench": _bench,
    "install": _install,
    "wheel": _wheel,
    "cmake-cache": _cmake_cache,
    "shaders": _shaders,
    "gpu-kit": _gpu_kit,
    "fuzz": _fuzz,
    "run": _run,
}


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"], ["help"]):
        print(_USAGE, end="")
        return 0
    if not arguments or arguments[0] not in _COMMANDS:
        if arguments:
            print(f"error: unknown command '{arguments[0]}'", file=sys.stderr)
        print(_USAGE, end="", file=sys.stderr)
        return 2
    try:
        _COMMANDS[arguments[0]](arguments[1:])
    except (DevError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return error.status if isinstance(error, DevError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
