"""Switches on the checks that every end-to-end test runs under."""

import os

import pytest

pytest.register_assert_rewrite("harness", "feedback")

# The IR is verified after each pass, and a read of memory that nothing wrote gives NaN.
os.environ["MODELC_VERIFY_EACH"] = "1"
os.environ["MODELC_POISON_ARENAS"] = "1"


@pytest.fixture(params=["portable", "native"])
def target(request):
    return request.param
