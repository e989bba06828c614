"""Makes the wheel: an installed prefix with the Python package's sources laid over it."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

from .build import install
from .paths import ROOT
from .process import say, step
from .toolchain import Toolchain

_EXTRAS = {
    "onnx": ["onnx", "onnxruntime"],
    "onnxruntime": ["onnx"],
    "torch": ["torch>=2.8", "onnxscript"],
    "tflite": ["ai-edge-litert"],
    "caffe": ["opencv-python-headless<5"],
    "dsstne": ["onnx", "netCDF4", "tqdm"],
    "nengo": ["onnx", "nengo>=4,<5"],
    "bindsnet": ["onnx", "bindsnet>=0.3.4,<0.4"],
}
_ENTRY_POINTS = """\
[console_scripts]
modelc = modelc.__main__:main
modelc-run = modelc.__main__:main_run

[nengo.backends]
modelc = modelc.nengo:Simulator

[torch_dynamo_backends]
modelc = modelc._pytorch:backend
"""
# The toolchain's packages whose code is in the wheel.
_BUNDLED = "llvmdev mlir spirv-tools onnx libprotobuf libabseil flatbuffers libzlib zstd"
_BUNDLED += " libpng libjpeg-turbo libexif miniz nlohmann_json"


def _version() -> str:
    return str(
        re.findall(r"project\(modelc VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
    )


def _package_record(toolchain: Toolchain, pattern: str) -> dict[str, str]:
    return dict(json.loads(next(toolchain.prefix.glob(f"conda-meta/{pattern}.json")).read_text()))


def _tag(toolchain: Toolchain) -> str:
    """The programs need the glibc that the toolchain links against."""
    glibc = _package_record(toolchain, "sysroot_linux-*")["version"]
    return f"py3-none-manylinux_{glibc.replace('.', '_')}_{platform.machine()}"


def _metadata() -> str:
    fields = [
        "Metadata-Version: 2.4",
        "Name: modelc",
        f"Version: {_version()}",
        "Summary: Compiles ONNX, TFLite and Caffe models to Vulkan bundles, and runs them",
        "License-Expression: Apache-2.0",
        "License-File: LICENSE",
        "License-File: NOTICE",
        "Classifier: Typing :: Typed",
        "Description-Content-Type: text/markdown",
        "Requires-Python: >=3.9",
        "Requires-Dist: numpy",
    ]
    for extra, needs in _EXTRAS.items():
        fields.append(f"Provides-Extra: {extra}")
        fields += [f'Requires-Dist: {need}; extra == "{extra}"' for need in needs]
    return "\n".join([*fields, "", (ROOT / "README.md").read_text(encoding="utf-8")])


def _write_dist_info(toolchain: Toolchain, folder: Path) -> None:
    licenses = folder / "licenses"
    licenses.mkdir(parents=True)
    (folder / "METADATA").write_text(_metadata(), encoding="utf-8")
    (folder / "entry_points.txt").write_text(_ENTRY_POINTS)
    (folder / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: modelc\nRoot-Is-Purelib: false\nTag: {_tag(toolchain)}\n"
    )
    for name in ("LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, licenses)
    for name in _BUNDLED.split():
        unpacked = _package_record(toolchain, f"{name}-[0-9]*").get("extracted_package_dir", "")
        if (texts := Path(unpacked, "info", "licenses")).is_dir():
            shutil.copytree(texts, licenses / name)
        else:
            say(f"the licence text of {name} is left out, as conda's package cache has lost it")


def _replace_links(package: Path) -> None:
    """A wheel holds no links."""
    links = {path: path.resolve() for path in package.rglob("*") if path.is_symlink()}
    for link, target in links.items():
        link.unlink()
        shutil.copy(target, link)


def make_wheel(toolchain: Toolchain, destination: Path) -> Path:
    """Writes the wheel into the folder `destination`, and gives its path."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".wheel-", dir=destination) as scratch:
        contents = Path(scratch, "contents")
        package = contents / "modelc"
        install(toolchain, package)
        _replace_links(package)
        sources = ROOT / "tools" / "python" / "modelc"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(sources, package, ignore=ignored, dirs_exist_ok=True)
        _write_dist_info(toolchain, contents / f"modelc-{_version()}.dist-info")
        # pip's build environment, if this runs in one, would hide the toolchain's packages.
        pack = [toolchain.program("python"), "-I", "-m", "wheel", "pack", "--dest-dir", scratch]
        step("packing the wheel", [*pack, contents])
        packed = next(Path(scratch).glob("*.whl"))
        os.replace(packed, destination / packed.name)
    return destination / packed.name
