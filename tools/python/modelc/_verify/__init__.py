"""`modelc verify`, which the program hands over as JSON."""

from .command import main

__all__ = ["main"]
