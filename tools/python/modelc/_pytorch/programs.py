"""From an ExportedProgram to an ONNX file, through PyTorch's exporter."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxscript  # noqa: F401  Without it the exporter fails late, and less clearly.
import torch

from .._errors import CompileError

# PyTorch traces no size below 2, and yet lets such a program run with 1.
_LEAST_TRACED = 2
_DEFAULT_BATCH, _DEFAULT_LENGTH = 8, 512


@dataclass(frozen=True)
class Size:
    """A symbolic size of the program's inputs."""

    least: int
    most: int | None
    example: int
    is_first_axis: bool

    def choose_range(self) -> tuple[int, int] | None:
        """None where the compiler's default range covers the example."""
        if self.most is not None:
            return self.least, self.most
        default = _DEFAULT_BATCH if self.is_first_axis else _DEFAULT_LENGTH
        if self.least == 1 and self.example <= default:
            return None
        return self.least, max(default, 1 << (self.example - 1).bit_length())


@dataclass(frozen=True)
class Exported:
    path: Path
    shapes: dict[str, list[int | str]]
    """Of the inputs, in order."""
    sizes: dict[str, Size]


def describe(error: BaseException) -> str:
    """The first line of its first cause. The exporter wraps that in pages of advice."""
    while error.__cause__:
        error = error.__cause__
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def export(program: Any, folder: Path) -> Exported:
    """`program` may be the path of a saved one."""
    try:
        if isinstance(program, (str, os.PathLike)):
            with open(program, "rb") as file:
                program = torch.export.load(file)
        converted = torch.onnx.export(program, dynamo=True, verbose=False)
    except Exception as error:  # Its errors have no common base.
        raise CompileError(f"PyTorch cannot export the program: {describe(error)}") from error
    signature = converted.exported_program.graph_signature
    changed = [*signature.buffers_to_mutate.values(), *signature.user_inputs_to_mutate.values()]
    if changed:
        raise CompileError(
            f"the program changes {changed} in place\n"
            "  note: call eval() on the module, and return any new value as an output"
        )
    path = folder / "model.onnx"
    converted.save(path)

    examples = {
        node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")
    }
    shapes: dict[str, list[int | str]] = {}
    sizes: dict[str, Size] = {}
    for value in converted.model.graph.inputs:
        shape = shapes[value.name] = [s if isinstance(s, int) else str(s) for s in value.shape]
        for axis, (name, size) in enumerate(zip(shape, getattr(examples[value.name], "shape", ()))):
            if isinstance(name, str) and name not in sizes:
                sizes[name] = _describe_size(size.node, program.range_constraints, axis)
    return Exported(path, shapes, sizes)


def _describe_size(size: Any, constraints: Any, axis: int) -> Size:
    bounds = constraints.get(size.expr) or size.shape_env.bound_sympy(size.expr)
    least = 1 if bounds.lower <= _LEAST_TRACED else int(bounds.lower)
    most = int(bounds.upper) if bounds.upper < sys.maxsize - 1 else None
    return Size(least, most, size.hint or least, axis == 0)
