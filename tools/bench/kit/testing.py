"""The stage `tests`: the end-to-end suite on all cores, with a JUnit report."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from .stage import OutOfTime, Stage, started

_SECONDS_UNTIL_HUNG = 180
# pytest waits 10 s for workers that are in a long call, and then writes its report.
_SECONDS_TO_REPORT = 20
_MOST_FAILURES_SHOWN = 40


def run_tests(stage: Stage, part: str, arguments: Sequence[str]) -> bool:
    name = "tests" if part == "1/1" else f"tests-{part.replace('/', '-of-')}"
    log, report = stage.out / f"{name}.log", stage.out / f"{name}.xml"
    source = stage.work / "source"
    command = [sys.executable, "-m", "pytest", "-p", "xdist.plugin", "-p", "without_toolchain"]
    command += [f"--numprocesses={len(os.sched_getaffinity(0))}", "--dist=worksteal"]
    command += [f"--part={part}", f"--junitxml={report}", "--tb=short", "--durations=20"]
    command += ["-o", f"faulthandler_timeout={_SECONDS_UNTIL_HUNG}"]
    command += ["-o", "faulthandler_exit_on_timeout=true", *arguments]
    env = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(source / "test/e2e/support")]),
        # The machine's own plugins would slow every worker's start.
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "MODELC_TEST_NODE_CASES": str(stage.work / "node-cases"),
    }
    del env["PYTHONSAFEPATH"]  # Tests start scripts that import their neighbours.
    env.pop("CI", None)  # There a failed download would fail its test.
    seconds = stage.seconds_left()
    report.unlink(missing_ok=True)
    with (
        log.open("w") as output,
        started(command, cwd=source, env=env, stdout=output, stderr=output) as pytest,
    ):
        try:
            return pytest.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            raise OutOfTime from None
        finally:
            pytest.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                pytest.wait(_SECONDS_TO_REPORT)
            _print_summary(log.read_text(errors="replace"))


def _print_summary(log: str) -> None:
    lines = re.findall(r"(?m)^\d+ workers? \[.*", log)
    lines += re.findall(r"(?m)^(?:FAILED|ERROR)\b.*", log)[:_MOST_FAILURES_SHOWN]
    print(*(line[:200] for line in [*lines, *log.strip().splitlines()[-1:]]), sep="\n")
