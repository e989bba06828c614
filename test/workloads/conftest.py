"""These tests run in the environment that environment.yml describes."""

import os

os.environ["MODELC_VERIFY_EACH"] = "1"
os.environ["MODELC_POISON_ARENAS"] = "1"
os.environ["MPLBACKEND"] = "Agg"


def pytest_collection_modifyitems(config, items):
    # Nengo's own suite loads this file too, without the harness on its path.
    if any(item.get_closest_marker("sampled") for item in items):
        from sampled import keep_samples

        keep_samples(config, items)
