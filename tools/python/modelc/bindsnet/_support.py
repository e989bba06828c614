"""Refuses, by name, the parts of a network whose equations are not known here."""

from __future__ import annotations

from typing import Any

from bindsnet.network import Network, nodes, topology

from .._errors import CompileError
from ._connections import CONNECTIONS, FEATURES
from ._learning import FEATURE_RULES, REDUCTIONS, RULES
from ._monitors import list_watched
from ._nodes import LAYERS
from ._pairings import PAIRINGS
from ._tracer import look_up

_UNSUPPORTED_OPTIONS = ("Dales_rule", "enforce_polarity", "average_update", "parent_feature")


def check_network(network: Any) -> None:
    kind = type(network)
    if not isinstance(network, Network):
        raise CompileError(f"compile takes a bindsnet.network.Network, not {kind.__name__}")
    if kind.run is not Network.run or kind._get_inputs is not Network._get_inputs:
        raise CompileError(f"{kind.__name__} is not supported, because it has its own way to run")
    for name, layer in network.layers.items():
        look_up(LAYERS, layer, f"layer '{name}'")
    list_watched(network)
    for (source, target), connection in network.connections.items():
        _check_connection(connection, f"connection '{source}' to '{target}'")


def _check_connection(connection: Any, place: str) -> None:
    look_up(CONNECTIONS, connection, place)
    name = type(connection).__name__
    if type(connection.target) is nodes.CSRMNodes and type(connection) is not topology.Connection:
        raise CompileError(f"{place}: CSRMNodes take input from a Connection, not a {name}")
    _check_options(connection, place)
    if not hasattr(connection, "pipeline"):
        _check_rule(connection.update_rule, RULES, place)
    for feature in getattr(connection, "pipeline", ()):
        look_up(FEATURES, feature, place)
        _check_options(feature, place)
        if feature.sparse or getattr(feature, "norm_frequency", "sample") != "sample":
            raise CompileError(f"{place}: '{feature.name}' is sparse or normalised in each step")
        _check_rule(feature.learning_rule, FEATURE_RULES, place)


def _check_rule(rule: Any, known: dict[type, Any], place: str) -> None:
    if look_up(known, rule, place):
        look_up(PAIRINGS, rule.connection, f"{place}, with {type(rule).__name__}")
        _check_options(rule, place)
        if rule.reduction not in REDUCTIONS:
            raise CompileError(f"{place}: the reduction must be torch.sum or torch.mean")


def _check_options(part: Any, place: str) -> None:
    for option in _UNSUPPORTED_OPTIONS:
        value = getattr(part, option, None)
        if value is not None and not (isinstance(value, int) and value == 0):
            raise CompileError(f"{place}: {type(part).__name__}'s {option} is not supported")
