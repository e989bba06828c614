"""A pytest plug-in that keeps a sample of Nengo's suite, unless MODELC_TEST_ALL is set."""

import os
import zlib

import pytest

ONE_IN = 12


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if os.environ.get("MODELC_TEST_ALL") != "1":
        items[:] = [item for item in items if zlib.crc32(item.name.encode()) % ONE_IN == 0]
