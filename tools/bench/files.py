"""Exported and converted models, cached under a hash of the code that writes them."""

from __future__ import annotations

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from dev.conda import ensure_environment
from dev.paths import BENCH_ENVIRONMENT, ROOT, cache_dir
from dev.process import locked, say

from .programs import run_program


@dataclass(frozen=True)
class ModelFiles:
    folder: Path
    # Where modelc's own files are, if it reads another format than the peers' ONNX.
    translated: Path | None = None

    @property
    def source(self) -> Path:
        return self.translated / "model" if self.translated else self.onnx

    @property
    def source_inputs(self) -> Path:
        """The inputs in the layout that `source` takes."""
        return ModelFiles(self.translated or self.folder).inputs

    @property
    def caffemodel(self) -> Path | None:
        return next(self.translated.glob("caffemodel"), None) if self.translated else None

    def compile_command(self, bundle: Path, target: str) -> list[str | Path]:
        weights = [f"--caffemodel={self.caffemodel}"] if self.caffemodel else []
        return ["modelc", "compile", self.source, *weights, "-o", bundle, "--target", target]

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def torchscript(self) -> Path:
        return self.folder / "model.pt"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def expected(self) -> Path:
        return self.folder / "expected.npy"


def keyed_name(name: str, *sources: Path) -> str:
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return f"{name}-{digest.hexdigest()[:12]}"


def cached_folder(folder: Path, fill: Callable[[Path], None], *, refresh: bool = False) -> Path:
    """Returns `folder`, which only ever appears with all that `fill` writes."""
    with locked(folder.with_name(f"{folder.name}.lock"), str(folder)):
        if refresh or not folder.exists():
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
    return folder


def run_in_environment(module: str, *arguments: str | Path) -> None:
    """Runs a module with PyTorch and the peers, whichever Python this is."""
    python = ensure_environment(BENCH_ENVIRONMENT) / "bin" / "python"
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools")}
    run_program([python, "-s", "-P", "-m", module, *arguments], env=env)


def export_folder(model: str) -> Path:
    here = Path(__file__).parent
    name = keyed_name(model, here / "networks.py", here / "export.py", here / "environment.yml")
    return cache_dir() / "bench-models" / name


def exported(name: str) -> ModelFiles:
    model, _, form = name.partition("-")

    def export(folder: Path) -> None:
        say(f"{model}: exporting from PyTorch")
        run_in_environment("bench.export", model, folder)

    source = cached_folder(export_folder(model), export)
    if not form:
        return ModelFiles(source)

    def translate(folder: Path) -> None:
        run_in_environment("bench.translate", form, source, folder)

    here = Path(__file__).parent
    key = keyed_name(form, here / "translate.py", here.parent / "formats" / f"{form}.py")
    return ModelFiles(source, cached_folder(source / key, translate))
