"""Runs the case, looks for the first fault, and reports."""

from __future__ import annotations

import contextlib
import json
import math
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._errors import Error
from .case import Case, Run
from .compare import Difference
from .references import Node
from .taps import Dispatch, Taps, choose_taps, list_hashes

_EXIT_REFUSED, _EXIT_USAGE, _EXIT_INTERRUPTED = 1, 2, 130

Report = dict[str, Any]


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{text:50}\r", end="", file=sys.stderr, flush=True)


def _find_first(run: Run, nodes: Sequence[Node]) -> tuple[Node, Difference] | None:
    pairs = ((node, run.differences.get(node.value or "")) for node in nodes)
    return next(((node, found) for node, found in pairs if found and found.problem), None)


def _describe(difference: Difference) -> Report:
    error = difference.error if math.isfinite(difference.error) else None
    return {"value": difference.value, "error": error, "problem": difference.problem}


def _find_kernel(
    nodes: Sequence[Node], whole: Run, node: Node, taps: Taps
) -> tuple[list[Dispatch], list[Node]]:
    """The dispatches that compute the node, and all their nodes."""
    dispatches = (
        [taps[node]]
        if node in taps
        else [d for d in whole.program["dispatches"] if node.name in d["nodes"]]
    )
    names = {name for dispatch in dispatches for name in dispatch["nodes"]}
    return dispatches, [other for other in nodes if other.name in names]


def _locate(case: Case, whole: Run, watched: Run, taps: Taps) -> Report | None:
    nodes = case.reference.nodes
    found = _find_first(watched, nodes) or _find_first(whole, nodes)
    if not found:
        return None
    fused = _find_kernel(nodes, whole, found[0], taps)[1]
    # Since the last value that agrees, any node may be the one that is at fault on its own.
    end = nodes.index(found[0])
    start = next(
        (at + 1 for at in reversed(range(end)) if nodes[at].value in watched.differences), 0
    )
    suspects = [node for at, node in enumerate(nodes[: end + 1]) if at >= start or node in fused]
    if len(suspects) > 1:
        _show_progress("taking the kernels apart")
        with contextlib.suppress(Error):
            found = _find_first(case.run(suspects), suspects) or found
    dispatches, fused = _find_kernel(nodes, whole, found[0], taps)
    return {
        "node": found[0].name,
        "operator": found[0].kind,
        **_describe(found[1]),
        "fused": [node.name for node in fused],
        "tilings": [dispatch["tiling"] for dispatch in dispatches],
    }


def _verify(case: Case) -> Report:
    _show_progress("running the model")
    whole = watched = case.run()
    taps: Taps = {}
    _show_progress("running it with its inner values as outputs")
    try:
        taps = choose_taps(
            case.reference.nodes, whole.program, lambda some: case.describe(some, whole.place)
        )
        watched = case.run(taps)
    except Error as error:
        _print(f"note: only the outputs are compared, because: {error}", sys.stderr)
    kernels, same = list_hashes(whole.program), list_hashes(watched.program)
    folder = case.get("--export")
    return {
        "passed": not any(found.problem for found in whole.differences.values()),
        "reference": case.reference.name,
        "device": case.device,
        "tolerance": case.tolerance,
        "inputs": [
            {"name": name, "shape": list(array.shape), "generated": name in case.generated}
            for name, array in case.inputs.items()
        ],
        "outputs": [_describe(found) for found in whole.differences.values()],
        "inner_values": len(watched.differences) - len(whole.differences),
        "kernels": len(kernels),
        "unchanged_kernels": len(kernels & same),
        "first_fault": _locate(case, whole, watched, taps),
        "commands": case.export(Path(folder), whole, watched) if folder else [],
    }


def _print(text: str, file: Any = None) -> None:
    """A name from a model must not steer the terminal."""
    _show_progress("")
    plain = re.sub(r"[\0-\t\x0b-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", text)
    print(plain, file=file)


def _print_report(model: str, report: Report, folder: str | None) -> None:
    _print(f"device: {report['device']}\nreference: {report['reference']}")
    for each in report["inputs"]:
        _print(f"input {each['name']}: {each['shape']}" + ", generated" * each["generated"])
    for each in report["outputs"]:
        error = "" if each["error"] is None else f" (error {each['error']:.1e})"
        _print(f"output {each['value']} {each['problem'] or 'agrees'}{error}")
    _print(
        f"inner values compared: {report['inner_values']}, with "
        f"{report['unchanged_kernels']} of the {report['kernels']} kernels unchanged"
    )
    if report["commands"]:
        _print("\n  ".join([f"on another machine, in a copy of {folder}:", *report["commands"]]))
    text = "an output departs"
    if fault := report["first_fault"]:
        text = f"node '{fault['node']}' ({fault['operator']}) is the first that {fault['problem']}"
        if fault["fused"]:
            nodes = "', '".join(fault["fused"])
            text += f"\n  note: its kernel computes '{nodes}', as {fault['tilings'][-1]}"
    if not report["passed"]:
        sys.stdout.flush()
        _print(f"error: {model}: {text}", sys.stderr)
        return
    if fault:
        _print(f"note: the outputs agree, although {text}", sys.stderr)
    _print(f"passed, within {report['tolerance']:g} of each output's largest value")


def _is_share(text: str) -> bool:
    try:
        return 0 <= float(text) < math.inf
    except ValueError:
        return False


def main(request: str) -> int:
    model, options = json.loads(request).values()
    if not all(map(_is_share, options.get("--tolerance", []))):
        _print("error: --tolerance takes a number such as 1e-3", sys.stderr)
        return _EXIT_USAGE
    try:
        with tempfile.TemporaryDirectory(prefix="modelc-") as folder:
            _show_progress("compiling")
            case = Case(model, options, Path(folder))
            report = _verify(case)
    except Error as error:
        _print(f"error: {error}", sys.stderr)
        return _EXIT_REFUSED
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    if "llvmpipe" in case.device or "SwiftShader" in case.device:
        _print(f"note: {case.device} is a software device, not a GPU", sys.stderr)
    if "--json" in options:
        _print(json.dumps(report))
    else:
        _print_report(model, report, case.get("--export"))
    return 0 if report["passed"] else _EXIT_REFUSED
