"""Times in turns, and prints Markdown."""

from __future__ import annotations

import time
from collections.abc import Callable

_SETTLING_SECONDS = 0.25


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def least_seconds(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a busy spell of the machine hits them alike."""

    def take_turn(work: Callable[[], object]) -> float:
        # The threads of the one before spin for a while.
        time.sleep(_SETTLING_SECONDS)
        return seconds(work)

    return [min(times) for times in zip(*([*map(take_turn, works)] for _ in range(rounds)))]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *columns: str) -> None:
    print(f"{title}\n")
    print_row(*columns)
    print_row(*["---:"] * len(columns))
