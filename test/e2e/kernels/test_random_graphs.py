"""Seeded random models against ONNX Runtime. They try fusion, layouts, tilings and indexing.

MODELC_TEST_FIRST_SEED moves on to graphs that no run has seen.
"""

import os

import pytest

from harness import GPU_FAMILIES, VARIANTS, check, sample
from random_graphs import MODES, generate

FIRST = int(os.environ.get("MODELC_TEST_FIRST_SEED", 0))
# Each family in each mode gets 21 seeds.
KINDS = [(family, mode) for mode in MODES for family in GPU_FAMILIES]
SEEDS = 21 * len(KINDS)


@pytest.mark.parametrize("seed", sample(range(FIRST + SEEDS, FIRST + SEEDS + 200), 20))
def test_random_graph(seed):
    model, feeds, dims = generate(seed)
    oracle = ["no-fusion", "no-buffer-reuse"][seed // 4 % 2]
    for variant in ["portable", "native", *([oracle] if seed % 4 == 0 else [])]:
        check(model, *feeds, dims=dims, **VARIANTS[variant])


@pytest.mark.parametrize(
    ("family", "mode", "seed"),
    [
        (*kind, FIRST + turn * len(KINDS) + number)
        for turn in sample(range(21), 2)
        for number, kind in enumerate(KINDS)
    ],
)
@pytest.mark.sampled(18)
def test_on_a_gpu_family(family, mode, seed):
    model, feeds, dims = generate(seed, mode)
    options, tolerance = MODES[mode].options, MODES[mode].tolerance
    check(model, *feeds, dims=dims, target=f"{family}@native", tolerance=tolerance, **options)
