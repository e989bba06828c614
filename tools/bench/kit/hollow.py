"""Stores model files without their weights, which come back from seeds.

A hollow archive lists each file as pieces: bytes that are kept, and tensors that are made again.
The tensors are found by their values, so this works for any format that stores them whole and
uncompressed, whether or not its converter has transposed them.
"""

from __future__ import annotations

import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..programs import BenchError

_KEY_BYTES = 32
_MOST_KEPT_BYTES = 4 << 20
# That of whole numbers drawn evenly from the range of int16.
_RAW_DEVIATION = 2**15 / math.sqrt(3)


@dataclass(frozen=True)
class Seeded:
    """Uniform values around zero, which are the same with any machine and release of NumPy."""

    name: str
    shape: tuple[int, ...]
    deviation: float
    dtype: str = "float32"
    transposed: bool = False

    def make(self) -> NDArray[Any]:
        count = math.prod(self.shape)
        # NumPy keeps the raw stream stable, but not its distributions.
        words = np.random.PCG64(zlib.crc32(self.name.encode())).random_raw(count // 4 + 1)
        values = words.view(np.int16)[:count] * np.float32(self.deviation / _RAW_DEVIATION)
        values = values.astype(self.dtype, copy=False).reshape(self.shape)
        return np.ascontiguousarray(values.T if self.transposed else values)


def hollow_out(folder: Path, tensors: Iterable[Seeded], archive: Path) -> None:
    """Writes the files under `folder`, less the tensors."""
    starts = {}
    for tensor in tensors:
        values = tensor.make()
        starts[values.flat[:_KEY_BYTES].tobytes()[:_KEY_BYTES]] = tensor
        if values.ndim == 2:
            start = values.T.flat[:_KEY_BYTES].tobytes()[:_KEY_BYTES]
            starts[start] = replace(tensor, transposed=True)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as written:
        listing = {}
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            name, content = str(file.relative_to(folder)), file.read_bytes()
            pieces = list(_split(name, content, starts))
            written.writestr(name, b"".join(kept for kept, _ in pieces))
            listing[name] = {
                "crc": zlib.crc32(content),
                "pieces": [[len(kept), tensor and asdict(tensor)] for kept, tensor in pieces],
            }
        written.writestr("pieces.json", json.dumps(listing))


def _split(
    name: str, content: bytes, starts: dict[bytes, Seeded]
) -> Iterator[tuple[bytes, Seeded | None]]:
    """Pairs of bytes to keep and the tensor after them."""
    start = position = kept = 0
    while position < len(content):
        tensor = starts.get(content[position : position + _KEY_BYTES])
        if tensor and content.startswith(values := tensor.make().tobytes(), position):
            yield content[start:position], tensor
            start = position = position + len(values)
            continue
        position, kept = position + 1, kept + 1
        if kept > _MOST_KEPT_BYTES:
            raise BenchError(f"{name} has weights that are not the seeded ones, by byte {start}")
    yield content[start:], None


def restore(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as stored:
        for name, entry in json.loads(stored.read("pieces.json")).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            crc = 0
            with stored.open(name) as kept, (folder / name).open("wb") as file:
                for count, tensor in entry["pieces"]:
                    for part in (kept.read(count), Seeded(**tensor).make().data if tensor else b""):
                        file.write(part)
                        crc = zlib.crc32(part, crc)
            if crc != entry["crc"]:
                raise BenchError(f"{archive.name}: {name} did not come back as it was written")
