"""Switches on the checks that every end-to-end test runs under."""

import os
from pathlib import Path

import pytest

import modelc
import other_devices
from validation import pytest_runtest_makereport  # noqa: F401

pytest.register_assert_rewrite("app_builds", "harness", "feedback", "litert")

# The IR is verified after each pass, and a read of memory that nothing wrote gives NaN.
os.environ["MODELC_VERIFY_EACH"] = "1"
os.environ["MODELC_POISON_ARENAS"] = "1"


@pytest.fixture(params=["portable", "native"])
def target(request):
    return request.param


def pytest_report_header():
    from harness import ROTATION

    return f"samples: MODELC_TEST_ROTATION={ROTATION}"


def pytest_addoption(parser):
    parser.addoption("--other-device", metavar="NAME", help="run what is repeated on each driver")
    parser.addoption("--bundles", metavar="FOLDER", type=Path, help="share compiles between runs")


def pytest_collection_modifyitems(config, items):
    # Not at the top, where pytest would not yet rewrite the harness's assertions.
    from harness import ROTATION, RUN_ALL
    from sampled import keep_samples

    keep_samples(config, items)
    if device := config.option.other_device:
        items[:] = other_devices.choose(items, device, ROTATION, RUN_ALL)


@pytest.fixture(autouse=True)
def shared_compiles(request, monkeypatch):
    if request.config.option.bundles and request.path.name in other_devices.SUITES:
        shared = other_devices.share_compiles(
            request.config.option.bundles, modelc._compile.run_program
        )
        monkeypatch.setattr(modelc._compile, "run_program", shared)
