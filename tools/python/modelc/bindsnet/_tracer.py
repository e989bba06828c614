"""Ties the attributes of a network's objects to the states and tapes of a step graph.

A trace serves many runs. So it keeps the way to each number and not the number: `bind`, `feed` and
`decide` take functions, which each run calls again.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from .._errors import CompileError
from .._graph import Operand, StepGraph, Value

T = TypeVar("T")
Shape = tuple[int, ...]
Feed = Callable[[int, int], torch.Tensor]
"""Gives a tape's rows from one step up to another."""

_SCALARS = "scalars"
_NUMPY_TYPES = {torch.float32: np.float32, torch.bool: np.bool_, torch.uint8: np.uint8}


@dataclass
class Call:
    """The arguments of `run`."""

    inputs: Mapping[str, torch.Tensor]
    steps: int
    given: Mapping[str, Any]
    one_step: bool


def look_up(table: Mapping[type, T], part: object, place: str) -> T:
    """By the exact class, because a subclass may change any equation."""
    if type(part) not in table:
        known = ", ".join(sorted(kind.__name__ for kind in table))
        raise CompileError(
            f"{place}: {type(part).__name__} is not supported\n  note: modelc knows {known}"
        )
    return table[type(part)]


def read_attribute(owner: Any, attribute: str) -> Any:
    """None if there is none. A module's `getattr` takes ten times as long to find a buffer."""
    members = owner.__dict__
    if attribute in members:
        return members[attribute]
    if attribute in members.get("_buffers", ()):
        return members["_buffers"][attribute]
    if attribute in members.get("_parameters", ()):
        return members["_parameters"][attribute]
    return getattr(owner, attribute, None)


def _read_or_zeros(owner: Any, attribute: str, size: int) -> Any:
    values = read_attribute(owner, attribute)
    return np.zeros(size) if values is None or values.numel() != size else values


def to_array(values: Any) -> NDArray[Any]:
    """In its own type, and in its own memory where it can."""
    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    try:
        return values.numpy()  # type: ignore[no-any-return]
    except (RuntimeError, TypeError):
        # It is sparse, or on a GPU, or has a gradient or a type that NumPy lacks.
        return values.to_dense().float().numpy(force=True)  # type: ignore[no-any-return]


@dataclass
class Slot:
    """An attribute that is a state."""

    owner: Any
    attribute: str
    name: str
    value: Value
    """What it holds at this point of the step."""
    shape: Shape
    dtype: torch.dtype = torch.float32
    """With `shape`, the form in which BindsNET would leave it."""

    def to_tensor(self, array: NDArray[Any], shape: Shape) -> torch.Tensor:
        """It may take over the array's memory. NumPy converts few numbers faster than PyTorch."""
        kind = _NUMPY_TYPES.get(self.dtype)
        values = torch.from_numpy(np.asarray(array, kind).reshape(shape))
        return values if kind else values.to(self.dtype)

    def store(self, array: NDArray[Any]) -> None:
        """It may take over the array's memory."""
        old = read_attribute(self.owner, self.attribute)
        if type(old) is torch.nn.Parameter:
            # Learning rules hold on to these.
            values = torch.from_numpy(array.reshape(old.shape))
            if old.is_sparse or old.requires_grad:
                with torch.no_grad():
                    old.copy_(values.to_sparse() if old.is_sparse else values)
            else:
                old.copy_(values)
            return
        values = self.to_tensor(array, self.shape)
        if not getattr(old, "is_cpu", True):
            values = values.to(old.device)
        buffers = vars(self.owner).get("_buffers", ())
        if self.attribute in buffers:
            buffers[self.attribute] = values
        else:
            setattr(self.owner, self.attribute, values)


class Tracer:
    def __init__(self, call: Call, batch: int, *, learning: bool) -> None:
        self.graph = StepGraph()
        self.call, self.batch, self.learning = call, batch, learning
        self.labels: dict[int, str] = {}
        """By the `id` of an object: what the names of its states start with."""
        self.slots: dict[tuple[int, str], Slot] = {}
        self.feeds: dict[str, Feed] = {}
        self._sources: dict[str, Callable[[], Any]] = {}
        self._scalars: list[Callable[[], Any]] = []
        self._decisions: list[Callable[[], Any]] = []
        self._decided: list[Any] = []
        self._names = {_SCALARS}

    def still_holds(self) -> bool:
        return [read() for read in self._decisions] == self._decided

    def read_starts(self) -> dict[str, NDArray[Any]]:
        """What each state is to hold now. The arrays may share memory with the network.

        They have its types, and any shape of the right size.
        """
        return {name: to_array(read()) for name, read in self._sources.items()}

    def decide(self, read: Callable[[], T]) -> T:
        """Something that is compiled in, and that the network's signature does not show."""
        value = read()
        self._decisions.append(read)
        self._decided.append(value)
        return value

    def choose_name(self, wanted: str) -> str:
        name = re.sub(r"[^\w.]", "_", wanted)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def bind(self, label: str, read: Callable[[], Any]) -> Value:
        """Numbers that may differ between runs without a new compilation."""
        if shape := tuple(np.shape(read())):
            return self._add_state(self.choose_name(label), shape, read)
        # Single numbers share a state, whose size is known only at the end.
        self._scalars.append(read)
        table = Value(self.graph, f"{_SCALARS}#old", (len(self._scalars),))
        ends = (np.array([len(self._scalars) + i], np.int64) for i in (-1, 0))
        return self.graph.node("Slice", [table, *ends], (1,)).reshape()

    def _add_state(self, name: str, shape: Shape, read: Callable[[], Any]) -> Value:
        self._sources[name] = read
        return self.graph.state(name, shape)

    def get(self, owner: Any, attribute: str, shape: Shape | None = None) -> Value:
        """With a `shape`, an attribute that is not there yet is zero."""
        if (id(owner), attribute) not in self.slots:
            read: Callable[[], Any] = functools.partial(read_attribute, owner, attribute)
            if shape is None:
                shape = tuple(np.shape(read()))
            else:
                read = functools.partial(_read_or_zeros, owner, attribute, math.prod(shape))
            name = self.choose_name(f"{self.labels[id(owner)]}.{attribute}")
            value = self._add_state(name, shape, read)
            self.slots[id(owner), attribute] = Slot(owner, attribute, name, value, shape)
        return self.slots[id(owner), attribute].value

    def set(self, owner: Any, attribute: str, value: Value) -> None:
        self.get(owner, attribute, value.shape)
        self.slots[id(owner), attribute].value = value

    def get_parameter(self, owner: Any, attribute: str) -> Operand:
        """A single number is compiled in."""
        if math.prod(np.shape(read_attribute(owner, attribute))) == 1:
            return self.get_number(owner, attribute)
        return self.get(owner, attribute)

    def get_number(self, owner: Any, attribute: str) -> float:
        return self.decide(lambda: float(read_attribute(owner, attribute)))

    def feed(self, label: str, shape: Shape, rows: Feed, *, small: bool = False) -> Value:
        """`small` rows are bytes."""
        name = self.choose_name(label)
        self.feeds[name] = rows
        tape = self.graph.tape(name, shape, np.uint8 if small else np.float32)
        return tape.to_float() if small else tape

    def finish(self) -> None:
        for slot in self.slots.values():
            self.graph.update(slot.name, slot.value)
        if scalars := self._scalars:
            self._add_state(_SCALARS, (len(scalars),), lambda: [float(read()) for read in scalars])
        if not self.feeds:
            self.feed("clock", (1,), lambda start, stop: torch.zeros(stop - start, 1))
