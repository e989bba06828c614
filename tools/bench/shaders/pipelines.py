"""Has a driver build a bundle's kernels, and keeps each outcome, so that none is built twice."""

from __future__ import annotations

import hashlib
import json
import resource
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from dev.paths import cache_dir

from ..programs import BenchError, describe_exit
from .mesa import Launcher

STATISTICS, FAILURE = "statistics.tsv", "failure"
_SECONDS_UNTIL_HUNG = 3600


class Refused(Exception):
    """The runtime does not take the bundle on this GPU."""


def _run(launcher: Launcher, *arguments: str) -> subprocess.CompletedProcess[str]:
    # A crash is an expected outcome, and needs no core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return subprocess.run(
        [*launcher.command, *arguments],
        env=launcher.env,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_SECONDS_UNTIL_HUNG,
    )


def read_profile(launcher: Launcher) -> dict[str, Any]:
    done = _run(launcher)
    if done.returncode != 0:
        raise BenchError(
            f"the driver did not start: {describe_exit(done.returncode)}\n{done.stderr}"
        )
    return dict(json.loads(done.stdout.splitlines()[-1]))


def build_kernels(
    launcher: Launcher, bundle: Path, program: dict[str, Any], seconds: int
) -> list[Path]:
    """Each kernel's folder, which has either STATISTICS or FAILURE.

    `program` is the bundle's, as `modelc inspect --json` describes it.
    """
    store = cache_dir() / "shaders"
    store.mkdir(parents=True, exist_ok=True)
    # The runtime pins the subgroup size, or refuses the program, by the requirements.
    context = [launcher.identity, program["requirements"], seconds]
    folders = [
        store / hashlib.sha256(repr([context, kernel["hash"]]).encode()).hexdigest()[:20]
        for kernel in program["kernels"]
    ]
    while pending := {folder: index for index, folder in enumerate(folders) if not folder.exists()}:
        with tempfile.TemporaryDirectory(dir=store) as scratch:
            drafts = {folder: Path(scratch, folder.name) for folder in pending}
            for draft in drafts.values():
                draft.mkdir()
            requests = [f"{pending[folder]}={draft}" for folder, draft in drafts.items()]
            done = _run(launcher, str(bundle), str(seconds), *requests)
            if -done.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
                raise BenchError(f"the driver was stopped: {describe_exit(done.returncode)}")
            begun = {folder: draft for folder, draft in drafts.items() if (draft / "log").exists()}
            if not begun and done.returncode == 1:
                raise Refused(done.stderr.strip())
            if not begun:
                raise BenchError(f"the driver did not start: {describe_exit(done.returncode)}")
            for folder, draft in begun.items():
                if not (draft / STATISTICS).exists():
                    (draft / FAILURE).write_text(_describe_failure(done.returncode, draft, seconds))
                with suppress(OSError):  # Another run has built it meanwhile.
                    draft.rename(folder)
    return folders


def _describe_failure(status: int, folder: Path, seconds: int) -> str:
    if status == -signal.SIGPROF:
        return f"not built in {seconds} s"
    lines = (folder / "log").read_text(errors="replace").splitlines()
    said = [
        line.strip() for line in lines if line.strip() and not line.startswith(("qemu:", "  note:"))
    ]
    return ": ".join([describe_exit(status) if status < 0 else "failed", *said[-1:]])
