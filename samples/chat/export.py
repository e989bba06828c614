"""Exports a language model from Hugging Face to ONNX, with its KV cache as inputs and outputs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import torch
import transformers

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Step(torch.nn.Module):  # type: ignore[misc]
    """Reads tokens, of which a negative one stands for the token that the last step chose."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any, chosen: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2]))
        ids = torch.where(tokens < 0, chosen, tokens)
        hidden = self.model.base_model(input_ids=ids, past_key_values=cache).last_hidden_state
        head = self.model.get_output_embeddings()
        token = head(hidden[:, -1:]).argmax(-1)
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        return token, head(hidden).log_softmax(-1), token.clone(), *present


def export(name: str, folder: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokens = torch.ones(1, 3, dtype=torch.int64)
    with torch.no_grad():
        layers = model(tokens.repeat(1, 2)).past_key_values.layers
    past = [part for layer in layers for part in (layer.keys, layer.values)]
    parts = [f"{number}.{part}" for number in range(len(layers)) for part in ("key", "value")]
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        Step(model).eval(),
        (tokens, tokens[:, :1].clone(), past),
        folder / "model.onnx",
        input_names=["tokens", "past.token", *(f"past.{part}" for part in parts)],
        output_names=[
            "token",
            "log_probabilities",
            "present.token",
            *(f"present.{part}" for part in parts),
        ],
        dynamic_shapes=({1: "count"}, None, [{2: "length"}] * len(past)),
        opset_version=18,
    )
    transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets model.onnx and the tokenizer")
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a name on Hugging Face, or a folder"
    )
    arguments = parser.parse_args()
    export(arguments.model, arguments.folder)
