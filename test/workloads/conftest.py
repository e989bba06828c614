"""These tests run in the environment that environment.yml describes."""

import os

from sampled import keep_samples

os.environ["MODELC_VERIFY_EACH"] = "1"
os.environ["MODELC_POISON_ARENAS"] = "1"
os.environ["MPLBACKEND"] = "Agg"


def pytest_collection_modifyitems(config, items):
    keep_samples(config, items)
