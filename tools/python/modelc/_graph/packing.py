"""For runs of a few steps: small states travel in one input and one output.

Each state of a session costs a dispatch before and after the loop, and a submission to read it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .steps import StepGraph
from .values import Value, rename

CHANGING, FIXED = "changing#states", "fixed#states"
_MAX_ELEMENTS = 1 << 12

Layout = dict[str, slice]


def pack_small_states(graph: StepGraph) -> tuple[StepGraph, dict[str, Layout]]:
    """A graph with the passed states CHANGING and FIXED, and where the others lie in them.

    All its records are floats.
    """
    packed, layouts = StepGraph("packing."), {}
    small = {name: old for name, old in graph.states.items() if old.size <= _MAX_ELEMENTS}
    for vector in (CHANGING, FIXED):
        members = {n: x for n, x in small.items() if (n in graph.updates) == (vector == CHANGING)}
        if members:
            layouts[vector] = dict(zip(members, _lay_out(members)))
            whole = packed.state(vector, (sum(x.size for x in members.values()),), is_passed=True)
            for old, at in zip(members.values(), layouts[vector].values()):
                part = whole.pad([-at.start], [at.stop - whole.size]).reshape(*old.shape)
                packed.nodes.append(rename(part.name, old.name))
    packed.nodes += graph.nodes
    packed.constants += graph.constants
    packed.tapes = graph.tapes
    for name, (value, dtype) in graph.records.items():
        # Narrower elements would take a dispatch of their own.
        own = Value(packed, value.name, value.shape)
        packed.record(name, own if dtype == np.float32 else own.to_float())
    packed.states |= {name: x for name, x in graph.states.items() if name not in small}
    packed.updates |= {name: x for name, x in graph.updates.items() if name not in small}
    if CHANGING in layouts:
        new = (graph.updates[name] for name in layouts[CHANGING])
        parts = [Value(packed, x.name, x.shape).reshape(-1) for x in new]
        packed.update(CHANGING, packed.node("Concat", parts, packed.states[CHANGING].shape, axis=0))
    return packed, layouts


def _lay_out(members: dict[str, Value]) -> Iterator[slice]:
    end = 0
    for value in members.values():
        end += value.size
        yield slice(end - value.size, end)
