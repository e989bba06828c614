"""Draws small, distorted and noisy pictures of digits: the only data that the model ever sees."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]

SIZE = 16

# Each digit is one pen stroke through points "xy" of a 10 by 10 grid, with y pointing down.
_STROKES = (
    "40 21 14 16 28 49 59 78 86 84 71 50 40",
    "22 50 55 59",
    "12 31 50 71 83 65 19 59 89",
    "11 40 71 72 44 75 87 68 49 18",
    "69 65 60 16 56 96",
    "80 20 14 54 75 87 68 49 18",
    "70 41 23 16 28 49 78 86 75 54 25",
    "10 50 90 64 39",
    "44 22 21 50 71 72 44 16 18 49 88 86 44",
    "83 55 24 12 21 50 71 83 76 58 29",
)


def draw(count: int, random: np.random.Generator) -> tuple[Floats, Labels]:
    """Returns pictures of shape (count, 1, SIZE, SIZE) in 0..1, and the digit in each."""
    labels = random.permutation(np.arange(count, dtype=np.int64) % 10)
    pictures = np.stack([_picture(digit, random) for digit in labels])
    return pictures[:, None], labels


def _picture(digit: int, random: np.random.Generator) -> Floats:
    points = np.array([[int(x), int(y)] for x, y in map(tuple, _STROKES[digit].split())]) - 4.5
    points += random.normal(0, 0.3, points.shape)
    stretch = np.diag(random.uniform((0.8, 1.0), (1.25, 1.3)))
    slant = random.normal(0, 0.12, (2, 2)) * (1 - np.eye(2))
    points = points @ (stretch + slant) + (SIZE - 1) / 2 + random.uniform(-1, 1, 2)
    half_width = random.uniform(0.5, 1.0)
    ink = np.clip(half_width + 0.5 - _distance_to_stroke(points), 0, 1)
    picture = ink * random.uniform(0.75, 1) + random.normal(0, 0.14, ink.shape)
    return np.asarray(np.clip(picture, 0, 1), dtype=np.float32)


def _distance_to_stroke(points: NDArray[np.float64]) -> NDArray[np.float64]:
    pixels = np.stack(np.meshgrid(np.arange(SIZE), np.arange(SIZE)), axis=-1)
    segments = np.diff(points, axis=0)
    from_start = pixels[:, :, None] - points[:-1]
    along = np.clip((from_start * segments).sum(-1) / (segments**2).sum(-1), 0, 1)
    distances = np.linalg.norm(from_start - along[..., None] * segments, axis=-1)
    return np.asarray(distances.min(axis=-1))
