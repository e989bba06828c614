"""Builds with the system's tools, as an app would, and checks of the library that results."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dev.paths import ROOT, build_dir

LARGEST_LIBRARY = 170_000
SYSTEM_LIBRARIES = r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux.*"
# Under ./dev, PATH starts with the toolchain, which an app's build does not have.
SYSTEM = {**os.environ, "PATH": os.defpath}
CMAKE = shutil.which("cmake")
NINJA = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}"]


def call(*command, env=SYSTEM):
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def llvm(tool, *arguments):
    return call(f"llvm-{tool}", *arguments, env=os.environ)


def system(program):
    return shutil.which(program, path=os.defpath) or pytest.skip(f"{program} is not installed")


def library_in(prefix):
    return next(prefix.glob("lib*/libmodelc.so"))


def declared_functions():
    headers = "".join(file.read_text() for file in ROOT.glob("runtime/include/modelc/*.h"))
    return set(re.findall(r"^MODELC_API [^(]*?(\w+)\(", headers, re.M))


def check_elf_library(library, tmp_path):
    llvm("strip", library, "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size <= LARGEST_LIBRARY
    exported = llvm("nm", "--dynamic", "--defined-only", "--just-symbol-name", library).split()
    assert set(exported) == declared_functions()
    headers = llvm("readelf", "--dynamic", "--program-headers", library)
    for needed in re.findall(r"NEEDED.*\[(.*)\]", headers):
        assert re.fullmatch(SYSTEM_LIBRARIES, needed)
    assert "RUNPATH" not in headers
    assert min(int(size, 16) for size in re.findall(r"^ *LOAD .* (\w+)$", headers, re.M)) >= 16384


def single_file_includes(prefix, scratch):
    """Flags that show only modelc's and Vulkan's headers."""
    cache = (build_dir() / "CMakeCache.txt").read_text()
    vulkan = Path(re.search(r"^MODELC_VULKAN_INCLUDE_DIR:\w+=(.*)", cache, re.M)[1])
    for folder in ("vulkan", "vk_video"):
        shutil.copytree(vulkan / folder, scratch / "sdk" / folder)
    return [f"-I{prefix / 'include'}", f"-I{scratch / 'sdk'}"]
