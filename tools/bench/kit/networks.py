"""The benchmark's networks with seeded weights, which need no download."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from .. import networks
from .hollow import Seeded

_DEVIATION = 0.02
_CONVOLUTIONS = (torch.nn.Conv1d, torch.nn.Conv2d)


def create_seeded(name: str) -> tuple[Any, dict[str, Any], list[Seeded]]:
    """The module, its inputs, and the tensors that both were filled with."""
    module, inputs = networks.create(name, pretrained=False)
    tensors: dict[int, Seeded] = {}

    def fill(target: Any, tensor: Seeded) -> None:
        tensors[id(target)] = tensor
        target.copy_(torch.from_numpy(tensor.make()))

    def calibrate(layer: Any, given: Any, output: Any) -> Any:
        """Keeps activations near 1 through any depth. Rounding hides the machine's own error."""
        tensor = tensors[id(layer.weight)]
        factor = 2 ** (round(-4 * output.std().log2().item()) / 4)
        fill(layer.weight, replace(tensor, deviation=tensor.deviation * factor))
        return layer.forward(*given)

    with torch.no_grad():
        for key, value in [*module.named_parameters(), *inputs.items()]:
            if value.ndim == 1 and not key.endswith("bias"):
                value.fill_(1)
            elif value.is_floating_point():
                fill(value, Seeded(key, tuple(value.shape), 1 if key in inputs else _DEVIATION))
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                # A scale of exactly 1 leaves the weights as they are where a converter folds it.
                layer.running_mean.zero_()
                layer.running_var.fill_(1 - layer.eps)
        layers = [layer for layer in module.modules() if isinstance(layer, _CONVOLUTIONS)]
        if hooks := [layer.register_forward_hook(calibrate) for layer in layers]:
            module(*inputs.values())
        for hook in hooks:
            hook.remove()
    return module, inputs, list(tensors.values())
