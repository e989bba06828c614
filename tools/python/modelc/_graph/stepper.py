"""Runs a step graph on one device."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile import native_target
from .._session import Session
from .steps import StepGraph


class Stepper:
    """Takes up to `most_steps` steps in one submission."""

    def __init__(
        self, graph: StepGraph, device: int | str | None, most_steps: int | None = None
    ) -> None:
        self.graph = graph
        self.most_steps = most_steps or graph.count_steps_in_a_run()
        with native_target(device) as target:
            bundle = graph.compile(self.most_steps, target=target, _quiet=True)
        self.session = Session(bundle, device)

    def run(self, tapes: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        return self.session.run(tapes)

    def read(self, name: str) -> NDArray[Any]:
        return self.session.read_state(name)

    def write(self, name: str, value: ArrayLike) -> None:
        shape = self.graph.states[name].shape
        self.session.write_state(name, np.asarray(value, np.float32).reshape(shape))

    def save(
        self, path: str | os.PathLike[str], start: Mapping[str, NDArray[Any]], **options: Any
    ) -> None:
        """Writes a bundle whose states begin at `start`."""
        self.graph.compile(self.most_steps, start, **options).save(path)
