"""What the front ends share: a writer of ONNX graphs, and a runner for graphs of one time step."""

from .stepper import Stepper
from .steps import StepGraph
from .values import Graph, Operand, Value

__all__ = ["Graph", "Operand", "StepGraph", "Stepper", "Value"]
