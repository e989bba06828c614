"""The pinned toolchain, and the environment variables of the programs that run in it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from . import vulkan
from .conda import ensure_environment
from .paths import TOOLCHAIN_ENVIRONMENT, build_dir


def prepend(env: dict[str, str], name: str, *folders: Path) -> None:
    earlier = env[name].split(os.pathsep) if env.get(name) else []
    env[name] = os.pathsep.join(dict.fromkeys([*map(str, folders), *earlier]))


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    @classmethod
    def ensure(cls) -> Toolchain:
        return cls(ensure_environment(TOOLCHAIN_ENVIRONMENT))

    def program(self, name: str) -> str:
        return str(self.prefix / "bin" / name)

    def python(self) -> list[str]:
        """The toolchain's Python, blind to packages in the user's home folder."""
        return [self.program("python"), "-s"]

    def build_environment(self) -> dict[str, str]:
        env = dict(os.environ)
        prepend(env, "PATH", self.prefix / "bin", self.prefix / "libexec" / "llvm")
        # CMake would prefer an installed SDK's headers to the pinned ones.
        env.pop("VULKAN_SDK", None)
        return env

    def run_environment(self) -> dict[str, str]:
        env = dict(os.environ)
        build = build_dir()
        prepend(env, "PATH", build / "bin", self.prefix / "bin", self.prefix / "libexec" / "llvm")
        prepend(env, "PYTHONPATH", build / "python")
        prepend(env, "LD_LIBRARY_PATH", vulkan.library_folder(self.prefix))
        prepend(env, "VK_ADD_LAYER_PATH", vulkan.layer_folder(self.prefix))
        if (drivers := vulkan.driver_files(self.prefix, env)) is not None:
            env["VK_DRIVER_FILES"] = drivers
        if "MODELC_BUILD_DIR" in env:
            env["MODELC_BUILD_DIR"] = str(build)  # Still right after a child changes folder.
        return env
