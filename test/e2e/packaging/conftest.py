"""What several tests of packaging need."""

import os
import shutil
import subprocess

import pytest

import modelc
from dev.paths import build_dir
from harness import parse


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The installed runtime. It is moved after the install, which must not matter."""
    folder = tmp_path_factory.mktemp("install")
    install = ["--install", build_dir(), "--prefix", folder / "first", "--component", "runtime"]
    subprocess.run(["cmake", *install], check=True)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "square.mcb"
    modelc.compile(parse("(float[3] x) => (y) { y = Mul(x, x) }")).save(path)
    return path


@pytest.fixture
def display():
    """The DISPLAY of an X server that draws into memory, and listens on no network address."""
    server = shutil.which("Xvfb", path=os.defpath) or pytest.skip("Xvfb is not installed")
    options = ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "800x600x24"]
    with subprocess.Popen([server, *options], stdout=subprocess.PIPE, text=True) as process:
        yield f":{process.stdout.readline().strip()}"
        process.terminate()
