"""PyTorch's programs, and the backend of `torch.compile`. Importing this imports no PyTorch."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

from .._errors import needs_extra

_REGISTRY = "torch._dynamo.backends.registry"


def is_program(model: object) -> bool:
    """Whether it is an ExportedProgram, or the path of a saved one."""
    if not isinstance(model, (str, os.PathLike)):
        export = sys.modules.get("torch.export")
        return export is not None and isinstance(model, export.ExportedProgram)
    # A pipe can be read only once, and that is for the compiler.
    if not os.path.isfile(model):
        return False
    try:
        with zipfile.ZipFile(model) as archive:
            return any(name.endswith("archive_format") for name in archive.namelist())
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def backend(
    graph: Any, example_inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` may have "device", "precision" and "weights"."""
    with needs_extra("torch"):
        from .graphs import CompiledGraph
    return CompiledGraph(graph, options or {})


class _RegistryWatcher:
    """Registers the backend when PyTorch loads its registry."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec: Any = name == _REGISTRY and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_and_register(registry: ModuleType) -> None:
            execute(registry)
            registry.register_backend(backend, "modelc")

        spec.loader.exec_module = execute_and_register
        return spec  # type: ignore[no-any-return]


def register_backend() -> None:
    registry = sys.modules.get(_REGISTRY)
    if registry is None:
        sys.meta_path.insert(0, _RegistryWatcher())
    # PyTorch may be loading this package through its entry point right now.
    elif "modelc" not in registry.list_backends():
        registry.register_backend(backend, "modelc")
