"""Threads over blocks of rows, with results that do not depend on how many there are."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from functools import cache, partial, wraps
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
def _pool(threads: int) -> futures.Executor:
    return futures.ThreadPoolExecutor(threads, "pdlogit")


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
    if alone or not threading.main_thread().is_alive() or (threads := thread_count()) == 1:
        return map(function, items)
    return _on_threads(function, items, threads)


def _on_threads(function: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    waiting: deque[Callable[[], R]] = deque()
    for item in items:
        try:
            waiting.append(_pool(threads).submit(as_worker, function, item).result)
        except RuntimeError:  # Python closes its pools when the main thread ends, as it just has.
            waiting.append(partial(as_worker, function, item))
        if len(waiting) > threads + 1:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


class _OneBlasThread:
    """Holds BLAS to one thread from the first call that enters to the last that leaves.

    Ctrl-C can cut either step short, so `release` may be repeated, and finishes what is left.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.calls: set[object] = set()
        self.owed: list[tuple[Any, int]] = []  # Each library that was changed, and its count.

    @staticmethod
    @cache
    def libraries() -> list[Any]:
        import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own.
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def hold(self, call: object) -> None:
        with self.lock:
            self.calls.add(call)
            if len(self.calls) == 1 and not self.owed:
                counts = ((blas, blas.get_num_threads()) for blas in self.libraries())
                self.owed = [(blas, count) for blas, count in counts if count != 1]
                for blas, _ in self.owed:
                    _set_threads(blas, 1)

    def release(self, call: object) -> None:
        with self.lock:
            self.calls.discard(call)
            if not self.calls:
                for blas, count in self.owed:
                    _set_threads(blas, count)
                self.owed = []

    def forget_other_threads(self) -> None:
        self.lock, self.calls = threading.Lock(), set()


def _set_threads(blas: Any, count: int) -> None:
    blas.set_num_threads(count)
    # From threadpoolctl 3.8, OpenBLAS heeds only the thread that first set it, until that lets go.
    if hasattr(blas, "clear_controlling_thread"):
        blas.clear_controlling_thread()


_one_blas_thread = _OneBlasThread()

if hasattr(os, "register_at_fork"):  # A child process inherits no threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_one_blas_thread.forget_other_threads)


def numerical(function: Callable[P, R]) -> Callable[P, R]:
    """Mark an entry to the numerics: infinities are values there, and the threads are ours."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        call = object()
        try:
            _one_blas_thread.hold(call)
            with np.errstate(all="ignore"):
                result = function(*args, **kwargs)
            _one_blas_thread.release(call)
        except BaseException:  # Unlike `finally`, this also sees a Ctrl-C during the release.
            _one_blas_thread.release(call)
            raise
        return result

    return brief(guarded)
