"""Streams samples through a network, one batch at a time."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from .._compile import native_target
from .._errors import Error
from .._files import replacing
from .._session import Session
from ._network import Network
from ._text import Index, Sample, format_row, parse_sample, read_index, read_lines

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


class _Warnings:
    def __init__(self) -> None:
        self.count = 0

    def __call__(self, message: str) -> None:
        self.count += 1
        if self.count <= _MAX_WARNINGS:
            tqdm.write(f"warning: {message}, and is left out", file=sys.stderr)


class _Filters:
    """Finds each sample's filter. Memory stays flat while both files are in the same order."""

    def __init__(self, path: Path, index: Index) -> None:
        self._index, self._lines = index, read_lines(path)
        self._passed: dict[bytes, tuple[str, bytes]] = {}
        self._path = path
        self._is_complete = False

    def find(self, name: bytes) -> Collection[int]:
        if not self._is_complete:
            place, line = next(self._lines, ("", None))
            if line is not None and line.partition(b"\t")[0] == name:
                return self._parse(place, line)
            self._passed = {x.partition(b"\t")[0]: (at, x) for at, x in read_lines(self._path)}
            self._is_complete = True
        return self._parse(*self._passed[name]) if name in self._passed else ()

    def _parse(self, place: str, line: bytes) -> Collection[int]:
        # What the network cannot recommend needs no filter.
        return parse_sample(place, line, self._index, lambda _: None).features


_Row = tuple[Sample, Collection[int]]


def _form_batches(rows: Iterable[_Row], size: int, room: int) -> Iterator[list[_Row]]:
    batch: list[_Row] = []
    used = 0
    for row in rows:
        needed = max(len(row[0].features), len(row[1]))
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


def _to_inputs(batch: list[_Row]) -> dict[str, NDArray[Any]]:
    features = [sample.features for sample, _ in batch]
    values = np.fromiter(itertools.chain.from_iterable(map(dict.values, features)), np.float32)
    names = ("offsets", "indices", "filter_offsets", "filter_indices")
    arrays = (*_to_csr(features), *_to_csr([hidden for _, hidden in batch]))
    return dict(zip(names, arrays), values=values)


def count_room(network: Network, batch: int) -> int:
    """The entries of a batch, which are enough for any one sample."""
    return max(batch * ENTRIES_PER_SAMPLE, network.input.width, network.output.width)


def predict(network: Network, files: Files, k: int, batch: int, device: str | None) -> None:
    features = read_index(files.input_index, network.input.width)
    labels = read_index(files.output_index, network.output.width)
    names = [b""] * (max(labels.values()) + 1)
    for name, number in labels.items():
        names[number] = name
    unnamed = [number for number, name in enumerate(names) if not name]
    filters = _Filters(files.filters, labels) if files.filters else None
    warn, room = _Warnings(), count_room(network, batch)

    def read_rows(progress: tqdm[Any]) -> Iterator[_Row]:
        for place, line in read_lines(files.samples, progress.update):
            sample = parse_sample(place, line, features, warn)
            if filters:
                hidden = filters.find(sample.name)
            else:
                hidden = parse_sample(place, line, labels, lambda _: None).features
            yield sample, [*hidden, *unnamed]

    for path in filter(None, (files.samples, files.filters)):
        if not path.exists():
            raise Error(f"{path}: there is no such file")
    with native_target(device) as target:
        bundle = network.compile(
            min(k, len(names)), batch, len(names), entries=room, target=target, _quiet=True
        )
    session = Session(bundle, device)
    total = files.samples.stat().st_size if files.samples.is_file() else None
    with (
        replacing(files.output, "the recommendations") as output,
        tqdm(total=total, unit="B", unit_scale=True, desc="predicting", disable=None) as progress,
    ):
        for rows in _form_batches(read_rows(progress), batch, room):
            best = session.run(_to_inputs(rows))
            for (sample, _), *top in zip(rows, best["labels"], best["scores"]):
                output.write(format_row(sample.name, names, *top))
    if warn.count > _MAX_WARNINGS:
        print(f"warning: {warn.count} unknown features in all", file=sys.stderr)
