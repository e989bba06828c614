"""A Nengo back end: `modelc.nengo.Simulator(network)` stands in for `nengo.Simulator(network)`.

Nengo's builder leaves a list of operators. `_trace` runs them once on symbols, with the rules of
`_lowering`, and `_program` turns what they computed into a step graph.
"""

from .._errors import needs_extra

with needs_extra("nengo"):
    from ._simulator import Simulator

__all__ = ["Simulator"]
