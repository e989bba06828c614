"""The logic of ./dev, on a fake package manager and small folders."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dev import rough, sources, tidy, vulkan
from dev.conda import Recipe, ensure_environment
from dev.paths import ROOT
from dev.process import DevError
from dev.toolchain import Toolchain

RECIPE = """\
name: small
channels:
  - conda-forge
dependencies:
  - python=3.12  # a comment
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """A recipe whose micromamba logs each call, and fails halfway while a file `broken` exists."""
    write(
        tmp_path / "bin/micromamba",
        f"""#!/bin/sh
        echo call >> "{tmp_path}/calls"
        mkdir "$4" || exit 9
        if [ -e "{tmp_path}/broken" ]; then touch "$4/debris"; exit 1; fi
        sleep 0.5
        touch "$4/installed"
        """,
    ).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("MODELC_CACHE_DIR", str(tmp_path / "cache"))
    return write(tmp_path / "environment.yml", RECIPE)


def test_recipe_separates_pip_packages(tmp_path):
    read = Recipe.read(write(tmp_path / "e.yml", RECIPE + "  - pip:\n    - a==1\n  - b=*=cpu*\n"))
    assert read == Recipe("small", ["conda-forge"], ["python=3.12", "b=*=cpu*"], ["a==1"])


def test_recipe_error_names_the_line(tmp_path):
    with pytest.raises(DevError, match=r"e\.yml:6: .*variables"):
        Recipe.read(write(tmp_path / "e.yml", RECIPE + "variables:\n"))


def test_environment_is_keyed_by_packages_not_comments(recipe):
    first = Recipe.read(recipe).prefix()
    assert Recipe.read(write(recipe, "# more\n" + RECIPE)).prefix() == first
    assert Recipe.read(write(recipe, RECIPE + "  - ninja\n")).prefix() != first


def test_half_made_environment_is_made_again(recipe, tmp_path):
    broken = write(tmp_path / "broken")
    with pytest.raises(DevError, match="micromamba failed"):
        ensure_environment(recipe)
    broken.unlink()
    assert [file.name for file in ensure_environment(recipe).glob("[!.]*")] == ["installed"]


def test_concurrent_callers_install_once(recipe, tmp_path):
    script = (
        "import pathlib, sys; from dev.conda import ensure_environment;"
        "assert (ensure_environment(pathlib.Path(sys.argv[1])) / 'installed').exists()"
    )
    command = [sys.executable, "-c", script, recipe]
    callers = [subprocess.Popen(command, cwd=ROOT / "tools") for _ in range(3)]
    assert [caller.wait() for caller in callers] == [0, 0, 0]
    assert (tmp_path / "calls").read_text() == "call\n"


@pytest.mark.parametrize("has_gpu", [True, False])
def test_a_gpus_drivers_come_first_and_the_system_lavapipe_is_hidden(
    has_gpu, tmp_path, monkeypatch
):
    monkeypatch.setattr(vulkan, "_has_gpu", lambda: has_gpu)
    gpu = write(tmp_path / "system/vulkan/icd.d/radeon_icd.json")
    old = write(tmp_path / "system/vulkan/icd.d/lvp_icd.x86_64.json")
    own = write(tmp_path / "prefix/share/vulkan/icd.d/lvp_icd.x86_64.json")
    env = {"HOME": str(tmp_path), "XDG_DATA_DIRS": str(tmp_path / "system")}
    files = vulkan.driver_files(tmp_path / "prefix", env).split(":")
    assert files.index(str(own)) == (len(files) - 1 if has_gpu else 0)
    assert str(gpu) in files
    assert str(old) not in files


