"""Runs clang-tidy over as few files as cover a change, and remembers those that were clean."""

from __future__ import annotations

import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .paths import ROOT, build_dir, cache_dir
from .process import say
from .toolchain import Toolchain


@dataclass(frozen=True)
class Unit:
    """One source file, its compiler command, and the project's files that it reads."""

    source: Path
    command: str
    reads: frozenset[Path]


def tidy(toolchain: Toolchain, changed: set[Path], minutes: float) -> bool:
    units = covering_units(_built_units(toolchain), changed)
    clean = cache_dir() / "clang-tidy"
    clean.mkdir(exist_ok=True)
    markers = {unit: clean / fingerprint(unit, toolchain) for unit in units}
    pending = [unit for unit in units if not markers[unit].exists()]
    say(f"clang-tidy: {len(units)} files, of which {len(units) - len(pending)} are known clean")

    deadline = time.monotonic() + minutes * 60
    left = []

    def run(unit: Unit) -> tuple[Unit, subprocess.CompletedProcess[str] | None, float]:
        start = time.monotonic()
        if start > deadline:
            return unit, None, 0
        command = [
            toolchain.program("clang-tidy"),
            "--quiet",
            f"-p={build_dir()}",
            str(unit.source),
        ]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return unit, done, time.monotonic() - start

    passed = True
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        jobs = [pool.submit(run, unit) for unit in pending]
        for number, job in enumerate(as_completed(jobs), start=1):
            unit, done, seconds = job.result()
            if done is None:
                left.append(str(unit.source.relative_to(ROOT)))
                continue
            say(f"[{number}/{len(jobs)}] {unit.source.relative_to(ROOT)} ({seconds:.0f} s)")
            if done.returncode == 0:
                markers[unit].touch()
            else:
                print(re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stdout), flush=True)
                passed = False
    finally:
        pool.shutdown(cancel_futures=True)
    if left:
        say(f"clang-tidy ran out of time, and left {len(left)} files: {' '.join(sorted(left))}")
    return passed


def covering_units(units: Sequence[Unit], changed: set[Path]) -> list[Unit]:
    """Every changed source, and for each changed header one source that includes it."""
    chosen = [unit for unit in units if unit.source in changed]
    for header in sorted(changed):
        readers = [unit for unit in units if header in unit.reads]
        if readers and not any(unit in chosen for unit in readers):
            own = [unit for unit in readers if unit.source.stem == header.stem]
            chosen.append((own or readers)[0])
    return chosen


def fingerprint(unit: Unit, toolchain: Toolchain) -> str:
    """Covers all that the verdict depends on, but not the place of the checkout."""
    settings = [folder / ".clang-tidy" for folder in unit.source.parents]
    files = [*unit.reads, *filter(Path.exists, settings)]
    parts = [str(toolchain.prefix), _anywhere(unit.command)]
    parts += sorted(f"{_anywhere(str(file))} {_content_hash(file)}" for file in files)
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _anywhere(text: str) -> str:
    return text.replace(str(build_dir()), "<build>").replace(str(ROOT), "<root>")


@cache
def _content_hash(file: Path) -> str:
    return hashlib.sha256(_anywhere(file.read_text("latin-1")).encode()).hexdigest()


def _built_units(toolchain: Toolchain) -> list[Unit]:
    folder = build_dir()
    ninja = [toolchain.program("ninja"), "-C", str(folder), "-t", "deps"]
    reads = _parse_dependencies(subprocess.check_output(ninja, text=True).splitlines(), folder)
    units: dict[Path, Unit] = {}
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if folder in source.parents or source in units:
            continue
        outputs = [entry["output"], *re.findall(r"[^\s\"]+\.pch\b", entry["command"])]
        files = {source}.union(*(reads.get(folder / output, ()) for output in outputs))
        units[source] = Unit(source, entry["command"], frozenset(files))
    return list(units.values())


def _parse_dependencies(lines: Iterable[str], folder: Path) -> dict[Path, set[Path]]:
    """Reads `ninja -t deps`. The toolchain's headers are left out: its name stands for them."""
    elsewhere = str(cache_dir())
    reads: dict[Path, set[Path]] = {}
    current: set[Path] = set()
    for line in lines:
        if ": #deps" in line:
            current = reads.setdefault(folder / line.partition(": #deps")[0], set())
        elif (name := line.strip()) and not name.startswith(elsewhere):
            file = Path(os.path.normpath(folder / name))
            if file.suffix != ".pch" and file.exists():
                current.add(file)
    return reads
