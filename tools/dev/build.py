"""Configures and builds the project with the toolchain's CMake, Ninja, clang, lld and ccache."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .paths import ROOT, build_dir, cache_dir
from .process import locked, step
from .toolchain import Toolchain


def cmake_settings(toolchain: Toolchain) -> dict[str, str]:
    launcher = ROOT / "tools" / "dev" / "ccache-launcher"
    ccache = [str(launcher), toolchain.program("ccache"), str(cache_dir() / "ccache"), str(ROOT)]
    return {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": str(toolchain.prefix),
        "CMAKE_MAKE_PROGRAM": toolchain.program("ninja"),
        "CMAKE_C_COMPILER": toolchain.program("clang"),
        "CMAKE_CXX_COMPILER": toolchain.program("clang++"),
        "CMAKE_C_COMPILER_LAUNCHER": ";".join(ccache),
        "CMAKE_CXX_COMPILER_LAUNCHER": ";".join(ccache),
        "CMAKE_CXX_FLAGS": "-Xclang -fno-pch-timestamp",
        "CMAKE_LINKER_TYPE": "LLD",
        "Python3_EXECUTABLE": toolchain.program("python"),
    }


def build(
    toolchain: Toolchain,
    *,
    targets: Sequence[str] = (),
    definitions: Sequence[str] = (),
    quiet: bool = False,
    folder: Path | None = None,
) -> None:
    """Builds `targets`, or everything. `definitions` (-DNAME=VALUE) stay set for later builds."""
    folder = folder or build_dir()
    env = toolchain.build_environment()
    cmake = [toolchain.program("cmake"), "-G", "Ninja", "-S", str(ROOT), "-B", str(folder)]
    settings = [f"-D{name}={value}" for name, value in cmake_settings(toolchain).items()]
    stamp = folder / ".dev-settings"
    with locked(folder / ".dev-lock", str(folder)) as lock:
        current = stamp.exists() and stamp.read_text() == "\n".join(settings)
        if not current or not (folder / "build.ninja").exists():
            # CMake's cache would keep the packages that it found in another toolchain.
            stamp.unlink(missing_ok=True)
            command = [*cmake, "--fresh", *settings, *definitions]
            step("configuring", command, env=env, quiet=quiet, lock=lock)
            stamp.write_text("\n".join(settings))
        elif definitions:
            step("configuring", [*cmake, *definitions], env=env, quiet=quiet, lock=lock)
        ninja = [toolchain.program("ninja"), "-C", str(folder), *targets]
        step(" ".join(["building", *targets]), ninja, env=env, quiet=quiet, lock=lock)


def install(toolchain: Toolchain, prefix: Path, *, compiler: bool = True) -> None:
    """Builds only what is installed, and copies it to `prefix`."""
    components = {"runtime": ["modelc-runtime", "modelc-runtime-static"]}
    if compiler:
        components["compiler"] = ["modelc", "modelc-run"]
    command = [toolchain.program("cmake"), "--install", str(build_dir()), "--prefix", str(prefix)]
    for name, targets in components.items():
        build(toolchain, targets=targets)
        step(
            f"installing the {name} into {prefix}",
            [*command, "--component", name, "--strip"],
            env=toolchain.build_environment(),
            quiet=True,
        )
