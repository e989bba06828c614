"""./dev gpu-kit: writes a folder that tests and times modelc on an offline machine with a GPU."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
import tarfile
import tempfile
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import onnx

from dev import sources
from dev.conda import Recipe
from dev.paths import BENCH_ENVIRONMENT, ROOT, cache_dir
from dev.process import DevError, say
from dev.toolchain import Toolchain
from dev.wheel import make_wheel

from ..debian import LLAMA, Packages
from ..files import cached_folder, keyed_name, run_in_environment
from ..machine import revision
from ..options import names_among
from ..programs import BenchError, run_program
from . import baseline, peers
from .stage import DECODER, KIT_MODELS

_MOST_BYTES = 60 << 20
_HERE = Path(__file__).parent
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
# NVIDIA's Vulkan driver loads these, which a machine with no display may lack.
_DISPLAY_LIBRARIES = Packages(
    "display",
    "bookworm",
    "amd64",
    (
        *("libegl1", "libglvnd0", "libopengl0", "libgl1", "libglx0", "libgles2", "libxext6"),
        *("libx11-6", "libxcb1", "libxau6", "libxdmcp6", "libbsd0", "libmd0"),
    ),
    dependencies=False,
)


def _cache(name: str) -> Path:
    return cache_dir() / "gpu-kit" / name


def _pack(archive: Path, files: Iterable[tuple[str, Path]]) -> None:
    with tarfile.open(archive, "w:xz", dereference=True) as packed:
        for name, file in files:
            packed.add(file, name)


def _download(requirements: Sequence[str], *flags: str) -> list[Path]:
    def download(folder: Path) -> None:
        command = [sys.executable, "-I", "-m", "pip", "download", "--only-binary=:all:"]
        run_program([*command, f"--dest={folder}", *flags, *requirements])

    key = uuid.uuid5(uuid.NAMESPACE_OID, repr([requirements, flags])).hex[:12]
    return sorted(cached_folder(_cache(f"wheels-{key}"), download).iterdir())


def _download_for_machine(requirements: Sequence[str], python: str) -> list[Path]:
    platforms = [f"--platform=manylinux_2_{minor}_x86_64" for minor in range(17, 35)]
    return _download(requirements, "--no-deps", f"--python-version={python}", *platforms)


def _gather_wheels(python: str) -> list[Path]:
    pinned = Recipe.read(BENCH_ENVIRONMENT).pip_packages
    ncnn = [name for name in pinned if name.startswith("ncnn=")]
    version = f"--python-version={python}"
    return [
        *_download(["pytest==9.*", "pytest-xdist==3.*"], version),
        *_download_for_machine(ncnn, python),
        *_download(["nengo==4.1.*"], "--no-deps", version),
    ]


def _measure(kit: Path) -> int:
    return sum(file.stat().st_size for file in kit.iterdir())


def _add_peers(kit: Path, python: str) -> None:
    """They come last, and only as far as there is room, since the machine may have its own."""
    for name, peer in peers.PEERS.items():
        (wheel,) = _download_for_machine([peer.requirement], python)
        key = keyed_name(name, Path(peers.__file__), wheel)
        (archive,) = cached_folder(_cache(key), partial(peers.pack, name, wheel)).iterdir()
        if _measure(kit) + archive.stat().st_size < _MOST_BYTES:
            shutil.copy(archive, kit)
        else:
            say(f"{name} does not fit the kit, so the workloads stage needs it on the machine")


def _pack_llama(folder: Path) -> None:
    """llama-bench with all that it loads, since its C library is newer than most machines'."""
    root = LLAMA.ensure()
    libraries = root / _LIBRARIES
    loader = libraries / "ld-linux-x86-64.so.2"
    programs = [root / "usr/bin/llama-bench"]
    programs += [next(libraries.rglob(f"libggml-{name}.so")) for name in ("vulkan", "cpu-haswell")]
    # A driver may want these, and they must match the C library.
    files = [loader, *programs, *libraries.glob("libdl.so.2"), *libraries.glob("libpthread.so.0")]
    files += libraries.glob("librt.so.1")
    for program in programs:
        path = f"{libraries}:{libraries}/llama"
        listing = run_program([loader, "--library-path", path, "--list", program]).output
        files += map(Path, re.findall(r"=> (/.*) \(0x", listing))
    say("packing llama.cpp (needed once)")
    named = {f"llama/{file.name}": file for file in files if file.name != "libvulkan.so.1"}
    _pack(folder / "llama.tar.xz", named.items())


def _pack_vulkan(toolchain: Toolchain, folder: Path) -> None:
    root = _DISPLAY_LIBRARIES.ensure()
    files = {f"spare/{file.name}": file for file in (root / _LIBRARIES).glob("*.so.[0-9]")}
    files["lib/libvulkan.so.1"] = toolchain.prefix / "lib/libvulkan.so.1"
    _pack(folder / "vulkan.tar.xz", files.items())


