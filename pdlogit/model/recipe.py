"""A formula and its options, and how they turn a frame's columns into rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Literal

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Expression, Name, Node
from pdlogit.formula.parse import Formula, parse
from pdlogit.formula.types import Types
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.factor import Factor, Values, is_clean, is_missing
from pdlogit.frame.reading import as_factor
from pdlogit.frame.source import Source
from pdlogit.matrix.rows import Rows
from pdlogit.messages import counted, listed, shown
from pdlogit.model.fills import Fills, learn_fills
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
    fills: Fills = field(default_factory=Fills)

    @classmethod
    def of(cls, text: str, options: Options, context: Any, source: Source) -> Recipe:
        names, taken = source.names, options.columns
        formula = parse(text, (name for name in names if name not in taken))
        expressions = cls(text, formula, options, Scope()).expressions
        scope = Scope.of(expressions, context, names)
        used = [name for expression in expressions for name in scope.columns(expression)]
        recipe = cls(
            text, formula, options, replace(scope, types=Types.of(expressions, used, source))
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

    @cached_property
    def exposures(self) -> list[Expression]:
        """The offsets that are the log of what was at risk, if the mean is in proportion to it."""
        if self.options.link not in ("log", "cloglog"):
            return []
        return [offset for offset in self.offsets if _is_logarithm(offset.tree)]

    def per_unit_of_exposure(self) -> Recipe:
        offsets = tuple(offset for offset in self.formula.offsets if offset not in self.exposures)
        return replace(
            self,
            formula=replace(self.formula, offsets=offsets),
            options=replace(self.options, exposure=None),
        )

    @property
    def expressions(self) -> list[Expression]:
        return [self.formula.response, *self.predictors, *self.offsets]

    def columns(self, purpose: Purpose) -> list[Any]:
        return list(self._columns[purpose])

    @cached_property
    def _columns(self) -> dict[Purpose, tuple[Any, ...]]:
        options = self.options

        def needed(expressions: list[Expression], *others: Any) -> tuple[Any, ...]:
            names = [name for expression in expressions for name in self.scope.columns(expression)]
            return tuple(dict.fromkeys(names + [name for name in others if name is not None]))

        return {
            "predict": needed(self.expressions[1:], *options.sets),
            "evaluate": needed(self.expressions, options.weights, *options.sets),
            "fit": needed(
                self.expressions, options.weights, *options.units, options.fpc, options.subset
            ),
        }

    @property
    def response_columns(self) -> list[Any]:
        return self.scope.columns(self.formula.response)

    @property
    def learns(self) -> bool:
        return self.options.missing == "fill" or any(map(self.scope.learners, self.expressions))

    def learned_from(self, parts: Parts[Columns]) -> Recipe:
        if not self.learns:
            return self
        if self.fills.flagged:  # Those of other rows.
            return self.with_fills(Fills()).learned_from(parts)
        scope = replace(self.scope, learned={})
        for expression in self.expressions:
            scope.learn(expression, parts, self._repeats)
        recipe = replace(self, scope=scope, fills=Fills())
        if self.options.missing != "fill":
            return recipe
        predictors = [e for e in self.predictors if e not in self.formula.groupings]
        is_penalised = self.options.penalty is not None
        return recipe.with_fills(
            learn_fills(scope, predictors, parts, recipe._repeats, recipe._usable, is_penalised)
        )

    def with_fills(self, fills: Fills) -> Recipe:
        """The indicators of gaps become terms, after the other main effects."""
        old, new = ([(flag,) for flag in some.indicators] for some in (self.fills, fills))
        terms = [term for term in self.formula.terms if term not in old] + new
        formula = replace(self.formula, terms=tuple(sorted(terms, key=len)))
        return replace(self, formula=formula, fills=fills)

    def evaluate(self, predictor: Expression, columns: Columns) -> Values:
        """A predictor's values, with any gaps filled that the options say to."""
        if self.options.missing == "fill" and predictor not in self.formula.groupings:
            return self.fills.evaluate(self.scope, predictor, columns)
        return self.scope.evaluate(predictor, columns)

    def _usable(self, columns: Columns) -> Array:
        """The rows that would be fitted if no predictor had a gap."""
        bare = replace(self, formula=Formula(self.formula.response, (), self.formula.offsets, True))
        index = bare.read(columns, "fit").rows.index
        if index is None:
            return np.ones(columns.size, bool)
        return np.bincount(index, minlength=columns.size) > 0

    def _repeats(self, columns: Columns) -> Array | None:
        """How often each row counts in what a term learns."""
        if (weights := self._weights(columns, "fit")) is None:
            return None
        return weights if self.options.weight_type == "frequency" else (weights != 0) * 1.0

    def _weights(self, columns: Columns, purpose: Purpose) -> Array | None:
        """Outside a survey's subset they are zero. New rows may come without them."""
        options = self.options
        if purpose == "predict" or options.weights is None or options.weights not in columns:
            return None
        weights = read_weights(columns, options.weights)
        if purpose != "fit" or options.subset is None:
            return weights
        inside = _truths(columns, options.subset)
        return np.where(inside == 0, 0.0, weights * inside)

    def read(self, columns: Columns, purpose: Purpose, strict: bool = True) -> Reading:
        """Unless `strict`, a row with an impossible value is left out, and not refused."""
        options, count = self.options, len(self.predictors)
        expressions = [*self.predictors, *self.offsets]
        if purpose != "predict":
            expressions.append(self.formula.response)
        values = [self.evaluate(predictor, columns) for predictor in self.predictors]
        values += [self.scope.evaluate(other, columns) for other in expressions[count:]]
        weights = self._weights(columns, purpose)
        gaps = [] if weights is None else [np.isnan(weights)]
        units = options.units if purpose == "fit" else options.sets
        gaps += [is_missing(columns.labels(name)) for name in units]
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
        if faults and (unexposed := self._unexposed(rows, response)) is not None:
            faults = [
                (e, fault & ~unexposed if e in self.offsets else fault) for e, fault in faults
            ]
            unusable = unusable if purpose == "predict" else unusable | unexposed
        for expression, fault in faults:
            if strict and (fault & ~unusable).any():
                raise self._impossible(expression, columns, fault & ~unusable, purpose)
        unusable = reduce(np.logical_or, [fault for _, fault in faults], unusable)
        if unusable.any():
            rows = rows.only(np.flatnonzero(~unusable))
        return Reading(rows, [*factors, response], incomplete)

    def _unexposed(self, rows: Rows, response: Factor | None) -> Array | None:
        """Rows with no exposure and no event. Their mean is 0, and they say nothing of a rate."""
        options = self.options
        is_rate = options.link in ("log", "cloglog") and options.kind.response in (
            "binary",
            "number",
        )
        if rows.offset is None or not is_rate:
            return None
        if rows.y is None:
            return np.asarray(rows.offset == -np.inf)
        if options.event is not None or (response is not None and not response.is_logical):
            return None
        return np.asarray((rows.offset == -np.inf) & (rows.y == 0))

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
            if not isinstance(value, Factor) and value.dtype.kind == "f":
                value = value.astype(np.float64, copy=False)  # Residuals need the digits.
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


def _truths(columns: Columns, name: Any) -> Array:
    """A boolean column as 0, 1 or NaN."""
    labels = columns.labels(name)
    if not set(labels.levels) <= {False, True}:
        raise GlmError(
            f"The subset {shown(name)} holds {listed(labels.levels, 4)}, and must be True or "
            "False. Make it with a comparison."
        )
    return labels.as_numbers()


def _is_logarithm(node: Node) -> bool:
    if isinstance(node, Call) and node.function == "offset" and node.arguments:
        node = node.arguments[0]
    return (
        isinstance(node, Call) and node.function in ("log", "np.log") and len(node.arguments) == 1
    )
