"""Writes a case for `modelc-run check`."""

from __future__ import annotations

import itertools
import json
import shlex
from pathlib import Path

from .._compile import save_all
from .._errors import Error
from .._files import refuse_overwriting, replacing
from .case import Case, Run
from .states import RUNS


def export(case: Case, folder: Path, whole: Run, watched: Run) -> list[str]:
    """Returns the commands that check the first run by hand."""
    bundles = {"model.mcb": whole.bundle, "nodes.mcb": watched.bundle}
    archives = {}
    runs = itertools.zip_longest(range(1, RUNS + 1), case.runs, watched.expected)
    for number, inputs, expected in runs:
        ending = ".npz" if number == 1 else f".{number}.npz"
        archives.update({f"inputs{ending}": inputs, f"expected{ending}": expected})
    for name in (*bundles, *archives, "case.json"):
        refuse_overwriting(folder / name, case.list_sources())

    try:
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier case may have had more runs.
        for name in (name for name, arrays in archives.items() if arrays is None):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"{folder}: cannot create the folder: {error.strerror}") from None
    for name, bundle in bundles.items():
        bundle.save(folder / name)
    for name, arrays in archives.items():
        if arrays is not None:
            save_all(name.partition(".")[0], arrays, folder / name)
    with replacing(folder / "case.json", "the case") as file:
        file.write(json.dumps({"tolerance": case.tolerance}).encode() + b"\n")
    flags = [
        "--input",
        "inputs.npz",
        "--expect",
        "expected.npz",
        "--tolerance",
        str(case.tolerance),
    ]
    return [shlex.join(["modelc-run", "run", name, *flags]) for name in bundles]
