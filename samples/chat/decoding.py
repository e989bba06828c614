"""Runs the model that export.py writes, in terms of tokens.

The KV cache and the last token are states, so the device reads the prompt, chooses each token and
feeds it back by itself. The host only looks for the end of the answer now and then.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import modelc

# In place of a token, this makes a step read the one that the last step chose.
_LAST_CHOICE = -1
_STEPS_PER_CALL = 8
TOKENS_PER_RUN = 64


@dataclass
class Model:
    path: Path
    target: str
    weights: str | None = None

    def open(self, output: str, count: int, length: int) -> modelc.Session:
        """A run takes `count` tokens, and the cache holds `length`."""
        bundle = modelc.compile(
            self.path,
            target=self.target,
            dims={"count": count, "length": (0, length)},
            state={"past.*": "present.*"},
            keep=output,
            weights=self.weights,
        )
        return modelc.Session(bundle)


def generate(session: modelc.Session, prompt: list[int], count: int) -> Iterator[int]:
    """The likeliest next token, `count` times."""
    tape = np.reshape(prompt, (-1, 1, 1))
    yield session.run_steps({"tokens": tape}, len(prompt), last=1)["token"].item()
    for done in range(1, count, _STEPS_PER_CALL):
        steps = min(_STEPS_PER_CALL, count - done)
        yield from session.run_steps({"tokens": [[_LAST_CHOICE]]}, steps)["token"].ravel().tolist()


def measure_perplexity(session: modelc.Session, text: list[int]) -> float:
    """`text` has whole runs of tokens, and one more."""
    total = 0.0
    for start in range(0, len(text) - 1, TOKENS_PER_RUN):
        part = text[start : start + TOKENS_PER_RUN + 1]
        predicted = session.run({"tokens": [part[:-1]]})["log_probabilities"][0]
        total += predicted[range(TOKENS_PER_RUN), part[1:]].sum()
    return math.exp(-total / (len(text) - 1))
