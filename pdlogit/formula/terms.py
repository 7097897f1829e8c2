"""The columns that terms stand for, by R's rule."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from pdlogit.arrays import Array
from pdlogit.formula.expression import AS_LABELS, Call, Expression, Name
from pdlogit.frame.factor import Factor, positions_of, recode_to


@dataclass(frozen=True, eq=False)
class Variable:
    """An expression, and the shape that it took on the fitted rows."""

    expression: Expression
    levels: tuple[Any, ...] | None = None  # Of a factor, the reference first.
    width: int | None = None  # Of a matrix, such as poly(x, 2).
    contrast: Array | None = None  # Columns by levels, in place of treatment coding.
    contrast_labels: tuple[str, ...] = ()
    shares: Array | None = None  # Each level's share of the fitted rows' total weight.

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def is_column_of_labels(self) -> bool:
        """Whether it is a factor whose levels are the values of one column."""
        tree = self.expression.tree
        while isinstance(tree, Call) and tree.function in AS_LABELS and tree.arguments:
            tree = tree.arguments[0]
        return self.levels is not None and isinstance(tree, Name)

    def codes(self, factor: Factor) -> Array:
        """Labels as codes of its own levels, and -1 for any other."""
        if factor.levels == self.levels:
            return factor.codes
        return recode_to(factor.codes, factor.levels, self._positions)

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return positions_of(self.levels or ())

    def size(self, reduced: bool) -> int:
        return (self.width or 1) if self.levels is None else len(self.levels) - reduced

    def column_names(self, reduced: bool) -> list[str]:
        name = self.name
        if self.levels is None:
            if (self.width or 1) == 1 and self.expression.function not in ("poly", "bs", "ns"):
                return [name]
            return [f"{name}[{column + 1}]" for column in range(self.width or 1)]
        if not reduced:
            return [f"{name}[{spelt(level)}]" for level in self.levels]
        if self.contrast is not None:
            return [f"{name}{label}" for label in self.contrast_labels]
        return [f"{name}[T.{spelt(level)}]" for level in self.levels[1:]]


@dataclass(frozen=True)
class Term:
    """A product of variables. The empty one is the intercept."""

    variables: tuple[int, ...]
    reduced: tuple[bool, ...]  # For each variable, whether it is a factor that leaves a level out.

    def name(self, variables: Sequence[Variable]) -> str:
        return ":".join(variables[v].name for v in self.variables) or "Intercept"

    def size(self, variables: Sequence[Variable]) -> int:
        size = 1
        for v, cut in zip(self.variables, self.reduced):  # `prod` takes three times as long.
            size *= variables[v].size(cut)
        return size

    def column_names(self, variables: Sequence[Variable]) -> list[str]:
        """The first variable varies fastest."""
        names = [variables[v].column_names(cut) for v, cut in zip(self.variables, self.reduced)]
        if len(names) == 1:
            return names[0]
        return [":".join(parts[::-1]) or "Intercept" for parts in product(*names[::-1])]


def spelt(level: Hashable) -> str:
    """A level as it stands in a column's name."""
    return level if isinstance(level, str) else str(level).removesuffix(" 00:00:00")


def code_terms(
    terms: Sequence[tuple[int, ...]], variables: Sequence[Variable], intercept: bool
) -> tuple[Term, ...]:
    """A factor leaves a level out if the rest of its term is empty or inside an earlier term.

    Without an intercept, the first factor keeps all of its levels.
    """
    coded = [Term((), ())] if intercept else []
    holding: dict[int, set[int]] = {v: set() for v in range(len(variables))}
    for position, term in enumerate(terms):
        reduced = []
        for v in term:
            if len(variables[v].levels or ()) < 2:  # One level is a constant, like a number.
                reduced.append(False)
                continue
            rest = [holding[other] for other in term if other != v]
            reduced.append(intercept and (not rest or bool(set.intersection(*rest))))
            intercept = True
        coded.append(Term(term, tuple(reduced)))
        for v in term:
            holding[v].add(position)
    return tuple(coded)
