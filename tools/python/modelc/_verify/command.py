"""Runs the case, looks for the first fault, and reports."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._errors import Error
from .._system import catch_failed_growth
from .case import Case, Run
from .compare import Difference, measure_loss
from .export import export
from .references import Node
from .taps import Dispatch, Taps, choose_taps, list_hashes

_EXIT_REFUSED, _EXIT_USAGE, _EXIT_INTERRUPTED = 1, 2, 130
_LOSS_LIMITS = {"int8": 0.1, "int4": 0.3}
"""Rounding normally distributed weights costs one layer about 0.007 in int8, and 0.08 in int4."""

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


def _describe_loss(case: Case, whole: Run, original: Run) -> Report:
    """What rounding the weights costs the output that it costs most."""
    losses = [
        (measure_loss(ours[name], theirs[name]), name)
        for ours, theirs in zip(whole.actual, original.expected)
        for name in ours
    ]
    loss, name = max(losses, default=(0.0, ""))
    limit = _LOSS_LIMITS[case.get("--weights") or ""]
    shown = loss if math.isfinite(loss) else None
    return {"value": name, "loss": shown, "limit": limit, "passed": loss <= limit}


def _verify(case: Case) -> Report:
    """With --weights, the model must agree without that flag too. A fault there is shown first."""
    _show_progress("running the model")
    if not case.checks_unpacking:
        return _investigate(case, case.run())
    unrounded = case.with_original_weights()
    if not (original := unrounded.run()).passed:
        case.notes.append("the model mismatches even without --weights, so this report is for that")
        return _investigate(unrounded, original)
    report = _investigate(case, whole := case.run())
    report["rounding"] = _describe_loss(case, whole, original)
    report["passed"] = report["passed"] and report["rounding"]["passed"]
    return report


def _investigate(case: Case, whole: Run) -> Report:
    watched = whole
    taps: Taps = {}
    _show_progress("running it with its inner values as outputs")
    try:
        taps = choose_taps(
            case.reference.nodes, whole.program, lambda some: case.describe(some, whole.place)
        )
        watched = case.run(taps)
    except Error as error:
        case.notes.append(f"only the outputs are compared, because: {error}")
    kernels, same = list_hashes(whole.program), list_hashes(watched.program)
    folder = case.get("--export")
    return {
        "passed": whole.passed,
        "reference": case.reference.name,
        "device": case.device,
        "tolerance": case.tolerance,
        "inputs": [
            {"name": name, "shape": list(array.shape), "generated": name in case.generated}
            for name, array in case.runs[0].items()
        ],
        "runs": len(case.runs),
        "outputs": [_describe(found) for found in whole.differences.values()],
        "inner_values": len(watched.differences) - len(whole.differences),
        "kernels": len(kernels),
        "unchanged_kernels": len(kernels & same),
        "first_fault": _locate(case, whole, watched, taps),
        "commands": export(case, Path(folder), whole, watched) if folder else [],
        "rounding": None,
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
    if report["runs"] > 1:
        _print(f"runs compared, with the state carried over: {report['runs']}")
    text = "an output departs"
    if rounding := report["rounding"]:
        loss = math.inf if rounding["loss"] is None else rounding["loss"]
        cost = f"rounding the weights moves '{rounding['value']}' by {loss:.2g} of its RMS"
        _print(f"those errors are against the rounded weights; {cost}")
        if not rounding["passed"]:
            text = f"{cost}, which is more than {rounding['limit']}"
            text += "\n  note: with --tolerance, verify names the first node that moves too far"
            if any(each["generated"] for each in report["inputs"]):
                text += "\n  note: made-up inputs may exaggerate it; give real ones with --input"
    if folder:
        _print(f"next, on another machine: {shlex.join(['modelc-run', 'check', folder])}")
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


@contextlib.contextmanager
def _make_scratch_folder() -> Iterator[Path]:
    """Under a limit on file size, this also ends a bus error as the C++ commands do."""

    def refuse(_: int) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        advice = "it keeps memory in a file, so raise the limit on file size (ulimit -f)"
        _print(f"error: the driver has no memory: File too large\n  note: {advice}", sys.stderr)
        os._exit(_EXIT_REFUSED)

    with tempfile.TemporaryDirectory(prefix="modelc-") as folder, catch_failed_growth(refuse):
        yield Path(folder)


def _run(request: str) -> int:
    model, options = json.loads(request).values()
    if not all(map(_is_share, options.get("--tolerance", []))):
        _print("error: --tolerance takes a number such as 1e-3", sys.stderr)
        return _EXIT_USAGE
    try:
        with _make_scratch_folder() as folder:
            _show_progress("compiling")
            case = Case(model, options, folder)
            report = _verify(case)
    except Error as error:
        _print(f"error: {error}", sys.stderr)
        return _EXIT_REFUSED
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    for note in case.notes:
        _print(f"note: {note}", sys.stderr)
    if "llvmpipe" in report["device"] or "SwiftShader" in report["device"]:
        _print(f"note: {report['device']} is a software device, not a GPU", sys.stderr)
    if "--json" in options:
        _print(json.dumps(report))
    else:
        _print_report(model, report, case.get("--export"))
    sys.stdout.flush()
    return 0 if report["passed"] else _EXIT_REFUSED


def main(request: str) -> int:
    try:
        return _run(request)
    except OSError as error:
        # At exit, Python would try the same write again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _print(f"error: {error.filename or 'cannot write'}: {error.strerror}", sys.stderr)
        return _EXIT_REFUSED
