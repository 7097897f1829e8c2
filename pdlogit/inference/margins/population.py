"""The rows that a fit is averaged over, in the groups that `by` makes of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError, GlmWarning, NoRowsError, warn
from pdlogit.frame import records
from pdlogit.frame.factor import Factor
from pdlogit.frame.source import Source
from pdlogit.frame.tally import Tally, combinations
from pdlogit.inference.margins.inputs import Inputs, Settings
from pdlogit.inference.margins.parts import UsableRows, fitted_parts, given_parts
from pdlogit.messages import counted, listed, shown
from pdlogit.results.result import Result
from pdlogit.runtime import ranks
from pdlogit.runtime.parts import Parts, Whole
from pdlogit.validation import choice


@dataclass(frozen=True, eq=False)
class Population:
    inputs: Inputs
    parts: Parts[UsableRows]
    keys: Table  # For each column of `by`, its value in each group.
    weights: Array  # The total of each group.

    @classmethod
    def of(
        cls,
        result: Result,
        given: Source | None,
        purpose: str,
        by: Sequence[Any] = (),
        unseen: str = "refuse",
    ) -> Population:
        """The fitted rows, unless others are `given`."""
        inputs = Inputs(result, given)
        for name in by:
            inputs.check_not_averaged(name, "by")
        if given is None:
            parts = fitted_parts(result, purpose, by)
        else:
            parts = given_parts(inputs.model, given, unseen, by)
        tally, left_out = parts.reduce(partial(_census, by))
        if not tally.sums.size:
            needed = listed([*inputs.columns, *by])
            raise NoRowsError(f"No row has a value in each of {needed}. Check for gaps.")
        if left_out:
            warn(GlmWarning(f"{purpose} leaves out {counted(int(left_out), 'row')} with gaps."))
        keys = dict(zip(by, map(_values, tally.factors)))
        return cls(inputs, parts.map(partial(_grouped, keys)) if by else parts, keys, tally.sums[0])

    def quantiles(self, name: Hashable, shares: Sequence[float]) -> Array:
        def values(part: UsableRows) -> tuple[Array, Array | None]:
            known = part.take(np.flatnonzero(~np.isnan(_numbers(part, name))))
            return _numbers(known, name), known.rows.count

        return ranks.quantiles(self.parts.map(values), np.asarray(shares))

    def typical(self, name: Hashable) -> list[Any]:
        """In each group, the weighted mean of a number, or the commonest level."""
        count = len(self.weights)
        if self.inputs.labels(name) is None:
            totals, weights = self.parts.reduce(partial(_moments, name, count))
            return list((totals / weights).tolist())
        tally = self.parts.reduce(partial(_by_level, name, count))
        order = np.argsort(-tally.sums[0], kind="stable")[::-1]
        groups, levels = (_values(factor) for factor in tally.factors)
        commonest = {groups[cell]: levels[cell] for cell in order.tolist()}
        return [commonest.get(group) for group in range(count)]

    def at(self, at: Any) -> tuple[Population, dict[Any, Settings]]:
        """The rows that `at` asks for, and the values that it gives to their columns."""
        inputs = self.inputs
        if isinstance(at, Mapping):
            given = {inputs.resolved(name, "at"): _as_list(name, at[name]) for name in at}
            return self, {name: inputs.settings(name, values) for name, values in given.items()}
        choice("at", at, ("average", "mean"))
        if at == "average":
            return self, {}
        count = len(self.weights)
        if not inputs.columns:  # All rows are alike.
            return self, {}
        columns = records.of_dict({name: self.typical(name) for name in inputs.columns})
        part = UsableRows(
            columns, inputs.model.rows(columns, "predict", "refuse"), np.arange(count)
        )
        return replace(self, parts=Whole(part), weights=np.ones(count)), {}

    def listed(self, at: Any) -> list[Any]:
        """The inputs for which `at` holds lists, and which therefore get key columns."""
        names = (
            [n for n in at if pd.api.types.is_list_like(at[n])] if isinstance(at, Mapping) else []
        )
        return [self.inputs.resolved(name, "at") for name in names]

    def means(self, sums: Sequence[Callable[[UsableRows], Array]]) -> list[Array]:
        """Sums within the groups, along their last axis but one, as means. It takes one pass."""
        totals = self.parts.reduce(lambda part: [f(part) for f in sums] if part.rows.size else None)
        assert totals is not None
        return [total / self.weights[:, None] for total in totals]


def _as_list(name: Hashable, value: Any) -> list[Any]:
    values = list(value) if pd.api.types.is_list_like(value) else [value]
    if not values:
        raise GlmError(f"at[{shown(name)}] is empty. Give one value or more.")
    return values


def _values(factor: Factor) -> list[Any]:
    return [factor.levels[code] for code in factor.codes.tolist()]


def _numbers(part: UsableRows, name: Hashable) -> Array:
    values = part.columns[name]  # A part without values may hold them as labels.
    return values.as_numbers() if isinstance(values, Factor) else np.asarray(values, np.float64)


def _census(by: Sequence[Any], part: UsableRows) -> tuple[Tally, int]:
    """The weight of each group, and how many rows belong to none."""
    size = part.rows.size
    tally = Tally.of([part.columns.labels(n) for n in by], [part.rows.total_weight(), None], size)
    return tally, part.left_out + size - int(tally.sums[1].sum())


def _grouped(keys: Table, part: UsableRows) -> UsableRows:
    known = {key: group for group, key in enumerate(zip(*keys.values()))}
    codes, found = combinations([part.columns.labels(name) for name in keys], part.rows.size)
    groups = np.array([*(known[key] for key in zip(*map(_values, found))), -1])[codes]
    part = replace(part, groups=groups)
    return part if groups.min(initial=0) >= 0 else part.take(np.flatnonzero(groups >= 0))


def _moments(name: Hashable, count: int, part: UsableRows) -> Array:
    x, weight = _numbers(part, name), part.rows.total_weight()
    weight = ~np.isnan(x) * (1.0 if weight is None else weight)
    return np.array(
        [np.bincount(part.groups, v, count) for v in (np.nan_to_num(x) * weight, weight)]
    )


def _by_level(name: Hashable, count: int, part: UsableRows) -> Tally:
    factors = [Factor(part.groups, tuple(range(count))), part.columns.labels(name)]
    return Tally.of(factors, [part.rows.total_weight()], part.rows.size)
