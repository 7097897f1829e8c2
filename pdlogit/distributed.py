"""`.glm` on a Dask DataFrame: its partitions as parts. No statistics are written here."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from operator import methodcaller
from typing import Any, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.extensions import register_dataframe_accessor
from dask.delayed import delayed

from pdlogit.accessor import GlmAccessor
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.source import Source, source_of
from pdlogit.frame.times import TimeType, time_type_of_dtype
from pdlogit.runtime.parts import Parts, add
from pdlogit.runtime.threads import as_worker, numerical

T = TypeVar("T")
R = TypeVar("R")

_FAN_IN = 8  # Sums that one task adds up, and so holds in memory at once.
_BUCKETS = 64  # Of a shuffle. Its tasks grow as the partitions times this.


@numerical
def _apply(steps: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    """Dask runs partitions side by side, so each keeps to one thread."""
    for step in steps:
        value = as_worker(step, value)
    return value


class _Steps:
    """One task's functions, as an object that Dask ships whole and does not look inside."""

    def __init__(self, *steps: Callable[[Any], Any]) -> None:
        self.steps = steps

    def __call__(self, value: Any) -> Any:
        return _apply(self.steps, value)


def _combined(tasks: list[Any], combine: Callable[[Any, Any], Any]) -> Any:
    """Combine on the workers, in a fixed order, so that one summary reaches the client."""
    fold = delayed(_Steps(functools.partial(functools.reduce, combine)), name=_key("combine"))
    while len(tasks) > 1:
        tasks = [fold(tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0].compute()


def _key(name: str) -> str:
    return f"pdlogit-{name}-{uuid.uuid4().hex}"


class Partitions(Parts[T]):
    """Nothing is kept between passes: each reads its partitions again, and so survives a worker."""

    in_memory = False

    def __init__(self, partitions: list[Any], steps: tuple[Callable[[Any], Any], ...]) -> None:
        self.partitions, self.steps, self.count = partitions, steps, len(partitions)

    def map(self, function: Callable[[T], R]) -> Parts[R]:
        return Partitions(self.partitions, (*self.steps, function))

    def paired(self, values: Sequence[R]) -> Parts[tuple[T, R]]:
        earlier, pair = _Steps(*self.steps), delayed(tuple, name=_key("pair"))
        pairs = [pair([partition, value]) for partition, value in zip(self.partitions, values)]
        return Partitions(pairs, (lambda both: (earlier(both[0]), both[1]),))

    def _tasks(self, *last: Callable[[Any], Any]) -> list[Any]:
        run = delayed(_Steps(*self.steps, *last), name=_key("pass"))
        return [run(partition) for partition in self.partitions]

    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        total: R = _combined(self._tasks(function), combine)
        return total

    @property
    def buckets(self) -> int:
        return min(self.count, _BUCKETS)

    def exchange(
        self,
        split: Callable[[T], Iterable[Any]],
        finish: Callable[[int, list[Any]], R],
        combine: Callable[[R, R], R] = add,
    ) -> R:
        pieces, tasks = self._tasks(split, list), []
        for bucket in range(self.buckets):
            run = delayed(_Steps(functools.partial(finish, bucket)), name=_key("bucket"))
            tasks.append(run([piece[bucket] for piece in pieces]))
        total: R = _combined(tasks, combine)
        return total

    def whole(self, purpose: str) -> T:
        raise GlmError(
            f"{purpose} needs pandas, as it takes all the rows at once. "
            "Use .compute() on the Dask frame, or on a sample of it."
        )


class DaskSource(Source):
    in_memory = False

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    @property
    def frame(self) -> Any:
        return self._frame

    @property
    def names(self) -> Collection[Any]:
        names: pd.Index = self._frame.columns
        return names

    def time_type(self, name: Hashable) -> TimeType | None:
        """Objects do not declare what they are, so partitions are read until one has a value."""
        if (dtype := self.dtype(name)) != np.dtype(object):
            return time_type_of_dtype(dtype)
        look = delayed(_Steps(Columns, methodcaller("time_type", name)), name=_key("look"))
        found = (look(part).compute() for part in self._selected([name]).to_delayed())
        return next(filter(None, found), None)

    def dtype(self, name: Hashable) -> Any:
        check_names(self.names, [name])
        return self._frame.dtypes[name]

    def _selected(self, names: Iterable[Any]) -> Any:
        """Dask pushes the selection down to the files, so no other column is read."""
        check_names(self.names, wanted := dict.fromkeys(names))
        # In the frame's own order, as Dask cannot reorder the columns of a `categorize()`.
        chosen = [name for name in self.names if name in wanted]
        return self._frame[chosen or list(self.names)[:1]]

    def parts(self, names: Iterable[Any], read: bool = True) -> Parts[Columns]:
        return Partitions(self._selected(names).to_delayed(), (Columns,))

    def transform(self, function: Callable[[Columns], Any], names: Iterable[Any] | None) -> Any:
        frame, run = (
            self._frame if names is None else self._selected(names),
            _Steps(Columns, function),
        )
        meta: pd.DataFrame = frame._meta
        return frame.map_partitions(run, meta=run(meta), enforce_metadata=False)

    def snapshot(self) -> Source:
        return DaskSource(self._frame.copy())


source_of.register(dd.DataFrame, DaskSource)
register_dataframe_accessor("glm")(GlmAccessor)
