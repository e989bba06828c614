"""The runtime as an app gets it: installed, or added as source."""

import re
import subprocess
from pathlib import Path

import pytest

import modelc
from app_builds import (
    CMAKE,
    NINJA,
    SYSTEM,
    SYSTEM_LIBRARIES,
    call,
    check_elf_library,
    library_in,
    llvm,
    single_file_includes,
    system,
)
from dev.paths import ROOT, build_dir
from harness import RUN_ALL, parse

C_APP = """
#include <modelc/modelc.h>
#include <stdio.h>
int main(int argc, char **argv) {
  const float x[] = {1, 2, 3};
  const int64_t shape[] = {3};
  const modelc_tensor input = {"x", MODELC_TYPE_FLOAT32, 1, shape, x}, *outputs;
  modelc_bundle *bundle; modelc_device *device; modelc_model *model; modelc_session *session;
  if (modelc_bundle_open_file(argv[argc - 1], NULL, &bundle) ||
      modelc_device_create(NULL, &device) || modelc_model_create(device, bundle, NULL, &model) ||
      modelc_session_create(model, NULL, &session) ||
      modelc_session_run(session, &input, 1, &outputs))
    return puts(modelc_last_error());
  printf("%s %g", modelc_version(), ((const float *)outputs[0].data)[2]);
  return 0;
}
"""
VERSION = re.search(r"project\(modelc VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


def build_c_project(folder, get_modelc, *settings):
    """A project that knows no C++, with an app for each library."""
    (folder / "app.c").write_text(C_APP)
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.24)
        project(app LANGUAGES C)
        {get_modelc}
        foreach(library runtime runtime-static)
          add_executable(with-${{library}} app.c)
          target_link_libraries(with-${{library}} PRIVATE modelc::${{library}})
        endforeach()
    """)
    compiler = f"-DCMAKE_C_COMPILER={system('cc')}"
    call(CMAKE, *NINJA, "-S", folder, "-B", folder / "build", compiler, *settings)
    call(CMAKE, "--build", folder / "build")
    return [folder / "build" / name for name in ("with-runtime", "with-runtime-static")]


def test_shared_library_is_small_and_needs_only_the_system(prefix, tmp_path):
    check_elf_library(library_in(prefix), tmp_path)


def test_library_prints_nothing_and_keeps_no_global_state(prefix):
    """Only the Vulkan instance and the record of forks belong to the whole process."""
    symbols = llvm("nm", "--demangle", library_in(prefix).with_suffix(".a"))
    undefined = set(re.findall(r" U (.*)", symbols))
    assert not undefined & {"printf", "fprintf", "puts", "stdout", "stderr", "abort", "exit"}
    table = llvm("objdump", "--syms", library_in(prefix).with_suffix(".a"))
    members = re.findall(r"(?s)\((\w+)\.cpp\.o\):(.*?)(?=\n\S+\(|\Z)", table)
    stateful = {name for name, text in members if re.search(r" O \.(bss|data(?!\.rel\.ro))", text)}
    assert stateful == {"Fork", "Instance"}


def test_a_driver_gets_nothing_from_the_programs_libraries(tmp_path):
    """lavapipe needs libstdc++, zlib, zstd and SPIRV-Tools, and the programs bring all four."""
    install = ["--install", build_dir(), "--prefix", tmp_path / "first", "--component", "compiler"]
    call(CMAKE, *install, "--strip")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    for name in ("modelc", "modelc-run"):
        log = tmp_path / f"{name}-bindings"
        tracing = {"LD_DEBUG": "bindings", "LD_BIND_NOW": "1", "LD_DEBUG_OUTPUT": str(log)}
        call(prefix / "bin" / name, "devices", env={**SYSTEM, **tracing})
        [written] = tmp_path.glob(f"{log.name}.*")
        pairs = set(re.findall(r"binding file (.*) \[0\] to (.*) \[0\]", written.read_text()))
        ours = {path for pair in pairs for path in pair if path.startswith(str(prefix))}
        assert {
            (user, owner) for user, owner in pairs if owner in ours and user not in ours
        } == set()
        borrowed = {Path(owner).name for user, owner in pairs if user in ours and owner not in ours}
        assert all(re.fullmatch(SYSTEM_LIBRARIES, library) for library in borrowed)
        assert "libstdc++.so.6" in {Path(owner).name for _, owner in pairs}
    # The renamed libraries still work, exceptions included.
    model = ROOT / "samples/digits/digits.onnx"
    call(prefix / "bin/modelc", "compile", model, "-o", tmp_path / "m.mcb", "--self-check")
    line = [prefix / "bin/modelc-run", "run", tmp_path / "m.mcb", f"--input={model}"]
    assert subprocess.run(line, env=SYSTEM, capture_output=True).returncode == 1


def test_find_package_serves_a_c_project(prefix, bundle, tmp_path):
    get = "find_package(modelc 0.1 REQUIRED)"
    for app in build_c_project(tmp_path, get, f"-DCMAKE_PREFIX_PATH={prefix}"):
        assert call(app, bundle) == f"{VERSION} 9"


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_pkg_config(prefix, bundle, static, tmp_path):
    folder = library_in(prefix).parent
    env = {**SYSTEM, "PKG_CONFIG_PATH": str(folder / "pkgconfig")}
    query = [system("pkg-config"), "--cflags", "--libs", *["--static"] * static, "modelc"]
    flags = call(*query, env=env).replace("-lmodelc", "-l:libmodelc.a" if static else "-lmodelc")
    (tmp_path / "app.c").write_text(C_APP)
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-Wl,-rpath,{folder}"]
    call(system("cc"), tmp_path / "app.c", *strict, *flags.split(), "-o", tmp_path / "app")
    assert call(tmp_path / "app", bundle) == f"{VERSION} 9"


@pytest.mark.parametrize(
    "compiler",
    [
        "g++",
        *(
            pytest.param(
                name, marks=pytest.mark.skipif(not RUN_ALL, reason="only with MODELC_TEST_ALL=1")
            )
            for name in ("clang++", "x86_64-w64-mingw32-g++-posix")
        ),
    ],
)
def test_the_single_file_needs_only_the_headers(compiler, prefix, bundle, tmp_path):
    (tmp_path / "app.cpp").write_text(C_APP)
    flags = ["-std=c++20", "-Werror", *single_file_includes(prefix, tmp_path)]
    sources = [prefix / "share/modelc/modelc.cpp", tmp_path / "app.cpp"]
    call(system(compiler), *flags, *sources, "-o", tmp_path / "app.exe")
    if "mingw" not in compiler:
        assert call(tmp_path / "app.exe", bundle) == f"{VERSION} 9"


def test_the_runtime_uses_no_extension_that_msvc_lacks():
    """MSVC ignores attributes and pragmas that it does not know, but not these."""
    sources = [*ROOT.glob("runtime/src/*/*.[ch]*"), *ROOT.glob("runtime/schema/*.h")]
    extension = re.compile(r"__builtin_|__attribute__|__int128|__asm|__typeof|__restrict__")
    assert len(sources) > 50
    assert [file.name for file in sources if extension.search(file.read_text())] == []


def test_cpp_wrapper(prefix, tmp_path):
    model = parse("(float[3] x, float[3] sum) => (y, next) { next = Add(sum, x) y = Neg(next) }")
    modelc.compile(model, state={"sum": "next"}).save(tmp_path / "sum.mcb")
    flags = [
        "-std=c++17",
        "-fno-exceptions",
        "-fno-rtti",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
    ]
    source, library = Path(__file__).with_name("wrapper_client.cpp"), library_in(prefix)
    linking = [library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "app"]
    call(system("c++"), *flags, f"-I{prefix / 'include'}", source, *linking)
    call(tmp_path / "app", tmp_path / "sum.mcb")


@pytest.mark.parametrize(
    "get",
    [
        pytest.param(f'add_subdirectory("{ROOT}" modelc)', id="add_subdirectory"),
        pytest.param(
            f"""include(FetchContent)
            FetchContent_Declare(modelc SOURCE_DIR "{ROOT}" SOURCE_SUBDIR runtime)
            FetchContent_MakeAvailable(modelc)""",
            id="FetchContent",
            marks=pytest.mark.skipif(not RUN_ALL, reason="only with MODELC_TEST_ALL=1"),
        ),
    ],
)
def test_a_c_project_builds_the_runtime_from_source(get, bundle, tmp_path):
    settings = [f"-DCMAKE_CXX_COMPILER={system('c++')}", "-DCMAKE_BUILD_TYPE=Debug"]
    # This takes the system's flatc and headers if it has any, and else finds the toolchain's.
    for app in build_c_project(tmp_path, get, *settings, "-DCMAKE_CXX_FLAGS_DEBUG=-O0"):
        assert call(app, bundle) == f"{VERSION} 9"
    assert "MLIR" not in (tmp_path / "build/CMakeCache.txt").read_text().replace("and MLIR", "")
