"""`@pytest.mark.sampled(N)` keeps N of a test's cases, however they are parametrised."""

import itertools

from harness import sample


def keep_samples(config, items):
    """All cases stay with MODELC_TEST_ALL=1, or where -k chooses among them."""
    kept = []
    for _, group in itertools.groupby(items, lambda item: item.nodeid.partition("[")[0]):
        cases = list(group)
        mark = None if config.option.keyword else cases[0].get_closest_marker("sampled")
        kept += sample(cases, *mark.args) if mark else cases
    items[:] = kept
