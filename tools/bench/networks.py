"""The benchmark's models in PyTorch, each with one seeded example of its inputs."""

from __future__ import annotations

from typing import Any, Callable

import timm
import torch
import transformers

# A module with one output, and its inputs by name.
Network = tuple[Any, dict[str, Any]]

_SMALL = {"hidden_size": 384, "intermediate_size": 1536}
# For a machine that cannot download: where each model departs from its type's defaults.
_ARCHITECTURES: dict[str, dict[str, Any]] = {
    "sentence-transformers/all-MiniLM-L6-v2": dict(_SMALL, model_type="bert", num_hidden_layers=6),
    "facebook/dinov2-small": dict(_SMALL, model_type="dinov2", num_attention_heads=6),
    "openai/whisper-tiny": {"model_type": "whisper"},
    "distilbert/distilgpt2": {"model_type": "gpt2", "n_layer": 6},
}


class _FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Gives a transformers model the positional inputs and plain output that tracers need."""

    def __init__(self, model: Any, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.input_names, inputs)))[0]


def _transformer(model: Any, **inputs: Any) -> Network:
    return _FirstOutput(model, list(inputs)), inputs


def _load(name: str, kind: Any, pretrained: bool, **settings: Any) -> Any:
    if pretrained:
        return kind.from_pretrained(name, dtype=torch.float32, **settings)
    return kind.from_config(transformers.AutoConfig.for_model(**_ARCHITECTURES[name], **settings))


def _picture(batch: int = 1) -> Any:
    return torch.randn(batch, 3, 224, 224)


def _product() -> Network:
    return torch.nn.Linear(1024, 1024), {"x": torch.randn(1024, 1024)}


def _resnet(name: str, pretrained: bool) -> Network:
    return timm.create_model(name, pretrained=pretrained), {"image": _picture()}


def _mobilenetv2() -> Network:
    # Without calibrated batch norms, random weights shrink the output to nothing and any
    # engine would pass the check.
    model = timm.create_model("mobilenetv2_100").train()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model(_picture(batch=8))
    return model, {"image": _picture()}


def _minilm(pretrained: bool) -> Network:
    model = _load("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel, pretrained)
    return _transformer(model, input_ids=torch.randint(1000, 30000, (1, 128)))


def _dinov2(pretrained: bool) -> Network:
    model = _load("facebook/dinov2-small", transformers.AutoModel, pretrained)
    return _transformer(model, pixel_values=_picture())


def _whisper(pretrained: bool) -> Network:
    model = _load("openai/whisper-tiny", transformers.AutoModel, pretrained)
    return _transformer(model.encoder, input_features=torch.randn(1, 80, 3000))


def _distilgpt2(pretrained: bool) -> Network:
    model = _load(
        "distilbert/distilgpt2", transformers.AutoModelForCausalLM, pretrained, use_cache=False
    )
    return _transformer(model, input_ids=torch.randint(0, 50000, (1, 32)))


_BUILDERS: dict[str, Callable[[bool], Network]] = {
    "product": lambda _: _product(),
    "resnet18": lambda pretrained: _resnet("resnet18.a1_in1k", pretrained),
    "resnet50": lambda pretrained: _resnet("resnet50.a1_in1k", pretrained),
    "mobilenetv2": lambda _: _mobilenetv2(),
    "minilm": _minilm,
    "dinov2": _dinov2,
    "whisper": _whisper,
    "distilgpt2": _distilgpt2,
}


def create(name: str, *, pretrained: bool = True) -> Network:
    torch.manual_seed(0)
    module, inputs = _BUILDERS[name](pretrained)
    return module.eval(), inputs
