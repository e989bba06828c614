"""Runs a bundle in a child process under the validation layers, which report on its output."""

import os
import pickle
import re
import subprocess
import sys

import pytest

import modelc

SETTINGS = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
    "VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
    # On a new machine it would report that its cache is missing.
    "VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING": "false",
    # With `info` the layer announces its checks, so silence cannot mean that it was absent.
    "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn,info",
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fails a test during which the layers, if they are on in this process, report an error."""
    report = yield
    if report.when == "call" and report.passed and "Validation Error" in report.capstdout:
        report.outcome, report.longrepr = "failed", "the validation layers reported an error"
    return report


def assert_clean(output):
    assert re.search(r"Current Enables:.*SYNCHRONIZATION", output), output
    assert len(re.findall(r"^Validation ", output, re.M)) == 1, output


def run_validated(path, feeds, *, staging=False):
    """The outputs for each feed, from one session. Fails if the layers find anything."""
    exchange = path.with_suffix(".pickle")
    exchange.write_bytes(pickle.dumps(feeds))
    child = subprocess.run(
        [sys.executable, __file__, path, exchange],
        env={**os.environ, **SETTINGS, "MODELC_FORCE_STAGING": str(int(staging))},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        check=False,
    )
    assert child.returncode == 0, child.stdout
    assert_clean(child.stdout)
    return pickle.loads(exchange.read_bytes())


def _main(path, exchange):
    with open(exchange, "rb") as file:
        feeds = pickle.load(file)
    session = modelc.Session(modelc.load(path))
    outputs = [session.run(feed) for feed in feeds]
    # The layers report leaked objects when the device goes.
    del session
    with open(exchange, "wb") as file:
        pickle.dump(outputs, file)


if __name__ == "__main__":
    _main(*sys.argv[1:])
