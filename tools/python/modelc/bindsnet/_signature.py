"""Describes a network and a call, but for the numbers in tensors: what a trace depends on."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterator
from typing import Any

import torch

from ._monitors import list_watched
from ._tracer import Call

_PLAIN = {bool, int, float, str, type(None)}
_TENSORS = {torch.Tensor, torch.nn.Parameter}


def _list_parts(network: Any) -> Iterator[Any]:
    yield from network.layers.values()
    for connection in network.connections.values():
        yield connection
        members = vars(connection)
        if "update_rule" in members:
            yield connection.update_rule
        for feature in members.get("pipeline", ()):
            yield from (feature, feature.learning_rule)


def _describe(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, torch.Tensor):
        return value.shape
    if isinstance(value, (list, tuple)):
        return tuple(map(_describe, value))
    return value if isinstance(value, numbers.Number) else id(value)


def _describe_part(part: Any) -> Hashable:
    """A closed loop calls this in each step, so it settles the usual types without a call."""
    members = vars(part)
    found = {name: x for name, x in members.items() if name[0] != "_"}
    for table in ("_buffers", "_parameters", "_modules"):
        found.update(members.get(table, ()))
    described = [
        x.shape if type(x) in _TENSORS else x if type(x) in _PLAIN else _describe(x)
        for x in found.values()
    ]
    return part, type(part), *found, *described


def _describe_keyword(value: Any) -> Hashable:
    if isinstance(value, dict):
        return tuple((key, _describe_keyword(x)) for key, x in value.items())
    return type(value), getattr(value, "shape", None)


def compute_signature(network: Any, call: Call) -> Hashable:
    return (
        (network.batch_size, network.learning, bool(call.one_step)),
        (*network.layers, *network.connections),
        tuple(map(_describe_part, _list_parts(network))),
        list_watched(network),
        tuple((name, rows.shape[1:], rows.dtype) for name, rows in call.inputs.items()),
        _describe_keyword(call.given),
    )
