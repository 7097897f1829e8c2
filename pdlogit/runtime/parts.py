"""Data in parts. A pandas frame is one part, and a Dask frame has one for each partition.

Code that is written against `Parts` maps a function over them and reduces small summaries, so
it serves both.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def add(left: Any, right: Any) -> Any:
    """Add two summaries: numbers, arrays, or tuples and lists of them. None adds nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple | list):
        return type(left)(map(add, left, right))
    return left + right


class Parts(ABC, Generic[T]):
    #: Whether a pass over the parts is cheap next to the arithmetic done in it.
    in_memory: bool
    count: int = 1

    @abstractmethod
    def map(self, function: Callable[[T], R]) -> Parts[R]:
        """The parts with `function` applied to each."""

    @abstractmethod
    def paired(self, values: Sequence[R]) -> Parts[tuple[T, R]]:
        """Each part beside a value of its own, such as the number of rows before it."""

    @abstractmethod
    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        """Summarise each part, and combine the summaries in order."""

    @property
    @abstractmethod
    def buckets(self) -> int | None:
        """How many pieces `exchange` wants of each part. None leaves that to the one part."""

    @abstractmethod
    def exchange(
        self,
        split: Callable[[T], Iterable[Any]],
        finish: Callable[[int, list[Any]], R],
        combine: Callable[[R, R], R] = add,
    ) -> R:
        """Split each part into buckets, summarise each bucket's pieces together, and combine."""

    @abstractmethod
    def whole(self, purpose: str) -> T:
        """All of the data at once. `purpose` names what is refused if that cannot be had."""


class Whole(Parts[T]):
    in_memory = True

    def __init__(self, value: T) -> None:
        self.value = value

    def map(self, function: Callable[[T], R]) -> Parts[R]:
        return Whole(function(self.value))

    def paired(self, values: Sequence[R]) -> Parts[tuple[T, R]]:
        return Whole((self.value, values[0]))

    def reduce(self, function: Callable[[T], R], combine: Callable[[R, R], R] = add) -> R:
        return function(self.value)

    @property
    def buckets(self) -> int | None:
        return None

    def exchange(
        self,
        split: Callable[[T], Iterable[Any]],
        finish: Callable[[int, list[Any]], R],
        combine: Callable[[R, R], R] = add,
    ) -> R:
        pieces = enumerate(split(self.value))
        return functools.reduce(combine, (finish(bucket, [piece]) for bucket, piece in pieces))

    def whole(self, purpose: str) -> T:
        return self.value
