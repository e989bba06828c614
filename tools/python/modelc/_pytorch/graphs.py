"""Runs one graph that `torch.compile` has captured.

Dynamo passes the module's weights and each symbolic size as arguments. Here the weights become
constants, and the sizes are read from the tensors again, so one bundle serves all shapes. Other
weights, and other plain numbers, make another bundle.
"""

from __future__ import annotations

import importlib
import tempfile
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from .._errors import CompileError, Error
from .._specializer import OPTIONS, Specializer
from .._threads import ProcessLock
from .programs import describe, export

# The layers of a model often share a graph, each with its own weights.
_MAX_VARIANTS = 256


def _to_numpy(tensor: Any) -> NDArray[Any]:
    if tensor.dtype != torch.bfloat16:
        return tensor.numpy(force=True)  # type: ignore[no-any-return]
    bfloat16 = importlib.import_module("ml_dtypes").bfloat16
    return _to_numpy(tensor.detach().view(torch.int16)).view(bfloat16)


def _to_torch(array: NDArray[Any], example: Any) -> Any:
    if not isinstance(example, torch.Tensor):
        return array.item()
    known = array.astype("float32") if array.dtype.name == "bfloat16" else array
    return torch.from_numpy(known).to(example.device, example.dtype)


def _get_example(node: Any) -> Any:
    return node.meta.get("example_value") if isinstance(node, torch.fx.Node) else node


@dataclass(frozen=True)
class _Number:
    """Stands for a tensor in which Dynamo passes a Python float."""

    value: float

    def item(self) -> float:
        return self.value


def _is_number(node: Any) -> bool:
    return getattr(_get_example(node), "dtype", None) == torch.float64 and all(
        user.target == "item" for user in node.users
    )


