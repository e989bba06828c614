"""The packages that the workloads stage needs, cut down to what it imports."""

from __future__ import annotations

import importlib.util
import io
import re
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple


class Peer(NamedTuple):
    requirement: str
    #: Matches the names of the wheel's files that the kit carries.
    kept: str


PEERS = {
    # Its `__init__.py` imports OpenCV, Gymnasium, pandas and more, which a simulation does not use.
    "bindsnet": Peer("bindsnet==0.3.4", r"bindsnet/(network/|learning/|models/|conversion/|utils)"),
    # A third of the wheel. Newer versions would need NumPy 2 on the machine.
    "scipy": Peer(
        "scipy<1.17",
        r"(?!.*/tests/)scipy(\.libs/|/[^/]*$|/(_lib|constants|linalg|sparse|spatial|special)/)",
    ),
}


def pack(name: str, wheel: Path, folder: Path) -> None:
    with zipfile.ZipFile(wheel) as whole, tarfile.open(folder / f"{name}.tar.xz", "w:xz") as packed:
        for member in whole.infolist():
            if not member.is_dir() and re.match(PEERS[name].kept, member.filename):
                entry = tarfile.TarInfo(f"peers/{name}/{member.filename}")
                entry.size = member.file_size
                packed.addfile(entry, io.BytesIO(whole.read(member)))


def find_lacking(work: Path) -> dict[str, Path]:
    """The folders of the packages that the kit has and the machine lacks.

    No other stage may see them: a library that finds a SciPy expects all of it.
    """
    folders = sorted((work / "peers").glob("*"))
    return {folder.name: folder for folder in folders if not importlib.util.find_spec(folder.name)}
