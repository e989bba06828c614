"""Unpacks Debian's packages, of any suite and architecture, into the cache folder.

This needs apt and no root. apt gets a state of its own, so the system's packages stay as they are.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dev.paths import cache_dir
from dev.process import say

from .files import cached_folder
from .programs import BenchError, run_program

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_CONFIGURATION = """\
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Default-Release "";
APT::Install-Recommends "false";
APT::Sandbox::User "root";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "{state}/empty";
Dir::Etc::Preferences "{state}/preferences";
Dir::Etc::PreferencesParts "{state}/empty";
Dir::State "{state}";
Dir::State::status "{state}/status";
Dir::Cache "{state}";
Dir::Cache::pkgcache "pkgcache.bin";
"""


@dataclass(frozen=True)
class Packages:
    name: str
    suite: str
    architecture: str
    packages: Sequence[str]
    #: Patterns of the files to keep.
    files: Sequence[str] = ("usr",)
    #: Whether to add all that the packages depend on, down to the C library.
    dependencies: bool = True

    @property
    def root(self) -> Path:
        digest = hashlib.sha256(repr(self).encode()).hexdigest()[:12]
        return cache_dir() / "debian" / f"{self.name}-{self.architecture}-{digest}"

    def ensure(self, *, refresh: bool = False) -> Path:
        """Returns the folder that stands for `/`. `refresh` takes the suite's newest versions."""
        return cached_folder(self.root, self._unpack, refresh=refresh)

    def version(self, package: str) -> str:
        lines = (self.root / "versions").read_text().splitlines()
        return dict(line.split() for line in lines)[package]

    def _unpack(self, root: Path) -> None:
        say(f"fetching {', '.join(self.packages)} from Debian {self.suite} (needed once)")
        with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
            archives = self._download(Path(scratch))
            everything = Path(scratch, "unpacked")
            versions = []
            for archive in archives:
                run_program(["dpkg-deb", "--extract", archive, everything])
                versions.append(run_program(["dpkg-deb", "--show", archive]).output)
            for pattern in self.files:
                for file in list(everything.glob(pattern)):
                    kept = root / file.relative_to(everything)
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    file.rename(kept)
        (root / "lib").symlink_to("usr/lib")
        (root / "versions").write_text("".join(versions))

    def _download(self, state: Path) -> list[Path]:
        if not shutil.which("apt-get") or not _KEYRING.exists():
            raise BenchError("Debian's packages need apt and debian-archive-keyring")
        for folder in ("empty", "lists/partial", "archives/partial"):
            (state / folder).mkdir(parents=True)
        (state / "status").touch()
        source = f"deb [signed-by={_KEYRING}] {_mirror()} {self.suite} main\n"
        (state / "sources.list").write_text(source)
        configuration = state / "apt.conf"
        configuration.write_text(_CONFIGURATION.format(state=state, architecture=self.architecture))
        apt = ["apt-get", f"--config-file={configuration}", "--quiet", "--yes"]
        run_program([*apt, "update"])
        fetch = ["install", "--download-only"] if self.dependencies else ["download"]
        run_program([*apt, *fetch, *self.packages], cwd=state / "archives")
        return sorted(state.glob("archives/*.deb"))


LLAMA = Packages("llama", "sid", "amd64", ("llama.cpp-tools", "libggml0-backend-vulkan"))


def _mirror() -> str:
    if chosen := os.environ.get("MODELC_DEBIAN_MIRROR"):
        return chosen
    sources = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for address in run_program(sources).output.split():
        if address.endswith("/debian/"):
            return address
    raise BenchError("apt's sources name no mirror of Debian: set MODELC_DEBIAN_MIRROR to one")
