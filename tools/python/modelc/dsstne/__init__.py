"""Runs the recommenders that Amazon's DSSTNE has trained. See `python -m modelc.dsstne --help`."""

from .._errors import needs_extra

with needs_extra("dsstne"):
    from ._network import Network, read_network

__all__ = ["Network", "read_network"]
