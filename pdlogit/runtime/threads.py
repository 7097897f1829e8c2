"""Threads over blocks of rows, with results that do not depend on how many there are."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from pdlogit.errors import brief

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8  # More would wait on memory and on each other.

_this_thread = threading.local()


@cache
def _processors() -> int:
    from joblib import cpu_count  # Knows of affinity masks and container quotas.

    return min(int(cpu_count()), MAX_THREADS)


def thread_count() -> int:
    """The CPU allowance of the process, capped by OMP_NUM_THREADS."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return max(1, min(int(asked), _processors())) if asked.isdecimal() else _processors()


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "pdlogit")


if hasattr(os, "register_at_fork"):  # A child process inherits no threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def as_worker(function: Callable[[T], R], item: T) -> R:
    """Run one of several parallel tasks, which starts no threads of its own."""
    before = getattr(_this_thread, "is_worker", False)
    _this_thread.is_worker = True
    try:
        with np.errstate(all="ignore"):
            return function(item)
    finally:
        _this_thread.is_worker = before


def parallel_map(
    function: Callable[[T], R], items: Sequence[T], worthwhile: bool = True
) -> Iterator[R]:
    """`map` on threads, in order, with few results waiting in memory."""
    alone = not worthwhile or len(items) < 2 or getattr(_this_thread, "is_worker", False)
    if alone or (threads := thread_count()) == 1:
        yield from map(function, items)
        return
    waiting: deque[Future[R]] = deque()
    for item in items:
        waiting.append(_pool(threads).submit(as_worker, function, item))
        if len(waiting) > threads + 1:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class _OneBlasThread:
    """Holds BLAS to one thread from the first call that enters to the last that leaves."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.calls = 0
        self.settings: list[tuple[Any, int]] = []

    @staticmethod
    @cache
    def libraries() -> list[Any]:
        import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own.
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def __enter__(self) -> None:
        with self.lock:
            if not self.calls:
                self.settings = [(blas, blas.get_num_threads()) for blas in self.libraries()]
                for blas, _ in self.settings:
                    blas.set_num_threads(1)
            self.calls += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.calls -= 1
            if not self.calls:
                for blas, threads in self.settings:
                    blas.set_num_threads(threads)


_one_blas_thread = _OneBlasThread()


def numerical(function: Callable[P, R]) -> Callable[P, R]:
    """Mark an entry to the numerics: infinities are values there, and the threads are ours."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        with _one_blas_thread, np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return brief(guarded)
