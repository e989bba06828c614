"""Runs the test suites. A failed one does not stop the others."""

from __future__ import annotations

import subprocess
import tempfile
import time
from collections.abc import Sequence

from . import vulkan
from .paths import ROOT, build_dir
from .process import DevError, locked, say
from .toolchain import Toolchain

# pytest's status where the arguments leave nothing to repeat on another device.
_NO_TESTS = 5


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

    with locked(folder / ".dev-lock", str(folder)):
        suite("compiler (lit)", [toolchain.program("ninja"), "-C", str(folder), "check-modelc"])
    suite("compiler (GoogleTest)", [str(folder / "bin" / "modelc-compiler-tests")])
    suite("runtime (GoogleTest)", [str(folder / "bin" / "modelc-runtime-tests")])
    # pyproject.toml names test/e2e, which a path among the arguments then replaces.
    pytest = [*toolchain.python(), "-m", "pytest", *pytest_arguments]
    with tempfile.TemporaryDirectory(prefix="bundles-", dir=folder) as bundles:
        pytest.append(f"--bundles={bundles}")
        suite("end to end (pytest)", pytest)
        devices = vulkan.other_test_devices(toolchain.prefix, env)
        for name, variables in devices.items():
            suite(f"end to end on {name}", [*pytest, f"--other-device={name}"], **variables)
    for name, package in vulkan.SYSTEM_TEST_DEVICES.items():
        if name not in devices:
            say(f"skipped the tests on {name}, which Debian's {package} provides")
    if failed:
        raise DevError(f"tests failed: {', '.join(failed)}")
    say("all tests passed")
