"""The threads on which the runtime builds pipelines, and a lock that survives a fork."""

from __future__ import annotations

import os
import threading
from typing import Callable, TypeVar

from . import _native

T = TypeVar("T")


class ProcessLock:
    """A forked child gets a lock of its own, as a thread that it lacks may hold the parent's."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __call__(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())


def _on_all_cores(count: int, task: Callable[[int, int], None], data: int, _user: int) -> None:
    indices, lock = iter(range(count)), threading.Lock()

    def take() -> int | None:
        with lock:
            return next(indices, None)

    def work() -> None:
        while (index := take()) is not None:
            task(data, index)

    others = [_start(work) for _ in range(min(count, os.cpu_count() or 1) - 1)]
    work()
    for other in filter(None, others):
        other.join()


def _start(work: Callable[[], None]) -> threading.Thread | None:
    thread = threading.Thread(target=work)
    try:
        thread.start()
    except RuntimeError:
        return None
    return thread


def with_threads(load: Callable[[object], T]) -> T:
    """Calls `load` with a value for `ModelOptions.parallel_for`.

    That happens off the main thread, where KeyboardInterrupt cannot cut the callback short.
    """
    results: list[T] = []
    errors: list[Exception] = []

    def call() -> None:
        try:
            results.append(load(_native.ParallelFor(_on_all_cores)))
        except Exception as error:
            errors.append(error)

    loader = _start(call)
    if loader is None:
        return load(_native.ParallelFor())
    loader.join()
    if errors:
        raise errors.pop()
    return results[0]
