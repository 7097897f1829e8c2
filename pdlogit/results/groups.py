"""The groups of a fit with `by=`: their keys, and each one's result."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.source import Source
from pdlogit.frame.tally import combinations
from pdlogit.messages import counted, listed, shown
from pdlogit.model.recipe import Recipe
from pdlogit.results.result import Result


@dataclass(frozen=True, eq=False)
class Groups:
    recipe: Recipe
    keys: list[Factor]  # For each key column, its value in each group.
    outcomes: list[Result | str]  # Each group's fit, or why it has none.
    keyless: int  # Rows with a missing key.
    source: Source | None = None
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> tuple[Any, ...]:
        return self.recipe.options.by

    def key(self, group: int) -> tuple[Any, ...]:
        return tuple(key.levels[key.codes[group]] for key in self.keys)

    def describe(self, group: int, count: int = 1) -> str:
        """The first of `count` groups, for a message."""
        key = ", ".join(
            f"{name}={shown(value)}" for name, value in zip(self.names, self.key(group))
        )
        return f"{key} and {counted(count - 1, 'other group')}" if count > 1 else key

    def members(self, columns: Columns, unseen: str) -> list[Array]:
        """The positions of each group's rows in a frame."""
        codes, keys = combinations([columns.labels(name) for name in self.names], columns.size)
        known = {self.key(group): group for group in range(len(self.outcomes))}
        found = list(zip(*map(_as_at_the_fit, keys, self.keys)))
        if unseen in ("refuse", "average") and (
            strange := [key for key in found if key not in known]
        ):
            raise GlmError(
                f"{listed(self.names)} has groups that the fit never saw: "
                f"{listed([key if len(key) > 1 else key[0] for key in strange])}. Correct them, or "
                "pass unseen='missing' to treat those rows as missing."
            )
        groups = np.array([*(known.get(key, -1) for key in found), -1])
        return split_rows(groups[codes], len(self.outcomes))


def _as_at_the_fit(key: Factor, fitted: Factor) -> list[Any]:
    """Each row's label, in the type that the fit has it in: a date may come as a timestamp."""
    places = key.recoded(fitted.levels).codes.tolist()
    return [
        key.levels[code] if place < 0 else fitted.levels[place]
        for code, place in zip(key.codes.tolist(), places)
    ]


def split_rows(codes: Array, count: int) -> list[Array]:
    order = np.argsort((codes + 1).astype(np.min_scalar_type(count + 1)), kind="stable")
    ends = np.cumsum(np.bincount(codes + 1, minlength=count + 1)).tolist()
    return [order[start:stop] for start, stop in pairwise(ends)]
