"""The runtime built for other systems: run under Wine and QEMU, and linked for macOS."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from app_builds import (
    CMAKE,
    NINJA,
    SYSTEM,
    call,
    check_elf_library,
    declared_functions,
    library_in,
    llvm,
    single_file_includes,
    system,
)
from bench.debian import Packages
from dev.conda import ensure_environment
from dev.paths import ROOT, build_dir
from dev.process import locked
from harness import RUN_ALL

GOOGLETEST = Path("/usr/src/googletest")
MINGW = "x86_64-w64-mingw32"
# These hide the drivers with a variable, which Wine does not pass on to the Linux loader.
NOT_UNDER_WINE = [
    "Commands.OnlyInspectWorksWithoutADevice",
    "Process.MayHaveNoDeviceUntilADriverAppears",
]
ARM_DRIVER = Packages("lavapipe", "trixie", "arm64", ("mesa-vulkan-drivers", "libvulkan1"))

only_with_all = pytest.mark.skipif(not RUN_ALL, reason="only with MODELC_TEST_ALL=1")


def cross_configure(folder, name, compiler, *settings, suffix=""):
    call(
        *(CMAKE, *NINJA, "-S", ROOT, "-B", folder, f"-DCMAKE_SYSTEM_NAME={name}"),
        f"-DCMAKE_C_COMPILER={system(f'{compiler}-gcc{suffix}')}",
        f"-DCMAKE_CXX_COMPILER={system(f'{compiler}-g++{suffix}')}",
        f"-DMODELC_FLATC={shutil.which('flatc')}",
        # This leaves the tools unoptimised, which is quick. The runtime chooses its own level.
        *("-DMODELC_BUILD_COMPILER=OFF", "-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG", *settings),
    )


def cross_build(folder, *targets):
    libraries = ["modelc-runtime", "modelc-runtime-static"]
    call(CMAKE, "--build", folder, "--target", *libraries, "modelc-run", *targets)


def write_case(folder, bundle):
    """Gives the arguments with which modelc-run runs the bundle and compares the result."""
    shutil.copy(bundle, folder / "m.mcb")
    np.savez(folder / "in.npz", x=np.float32([1, 2, 3]))
    np.savez(folder / "out.npz", y=np.float32([1, 4, 9]))
    return ["run", folder / "m.mcb", "--input", folder / "in.npz", "--expect", folder / "out.npz"]


@only_with_all
@pytest.mark.parametrize("triple", ["aarch64-linux-gnu", "arm-linux-gnueabihf"])
def test_arm_linux(triple, bundle, tmp_path):
    emulator = system(f"qemu-{triple.partition('-')[0]}")
    cross_configure(tmp_path, "Linux", triple, "-DMODELC_BUILD_TESTS=OFF")
    cross_build(tmp_path)
    call(CMAKE, "--install", tmp_path, "--prefix", tmp_path / "prefix")
    check_elf_library(library_in(tmp_path / "prefix"), tmp_path)
    program = tmp_path / "bin/modelc-run"
    report = call(emulator, "-L", f"/usr/{triple}", program, "inspect", bundle)
    assert report == call(build_dir() / "bin/modelc-run", "inspect", bundle)
    if triple.startswith("aarch64"):
        root = ARM_DRIVER.ensure()
        (driver,) = root.glob("usr/share/vulkan/icd.d/lvp_icd*.json")
        env = {"HOME": str(tmp_path), "VK_DRIVER_FILES": str(driver)}
        call(emulator, "-L", root, program, *write_case(tmp_path, bundle), env=env)


@pytest.fixture(scope="module")
def windows_programs():
    """Built beside the main build, so that workers share them and later runs rebuild little."""
    if not GOOGLETEST.exists():
        pytest.skip("Debian's googletest is not installed")
    folder = build_dir() / "windows"
    with locked(folder / ".dev-lock", str(folder)):
        source = f"-DMODELC_GOOGLETEST_SOURCE={GOOGLETEST}"
        cross_configure(folder, "Windows", MINGW, source, suffix="-posix")
        cross_build(folder, "modelc-runtime-tests")
    return folder / "bin"


@pytest.fixture
def wine(display, tmp_path):
    """Runs a Windows program on the toolchain's lavapipe, and gives its output."""
    program, server = system("wine"), system("wineserver")
    libraries = [
        Path(call(f"{MINGW}-g++-posix", f"-print-file-name={name}").strip()).resolve().parent
        for name in ("libstdc++-6.dll", "libwinpthread-1.dll")
    ]
    env = {
        **SYSTEM,
        # The runtime's tests start spirv-as.
        "PATH": os.environ["PATH"],
        "DISPLAY": display,
        "LC_ALL": "C.UTF-8",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        "WINEPATH": ";".join(f"Z:{folder}" for folder in libraries),
        "WINEPREFIX": str(tmp_path / "wine"),
    }
    yield lambda *command: call(program, *command, env=env)
    subprocess.run([server, "--kill"], env=env, check=False)
    shutil.rmtree(tmp_path / "wine", ignore_errors=True)


def test_windows(windows_programs, wine, bundle, tmp_path):
    """One test, because each would wait for the build and set Wine up again."""
    tables = llvm("readobj", "--coff-exports", "--coff-imports", windows_programs / "libmodelc.dll")
    assert set(re.findall(r"Export {\n.*\n *Name: (\w+)", tables)) == declared_functions()
    assert set(re.findall(r"Name: (\S+)\.dll", tables)) <= {"KERNEL32", "msvcrt"}

    folder = tmp_path / "é модель 模型"
    folder.mkdir()
    wine(windows_programs / "modelc-run.exe", *write_case(folder, bundle))
    bench = ["bench", folder / "m.mcb", "--runs=5000", "--json"]
    assert json.loads(wine(windows_programs / "modelc-run.exe", *bench))["host_time_ms"]["p50"] > 0

    chosen = f"--gtest_filter=-{':'.join(NOT_UNDER_WINE)}"
    output = wine(windows_programs / "modelc-runtime-tests.exe", chosen, "--gtest_brief=1")
    print(output)
    assert int(re.search(r"PASSED  \] (\d+) tests", output)[1]) > 150


@only_with_all
def test_the_single_file_links_for_macos(prefix, tmp_path):
    zig = ensure_environment(Path(__file__).with_name("zig.yml")) / "bin/zig"
    env = {**SYSTEM, "ZIG_GLOBAL_CACHE_DIR": str(tmp_path), "ZIG_LOCAL_CACHE_DIR": str(tmp_path)}
    target, library = ["-target", "aarch64-macos.11.0"], tmp_path / "libmodelc.dylib"
    flags = ["-std=c++20", "-Os", "-Werror", "-fno-exceptions", "-fno-rtti", "-fvisibility=hidden"]
    source = [*single_file_includes(prefix, tmp_path), prefix / "share/modelc/modelc.cpp"]
    call(zig, "c++", *target, *flags, *source, "-c", "-o", tmp_path / "modelc.o", env=env)
    # As C, so with no C++ library.
    call(zig, "cc", *target, "-shared", tmp_path / "modelc.o", "-o", library, env=env)
    exported = llvm("nm", "--extern-only", "--defined-only", "--just-symbol-name", library).split()
    assert {name[1:] for name in exported if "modelc" in name} == declared_functions()
    assert re.findall(r"\t(/usr/\S+)", llvm("otool", "-L", library)) == [
        "/usr/lib/libSystem.B.dylib"
    ]
