"""Puts this package in ONNX Runtime's place, for libraries that import that."""

from __future__ import annotations

import importlib.machinery
import importlib.metadata
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NoReturn

from . import _exceptions

_NAME = "onnxruntime"
_INNER_MODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")


class _Distribution(importlib.metadata.Distribution):
    """Libraries ask for the installed version before they import."""

    def read_text(self, filename: str) -> str | None:
        version = sys.modules[_NAME].__version__
        return f"Name: {_NAME}\nVersion: {version}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> NoReturn:
        raise NotImplementedError("this distribution has no files")


class _Finder(importlib.metadata.DistributionFinder):
    def find_spec(self, *arguments: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[_Distribution]:
        if context and context.name == _NAME:
            yield _Distribution()


def _add_module(parent: ModuleType, name: str, members: dict[str, object]) -> ModuleType:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members, __path__=[])
    setattr(parent, name.rpartition(".")[2], module)
    return module


def install() -> None:
    """From here on, `import onnxruntime` gives this package.

    A module that has imported the real one already keeps that.
    """
    package = sys.modules[__name__.rpartition(".")[0]]
    if sys.modules.get(_NAME) is package:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    sys.modules[_NAME] = package
    members = {name: getattr(package, name) for name in package.__all__}
    members |= {name: each for name, each in vars(_exceptions).items() if isinstance(each, type)}
    capi = _add_module(package, f"{_NAME}.capi", {})
    for name in _INNER_MODULES:
        _add_module(capi, f"{_NAME}.capi.{name}", members)
    # The real package's tools in Python, such as `quantization`, then run on this one.
    if real := importlib.machinery.PathFinder.find_spec(_NAME):
        package.__path__.extend(real.submodule_search_locations or ())
    sys.meta_path.append(_Finder())
