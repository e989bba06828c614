"""Runs BindsNET networks: `network = modelc.bindsnet.compile(network)`."""

from .._errors import needs_extra

with needs_extra("bindsnet"):
    from ._network import CompiledNetwork, compile

__all__ = ["CompiledNetwork", "compile"]
