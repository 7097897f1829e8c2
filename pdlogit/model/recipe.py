"""A formula and its options, and how they turn a frame's columns into rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Literal

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Expression, Name
from pdlogit.formula.parse import Formula, parse
from pdlogit.formula.types import Types
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor, Values, is_clean, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.frame.source import Source
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed, shown
from pdlogit.model.options import Options
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import Parts
from pdlogit.runtime.threads import parallel_map

#: Rows to "predict" need the predictors, rows to "evaluate" also the response and any weights, and
#: rows to "fit" also the clusters and a weight above zero.
Purpose = Literal["predict", "evaluate", "fit"]


@dataclass(eq=False)
class Reading:
    """A frame's usable rows, with factors still coded by the frame's own levels."""

    rows: Rows
    factors: list[Factor | None]  # For each variable, and last for the response.
    incomplete: int


@dataclass(frozen=True, eq=False)
class Recipe:
    text: str
    formula: Formula
    options: Options
    scope: Scope

    @classmethod
    def of(cls, text: str, options: Options, context: Any, source: Source) -> Recipe:
        names, taken = source.names, options.columns
        formula = parse(text, (name for name in names if name not in taken))
        expressions = cls(text, formula, options, Scope()).expressions
        scope = Scope.of(expressions, context, names)
        used = [name for expression in expressions for name in scope.columns(expression)]
        recipe = cls(
            text, formula, options, replace(scope, types=Types.of(expressions, used, source.dtype))
        )
        check_names(names, taken)
        if recipe.offsets and not options.kind.takes_offset:
            raise GlmError(
                f"A {options.family} fit has no one predictor to offset. Remove the offset."
            )
        if options.kind.has_cutpoints and not formula.intercept:
            raise GlmError("The cutpoints are an ordinal fit's intercepts. Remove the 0 or -1.")
        return recipe

    @cached_property
    def predictors(self) -> list[Expression]:
        """The variables of the terms, then those of random slopes, then the groupings."""
        terms = [*self.formula.terms, *(t for part in self.formula.random for t in part.terms)]
        return list(dict.fromkeys([*chain(*terms), *self.formula.groupings]))

    @cached_property
    def offsets(self) -> list[Expression]:
        offsets = list(self.formula.offsets)
        if (name := self.options.offset) is not None:
            offsets.append(Expression(Call("offset", (Name(name),)), f"offset({name})"))
        if (name := self.options.exposure) is not None:
            offsets.append(Expression(Call("log", (Name(name),)), f"log({name})"))
        return offsets

    @property
    def expressions(self) -> list[Expression]:
        return [self.formula.response, *self.predictors, *self.offsets]

    def columns(self, purpose: Purpose) -> list[Any]:
        expressions = self.expressions[purpose == "predict" :]
        names = [name for expression in expressions for name in self.scope.columns(expression)]
        if purpose != "predict" and self.options.weights is not None:
            names.append(self.options.weights)
        return list(dict.fromkeys(names + list(self.options.units * (purpose == "fit"))))

    @property
    def response_columns(self) -> list[Any]:
        return self.scope.columns(self.formula.response)

    @property
    def learns(self) -> bool:
        return any(self.scope.learners(expression) for expression in self.expressions)

    def learned_from(self, parts: Parts[Columns]) -> Recipe:
        if not self.learns:
            return self
        scope = replace(self.scope, learned={})
        for expression in self.expressions:
            scope.learn(expression, parts, self._repeats)
        return Recipe(self.text, self.formula, self.options, scope)

    def _repeats(self, columns: Columns) -> Array | None:
        """How often each row counts in what a term learns."""
        if self.options.weights is None:
            return None
        weights = read_weights(columns, self.options.weights)
        return weights if self.options.weight_type == "frequency" else (weights != 0) * 1.0

    def read(self, columns: Columns, purpose: Purpose, strict: bool = True) -> Reading:
        """Unless `strict`, a row with an impossible value is left out, and not refused."""
        options, count = self.options, len(self.predictors)
        expressions = [*self.predictors, *self.offsets]
        if purpose != "predict":
            expressions.append(self.formula.response)
        values = [self.scope.evaluate(expression, columns) for expression in expressions]
        weights = None
        if (
            purpose != "predict"
            and options.weights is not None
            and options.weights in columns.frame
        ):
            weights = read_weights(columns, options.weights)
        gaps = [] if weights is None else [np.isnan(weights)]
        gaps += [is_missing(columns.labels(name)) for name in options.units if purpose == "fit"]
        faults = []
        for expression, value, clean in zip(
            expressions,
            values,
            parallel_map(is_clean, values, columns.size > thresholds.THREADED_SCAN_ROWS),
        ):
            if not clean:
                gap, fault = self._gaps(expression, value, columns)
                gaps.append(gap)
                faults.append((expression, fault))
        unusable = reduce(np.logical_or, gaps) if gaps else np.False_
        # A row of no weight was never one of the data, so it is not counted as lost.
        incomplete = int(
            np.count_nonzero(unusable if weights is None else unusable & (weights != 0))
        )
        rows = Rows([v.codes if isinstance(v, Factor) else v for v in values[:count]], columns.size)
        factors = [value if isinstance(value, Factor) else None for value in values[:count]]
        rows.offset = self.offset(values[count : count + len(self.offsets)])
        if options.weight_type == "frequency":
            rows.count = weights
        else:
            rows.weight = weights
        response = None if purpose == "predict" else self._respond(rows, values[-1], unusable)
        if purpose == "fit":
            for weight in (rows.weight, rows.count):
                unusable = unusable if weight is None else unusable | (weight == 0)
        for expression, fault in faults:
            if strict and (fault & ~unusable).any():
                raise self._impossible(expression, columns, fault & ~unusable, purpose)
        unusable = reduce(np.logical_or, [fault for _, fault in faults], unusable)
        if unusable.any():
            rows = rows.only(np.flatnonzero(~unusable))
        return Reading(rows, [*factors, response], incomplete)

    def _impossible(
        self, expression: Expression, columns: Columns, rows: Array, purpose: Purpose
    ) -> GlmError:
        name = self.scope.columns(expression)[0]
        examples = listed(
            columns.series(name).iloc[np.flatnonzero(rows)[:1000]].unique().tolist(), 3
        )
        remedy = "change the term" if purpose == "fit" else "pass unseen='missing'"
        return GlmError(
            f"{expression.name} is infinite or undefined in {counted(rows.sum(), 'row')} where "
            f"values were present ({name} is {examples}). Drop or correct those rows, or {remedy}."
        )

    def _gaps(self, expression: Expression, value: Values, columns: Columns) -> tuple[Array, Array]:
        """Where a value is missing because a column is, and where it is impossible."""
        gaps = bad = is_missing(value)
        if not isinstance(value, Factor):
            bad = np.asarray(np.atleast_2d(~np.isfinite(value)).any(axis=0))
        if not isinstance(expression.tree, Name):
            sources = [is_missing(columns[name]) for name in self.scope.columns(expression)]
            gaps = gaps & np.logical_or.reduce(sources)
        return gaps, bad & ~gaps

    def offset(self, values: list[Values]) -> Array | None:
        if not values:
            return None
        total: Any = sum(np.asarray(value, np.float64) for value in values)
        if total.ndim != 1:
            raise GlmError("An offset is one column of numbers. Add several with +.")
        return np.asarray(total)

    def _respond(self, rows: Rows, value: Values, unusable: Any) -> Factor | None:
        """Put the response in the rows. Returns it if it is a factor."""
        name = shown(self.formula.response.name)
        if isinstance(value, Factor) or value.ndim == 1:
            is_outcomes = self.options.kind.response in ("outcomes", "ordered")
            value = as_factor(value) if is_outcomes else value
            rows.y = value.codes if isinstance(value, Factor) else value
            return value if isinstance(value, Factor) else None
        if len(value) != 2 or not self.options.binary:
            raise GlmError(
                f"The response {name} has several columns, and only a binomial "
                "cbind(successes, failures) may. Fit one column at a time."
            )
        if number := np.count_nonzero((value < 0).any(axis=0) & ~unusable):
            raise GlmError(
                f"The response {name} has a negative count in {counted(number, 'row')}. "
                "Its columns are the successes and the failures: correct those rows."
            )
        rows.trials = trials = value[0] + value[1]
        rows.y = value[0] / np.where(trials == 0, 1, trials)
        rows.weight = trials if rows.weight is None else rows.weight * trials
        return None
