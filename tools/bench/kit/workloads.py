"""The stage that times the front ends beside the systems that they stand in for."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys

from dev.process import say

from .peers import find_lacking
from .stage import OutOfTime, Stage, started

# The longest comes last.
_NEEDS = {
    "dsstne": ("scipy",),
    "bindsnet": ("bindsnet", "scipy", "torch"),
    "nengo": ("nengo",),
}


def run_workloads(stage: Stage, rounds: int) -> bool:
    """One whose packages the machine lacks is left out, and the report says so."""
    statuses, brought = [], find_lacking(stage.work)
    folders = filter(None, [os.environ.get("PYTHONPATH"), *map(str, brought.values())])
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    with (stage.out / "workloads.md").open("w", buffering=1) as report:
        for name, needs in _NEEDS.items():
            if missing := [
                x for x in needs if x not in brought and not importlib.util.find_spec(x)
            ]:
                note = f"{name} is left out, because this machine lacks {', '.join(missing)}"
                say(note)
                report.write(f"{note}.\n\n")
                continue
            with started(
                [sys.executable, "-m", __name__, name, str(rounds)], stdout=report, env=env
            ) as child:
                try:
                    statuses.append(child.wait(stage.seconds_left()))
                except subprocess.TimeoutExpired:
                    raise OutOfTime from None
    return bool(statuses) and not any(statuses)


if __name__ == "__main__":
    is_right = importlib.import_module(f"bench.workloads.{sys.argv[1]}").report(int(sys.argv[2]))
    print()
    sys.exit(not is_right)
