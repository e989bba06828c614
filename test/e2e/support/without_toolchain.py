"""A pytest plugin for a machine that has the wheel and no toolchain, as the GPU kit has.

A test skips there if it needs a missing module, program or subgroup size. `./dev test` does not
load this, so that nothing can go missing from the toolchain unnoticed.
"""

import re
import zlib
from pathlib import Path

import pytest

import modelc
import validation
from dev.paths import build_dir

OPTIONAL_MODULES = {"ai_edge_litert", "cv2", "flatbuffers", "huggingface_hub", "PIL", "scipy"}
# These are about the toolchain, or reach the build folder in a way that no error shows.
NEED_THE_BUILD = {
    "test_compatibility.py": ("test_symbols", "test_c_program"),
    "test_dev.py": "test_",
    "test_godot.py": "test_",
    "test_gpu_assisted.py": "test_",
    "test_guard_pages.py": "test_",
    "test_install.py": "test_",
    "test_other_hosts.py": "test_",
}
# The `cpu` family is for lavapipe's subgroups, which no GPU need have.
WRONG_SUBGROUPS = r"target 'cpu' needs \d+ lanes in a subgroup|'cpu' family needs subgroups of"


def name_what_is_missing(error):
    """None for an error that is a test's failure."""
    error = error.__cause__ if isinstance(error, pytest.Collector.CollectError) else error
    if isinstance(error, ModuleNotFoundError) and error.name.split(".")[0] in OPTIONAL_MODULES:
        return f"the module {error.name}"
    if isinstance(error, AttributeError) and error.name == "readNetFromCaffe":
        return "an OpenCV that reads Caffe"
    if isinstance(error, FileNotFoundError) and error.filename:
        path = Path(error.filename)
        if build_dir() in path.parents or (len(path.parts) == 1 and is_from_starting(error)):
            return f"the toolchain's {path.name}"
    if isinstance(error, modelc.Error) and re.search(WRONG_SUBGROUPS, str(error)):
        return "subgroups that suit the cpu family"
    return None


def is_from_starting(error):
    return pytest.ExceptionInfo.from_exception(error).traceback[-1].path.name == "subprocess.py"


def skip(report, path, missing):
    if missing:
        report.outcome, report.longrepr = "skipped", (str(path), 0, f"Skipped: needs {missing}")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        skip(report, collector.path, name_what_is_missing(report.call.excinfo.value))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        skip(report, item.path, name_what_is_missing(call.excinfo.value))
    return report


def pytest_configure():
    # The kit has no validation layers. The tests that use them still check their results.
    validation.SETTINGS.clear()
    validation.assert_clean = lambda output: None


def pytest_addoption(parser):
    parser.addoption("--part", default="1/1", metavar="I/N", help="run one of N parts of the tests")


def pytest_collection_modifyitems(config, items):
    part, count = map(int, config.option.part.split("/"))
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % count == part - 1]
    for item in items:
        if item.name.startswith(NEED_THE_BUILD.get(item.path.name, ())):
            item.add_marker(pytest.mark.skip(reason="needs the toolchain"))
