"""A compiled step, and the way of a network's state to the device and back."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .._graph import StepGraph, Stepper
from .._graph.packing import CHANGING, Layout, pack_small_states
from ._monitors import Recorder
from ._tracer import Tracer, to_array

SHORT_RUN = 16
"""The most steps of a run whose time goes mostly into moving the states."""
_RANDOM_COUNTER = "random_counter"


class Program:
    def __init__(self, graph: StepGraph, device: int | str | None, *, is_short: bool) -> None:
        self.short_runs = 0
        self._layouts: dict[str, Layout] = {}
        if is_short:
            graph, self._layouts = pack_small_states(graph)
        most_steps = SHORT_RUN if is_short else None
        self._graph, self.stepper = graph, Stepper([graph], device, most_steps)
        self._held: dict[str, NDArray[Any]] = {}
        """A copy of what the session's states hold, which saves needless uploads."""
        states = self.stepper.session.bundle.states
        self._counters = [state for state in states if state.name == _RANDOM_COUNTER]

    def run(self, tracer: Tracer, recorder: Recorder) -> None:
        graph, stepper, steps = self._graph, self.stepper, tracer.call.steps
        starts = tracer.read_starts()
        passed = {
            vector: np.concatenate([starts.pop(name) for name in layout], None, dtype=np.float32)
            for vector, layout in self._layouts.items()
        }
        # After an exception, nothing is known about the states.
        held, self._held = self._held, {}
        for name, values in starts.items():
            if name not in held or not np.array_equal(held[name], values.reshape(held[name].shape)):
                stepper.write(name, values)
                held[name] = values.copy()
        for counter in self._counters:
            # The device's random numbers then follow PyTorch's seed.
            drawn = torch.randint(2**31, counter.shape).numpy().astype(counter.dtype)
            stepper.session.write_state(counter.name, drawn)
        for start in range(0, steps, stepper.most_steps):
            stop = min(start + stepper.most_steps, steps)
            tapes = {
                name: np.asarray(to_array(feed(start, stop)), graph.tapes[name][1])
                for name, feed in tracer.feeds.items()
            }
            outputs = stepper.run({**tapes, **passed})
            recorder.keep(outputs, stop - start)
            if CHANGING in passed:
                passed[CHANGING] = outputs[f"{CHANGING}#next"]
        layout = self._layouts.get(CHANGING, {})
        for slot in tracer.slots.values():
            if slot.name in layout:
                slot.store(passed[CHANGING][layout[slot.name]])
            elif slot.name in graph.updates:
                held[slot.name] = stepper.read(slot.name)
                slot.store(held[slot.name].copy())
        self._held = held
