"""DSSTNE's text files: indexes, samples and recommendations."""

from __future__ import annotations

import array
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from .._files import encode_text, open_text

_LARGEST_FLOAT = 3.4e38
_LARGEST_FACTOR = 10
"""A larger value in a filter is a date, as in DSSTNE's MovieLens sample, and hides its label."""
_LEADING_NUMBER = re.compile(rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Index = dict[bytes, int]
Warn = Callable[[str], None]


def _show(text: bytes) -> str:
    return repr(text[:80].decode("utf-8", "replace"))


def list_parts(path: Path) -> list[Path]:
    """DSSTNE takes a folder for all the files in it."""
    return sorted(path.iterdir()) if path.is_dir() else [path]


def read_lines(path: Path, count: Callable[[int], Any] = int) -> Iterator[tuple[str, bytes]]:
    """The lines that are not blank, each with its place. `count` hears of the bytes read."""
    try:
        for part in list_parts(path):
            with open_text(part) as file:
                for number, line in enumerate(file, 1):
                    # Files that were joined have a byte-order mark in each part.
                    text = encode_text(line.removeprefix("\ufeff").rstrip("\n"))
                    count(len(text) + 1)
                    if text.strip():
                        yield f"{part}:{number}", text
    except OSError as error:
        raise Error(f"{error.filename or path}: cannot read the file: {error.strerror}") from None


def read_index(path: Path, width: int) -> Index:
    index = {}
    for place, line in read_lines(path):
        name, _, number = line.rstrip().rpartition(b"\t")
        if not name or not number.strip().isdigit():
            raise Error(f"{place}: expected a name, a tab and a number, but found {_show(line)}")
        if int(number) >= width:
            raise Error(f"{place}: the number {int(number)} is too high for a layer of {width}")
        index[name] = int(number)
    if not index:
        raise Error(f"{path}: the index is empty")
    return index


class Line(NamedTuple):
    place: str
    name: bytes
    entries: bytes


def _split_lines(
    path: Path, warn: Warn = lambda _: None, count: Callable[[int], Any] = int
) -> Iterator[Line]:
    for place, line in read_lines(path, count):
        name, tab, entries = line.partition(b"\t")
        if tab:
            yield Line(place, name, entries)
        else:
            warn(f"{place}: the line has no tab after a sample's name")


def read_samples(
    path: Path, warn: Warn = lambda _: None, count: Callable[[int], Any] = int
) -> Iterator[Line]:
    """As in DSSTNE, a repeated name has its first line's position and its last's entries."""
    lines = _split_lines(path, warn, count)
    if not path.is_file() and not path.is_dir():
        # A pipe can be read only once.
        yield from {line.name: line for line in lines}.values()
        return
    hashes = np.frombuffer(array.array("q", (hash(x.name) for x in _split_lines(path))), np.int64)
    hashes.sort()
    repeated = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
    last = {x.name: x for x in (_split_lines(path) if repeated else ()) if hash(x.name) in repeated}
    for line in lines:
        if hash(line.name) not in repeated:
            yield line
        elif line.name in last:
            yield last.pop(line.name)


def _split_entries(line: Line) -> Iterator[tuple[bytes, bytes]]:
    """Each entry's name and first value."""
    for entry in line.entries.split(b":"):
        name, _, values = entry.strip().partition(b",")
        if name:
            yield name, values.partition(b",")[0]


def _parse_number(text: bytes) -> float | None:
    """Like C, it stops at the first character that cannot belong to a number."""
    found = _LEADING_NUMBER.match(text)
    return float(found[0]) if found else None


def parse_features(line: Line, index: Index, warn: Warn, *, is_analog: bool) -> dict[int, float]:
    features: dict[int, float] = {}
    for name, text in _split_entries(line):
        if name not in index:
            warn(f"{line.place}: the feature {_show(name)} is not in the index")
            continue
        value = _parse_number(text) if text else 0
        if value is None or abs(value) > _LARGEST_FLOAT:
            raise Error(f"{line.place}: {_show(text)} is not a number")
        features[index[name]] = features.get(index[name], 0) + (value if is_analog else 1)
    return features


def parse_filter(line: Line, index: Index) -> dict[int, float]:
    """The factor for each listed label's score. Zero hides the label."""
    listed = ((name, _parse_number(text) or 0) for name, text in _split_entries(line))
    return {index[name]: x if x <= _LARGEST_FACTOR else 0 for name, x in listed if name in index}


def format_row(
    name: bytes, names: Sequence[bytes], labels: NDArray[Any], scores: NDArray[Any], style: str
) -> bytes:
    entry, pairs = b"%s,%" + style.encode() + b":", zip(labels.tolist(), scores.tolist())
    return b"%s\t%s\n" % (name, b"".join(entry % (names[i], x) for i, x in pairs if i >= 0))
