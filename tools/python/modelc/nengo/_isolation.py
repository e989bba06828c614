"""Decides whether nodes that only watch may be called late, after a batch of steps.

They may not if they talk to other nodes behind the model's back, as a motor and a sensor do that
share a robot. So this follows all that each function can reach. Whatever it cannot look into, such
as a file or the simulator, counts as shared.
"""

from __future__ import annotations

import collections
import dis
import functools
import itertools
import types
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import nengo
import numpy as np
from nengo.builder import Operator, operator

_MAX_OBJECTS = 4096
_MAX_ITEMS = 256
"""The items of a longer collection, such as a log, are taken to be like its first."""
_LIBRARIES = ("builtins", "math", "numpy", "scipy")
_CONSTANTS = (type(None), int, float, complex, str, bytes, range, slice, np.generic, np.ufunc)
_COLLECTIONS = (list, tuple, set, frozenset, dict, collections.deque)
_ROUTINES = (type, types.FunctionType, types.BuiltinFunctionType, type(np.sum))
_ESCAPES = {"open", "input", "eval", "exec", "globals", "__import__"}


class _UnknownError(Exception):
    """Some code may reach anything."""


@functools.lru_cache(maxsize=1024)
def _list_variables(code: types.CodeType) -> set[tuple[str, bool]]:
    """The global and outer variables that the code uses, and whether it assigns to them."""
    found = set()
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            found.add(("__import__", False))
        elif step.opname.endswith(("_GLOBAL", "_DEREF")):
            found.add((step.argval, not step.opname.startswith("LOAD")))
        elif isinstance(step.argval, types.CodeType):
            found |= _list_variables(step.argval)
    return found


def _is_library(name: str | None) -> bool:
    return (name or "").partition(".")[0] in _LIBRARIES


class _Reach:
    """The variables and objects that some functions may read, and those that they may change."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.read: set[Hashable] = set()
        self.changed: set[Hashable] = set()
        seen, unseen = {}, list(roots)
        while unseen:
            thing = unseen.pop()
            if not isinstance(thing, _CONSTANTS) and id(thing) not in seen:
                seen[id(thing)] = thing
                unseen += self._open(thing)
            if len(seen) > _MAX_OBJECTS:
                raise _UnknownError
        self.read |= self.changed

    def _open(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, types.ModuleType) and _is_library(thing.__name__):
            return ()
        if isinstance(thing, _ROUTINES) and _is_library(thing.__module__):
            return ()
        if isinstance(thing, types.FunctionType):
            return self._open_function(thing)
        if isinstance(thing, (types.MethodType, types.BuiltinMethodType)):
            return thing.__self__, getattr(thing, "__func__", None)
        if isinstance(thing, functools.partial):
            return thing.func, thing.args, thing.keywords
        if not isinstance(thing, (tuple, frozenset)):
            self.changed.add(id(thing))
        if type(thing) in _COLLECTIONS:
            return itertools.islice(thing.values() if type(thing) is dict else thing, _MAX_ITEMS)
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return [thing.base]
        if isinstance(thing, np.random.RandomState):
            return ()
        return self._open_object(thing)

    def _open_function(self, function: types.FunctionType) -> Iterable[Any]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        found = [function.__defaults__, *(function.__kwdefaults__ or {}).values()]
        found += [vars(function)] if vars(function) else []
        for name, is_assigned in _list_variables(function.__code__):
            if name in _ESCAPES:
                raise _UnknownError
            variable = id(cells[name]) if name in cells else (id(function.__globals__), name)
            (self.changed if is_assigned else self.read).add(variable)
            try:
                found.append(
                    cells[name].cell_contents if name in cells else function.__globals__[name]
                )
            except (KeyError, ValueError):
                # It is built in, or has no value yet.
                continue
        return found

    def _open_object(self, thing: Any) -> Iterable[Any]:
        """Only an instance of a plain class without bases."""
        kind = type(thing)
        is_plain = kind.__bases__ == (object,) and not _is_library(kind.__module__)
        if not is_plain or not hasattr(thing, "__dict__") or isinstance(thing, nengo.Simulator):
            raise _UnknownError
        self.changed.add(id(kind))
        members = [x for name, x in vars(kind).items() if callable(x) or not name.startswith("__")]
        return [*vars(thing).values(), *members]


def _list_code(op: Operator) -> Iterable[Any]:
    if type(op) is operator.TimeUpdate:
        return ()
    if type(op) is operator.SimPyFunc:
        return [op.fn]
    process = getattr(op, "process", None)
    if type(process).__module__ != nengo.processes.__name__:
        raise _UnknownError
    return [*getattr(process, "data", {}).values(), getattr(process, "inputs", None)]


def are_isolated(watchers: Sequence[Operator], others: Sequence[Operator]) -> bool:
    try:
        late, early = (
            _Reach(x for op in ops for x in _list_code(op)) for ops in (watchers, others)
        )
    except _UnknownError:
        return False
    return late.changed.isdisjoint(early.read) and early.changed.isdisjoint(late.read)
