"""Runs the test suites. A failed one does not stop the others."""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence

from . import rough, vulkan
from .build import build
from .conda import ensure_environment
from .paths import NEWEST_ENVIRONMENT, ROOT, WORKLOADS_ENVIRONMENT, build_dir
from .process import DevError, locked, say, step
from .toolchain import Toolchain, prepend

# pytest's status where the arguments leave nothing to repeat on another device.
_NO_TESTS = 5


_SANITIZERS = ("address,undefined", "thread")
_SANITIZER_OPTIONS = {
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "LSAN_OPTIONS": f"suppressions={ROOT / 'test/runtime/driver-leaks.txt'}",
    # The driver synchronises its own threads in ways that an uninstrumented library hides.
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1",
}


def _build_sanitized(toolchain: Toolchain, sanitizers: str) -> str:
    """Builds the runtime's tests in a folder of their own, and gives the program."""
    folder = build_dir() / f"sanitize-{sanitizers.split(',')[0]}"
    flags = f"-fsanitize={sanitizers} -fno-sanitize-recover=all -gline-tables-only"
    definitions = [f"-DCMAKE_{language}_FLAGS={flags}" for language in ("C", "CXX")]
    definitions += ["-DMODELC_BUILD_COMPILER=OFF", "-DCMAKE_BUILD_TYPE=None"]
    build(toolchain, targets=["modelc-runtime-tests"], definitions=definitions, folder=folder)
    return str(folder / "bin" / "modelc-runtime-tests")


def run_sanitized_tests(toolchain: Toolchain, arguments: Sequence[str]) -> None:
    """Runs only the runtime's tests, under each set of sanitizers."""
    env = {**_SANITIZER_OPTIONS, **toolchain.run_environment()}
    for sanitizers in _SANITIZERS:
        program = _build_sanitized(toolchain, sanitizers)
        step(f"testing the runtime with -fsanitize={sanitizers}", [program, *arguments], env=env)


def _end_to_end(toolchain: Toolchain, arguments: Sequence[str]) -> list[str]:
    # pyproject.toml names test/e2e, which a path among the arguments then replaces.
    parallel = ["--numprocesses=auto", "--dist=worksteal"]
    return [*toolchain.python(), "-m", "pytest", *parallel, *arguments]


def run_end_to_end_tests(
    toolchain: Toolchain, arguments: Sequence[str], device: Mapping[str, str], *, everything: bool
) -> None:
    """Runs only that suite, with the variables in `device`."""
    env = {**toolchain.run_environment(), **device}
    if everything:
        env["MODELC_TEST_ALL"] = "1"
    if subprocess.run(_end_to_end(toolchain, arguments), env=env, cwd=ROOT, check=False).returncode:
        raise DevError("the end-to-end tests failed")


def run_tests(toolchain: Toolchain, pytest_arguments: Sequence[str], *, everything: bool) -> None:
    folder = build_dir()
    env = toolchain.run_environment()
    if everything:
        env["MODELC_TEST_ALL"] = "1"
    failed = []

    def suite(name: str, command: Sequence[str], **variables: str) -> None:
        say(f"testing {name}")
        start = time.monotonic()
        result = subprocess.run(command, env={**env, **variables}, cwd=ROOT, check=False)
        passed = result.returncode == 0 or (bool(variables) and result.returncode == _NO_TESTS)
        say(f"{name} {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s")
        if not passed:
            failed.append(name)

    # Its packages would make the toolchain three times as large.
    workloads = str(ensure_environment(WORKLOADS_ENVIRONMENT) / "bin" / "python")
    env["MODELC_WORKLOADS_PYTHON"] = workloads
    with locked(folder / ".dev-lock", str(folder)):
        suite("compiler (lit)", [toolchain.program("ninja"), "-C", str(folder), "check-modelc"])
    suite("compiler (GoogleTest)", [str(folder / "bin" / "modelc-compiler-tests")])
    suite("runtime (GoogleTest)", [str(folder / "bin" / "modelc-runtime-tests")])
    pytest = _end_to_end(toolchain, pytest_arguments)
    with tempfile.TemporaryDirectory(prefix="bundles-", dir=folder) as bundles:
        pytest += [f"--bundles={bundles}"]
        suite("end to end (pytest)", pytest)
        devices = vulkan.other_test_devices(toolchain.prefix, env)
        devices["the rough device"] = rough.variables("all")
        devices["the rough device as NVIDIA"] = rough.variables("all,-nocontrols,nvidia")
        devices["the GPU-assisted layers"] = vulkan.GPU_ASSISTED
        for name, variables in devices.items():
            # pytest would take an argument with a space for a path.
            device = f"--other-device={name.replace(' ', '-')}"
            suite(f"end to end on {name}", [*pytest, device], **variables)
    if not pytest_arguments:
        newest = str(ensure_environment(NEWEST_ENVIRONMENT) / "bin" / "python")
        env["MODELC_TOOLCHAIN_PYTHON"] = toolchain.program("python")
        settings = ["-q", "-o", "pythonpath=tools test/e2e/support", str(NEWEST_ENVIRONMENT.parent)]
        suite("against the newest ONNX (pytest)", [newest, "-s", "-m", "pytest", *settings])
        pytest = [workloads, "-s", "-m", "pytest", "-q"]
        # By file, because the manual's tests share one wheel.
        settings = ["--numprocesses=auto", "--dist=loadfile", "test/workloads"]
        settings += ["-o", "pythonpath=tools test/e2e/support"]
        suite("front ends (pytest)", [*pytest, *settings])
        settings = ["-c", "test/workloads/nengo_suite.ini", "-p", "nengo_sample"]
        prepend(env, "PYTHONPATH", WORKLOADS_ENVIRONMENT.parent)
        suite("Nengo's own tests", [*pytest, *settings, "--pyargs", "nengo"])
    for name, package in vulkan.SYSTEM_TEST_DEVICES.items():
        if name not in devices:
            say(f"skipped the tests on {name}, which Debian's {package} provides")
    if everything:
        try:
            run_sanitized_tests(toolchain, [])
        except DevError as error:
            failed.append(str(error))
    if failed:
        raise DevError(f"tests failed: {', '.join(failed)}")
    say("all tests passed")
