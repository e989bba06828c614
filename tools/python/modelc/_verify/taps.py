"""Chooses inner values to watch, such that the kernels stay those of the real model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .references import Node

Program = dict[str, Any]
"""As `inspect --json` describes one."""
Dispatch = dict[str, Any]
Taps = dict[Node, Dispatch]
"""Each node, with the real dispatch that stores its value."""

_MAX_COMPILES = 5


def list_hashes(program: Program) -> set[str]:
    return {kernel["hash"] for kernel in program["kernels"]}


def choose_taps(nodes: Sequence[Node], real: Program, build: Callable[[Taps], Program]) -> Taps:
    """Starts from the last node of each dispatch, and gives up those that change a kernel."""
    places = {node.name: place for place, node in enumerate(nodes)}
    listed = {name for dispatch in real["dispatches"] for name in dispatch["nodes"]}
    taps: Taps = {}
    for dispatch in real["dispatches"]:
        if own := [places[name] for name in dispatch["nodes"] if name in places]:
            taps[nodes[max(own)]] = dispatch
    for _ in range(_MAX_COMPILES - 1):
        kept = list_hashes(build(taps))
        changed = [
            d for d in real["dispatches"] if real["kernels"][d["kernel"]]["hash"] not in kept
        ]
        # A node of several dispatches is not stored, if the last of them goes on to other nodes.
        order = {id(dispatch): place for place, dispatch in enumerate(real["dispatches"])}
        unstored = [
            node
            for node, own in taps.items()
            if any(node.name in d["nodes"] and order[id(d)] > order[id(own)] for d in changed)
        ]
        if unstored:
            taps = {node: own for node, own in taps.items() if node not in unstored}
            continue
        # Later kernels may have changed only because an earlier one has.
        kernel = next((d["kernel"] for d in changed if any(d is x for x in taps.values())), None)
        if kernel is None:
            break
        for node in [node for node, own in taps.items() if own["kernel"] == kernel]:
            dispatch, after = taps.pop(node), places[node.name] + 1
            # No dispatch lists a node that was folded into the one before, as a bias may be.
            if node.name in listed and after < len(nodes) and nodes[after].name not in listed:
                taps[nodes[after]] = dispatch
    return taps
