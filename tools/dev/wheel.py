"""Has pip build the wheel that pyproject.toml describes, in the usual build folder."""

from __future__ import annotations

import json
import os
import platform
import tempfile
from pathlib import Path

from .build import build
from .paths import ROOT, build_dir
from .process import locked, step
from .toolchain import Toolchain


def _tag(toolchain: Toolchain) -> str:
    """The programs need the glibc that the toolchain links against, and bring all else."""
    record = next(toolchain.prefix.glob("conda-meta/sysroot_linux-*.json"))
    glibc = json.loads(record.read_text())["version"]
    return f"py3-none-manylinux_{glibc.replace('.', '_')}_{platform.machine()}"


def make_wheel(toolchain: Toolchain, destination: Path) -> Path:
    """Writes the wheel into the folder `destination`, and gives its path."""
    folder = build_dir()
    # This configures the folder as for any other command, and shows the progress.
    build(toolchain, targets=["modelc"])
    settings = {"build-dir": folder, "cmake.build-type": "", "wheel.tags": _tag(toolchain)}
    pip = [toolchain.program("python"), "-I", "-m", "pip", "wheel", "--no-deps", str(ROOT)]
    pip += [f"--config-settings={name}={value}" for name, value in settings.items()]
    destination.mkdir(parents=True, exist_ok=True)
    with (
        locked(folder / ".dev-lock", str(folder)) as lock,
        tempfile.TemporaryDirectory(prefix=".wheel-", dir=destination) as scratch,
    ):
        # With this record of pip's last environment, scikit-build-core would clear CMake's cache.
        (folder / ".skbuild-info.json").unlink(missing_ok=True)
        command = [*pip, "--wheel-dir", scratch]
        step("making the wheel", command, env=toolchain.build_environment(), quiet=True, lock=lock)
        (packed,) = Path(scratch).glob("*.whl")
        os.replace(packed, destination / packed.name)
    return destination / packed.name
