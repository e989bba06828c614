"""Builds an earlier commit, and packs its Python package beside the kit's own.

The package has the compiler and the runtime, so the kit times both as that commit had them.
"""

from __future__ import annotations

import io
import os
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from dev.paths import ROOT, cache_dir
from dev.process import step

from ..files import cached_folder
from ..programs import BenchError, run_program


def find_commit(revision: str) -> str:
    command = ["git", "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"]
    try:
        return run_program(command, cwd=ROOT).output.split()[-1]
    except BenchError:
        raise BenchError(f"the baseline '{revision}' is not a commit of this checkout") from None


def build_wheel(commit: str) -> Path:
    """With the commit's own ./dev and toolchain."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            archive, source = Path(scratch, "source.tar"), Path(scratch, "source")
            run_program(["git", "archive", f"--output={archive}", commit], cwd=ROOT)
            with tarfile.open(archive) as packed:
                packed.extractall(source, filter="data")
            env = {**os.environ, "MODELC_BUILD_DIR": str(source / "build")}
            command: list[str | Path] = [sys.executable, "-I", source / "dev", "wheel"]
            step(f"building {commit[:7]} (needed once)", command, env=env, quiet=True)
            for wheel in source.glob("dist/*.whl"):
                wheel.rename(folder / wheel.name)

    (wheel,) = cached_folder(cache_dir() / "gpu-kit" / f"baseline-{commit}", build).iterdir()
    return wheel


def pack(baseline: Path, current: Path, archive: Path) -> None:
    """Two wheels would not fit. A file that both have becomes a hard link into the current one."""
    with (
        zipfile.ZipFile(baseline) as old,
        zipfile.ZipFile(current) as new,
        tarfile.open(archive, "w:xz") as packed,
    ):
        for name in filter(lambda name: not name.endswith("/"), old.namelist()):
            member, content = tarfile.TarInfo(f"baseline/{name}"), old.read(name)
            member.mode = old.getinfo(name).external_attr >> 16 & 0o777
            if name in new.namelist() and new.read(name) == content:
                member.type, member.linkname = tarfile.LNKTYPE, f"site/{name}"
            else:
                member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
