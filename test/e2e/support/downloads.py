"""Pretrained models from Hugging Face, and their inputs."""

import os

import numpy as np
import pytest
from huggingface_hub import hf_hub_download


def download(repository, file):
    """The file's path. A machine that is offline skips the test, but CI must not lose it so."""
    try:
        return hf_hub_download(repository, file)
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"cannot download {repository}: {error}")


def minilm(variant="model"):
    return download("Xenova/all-MiniLM-L6-v2", f"onnx/{variant}.onnx")


def sentences(batch, length):
    """Each sentence but the first is padded."""
    rng = np.random.default_rng(length)
    lengths = [length, *rng.integers(1, length, batch - 1)] if batch > 1 else [length]
    mask = (np.arange(length) < np.array(lengths)[:, None]).astype(np.int64)
    ids = rng.integers(1000, 30522, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
