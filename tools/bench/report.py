"""The results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Sequence

from .catalog import ENGINES, MODELC_ENGINES, MODELS, TORCH_ENGINES
from .results import CompileTime, EngineResult, ModelResult

_NOTHING = "-"
_RATIOS = [("baseline", "modelc"), ("modelc", "torch-graph")]


def run_table(results: Sequence[ModelResult]) -> str:
    titles = {**MODELC_ENGINES, **ENGINES, **TORCH_ENGINES}
    engines = [name for name in titles if any(name in result.engines for result in results)]
    header = ["Model", *(titles[name] for name in engines)]
    rows = [[MODELS[r.model], *(run_cell(r.engines.get(n)) for n in engines)] for r in results]
    if "modelc" in engines:
        header.append("Fastest Vulkan peer / modelc")
        for row, result in zip(rows, results):
            row.append(_ratio_cell(result))
    for pair in filter(set(engines).issuperset, _RATIOS):
        header.append(" / ".join(titles[name] for name in pair))
        for row, result in zip(rows, results):
            row.append(f"{ratio:.2f}x" if (ratio := result.ratio(*pair)) else _NOTHING)
    return markdown(header, rows)


def describe_lead(results: Sequence[ModelResult]) -> str:
    """The last column of `run_table`, in one sentence. Empty if it has under two ratios."""
    leads = [lead for result in results if (lead := result.lead())]
    if len(leads) < 2:
        return ""
    mean, least = statistics.geometric_mean(leads), min(leads)
    return f"Of {len(leads)} ratios, the geometric mean is {mean:.2f} and the least {least:.2f}."


def compile_table(results: Sequence[ModelResult]) -> str:
    rows = []
    for result in results:
        modelc, iree = (
            result.engines[name].compile_time if name in result.engines else None
            for name in ("modelc", "iree")
        )
        rows.append(
            [
                MODELS[result.model],
                _megabytes(result.file_bytes),
                _compile_cell(modelc),
                _megabytes(modelc.peak_bytes if modelc else None),
                _compile_cell(iree),
            ]
        )
    header = ["Model", "File (MB)", "modelc (s)", "modelc peak memory (MB)", "IREE (s)"]
    return markdown(header, rows)


def run_cell(result: EngineResult | None) -> str:
    if result is None:
        return _NOTHING
    if result.failure is not None:
        return f"failed: {result.failure}"
    if not result.counts:
        return f"wrong result ({result.error:.0e})"
    ms = format_ms(result.seconds)
    return f"{ms} ({result.error:.0e})" if result.error else f"{ms} (0)"


def format_ms(seconds: float) -> str:
    ms = seconds * 1e3
    return f"{ms:,.{0 if ms >= 100 else 1 if ms >= 1 else 3}f}"


def _ratio_cell(result: ModelResult) -> str:
    lead, peer = result.lead(), result.fastest_peer()
    return f"{lead:.2f}x ({ENGINES[peer.engine]})" if lead and peer else _NOTHING


def _compile_cell(time: CompileTime | None) -> str:
    if time is None:
        return _NOTHING
    return f"{time.seconds:.2f}{' (earlier run)' if time.from_earlier_run else ''}"


def _megabytes(size: int | None) -> str:
    return f"{size / 1e6:,.1f}" if size else _NOTHING


def markdown(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: list[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
