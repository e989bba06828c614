"""Streams samples through a network, one batch at a time."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .._compile import native_target
from .._errors import Error
from .._files import replacing
from .._session import Session
from ._network import Network
from ._text import Line, format_row, parse_features, parse_filter, read_index, read_samples

_MAX_WARNINGS = 20
ENTRIES_PER_SAMPLE = 1024
"""The room of a batch, on average. Fuller samples make for a shorter batch."""


@dataclass
class Files:
    samples: Path
    input_index: Path
    output_index: Path
    filters: Path | None
    output: Path


@dataclass
class Settings:
    k: int
    batch: int
    is_analog: bool
    score_format: str
    device: str | None


class _Warnings:
    def __init__(self) -> None:
        self.count = 0

    def __call__(self, message: str) -> None:
        self.count += 1
        if self.count <= _MAX_WARNINGS:
            tqdm.write(f"warning: {message}, and is left out", file=sys.stderr)


class _Filters:
    """Finds each sample's filter. Memory stays flat while both files are in the same order."""

    def __init__(self, path: Path) -> None:
        self._lines = read_samples(path)
        self._passed: dict[bytes, Line] = {}

    def find(self, name: bytes) -> Line | None:
        if name in self._passed:
            return self._passed.pop(name)
        for line in self._lines:
            if line.name == name:
                return line
            self._passed[line.name] = line
        return None


class _Row(NamedTuple):
    name: bytes
    features: dict[int, float]
    hidden: list[int]
    factors: dict[int, float]


def _form_batches(rows: Iterable[_Row], size: int, room: int) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    used = 0
    for row in rows:
        needed = max(len(row.features), len(row.hidden), len(row.factors))
        if len(batch) == size or used + needed > room:
            yield batch
            batch, used = [], 0
        batch.append(row)
        used += needed
    if batch:
        yield batch


def _to_csr(rows: Sequence[Collection[int]]) -> tuple[NDArray[Any], NDArray[Any]]:
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return offsets, np.fromiter(itertools.chain.from_iterable(rows), np.int32)


def _join_values(rows: Iterable[dict[int, float]]) -> NDArray[Any]:
    return np.fromiter(itertools.chain.from_iterable(map(dict.values, rows)), np.float32)


def _to_inputs(batch: list[_Row], *, has_factors: bool) -> dict[str, NDArray[Any]]:
    features = [row.features for row in batch]
    names = ("offsets", "indices", "filter_offsets", "filter_indices")
    arrays = (*_to_csr(features), *_to_csr([row.hidden for row in batch]))
    inputs = dict(zip(names, arrays), values=_join_values(features))
    if has_factors:
        places = [(number, label) for number, row in enumerate(batch) for label in row.factors]
        inputs["factor_places"] = np.array(places, np.int64).reshape(-1, 2)
        inputs["factors"] = _join_values(row.factors for row in batch)
    return inputs


def count_room(network: Network, batch: int) -> int:
    """The entries of a batch, which are enough for any one sample."""
    return max(batch * ENTRIES_PER_SAMPLE, network.input.width, network.output.width)


def predict(network: Network, files: Files, settings: Settings) -> None:
    features = read_index(files.input_index, network.input.width)
    labels = read_index(files.output_index, network.output.width)
    names = [b""] * (max(labels.values()) + 1)
    for name, number in labels.items():
        names[number] = name
    unnamed = [number for number, name in enumerate(names) if not name]
    filters = _Filters(files.filters) if files.filters else None
    warn, room = _Warnings(), count_room(network, settings.batch)

    def read_rows(progress: tqdm[Any]) -> Iterator[_Row]:
        for line in read_samples(files.samples, warn, progress.update):
            listed = parse_features(line, features, warn, is_analog=settings.is_analog)
            if filters is None:
                factors = dict.fromkeys(parse_filter(line, labels), 0.0)
            else:
                found = filters.find(line.name)
                factors = parse_filter(found, labels) if found else {}
            hidden = [label for label, factor in factors.items() if factor == 0]
            scaled = {label: factor for label, factor in factors.items() if factor != 0}
            yield _Row(line.name, listed, hidden + unnamed, scaled)

    def load(*, has_factors: bool) -> Session:
        sizes = min(settings.k, len(names)), settings.batch, len(names)
        with native_target(settings.device) as target:
            bundle = network.compile(
                *sizes, entries=room, has_factors=has_factors, target=target, _quiet=True
            )
        return Session(bundle, settings.device)

    for path in filter(None, (files.samples, files.filters)):
        if not path.exists():
            raise Error(f"{path}: there is no such file")
    session, has_factors = None, False
    total = files.samples.stat().st_size if files.samples.is_file() else None
    with (
        replacing(files.output, "the recommendations") as output,
        tqdm(total=total, unit="B", unit_scale=True, desc="predicting", disable=None) as progress,
    ):
        for rows in _form_batches(read_rows(progress), settings.batch, room):
            # Factors cost a copy of all the scores, which most filters do not need.
            if not has_factors and any(row.factors for row in rows):
                session, has_factors = None, True
            session = session or load(has_factors=has_factors)
            best = session.run(_to_inputs(rows, has_factors=has_factors))
            for row, chosen, scores in zip(rows, best["labels"], best["scores"]):
                output.write(format_row(row.name, names, chosen, scores, settings.score_format))
    if warn.count > _MAX_WARNINGS:
        print(f"warning: {warn.count} features and lines are left out in all", file=sys.stderr)
