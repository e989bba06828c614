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
    members = vars(owner)
    for table in (members.get("_buffers", ()), members.get("_parameters", ())):
        if attribute in table:
            return table[attribute]
    return getattr(owner, attribute, None)


def _read_or_zeros(owner: Any, attribute: str, shape: Shape) -> Any:
    values = read_attribute(owner, attribute)
    return np.zeros(shape) if values is None or values.numel() != math.prod(shape) else values


def _to_array(values: Any) -> NDArray[Any]:
    if isinstance(values, torch.Tensor):
        dense = values.to_dense() if values.is_sparse else values
        values = (dense if dense.dtype != torch.bfloat16 else dense.float()).numpy(force=True)
    return np.asarray(values, np.float32)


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

    def store(self, array: NDArray[Any]) -> None:
        """Copies the array."""
        old = read_attribute(self.owner, self.attribute)
        if type(old) is torch.nn.Parameter:
            # Learning rules hold on to these.
            values = torch.from_numpy(array.reshape(old.shape))
            with torch.no_grad():
                old.copy_(values.to_sparse() if old.is_sparse else values)
            return
        kind = np.bool_ if self.dtype == torch.bool else np.float32
        values = torch.from_numpy(array.astype(kind).reshape(self.shape))
        if values.dtype != self.dtype or not getattr(old, "is_cpu", True):
            values = values.to(getattr(old, "device", None), self.dtype)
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
        self._decisions: list[tuple[Callable[[], Any], Any]] = []
        self._names = {_SCALARS}

    def still_holds(self) -> bool:
        return all(read() == value for read, value in self._decisions)

    def read_starts(self) -> dict[str, NDArray[Any]]:
        """What each state is to hold now. The arrays may share memory with the network."""
        return {name: _to_array(read()) for name, read in self._sources.items()}

    def decide(self, read: Callable[[], T]) -> T:
        """Something that is compiled in, and that the network's signature does not show."""
        value = read()
        self._decisions.append((read, value))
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
                read = functools.partial(_read_or_zeros, owner, attribute, shape)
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
