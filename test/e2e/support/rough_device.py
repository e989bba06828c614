"""Lets a test run a program on the rough device, whichever device the other tests use."""

from pathlib import Path

import pytest

from dev import rough


def on_rough_device(modes, **variables):
    """What to add to the program's environment. Skips the test where the device is not built."""
    env = {**rough.variables(), "MODELC_ROUGH": modes, **variables}
    if not Path(env["VK_DRIVER_FILES"]).exists():
        pytest.skip("the rough device is not built")
    return env