def _pack_node_cases(folder: Path) -> None:
    """The list of refusals holds for the toolchain's ONNX, whichever the machine has."""
    cases = Path(onnx.__file__).parent / "backend/test/data/node"
    _pack(folder / "node-cases.tar.xz", [("node-cases", cases)])


def _hollow_model(name: str) -> Path:
    def export(folder: Path) -> None:
        say(f"{name}: exporting with seeded weights")
        if name == DECODER:
            (gguf,) = _download(["gguf==0.*"], "--no-deps")
            run_in_environment("bench.kit.decoder", gguf, folder / f"{name}.zip")
        else:
            run_in_environment("bench.kit.export", name, folder / f"{name}.zip")

    code = ["kit/export.py", "kit/networks.py", "export.py", "networks.py"]
    code.append("engines/ncnn_engine.py")
    if name == DECODER:
        code = ["kit/decoder.py", "decoder.py", "graph.py"]
    files = [_HERE.parent / file for file in (*code, "kit/hollow.py", "environment.yml")]
    return cached_folder(_cache(keyed_name(name, *files)), export) / f"{name}.zip"


def _fill(kit: Path, options: argparse.Namespace) -> None:
    baseline_commit = options.baseline and baseline.find_commit(options.baseline)
    toolchain = Toolchain.ensure()
    parts = [*_gather_wheels(options.python), *map(_hollow_model, options.models)]
    packers: dict[str, Callable[[Path], None]] = {
        "vulkan": partial(_pack_vulkan, toolchain),
        "node-cases": _pack_node_cases,
        **({"llama": _pack_llama} if DECODER in options.models else {}),
    }
    for name, pack in packers.items():
        key = keyed_name(name, Path(__file__), ROOT / "environment.yml")
        parts += cached_folder(_cache(key), pack).iterdir()
    for part in parts:
        shutil.copy(part, kit)
    wheel = make_wheel(toolchain, kit)
    if baseline_commit:
        baseline.pack(baseline.build_wheel(baseline_commit), wheel, kit / "baseline.tar.xz")
    files = sorted(sources.all_files())
    _pack(kit / "source.tar.xz", [(f"source/{name}", ROOT / name) for name in files])
    shutil.copy(_HERE / "launch.py", kit / "run")
    (kit / "run").chmod(0o755)
    facts = {
        "id": uuid.uuid4().hex[:12],
        "revision": revision(),
        "commit": run_program(["git", "rev-parse", "HEAD"], cwd=ROOT).output.strip(),
        "baseline": baseline_commit and baseline_commit[:7],
        "python": options.python,
        "models": options.models,
        "llama.cpp": LLAMA.version("llama.cpp-tools") if DECODER in options.models else None,
    }
    (kit / "kit.json").write_text(json.dumps(facts, indent=2) + "\n")
    _add_peers(kit, options.python)


def _python_version(text: str) -> str:
    if not re.fullmatch(r"3\.1\d", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a version from 3.10 on, such as 3.12")
    return text


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-kit", description=__doc__.partition(": ")[2])
    parser.add_argument(
        "folder", nargs="?", type=Path, default=ROOT / "dist/gpu-kit", help="default: dist/gpu-kit"
    )
    parser.add_argument(
        "--models",
        type=names_among(KIT_MODELS),
        default=KIT_MODELS,
        metavar="A,B",
        help=f"among {', '.join(KIT_MODELS)} (default: all)",
    )
    parser.add_argument(
        "--python",
        type=_python_version,
        default="3.12",
        metavar="3.N",
        help="the other machine's, which ncnn must suit (default: %(default)s)",
    )
    parser.add_argument(
        "--baseline", metavar="REV", help="also carry this commit's modelc, to time it side by side"
    )
    options = parser.parse_args(arguments)
    kit = options.folder.expanduser().resolve()
    if kit.exists() and not (kit / "kit.json").exists() and any(kit.iterdir()):
        raise BenchError(f"{kit} is neither empty nor an earlier kit")
    kit.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as draft:
        _fill(Path(draft), options)
        size = _measure(Path(draft))
        if size >= _MOST_BYTES:
            raise BenchError(f"the kit would take {size / 2**20:.1f} MiB, and may take 60")
        for pattern in ("*.whl", "*.zip", "*.tar.xz"):
            for earlier in kit.glob(pattern):
                earlier.unlink()
        kit.mkdir(exist_ok=True)
        for file in Path(draft).iterdir():
            shutil.copy(file, kit)
    say(f"the kit takes {size / 2**20:.1f} MiB; start it with: python3 {kit / 'run'} --help")
    print(kit)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (BenchError, DevError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
