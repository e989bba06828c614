"""Runs step graphs on one device."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile import native_target
from .._session import Session
from .steps import StepGraph, compile_steps

Arrays = dict[str, NDArray[Any]]

_SMALL_STATES, _MAX_SMALL_STEPS = 1 << 12, 128
"""A loop over so few numbers can be a single launch, but on some devices only if it is short."""
_MAX_KEPT_BYTES = 1 << 15
"""Copying so few bytes takes less time than describing a run's arrays to the runtime again."""


class Stepper:
    """Takes up to `most_steps` steps in one submission. Its graphs share their states by name."""

    def __init__(
        self, graphs: Sequence[StepGraph], device: int | str | None, most_steps: int | None = None
    ) -> None:
        self.most_steps = min(graph.count_steps_in_a_run() for graph in graphs)
        self.most_steps = min(self.most_steps, most_steps or self.most_steps)
        self._shapes = {name: x.shape for graph in graphs for name, x in graph.states.items()}
        if sum(map(math.prod, self._shapes.values())) <= _SMALL_STATES:
            self.most_steps = min(self.most_steps, _MAX_SMALL_STEPS)
        with native_target(device) as target:
            bundle = compile_steps(graphs, self.most_steps, target=target, _quiet=True)
        self.session = Session(bundle, device)
        self._entries = list(bundle.entries)
        self._prepared: dict[int, tuple[Hashable, Arrays, Callable[[], Arrays]]] = {}
        """By graph: the shapes of its last small inputs, their copies, and a run on those."""

    def run(self, inputs: Arrays, graph: int = 0) -> Arrays:
        form = tuple([x.shape for x in inputs.values()])
        prepared = self._prepared.get(graph)
        if prepared and prepared[0] == form:
            for name, copy in prepared[1].items():
                copy[...] = inputs[name]
            return prepared[2]()
        results = self.session.run(inputs, entry=self._entries[graph])
        if sum(x.nbytes for x in (*inputs.values(), *results.values())) <= _MAX_KEPT_BYTES:
            copies = {name: x.copy() for name, x in inputs.items()}
            self._prepared[graph] = (
                form,
                copies,
                self.session._prepare(copies, self._entries[graph]),
            )
        return results

    def read(self, name: str) -> NDArray[Any]:
        return self.session.read_state(name)

    def write(self, name: str, value: ArrayLike) -> None:
        self.session.write_state(name, np.asarray(value, np.float32).reshape(self._shapes[name]))