def _is_weight(value: Any) -> bool:
    """Dynamo marks a module's buffers."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _get_version(weight: Any) -> tuple[int, int]:
    return weight.data_ptr(), 0 if weight.is_inference() else weight._version


class _Closed(torch.nn.Module):  # type: ignore[misc]
    """The graph as a function of its tensors that are no weights."""

    def __init__(self, owner: CompiledGraph, arguments: Sequence[Any], fed: Sequence[int]) -> None:
        super().__init__()
        self.body, self._fed = owner.graph, fed
        self._sources = {i: (fed.index(j), axis) for i, (j, axis) in owner.find_sizes(fed).items()}
        self._plain = [None if isinstance(each, torch.Tensor) else each for each in arguments]
        for index, value in enumerate(arguments):
            if isinstance(value, torch.Tensor) and index not in fed:
                self.register_buffer(f"weight_{index}", value.detach().cpu())

    def forward(self, *tensors: Any) -> Any:
        arguments = [getattr(self, f"weight_{i}", each) for i, each in enumerate(self._plain)]
        for index, tensor in zip(self._fed, tensors):
            arguments[index] = tensor
        for index, (tensor, axis) in self._sources.items():
            arguments[index] = tensors[tensor].shape[axis]
        results = [each for each in self.body(*arguments) if each is not None]
        return [
            each if isinstance(each, torch.Tensor) else torch.full((), each) for each in results
        ]


class _Variant:
    def __init__(self, owner: CompiledGraph, arguments: Sequence[Any], fed: Sequence[int]) -> None:
        # Their ids stay theirs while they are held.
        self.weights = [each for each in arguments if _is_weight(each)]
        self.versions = list(map(_get_version, self.weights))
        axes = [
            {
                axis: torch.export.Dim.AUTO
                for axis, size in enumerate(owner.examples[index].shape)
                if not isinstance(size, int)
            }
            for index in fed
        ]
        tensors = tuple(arguments[index].detach().cpu().clone() for index in fed)
        try:
            with torch.inference_mode(False), torch.no_grad():
                program = torch.export.export(
                    _Closed(owner, arguments, fed),
                    tensors,
                    dynamic_shapes=(tuple(axes),) if any(axes) else None,
                )
        except Exception as error:  # Its errors have no common base.
            raise CompileError(f"PyTorch cannot export the graph: {describe(error)}") from error
        self._folder = tempfile.TemporaryDirectory(prefix="modelc-")
        self._exported = export(program, Path(self._folder.name))
        ranges = {name: size.choose_range() for name, size in self._exported.sizes.items()}
        dims = {
            name: bounds
            for name, bounds in ranges.items()
            if bounds and self._exported.sizes[name].most is None
        }
        self._specializer = Specializer(
            self._exported.path, self._exported.shapes, dims=dims, **owner.options
        )

    def takes(self, tensors: Sequence[Any]) -> bool:
        """The exporter may have narrowed what Dynamo allows."""

        def allows(declared: int | str, extent: int) -> bool:
            if isinstance(declared, int):
                return declared == extent
            size = self._exported.sizes[declared]
            return size.least <= extent <= (size.most or extent)

        return all(
            all(map(allows, shape, tensor.shape))
            for shape, tensor in zip(self._exported.shapes.values(), tensors)
        )

    def run(self, tensors: Sequence[Any]) -> list[NDArray[Any]]:
        feed = dict(zip(self._exported.shapes, map(_to_numpy, tensors)))
        return list(self._specializer.run(feed).values())


class CompiledGraph:
    def __init__(self, graph: Any, options: Mapping[str, Any]) -> None:
        if unknown := sorted(set(options) - set(OPTIONS)):
            raise Error(f"the backend takes the options {list(OPTIONS)}, not {unknown}")
        self.graph, self.options = graph, options
        inputs = graph.graph.find_nodes(op="placeholder")
        self.examples = list(map(_get_example, inputs))
        self._are_numbers = list(map(_is_number, inputs))
        self._results = list(map(_get_example, graph.graph.output_node().args[0]))
        self._variants: dict[Hashable, list[_Variant]] = {}
        self._lock = ProcessLock()

    def find_sizes(self, fed: Sequence[int]) -> dict[int, tuple[int, int]]:
        """For each argument that is a size of a fed tensor, that tensor and its axis."""
        places = {
            size.node.expr: (index, axis)
            for index in fed
            for axis, size in enumerate(self.examples[index].shape)
            if isinstance(size, torch.SymInt)
        }
        return {
            index: places[example.node.expr]
            for index, example in enumerate(self.examples)
            if isinstance(example, torch.SymInt) and example.node.expr in places
        }

    def __call__(self, *given: Any) -> tuple[Any, ...]:
        arguments = [
            _Number(each.item()) if is_number else each
            for each, is_number in zip(given, self._are_numbers)
        ]
        fed = [
            index
            for index, each in enumerate(arguments)
            if isinstance(each, torch.Tensor) and not _is_weight(each)
        ]
        if torch.is_grad_enabled() and any(getattr(a, "requires_grad", False) for a in arguments):
            warnings.warn("modelc computes no gradients: use torch.no_grad()", stacklevel=2)
        tensors = [arguments[index] for index in fed]
        with self._lock():
            variant = self._find_variant(arguments, fed, tensors)
        arrays = iter(variant.run(tensors))
        return tuple(None if r is None else _to_torch(next(arrays), r) for r in self._results)

    def _find_variant(
        self, arguments: Sequence[Any], fed: Sequence[int], tensors: Sequence[Any]
    ) -> _Variant:
        varying = {*fed, *self.find_sizes(fed)}
        key = tuple(
            None if index in varying else id(each) if _is_weight(each) else each
            for index, each in enumerate(arguments)
        )
        known = self._variants.pop(key, [])
        if known and known[0].versions != list(map(_get_version, known[0].weights)):
            known = []
        self._variants[key] = known
        if len(self._variants) > _MAX_VARIANTS:
            del self._variants[next(iter(self._variants))]
        variant = next((each for each in known if each.takes(tensors)), None)
        if variant is None:
            known.append(variant := _Variant(self, arguments, fed))
        return variant
