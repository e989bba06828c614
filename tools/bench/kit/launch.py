#!/usr/bin/env python3
"""The kit's `run`: unpacks the kit once, and starts its stages. It needs nothing but Python."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import shutil
import sys
import tarfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

_NEEDS = ("numpy", "onnx", "onnxruntime")


def _unpack(archive: Path, work: Path) -> None:
    if archive.suffix != ".whl":
        with tarfile.open(archive) as packed:
            packed.extractall(work, filter="data")
        return
    with zipfile.ZipFile(archive) as wheel:
        for member in wheel.infolist():
            if member.external_attr >> 16 & 0o100:
                os.chmod(wheel.extract(member, work / "site"), 0o755)
            else:
                wheel.extract(member, work / "site")


def _install(kit: Path, work: Path) -> None:
    if (work / "unpacked").exists():
        return
    shutil.rmtree(work, ignore_errors=True)
    (work / "site").mkdir(parents=True)
    # The baseline's archive has links into the wheel.
    with ThreadPoolExecutor() as pool:
        for pattern in ("*.whl", "*.tar.xz"):
            list(pool.map(partial(_unpack, work=work), kit.glob(pattern)))
    # The machine's own libraries come first, as its driver was installed with them.
    for spare in (work / "spare").iterdir():
        try:
            ctypes.CDLL(spare.name)
        except OSError:
            shutil.copy(spare, work / "lib")
    (work / "unpacked").touch()


def main() -> None:
    started = time.time()
    kit = Path(__file__).resolve().parent
    facts = json.loads((kit / "kit.json").read_text())
    if missing := [name for name in _NEEDS if not importlib.util.find_spec(name)]:
        sys.exit(f"error: the kit needs {', '.join(missing)}, which {sys.executable} lacks")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    work = cache / "modelc-kit" / facts["id"]
    _install(kit, work)
    # Scripts call `python`. A link would lose a virtual environment.
    (work / "bin").mkdir(exist_ok=True)
    (work / "bin/python").write_text('#!/bin/sh\nexec "$MODELC_PYTHON" "$@"\n')
    (work / "bin/python").chmod(0o755)
    env = dict(os.environ)
    for name, folders in {
        "PATH": ["bin", "site/modelc/bin"],
        "PYTHONPATH": ["site", "source/tools"],
        "LD_LIBRARY_PATH": ["lib"],
    }.items():
        env[name] = os.pathsep.join(
            filter(None, [*(f"{work}/{f}" for f in folders), env.get(name)])
        )
    env.update(
        MODELC_KIT=json.dumps({**facts, "kit": str(kit), "work": str(work), "started": started}),
        MODELC_CACHE_DIR=str(work / "cache"),
        MODELC_PYTHON=sys.executable,
        HF_HUB_OFFLINE="1",
        PYTHONUNBUFFERED="1",
        PYTHONSAFEPATH="1",
    )
    os.execve(sys.executable, [sys.executable, "-m", "bench.kit", *sys.argv[1:]], env)


if __name__ == "__main__":
    try:
        main()
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        sys.exit(f"error: cannot unpack the kit: {error}")
