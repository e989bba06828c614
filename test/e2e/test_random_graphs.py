"""Seeded random models against ONNX Runtime. They try fusion, layouts, tilings and indexing."""

import pytest

from harness import RUN_ALL, VARIANTS, check
from random_graphs import generate


@pytest.mark.parametrize("seed", range(600 if RUN_ALL else 40))
def test_random_graph(seed):
    model, feeds, dims = generate(seed)
    oracle = ["no-fusion", "no-buffer-reuse"][seed // 4 % 2]
    for variant in ["portable", "native", *([oracle] if seed % 4 == 0 else [])]:
        check(model, *feeds, dims=dims, **VARIANTS[variant])
