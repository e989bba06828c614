"""Reads a trained network from its NetCDF file, and writes it as a graph."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .._bundle import Bundle
from .._compile import compile
from .._errors import CompileError, Error, needs_extra
from .._graph import Graph, Value
from .._graph.values import declare, make_model

_INPUT, _OUTPUT = 0, 2
_FULLY_CONNECTED = 0
_BATCH_NORM = 4
_SIGMOID, _TANH, _RELU, _LINEAR, _SOFTMAX, _ELU, _LEAKY_RELU, _SELU = 0, 1, 2, 3, 7, 10, 11, 12
_PLAIN = {
    _SIGMOID: "Sigmoid",
    _TANH: "Tanh",
    _RELU: "Relu",
    _LINEAR: "Identity",
    _SOFTMAX: "Softmax",
}


@dataclass
class Layer:
    name: str
    kind: int
    width: int
    activation: tuple[str, dict[str, float]]
    skips: list[str]
    edges: list[tuple[str, NDArray[Any], NDArray[Any]]] = field(default_factory=list)
    """The source, the weights and the bias."""


@dataclass
class Network:
    layers: dict[str, Layer]
    input: Layer
    output: Layer

    def to_onnx(
        self, k: int, labels: int | None = None, *, has_factors: bool = False
    ) -> onnx.ModelProto:
        """Takes samples and filters as CSR rows, and gives the best `k` of the first `labels`.

        With `k` of zero, it takes no filters and gives all the scores. With `has_factors`, it
        first multiplies the scores at some places, each a sample and a label.
        """
        graph = Graph()
        sample = [Value(graph, name, ()) for name in ("offsets", "indices", "values")]
        scores = self._compute(graph, self.output, sample, {})
        scores = scores.pad([0, 0], [0, (labels or self.output.width) - self.output.width])
        inputs = [
            declare("offsets", ["bounds"], np.int32),
            declare("indices", ["entries"], np.int32),
            declare("values", ["entries"]),
        ]
        if has_factors:
            inputs += [
                declare("factor_places", ["scaled", 2], np.int64),
                declare("factors", ["scaled"]),
            ]
            places = Value(graph, "factor_places", (1, 2))
            scaled = graph.node("GatherND", [scores, places], (1,)) * Value(graph, "factors", (1,))
            scores = graph.node("ScatterND", [scores, places, scaled], scores.shape)
        outputs = [declare("scores", ["samples", k or scores.shape[1]])]
        last = onnx.helper.make_node("Identity", [scores.name], ["scores"])
        if k:
            inputs.append(declare("filter_offsets", ["bounds"], np.int32))
            inputs.append(declare("filter_indices", ["filtered"], np.int32))
            outputs.append(declare("labels", ["samples", k], np.int64))
            operands = [scores.name, "filter_offsets", "filter_indices"]
            results = ["scores", "labels"]
            last = onnx.helper.make_node("MaskedTopK", operands, results, domain="modelc", k=k)
        return make_model([*graph.nodes, last], inputs, outputs, graph.constants)

    def compile(
        self,
        k: int,
        batch: int,
        labels: int | None = None,
        *,
        entries: int,
        has_factors: bool = False,
        **options: Any,
    ) -> Bundle:
        """For up to `batch` samples in a run, with up to `entries` features between them."""
        dims = {"bounds": (2, batch + 1), "entries": (0, entries)}
        model = self.to_onnx(k, labels, has_factors=has_factors)
        dims |= {"filtered": (0, entries)} if k else {}
        dims |= {"scaled": (0, entries)} if has_factors else {}
        return compile(model, dims=dims, **options)

    def _compute(
        self, graph: Graph, layer: Layer, sample: list[Value], done: dict[str, Value | None]
    ) -> Value:
        if known := done.get(layer.name):
            return known
        if layer.name in done:
            raise CompileError(f"layer '{layer.name}' depends on itself")
        done[layer.name] = None
        # A batch of one stands for any.
        shape, terms = (1, layer.width), []
        if layer is self.input:
            raise CompileError(f"the input layer '{layer.name}' cannot be skipped from")
        for source, weights, bias in layer.edges:
            if source == self.input.name:
                terms.append(graph.node("modelc.SparseMatMul", [weights, *sample], shape) + bias)
            else:
                terms.append(
                    self._compute(graph, self.layers[source], sample, done) @ weights + bias
                )
        terms += [self._compute(graph, self.layers[name], sample, done) for name in layer.skips]
        if not terms:
            raise CompileError(f"layer '{layer.name}' has no source")
        op_type, attributes = layer.activation
        result = done[layer.name] = sum(terms[1:], terms[0]).apply(op_type, **attributes)
        return result


class _Reader:
    def __init__(self, file: Any) -> None:
        self._file, self._attributes = file, file.__dict__

    def get(self, name: str, default: Any = None) -> Any:
        value = self._attributes.get(name, default)
        if value is None:
            raise CompileError(f"the attribute '{name}' is missing; is this a DSSTNE network?")
        return value

    def get_array(self, name: str, *shape: int) -> NDArray[Any]:
        if name not in self._file.variables:
            raise CompileError(f"the variable '{name}' is missing")
        values = np.asarray(self._file.variables[name][:], np.float32)
        if values.size != np.prod(shape):
            raise CompileError(
                f"'{name}' has {values.size} numbers, but must have the shape {shape}"
            )
        return values.reshape(shape)

    def read_layer(self, prefix: str) -> Layer:
        name, kind = str(self.get(prefix + "name")), int(self.get(prefix + "kind"))
        if self.get(prefix + "type", _FULLY_CONNECTED) != _FULLY_CONNECTED:
            raise CompileError(f"layer '{name}' is not fully connected, which is not supported")
        if int(self.get(prefix + "attributes", 0)) & _BATCH_NORM:
            raise CompileError(f"layer '{name}' has batch normalisation, which is not supported")
        width = int(np.prod([int(self.get(f"{prefix}N{axis}", 1)) for axis in "xyzw"]))
        skips = [str(self.get(f"{prefix}skip{j}")) for j in range(self.get(prefix + "skips", 0))]
        activation = ("Identity", {}) if kind == _INPUT else self._read_activation(prefix, name)
        return Layer(name, kind, width, activation, skips)

    def _read_activation(self, prefix: str, name: str) -> tuple[str, dict[str, float]]:
        code = int(self.get(prefix + "activation"))
        if code in _PLAIN:
            return _PLAIN[code], {}
        if code == _LEAKY_RELU:
            # Files of 2016 have the other name.
            slope = self.get(prefix + "RELUSlope", self._attributes.get(prefix + "slope"))
            return "LeakyRelu", {"alpha": float(slope)}
        alpha = float(self.get(prefix + "ELUAlpha", 1))
        if code == _ELU:
            return "Elu", {"alpha": alpha}
        if code == _SELU:
            return "Selu", {
                "alpha": alpha,
                "gamma": float(self.get(prefix + "SELULambda", 1.050701)),
            }
        raise CompileError(f"layer '{name}' has the activation {code}, which is not supported")

    def read_network(self) -> Network:
        listed = [self.read_layer(f"layer{i}_") for i in range(self.get("layers"))]
        layers = {layer.name: layer for layer in listed}

        def find(name: str) -> Layer:
            if name not in layers:
                raise CompileError(f"there is no layer '{name}'")
            return layers[name]

        edges = {}
        for prefix in (f"weight{i}_" for i in range(self.get("weights"))):
            edges[self.get(prefix + "inputLayer"), self.get(prefix + "outputLayer")] = prefix
        for (source, target), prefix in edges.items():
            shape = find(source).width, find(target).width
            owner, is_transposed = prefix, False
            if self.get(prefix + "bShared", 0):
                ends = self.get(prefix + "sourceInputLayer"), self.get(prefix + "sourceOutputLayer")
                if ends not in edges:
                    raise CompileError(
                        f"there are no weights from '{ends[0]}' to '{ends[1]}' to share"
                    )
                owner, is_transposed = edges[ends], bool(self.get(prefix + "bTransposed", 0))
            weights = self.get_array(owner + "weights", *(shape[::-1] if is_transposed else shape))
            bias = self.get_array(prefix + "bias", shape[1])
            layers[target].edges.append((source, weights.T if is_transposed else weights, bias))
        for layer in listed:
            for skipped in map(find, layer.skips):
                if skipped.width != layer.width:
                    raise CompileError(
                        f"'{layer.name}' and its skip '{skipped.name}' differ in width"
                    )
        inputs, outputs = ([x for x in listed if x.kind == kind] for kind in (_INPUT, _OUTPUT))
        # DSSTNE's `predict` reads the layer of this name, whatever its kind.
        outputs = [layers["Output"]] if "Output" in layers else outputs
        if len(inputs) != 1 or len(outputs) != 1:
            raise CompileError(
                f"there are {len(inputs)} input and {len(outputs)} output layers, not one of each"
            )
        return Network(layers, inputs[0], outputs[0])


def read_network(path: str | os.PathLike[str]) -> Network:
    # A network that is made in memory needs no reader.
    with needs_extra("dsstne"):
        import netCDF4

    try:
        # An absolute path cannot be taken for an address to download from.
        with netCDF4.Dataset(os.path.abspath(path)) as file:
            file.set_auto_maskandscale(False)
            return _Reader(file).read_network()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise Error(f"{os.fspath(path)}: cannot read the network: {reason}") from None
    except (CompileError, TypeError, ValueError) as error:
        raise CompileError(f"{os.fspath(path)}: {error}") from None
