"""Builds small TFLite models, and compares modelc with LiteRT on them."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import modelc
from formats.tflite import Model, Quantized
from harness import assert_close


@dataclass
class Fed:
    """An operand that is an input of the model. Any other is a constant."""

    values: np.ndarray
    kind: object = None


@dataclass
class Stored:
    """A quantised constant."""

    values: np.ndarray
    kind: Quantized


@dataclass
class Variable:
    shape: tuple


@dataclass
class Case:
    """One operator. `kinds` are those of its results; by default, that of the first input."""

    code: str
    operands: tuple
    kinds: list = None
    options: dict = field(default_factory=dict)
    # How many steps a quantised result may be off, or what share of the largest a float may be.
    steps: int = 0
    tolerance: float = 1e-4

    def add_to(self, graph, feed, prefix=""):
        operands, kinds = [], self.kinds
        for index, operand in enumerate(self.operands):
            if isinstance(operand, Fed):
                name = f"{prefix}x{index}"
                feed[name] = operand.values
                kind = operand.kind or operand.values.dtype
                operand, kinds = graph.input(name, kind, operand.values.shape), kinds or [kind]
            elif isinstance(operand, Stored):
                operand = graph.constant(operand.values, operand.kind)
            elif isinstance(operand, Variable):
                operand = graph.variable(np.float32, operand.shape)
            operands.append(operand)
        results = [graph.tensor(kind, name=f"{prefix}y{n}") for n, kind in enumerate(kinds)]
        graph.add(self.code, operands, results, **self.options)
        for result in results:
            graph.output(result)

    def build(self):
        model, feed = Model(), {}
        self.add_to(model.main, feed)
        return model, feed


def case(code, *operands, kind=None, steps=0, tolerance=1e-4, **options):
    kinds = kind if kind is None or isinstance(kind, list) else [kind]
    return Case(code, operands, kinds, options, steps, tolerance)


def _content(model):
    return model.serialize() if isinstance(model, Model) else Path(model).read_bytes()


class Reference:
    """LiteRT, which keeps a model's variables between runs."""

    def __init__(self, model, kernels=OpResolverType.BUILTIN_REF, **options):
        self.interpreter = Interpreter(
            model_content=_content(model), experimental_op_resolver_type=kernels, **options
        )

    def run(self, feed):
        inputs = self.interpreter.get_input_details()
        for port in inputs:
            if tuple(port["shape"]) != feed[port["name"]].shape:
                self.interpreter.resize_tensor_input(port["index"], feed[port["name"]].shape)
        self.interpreter.allocate_tensors()
        for port in inputs:
            self.interpreter.set_tensor(port["index"], feed[port["name"]])
        self.interpreter.invoke()
        outputs = self.interpreter.get_output_details()
        return {port["name"]: self.interpreter.get_tensor(port["index"]) for port in outputs}


def compile_model(model, **options):
    if not isinstance(model, Model):
        return modelc.compile(model, **options)
    with tempfile.TemporaryDirectory() as folder:
        # No suffix: the content tells the format.
        Path(folder, "model").write_bytes(model.serialize())
        return modelc.compile(Path(folder, "model"), **options)


def compare(actual, expected, name, steps=0, tolerance=1e-4):
    if steps:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=steps, err_msg=name)
    else:
        assert_close(actual, expected, tolerance=tolerance, name=name)


def check(model, *feeds, kernels=OpResolverType.BUILTIN_REF, tolerance=1e-4, **options):
    """Runs the feeds in turn on one session and one interpreter. Returns the bundle."""
    reference, bundle = Reference(model, kernels), compile_model(model, **options)
    session = modelc.Session(bundle)
    for feed in feeds:
        outputs, expected = session.run(feed), reference.run(feed)
        assert list(outputs) == list(expected)
        for name, value in expected.items():
            compare(outputs[name], value, name, tolerance=tolerance)
    return bundle
