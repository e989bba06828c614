"""Starts modelc-pipelines on one of Mesa's drivers, with a stand-in for the kernel's driver.

The drivers come from Debian's unstable suite, and run with its own C library. Those that it builds
only for arm64 run under QEMU.
"""

from __future__ import annotations

import hashlib
import os
import platform
from dataclasses import dataclass
from pathlib import Path

from dev.build import build
from dev.paths import build_dir
from dev.toolchain import Toolchain

from ..debian import Packages
from ..programs import BenchError
from .gpus import Gpu

_DRIVERS = ("mesa-vulkan-drivers", "mesa-drm-shim", "libvulkan1")
MESA = {
    "amd64": Packages("mesa", "sid", "amd64", _DRIVERS),
    "arm64": Packages("mesa", "sid", "arm64", (*_DRIVERS, "libstdc++-15-dev")),
}
_QEMU = Packages("qemu", "sid", "amd64", ("qemu-user",), files=("usr/bin/qemu-aarch64",))
_TRIPLES = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}
_PROGRAM = "modelc-pipelines"


@dataclass(frozen=True)
class Launcher:
    command: list[str]
    env: dict[str, str]
    mesa_version: str
    #: Differs whenever the same kernel could give other figures.
    identity: str


@dataclass(frozen=True)
class Mesa:
    """The drivers of one architecture, and the program built for them."""

    architecture: str
    root: Path
    program: Path

    @classmethod
    def ensure(cls, architecture: str, *, update: bool = False) -> Mesa:
        if platform.machine() != "x86_64":
            raise BenchError("./dev shaders needs an x86-64 machine")
        toolchain, root = Toolchain.ensure(), MESA[architecture].ensure(refresh=update)
        if architecture == "amd64":
            build(toolchain, targets=[_PROGRAM, "modelc-intel-shim"], quiet=True)
            return cls(architecture, root, build_dir() / "bin" / _PROGRAM)
        _QEMU.ensure(refresh=update)
        folder = build_dir() / f"shaders-{architecture}"
        settings = {
            "MODELC_BUILD_COMPILER": "OFF",
            "MODELC_BUILD_TESTS": "OFF",
            "CMAKE_BUILD_TYPE": "Debug",
            "CMAKE_CXX_FLAGS_DEBUG": "-O0",
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_SYSROOT": str(root),
            "CMAKE_C_COMPILER_TARGET": _TRIPLES[architecture],
            "CMAKE_CXX_COMPILER_TARGET": _TRIPLES[architecture],
        }
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        build(toolchain, targets=[_PROGRAM], definitions=definitions, quiet=True, folder=folder)
        return cls(architecture, root, folder / "bin" / _PROGRAM)

    def launcher_for(self, gpu: Gpu) -> Launcher:
        libraries = self.root / "usr/lib" / _TRIPLES[self.architecture]
        shim = build_dir() / "lib" / "libmodelc-intel-shim.so"
        if gpu.driver.shim:
            shim = libraries / f"lib{gpu.driver.shim}_noop_drm_shim.so"
        if self.architecture == "amd64":
            # The program's own search path would bring the toolchain's C++ library.
            command = [f"{libraries}/ld-linux-x86-64.so.2", "--inhibit-rpath", ""]
            command += ["--library-path", str(libraries), "--preload", str(shim)]
        else:
            command = [f"{_QEMU.root}/usr/bin/qemu-aarch64", "-cpu", "cortex-a76"]
            command += ["-L", str(self.root), "-E", f"LD_PRELOAD={shim}"]
        settings = {**gpu.driver.variables, **gpu.variables}
        # Nothing of the caller's: layers and debugging switches would change the figures.
        env = {
            **settings,
            "VK_DRIVER_FILES": f"{self.root}/usr/share/vulkan/icd.d/{gpu.driver.icd}_icd.json",
            "VK_LOADER_LAYERS_DISABLE": "~all~",
            "DRIRC_CONFIGDIR": f"{self.root}/usr/share/drirc.d",
            "MESA_SHADER_CACHE_DISABLE": "true",
            "HOME": os.devnull,
        }
        version = MESA[self.architecture].version("mesa-vulkan-drivers")
        identity = hashlib.sha256(repr([version, gpu.driver.name, settings]).encode())
        identity.update(self.program.read_bytes())
        return Launcher([*command, str(self.program)], env, version, identity.hexdigest())
