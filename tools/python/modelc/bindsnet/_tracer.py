"""Ties the attributes of a network's objects to the states and tapes of a step graph."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch

from .._errors import CompileError
from .._graph import Operand, StepGraph, Value

T = TypeVar("T")
Shape = tuple[int, ...]
Feed = Callable[[int, int], torch.Tensor]
"""Gives a tape's rows from one step up to another."""


def look_up(table: Mapping[type, T], part: object, place: str) -> T:
    """By the exact class, because a subclass may change any equation."""
    if type(part) not in table:
        known = ", ".join(sorted(kind.__name__ for kind in table))
        raise CompileError(
            f"{place}: {type(part).__name__} is not supported\n  note: modelc knows {known}"
        )
    return table[type(part)]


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

    def store(self, values: torch.Tensor) -> None:
        old = getattr(self.owner, self.attribute, None)
        if isinstance(old, torch.nn.Parameter):
            # Learning rules hold on to these.
            old.data.copy_(values.reshape(old.shape))
        else:
            place = getattr(old, "device", None)
            setattr(self.owner, self.attribute, values.reshape(self.shape).to(place, self.dtype))


class Tracer:
    def __init__(self, batch: int, *, learning: bool) -> None:
        self.graph = StepGraph()
        self.batch, self.learning = batch, learning
        self.labels: dict[int, str] = {}
        """By the `id` of an object: what the names of its states start with."""
        self.slots: dict[tuple[int, str], Slot] = {}
        self.starts: dict[str, torch.Tensor] = {}
        """What each state holds before the run."""
        self.feeds: dict[str, Feed] = {}
        self._names: set[str] = set()

    def choose_name(self, wanted: str) -> str:
        name = re.sub(r"[^\w.]", "_", wanted)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def bind(self, label: str, values: Any) -> Value:
        """Numbers that may differ between runs without a new compilation."""
        tensor = torch.as_tensor(values).detach()
        name = self.choose_name(label)
        self.starts[name] = (tensor.to_dense() if tensor.is_sparse else tensor).cpu().float()
        return self.graph.state(name, tuple(tensor.shape))

    def get(self, owner: Any, attribute: str, shape: Shape | None = None) -> Value:
        """With a `shape`, an attribute that is not there yet is zero."""
        if (id(owner), attribute) not in self.slots:
            values = getattr(owner, attribute, None)
            if shape is not None:
                if values is None or values.numel() != math.prod(shape):
                    values = torch.zeros(shape)
                values = values.reshape(shape)
            value = self.bind(f"{self.labels[id(owner)]}.{attribute}", values)
            name = next(reversed(self.starts))
            self.slots[id(owner), attribute] = Slot(owner, attribute, name, value, value.shape)
        return self.slots[id(owner), attribute].value

    def set(self, owner: Any, attribute: str, value: Value) -> None:
        self.get(owner, attribute, value.shape)
        self.slots[id(owner), attribute].value = value

    def get_parameter(self, owner: Any, attribute: str) -> Operand:
        """A single number is compiled in."""
        values = torch.as_tensor(getattr(owner, attribute))
        return float(values) if values.numel() == 1 else self.get(owner, attribute)

    def feed(self, label: str, shape: Shape, rows: Feed, *, small: bool = False) -> Value:
        """`small` rows are bytes."""
        name = self.choose_name(label)
        self.feeds[name] = rows
        tape = self.graph.tape(name, shape, np.uint8 if small else np.float32)
        return tape.to_float() if small else tape

    def finish(self) -> None:
        for slot in self.slots.values():
            self.graph.update(slot.name, slot.value)
        if not self.feeds:
            self.feed("clock", (1,), lambda start, stop: torch.zeros(stop - start, 1))
