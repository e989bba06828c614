"""What a release wrote, and what was written against it, still works."""

import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest

import modelc
from bundle_bytes import seal
from dev.paths import ROOT, build_dir
from harness import command

LIBRARIES = build_dir() / "lib"


@pytest.fixture(params=sorted(ROOT.glob("test/compatibility/v*")), ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    monkeypatch.setenv("MODELC_BUNDLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "release"


def test_symbols(release):
    listing = [
        "llvm-nm",
        "--dynamic",
        "--defined-only",
        "--just-symbol-name",
        LIBRARIES / "libmodelc.so",
    ]
    exported = subprocess.check_output(listing, text=True).split()
    assert set((release / "symbols.txt").read_text().split()) <= set(exported)


@pytest.mark.parametrize("flags", [[], ["-DUSE_HEADER"]], ids=["binary", "source"])
def test_c_program(release, flags):
    linking = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lmodelc"]
    subprocess.run(
        ["clang", "-Werror", "app.c", f"-I{ROOT}/runtime/include", *flags, *linking], check=True
    )
    case = np.load("case.npz")
    for bundle, tolerance in [("plain.mcb", 1e-4), ("rich.mcb", 3e-2)]:
        printed = subprocess.check_output(["./a.out", bundle], input=case["x"].tobytes())
        np.testing.assert_allclose(
            np.float32(printed.split()), [4, *case["y"][1].flat], atol=tolerance
        )


@pytest.mark.parametrize(
    "program", [[sys.executable, "app.py"], ["bash", "app.sh"]], ids=["py", "sh"]
)
def test_scripts(release, program):
    done = subprocess.run(program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "fit no dispatch" not in done.stderr


def test_a_newer_bundle_is_refused_with_both_versions(release):
    data = bytearray((release / "plain.mcb").read_bytes())
    struct.pack_into("<I", data, 8, 77)
    (release / "newer.mcb").write_bytes(seal(data))
    with pytest.raises(modelc.Error, match=r"(?s)newer.mcb.*version 77.*version 1\b"):
        modelc.load("newer.mcb")
    assert command("run", "newer.mcb").returncode == 1
