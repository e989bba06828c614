"""DSSTNE's text files: indexes, samples and recommendations."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .._errors import Error
from .._files import encode_text, open_text

_LARGEST_FLOAT = 3.4e38

Index = dict[bytes, int]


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


@dataclass
class Sample:
    name: bytes
    features: dict[int, float]


def parse_sample(place: str, line: bytes, index: Index, unknown: Callable[[str], None]) -> Sample:
    name, tab, listed = line.partition(b"\t")
    if not tab and b":" in line:
        raise Error(f"{place}: a tab must follow the sample's name")
    features: dict[int, float] = {}
    for entry in listed.split(b":"):
        feature, _, value = entry.strip().partition(b",")
        if feature in index:
            amount = _parse_value(place, value) if value else 1.0
            features[index[feature]] = features.get(index[feature], 0) + amount
        elif feature:
            unknown(f"{place}: the feature {_show(feature)} is not in the index")
    return Sample(name, features)


def _parse_value(place: str, text: bytes) -> float:
    try:
        value = float(text.rstrip(b",") or 1)
    except ValueError:
        value = math.nan
    if not abs(value) <= _LARGEST_FLOAT:
        raise Error(f"{place}: {_show(text)} is not a number")
    return value


def format_row(
    name: bytes, names: Sequence[bytes], labels: NDArray[Any], scores: NDArray[Any]
) -> bytes:
    pairs = zip(labels.tolist(), scores.tolist())
    return b"%s\t%s\n" % (name, b"".join(b"%s,%.6f:" % (names[i], x) for i, x in pairs if i >= 0))
