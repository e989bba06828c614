"""Runs step graphs on one device."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile import native_target
from .._session import Session
from .steps import StepGraph, compile_steps

_SMALL_STATES, _MAX_SMALL_STEPS = 1 << 12, 128
"""A loop over so few numbers can be one kernel, but on some devices only if it is short."""


class Stepper:
    """Takes up to `most_steps` steps in one submission. Its graphs share their states by name."""

    def __init__(
        self, graphs: Sequence[StepGraph], device: int | str | None, most_steps: int | None = None
    ) -> None:
        self.most_steps = most_steps or min(graph.count_steps_in_a_run() for graph in graphs)
        self._shapes = {name: x.shape for graph in graphs for name, x in graph.states.items()}
        if sum(map(math.prod, self._shapes.values())) <= _SMALL_STATES:
            self.most_steps = min(self.most_steps, _MAX_SMALL_STEPS)
        with native_target(device) as target:
            bundle = compile_steps(graphs, self.most_steps, target=target, _quiet=True)
        self.session = Session(bundle, device)
        self._entries = list(bundle.entries)

    def run(self, tapes: Mapping[str, ArrayLike], graph: int = 0) -> dict[str, NDArray[Any]]:
        return self.session.run(tapes, entry=self._entries[graph])

    def read(self, name: str) -> NDArray[Any]:
        return self.session.read_state(name)

    def write(self, name: str, value: ArrayLike) -> None:
        self.session.write_state(name, np.asarray(value, np.float32).reshape(self._shapes[name]))