@pytest.mark.parametrize("variable", ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"])
def test_callers_drivers_are_left_alone(tmp_path, variable):
    assert vulkan.driver_files(tmp_path, {variable: "mine.json"}) is None


def test_a_changed_header_is_tidied_once_through_its_own_source():
    def unit(source, *headers):
        return tidy.Unit(Path(source), "", frozenset(map(Path, (source, *headers))))

    a, b, c = units = [unit("a.cpp", "b.h"), unit("b.cpp", "b.h"), unit("c.cpp")]
    assert tidy.covering_units(units, {Path("b.h")}) == [b]
    assert tidy.covering_units(units, {Path("a.cpp"), Path("b.h")}) == [a]
    assert tidy.covering_units(units, {Path("c.cpp"), Path("unused.h")}) == [c]


def test_tidy_verdict_depends_on_content_but_not_on_the_checkout(tmp_path, monkeypatch):
    def fingerprint(checkout, header="int f();", checks="a", flags="-O2"):
        root = tmp_path / checkout
        monkeypatch.setattr(tidy, "ROOT", root)
        write(root / ".clang-tidy", checks)
        files = write(root / "f.cpp"), write(root / "f.h", header)
        unit = tidy.Unit(files[0], f"c++ {flags} -I{root}", frozenset(files))
        return tidy.fingerprint(unit, Toolchain(tmp_path))

    first = fingerprint("first")
    assert fingerprint("clone") == first
    assert fingerprint("header", header="int g();") != first
    assert fingerprint("checks", checks="b") != first
    assert fingerprint("flags", flags="-O0") != first


def test_changed_files_follow_the_branch_and_the_working_tree(tmp_path, monkeypatch):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    def commit(name):
        git("add", write(tmp_path / name))
        git("commit", "--no-gpg-sign", "-qm", name)

    def changed():
        return sources.changed_files(sources.default_base())

    monkeypatch.setattr(sources, "ROOT", tmp_path)
    git("init", "-q")
    commit("a")
    assert changed() == {"a"}
    commit("b")
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert changed() == {"b"}
    commit("c")
    commit("d")
    write(tmp_path / "a", "edited")
    write(tmp_path / "new")
    assert changed() == {"a", "c", "d", "new"}


def test_rough_modes_are_added_and_removed():
    device, rest = rough.take_flag(["-k", "--rough=all,-exp,nvidia", "roughly"])
    assert set(device["MODELC_ROUGH"].split(",")) == set(rough.MODES) - {"exp"}
    assert rest == ["-k", "roughly"]
    assert rough.read_flag("--rough")["MODELC_ROUGH"] == ",".join(rough.LIBERTIES)


@pytest.mark.parametrize(
    "arguments",
    [[], ["biuld"], ["run"], ["bench", "--models=vgg"], ["run", "--rough=dib", "true"]],
)
def test_wrong_usage_is_refused_before_anything_is_installed(recipe, tmp_path, arguments):
    done = subprocess.run([ROOT / "dev", *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "./dev" in done.stderr
    assert not (tmp_path / "calls").exists()


@pytest.mark.skipif(
    Path(sys.prefix) != Recipe.read(ROOT / "environment.yml").prefix(),
    reason="needs the toolchain of ./dev",
)
def test_run_keeps_folder_environment_streams_and_status(tmp_path):
    script = 'pwd -P; echo "$VK_DRIVER_FILES"; cat; echo note >&2; exit 7'
    done = subprocess.run(
        [ROOT / "dev", "run", "sh", "-c", script],
        cwd=tmp_path,
        env={**os.environ, "VK_DRIVER_FILES": "mine.json"},
        input="typed",
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (7, f"{tmp_path.resolve()}\nmine.json\ntyped")
    assert done.stderr.endswith("note\n")


def test_the_long_suites_find_other_devices(tmp_path):
    own = write(tmp_path / "prefix/share/vulkan/icd.d/lvp_icd.x86_64.json")
    system = write(tmp_path / "share/vulkan/icd.d/lvp_icd.x86_64.json")
    env = {"HOME": str(tmp_path), "XDG_DATA_DIRS": str(tmp_path / "share")}
    devices = vulkan.other_test_devices(tmp_path / "prefix", env)
    narrow = {"VK_DRIVER_FILES": str(own), "LP_NATIVE_VECTOR_WIDTH": "128"}
    assert devices["lavapipe with subgroups of 4"] == narrow
    assert devices["the system's lavapipe"] == {"VK_DRIVER_FILES": str(system)}
