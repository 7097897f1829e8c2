"""What `missing="fill"` learns, and how it fills the gaps of any rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Expression, Name
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import MISSING, Factor, Values, is_clean, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.ranks import quantiles


@dataclass(frozen=True)
class Fills:
    medians: dict[Any, float] = field(default_factory=dict)  # Of each column used as numbers.
    flagged: tuple[Any, ...] = ()  # Those whose gaps get an indicator.

    @property
    def indicators(self) -> list[Expression]:
        return [Expression(Call("is_na", (Name(name),)), f"is_na({name})") for name in self.flagged]

    def evaluate(self, scope: Scope, expression: Expression, columns: Columns) -> Values:
        """Numbers are filled on the way in, so `log(x)` sees the median. Labels on the way out."""
        tree = expression.tree
        if isinstance(tree, Name) and tree.name in self.medians:
            return self._filled(tree.name, columns[tree.name])
        filled = {}
        for name in () if isinstance(tree, Name) else scope.fillable(expression):
            if name in self.medians and not is_clean(columns[name]):
                filled[name] = self._filled(name, columns[name])
        values = scope.evaluate(expression, columns.changed(filled) if filled else columns)
        if is_clean(values):
            return values
        if isinstance(tree, Name):  # With no value at all, labels arrive as numbers.
            values = as_factor(values)
        if not isinstance(values, Factor):
            return values
        sources = [is_missing(columns[n]) for n in scope.columns(expression) if n not in filled]
        return _with_missing_level(values, np.any(sources, axis=0))

    def _filled(self, name: Hashable, values: Values) -> Values:
        if is_clean(values):
            return values
        if isinstance(values, Factor):
            if values.levels and not values.is_logical:  # Text, which the model will refuse.
                return values
            values = values.as_numbers()
        return np.where(np.isnan(values), self.medians[name], values)


def _with_missing_level(factor: Factor, gaps: Any) -> Factor:
    levels = factor.levels if MISSING in factor.levels else (*factor.levels, MISSING)
    codes = np.where(gaps & (factor.codes < 0), np.intp(levels.index(MISSING)), factor.codes)
    return replace(factor, codes=codes, levels=levels)


class _Gaps(NamedTuple):
    """Of one column, in the rows that will be fitted."""

    numbers: int
    gaps: int
    pattern: float  # The same for columns whose gaps are in the same rows.


def learn_fills(
    scope: Scope,
    expressions: list[Expression],
    parts: Parts[Columns],
    repeats: Callable[[Columns], Array | None],
    usable: Callable[[Columns], Array],
    flag_twins: bool,
) -> Fills:
    """Unless `flag_twins`, gaps in the same rows share one indicator, as a second is aliased."""
    computed = {
        name for e in expressions if not isinstance(e.tree, Name) for name in scope.fillable(e)
    }
    wanted = dict.fromkeys(name for e in expressions for name in scope.fillable(e))
    names = list(dict.fromkeys(name for e in expressions for name in scope.columns(e)))

    def numbers(name: Hashable, columns: Columns) -> Array | None:
        if not isinstance(values := columns[name], Factor):
            return values if name in wanted else None
        return values.as_numbers() if values.is_logical and name in computed else None

    def survey(columns: Columns) -> Array:
        rows, found = usable(columns), []
        marks = np.random.default_rng(0).random(columns.size) * rows
        for name in names:
            x, gaps = numbers(name, columns), is_missing(columns[name])
            present = 0 if x is None else np.count_nonzero(np.isfinite(x))
            found.append(_Gaps(int(present), int((gaps & rows).sum()), float(marks @ gaps)))
        return np.array(found).reshape(-1, len(_Gaps._fields))

    def counted_values(name: Hashable, columns: Columns) -> tuple[Array, Array | None]:
        x, times = numbers(name, columns), repeats(columns)
        x = np.full(columns.size, np.nan) if x is None else x
        kept = np.isfinite(x) if times is None else np.isfinite(x) & (times > 0)
        return x[kept].astype(np.float64), None if times is None else times[kept]

    surveyed = dict(zip(names, map(_Gaps._make, parts.reduce(survey))))
    medians = {
        name: float(quantiles(parts.map(partial(counted_values, name)), [0.5])[0])
        for name, found in surveyed.items()
        if found.numbers
    }
    flagged, seen = [], {found.pattern for name, found in surveyed.items() if name not in medians}
    for name in medians:
        if surveyed[name].gaps and (flag_twins or surveyed[name].pattern not in seen):
            flagged.append(name)
            seen.add(surveyed[name].pattern)
    written = Fills(medians, tuple(flagged)).indicators  # The formula may have some already.
    return Fills(medians, tuple(n for n, e in zip(flagged, written) if e not in expressions))
