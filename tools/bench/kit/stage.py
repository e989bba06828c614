"""What the kit's stages share: the folders, the device, the deadline and the restored models."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dev.process import Command

from ..catalog import ONNX_MODELS
from ..files import cached_folder
from ..programs import BenchError, describe_exit
from .hollow import restore

DECODER = "decoder"
KIT_MODELS = [*ONNX_MODELS, DECODER]
PRECISIONS = ["fp32", "fp16"]
PROMPT_TOKENS, GENERATED_TOKENS = 128, 32
_SECONDS_HUNG = 120
_DECODER_FLAGS = (
    "--state=past.*=present.*",
    f"--dim=count=1..{PROMPT_TOKENS}",
    f"--dim=length=0..{PROMPT_TOKENS}",
)


class OutOfTime(Exception):
    """The deadline has passed. What was measured before it has been written."""


@dataclass(frozen=True)
class Stage:
    kit: Path
    #: Where the kit is unpacked.
    work: Path
    #: Where results go.
    out: Path
    #: As `time.time` gives it.
    deadline: float
    #: As `modelc devices --json` describes it.
    device: dict[str, Any]
    models: Sequence[str]
    precisions: Sequence[str]
    target: str
    #: The commit of the earlier modelc that is timed too.
    baseline: str | None = None

    @property
    def versions(self) -> dict[str, Path]:
        """By the engine's name, the folder that has its package `modelc`."""
        earlier = {"baseline": self.work / "baseline"} if self.baseline else {}
        return {"modelc": self.work / "site", **earlier}

    def program_of(self, version: str) -> Path:
        return self.versions[version] / "modelc/bin/modelc"

    @property
    def is_software(self) -> bool:
        return bool(self.device["kind"] == "software device")

    def seconds_left(self) -> float:
        if (left := self.deadline - time.time()) <= 0:
            raise OutOfTime
        return left

    def seconds_until_hung(self) -> float:
        """One engine that hangs must not take the others' time. A software device is that slow."""
        return self.seconds_left() if self.is_software else min(self.seconds_left(), _SECONDS_HUNG)

    def call(
        self, command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> str:
        """The standard output of a command that must succeed before the deadline."""
        seconds = self.seconds_until_hung()
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile() as errors:
            with started(command, cwd=cwd, env=env, stdout=output, stderr=errors) as child:
                try:
                    status = child.wait(seconds)
                except subprocess.TimeoutExpired:
                    self.seconds_left()
                    raise BenchError(f"no answer in {seconds:.0f} s") from None
            output.seek(0)
            errors.seek(0)
            if status != 0:
                last_words = errors.read()[-2000:].decode(errors="replace")
                raise BenchError(f"{describe_exit(status)}\n{last_words}")
            return output.read()

    def folder_of(self, model: str) -> Path:
        return self.work / "models" / model

    def restore_models(self) -> None:
        def restore_one(model: str) -> None:
            self.seconds_left()
            cached_folder(self.folder_of(model), partial(restore, self.kit / f"{model}.zip"))

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(restore_one, self.models))

    def compile(self, model: str, precision: str, version: str) -> Path:
        """The bundle, which later stages find again."""
        folder = self.folder_of(model)
        bundle = folder / f"{version}-{precision}-{self.target.replace('/', '-')}.mcb"
        if not bundle.exists():
            flags = [f"--target={self.target}", f"--precision={precision}"]
            flags += _DECODER_FLAGS if model == DECODER else ()
            program = self.program_of(version)
            self.call([program, "compile", folder / "model.onnx", "-o", bundle, *flags])
        return bundle


@contextmanager
def started(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A child that ends with the block, and its own children with it."""
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
