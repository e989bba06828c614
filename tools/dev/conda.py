"""Creates conda environments in the cache folder, each named after a hash of its packages.

An environment has its own path compiled in, so it cannot be built aside and renamed. It is built
in place under a lock instead, and counts only once a marker file has been written last.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .paths import cache_dir
from .process import DevError, locked, say, step

_MARKER = ".complete"
_RATTLER = "py-rattler>=0.15,<1"


@dataclass
class Recipe:
    """The part of the environment.yml format that this project uses."""

    name: str = ""
    channels: list[str] = field(default_factory=list)
    packages: list[str] = field(default_factory=list)
    pip_packages: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> Recipe:
        recipe = cls()
        items: list[str] | None = None
        pip_indent: int | None = None
        for number, raw in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            line = raw.partition("#")[0].strip()
            indent = len(raw) - len(raw.lstrip())
            if not line:
                continue
            if line.startswith("name:"):
                recipe.name = line.partition(":")[2].strip()
            elif line in ("channels:", "dependencies:"):
                items = recipe.channels if line == "channels:" else recipe.packages
                pip_indent = None
            elif line == "- pip:":
                pip_indent = indent
            elif line.startswith("- ") and items is not None:
                under_pip = pip_indent is not None and indent > pip_indent
                (recipe.pip_packages if under_pip else items).append(line[2:].strip(" '\""))
            else:
                raise DevError(f"{path}:{number}: expected name, channels or dependencies: {line}")
        return recipe

    def prefix(self) -> Path:
        content = json.dumps([asdict(self), platform.machine()])
        return cache_dir() / f"{self.name}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def ensure_environment(recipe_file: Path) -> Path:
    """Returns the folder of the environment, after creating it if needed."""
    recipe = Recipe.read(recipe_file)
    prefix = recipe.prefix()
    marker = prefix / _MARKER
    if marker.exists():
        return prefix
    with locked(prefix.with_name(f"{prefix.name}.lock"), str(prefix)) as lock:
        if not marker.exists():
            say(f"creating the environment {prefix} (needed once)")
            if prefix.exists():
                shutil.rmtree(prefix)
            _install_conda_packages(recipe, prefix, lock)
            _install_pip_packages(recipe, prefix, lock)
            marker.touch()
    return prefix


def _install_pip_packages(recipe: Recipe, prefix: Path, lock: int) -> None:
    """An entry with a flag, such as "--no-deps NAME", gets a command of its own."""
    pip = [str(prefix / "bin/python"), "-s", "-E", "-m", "pip", "install"]
    plain = [entry for entry in recipe.pip_packages if not entry.startswith("--")]
    flagged = [entry.split() for entry in recipe.pip_packages if entry.startswith("--")]
    for arguments in filter(None, [plain, *flagged]):
        step("installing Python packages", [*pip, *arguments], lock=lock)


def _install_conda_packages(recipe: Recipe, prefix: Path, lock: int) -> None:
    for name in ("micromamba", "mamba", "conda"):
        if program := shutil.which(name):
            command = [program, "create", "--yes", "--prefix", str(prefix), "--override-channels"]
            command += [f"--channel={channel}" for channel in recipe.channels]
            step(f"installing packages with {name}", [*command, *recipe.packages], lock=lock)
            return
    _install_with_rattler(recipe, prefix, lock)


def _install_with_rattler(recipe: Recipe, prefix: Path, lock: int) -> None:
    say("found no micromamba, mamba or conda: using py-rattler")
    with tempfile.TemporaryDirectory(prefix="rattler-", dir=prefix.parent) as venv:
        try:
            step("creating a virtual environment", [sys.executable, "-m", "venv", venv])
        except DevError as error:
            raise DevError(
                f"{error}\n  note: install Python's venv module (python3-venv), or micromamba"
            ) from None
        python = [os.path.join(venv, "bin", "python"), "-I"]
        step("installing py-rattler", [*python, "-m", "pip", "install", "--quiet", _RATTLER])
        script = Path(__file__).with_name("rattler_install.py")
        step(
            "installing packages with py-rattler",
            [*python, script, prefix, ",".join(recipe.channels), *recipe.packages],
            lock=lock,
        )
