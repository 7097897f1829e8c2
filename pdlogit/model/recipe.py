"""A formula and its options, and what they learn from the rows before a fit."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import GROUPS, Call, Expression, Name, Node
from pdlogit.formula.parse import Formula, parse
from pdlogit.formula.types import Types
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.factor import Values
from pdlogit.frame.source import Source
from pdlogit.model.fills import Fills, learn_fills
from pdlogit.model.options import Options
from pdlogit.model.reader import Purpose, Reader, Reading, weights_of
from pdlogit.runtime.parts import Parts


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
        check_names(names, [*taken, *(name for name in formula.removed if name not in names)])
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
        if not self.options.models_rate:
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
        options, others = self.options, self.options.sets
        if purpose == "fit":
            others = (*options.units, options.fpc, options.subset)
        names = list(self._predictors_columns)
        if purpose != "predict":
            names, others = self.response_columns + names, (options.weights, *others)
        return list(dict.fromkeys(names + [name for name in others if name is not None]))

    @cached_property
    def _predictors_columns(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(chain(*map(self.scope.columns, self.expressions[1:]))))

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
        flag_twins = self.options.is_penalised
        return recipe.with_fills(
            learn_fills(scope, predictors, parts, recipe._repeats, recipe._usable, flag_twins)
        )

    def with_fills(self, fills: Fills) -> Recipe:
        """The indicators of gaps become terms, after the other main effects."""
        old, new = ([(flag,) for flag in some.indicators] for some in (self.fills, fills))
        terms = [term for term in self.formula.terms if term not in old] + new
        formula = replace(self.formula, terms=tuple(sorted(terms, key=len)))
        return replace(self, formula=formula, fills=fills)

    def evaluate(self, predictor: Expression, columns: Columns) -> Values:
        """A predictor's values, with any gaps filled that the options say to."""
        if self.options.missing == "fill" and predictor.function != GROUPS:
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
        if (weights := weights_of(self.options, columns, "fit")) is None:
            return None
        return weights if self.options.weight_type == "frequency" else (weights != 0) * 1.0

    def read(self, columns: Columns, purpose: Purpose, strict: bool = True) -> Reading:
        """Unless `strict`, a row with an impossible value is left out, and not refused."""
        return Reader(self, columns, purpose).read(strict)

    def offset(self, values: list[Values]) -> Array | None:
        if not values:
            return None
        total = reduce(np.add, (np.asarray(value, np.float64) for value in values))
        if total.ndim != 1:
            raise GlmError("An offset is one column of numbers. Add several with +.")
        return np.asarray(total)


def _is_logarithm(node: Node) -> bool:
    if isinstance(node, Call) and node.function == "offset" and node.arguments:
        node = node.arguments[0]
    return (
        isinstance(node, Call) and node.function in ("log", "np.log") and len(node.arguments) == 1
    )
