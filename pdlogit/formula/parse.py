"""A formula's text as a response and a list of terms."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.formula.algebra import TermAlgebra
from pdlogit.formula.expression import Expression
from pdlogit.formula.groups import RandomTerm, grouping
from pdlogit.formula.syntax import Bar, FormulaReader, Leaf, Sum, Syntax
from pdlogit.formula.tokens import error_at
from pdlogit.messages import shown

MAX_LENGTH = 200_000


@dataclass(frozen=True)
class Formula:
    response: Expression
    #: In R's order: by degree, each with its variables in order of first appearance.
    terms: tuple[tuple[Expression, ...], ...]
    offsets: tuple[Expression, ...]
    intercept: bool
    absorbed: tuple[Expression, ...] = ()  # The factors after `|`.
    random: tuple[RandomTerm, ...] = ()
    #: Factors that may have one level, and then no estimate: those that only a dot brought in.
    may_be_constant: frozenset[Expression] = frozenset()
    #: Names that are only taken away. A misspelt one would leave its column in the model.
    removed: tuple[Any, ...] = field(default=(), compare=False)

    @cached_property
    def groupings(self) -> list[Expression]:
        return list(dict.fromkeys([*self.absorbed, *(part.group for part in self.random)]))


def parse(text: str, free_columns: Iterable[Any] = ()) -> Formula:
    """`free_columns` are those that a dot may stand for."""
    if not isinstance(text, str):
        raise GlmError(f"A formula is text such as 'y ~ x + g', not {shown(text)}.")
    if len(text) > MAX_LENGTH:
        raise GlmError(
            f"The formula has {len(text):,} characters, over the limit of {MAX_LENGTH:,}. "
            "Select the columns first, and write 'y ~ .'."
        )
    needs_columns = "." in text or "`" in text or "Q(" in text
    return _parse(text, tuple(free_columns) if needs_columns else ())


@lru_cache(maxsize=256)
def _parse(text: str, free_columns: tuple[Any, ...]) -> Formula:
    # Backticks reach a column whose name is no text, such as 0.
    aliases = {str(name): name for name in free_columns if not isinstance(name, str)}
    aliases = {text: name for text, name in aliases.items() if text not in free_columns}
    response, right, after_bar = FormulaReader(text, aliases).sides()
    absorbed = () if after_bar is None else _groupings(text, response, after_bar)
    fixed: list[tuple[str, Syntax]] = []
    random: list[RandomTerm] = []
    for sign, summand in right.summands:
        if sign == "+" and isinstance(summand, Bar):
            random += _random_terms(text, response, summand, random)
        else:
            fixed.append((sign, summand))
    taken = [response, *absorbed, *(part.group for part in random), *_offsets(right)]
    names = {name for expression in taken for name in expression.names}
    dot = [column for column in free_columns if column not in names]
    return replace(_expand(text, response, fixed, dot), absorbed=absorbed, random=tuple(random))


def _offsets(node: Syntax) -> Iterator[Expression]:
    if isinstance(node, Sum):
        for _, summand in node.summands:
            yield from _offsets(summand)
    elif isinstance(node, Leaf) and node.expression.function == "offset":
        yield node.expression


def _expand(
    text: str, response: Expression, summands: list[tuple[str, Syntax]], dot: list[Any] | None
) -> Formula:
    expansion = TermAlgebra(text, dot)
    terms = expansion.sum(summands)
    offsets, predictors = [], []
    for term in sorted(terms, key=len):
        variables = tuple(sorted(term, key=expansion.order.__getitem__))
        if response in term:
            raise GlmError(f"The response {shown(response.name)} is also a predictor. Remove it.")
        if any(variable.function == "offset" for variable in variables):
            if len(variables) > 1:
                name = ":".join(variable.name for variable in variables)
                raise GlmError(f"An offset cannot interact, as in {shown(name)}. Add it with +.")
            offsets.append(variables[0])
        elif variables:
            predictors.append(variables)
    unused = expansion.written.difference(*terms)
    return Formula(
        response,
        (*predictors,),
        (*offsets,),
        expansion.intercept,
        may_be_constant=frozenset(expansion.order) - expansion.written,
        removed=tuple(v.names[0] for v in expansion.order if v in unused and not v.calls),
    )


def _beside_bar(text: str, response: Expression, side: Sum) -> Formula:
    if (found := _expand(text, response, side.summands, None)).offsets:
        raise error_at(text, side.start, "An offset goes with the other terms. Move it there.")
    return found


def _groupings(text: str, response: Expression, side: Sum) -> tuple[Expression, ...]:
    found = _beside_bar(text, response, side)
    if not found.terms:
        raise error_at(text, side.start, "After | comes a column of groups. Name one.")
    if not found.intercept:
        raise error_at(text, side.start, "After | come only groups. Move the 0 or -1 before it.")
    return tuple(map(grouping, found.terms))


def _random_terms(
    text: str, response: Expression, bar: Bar, earlier: list[RandomTerm]
) -> list[RandomTerm]:
    varying = _beside_bar(text, response, bar.left)
    if not varying.terms and not varying.intercept:
        raise error_at(text, bar.left.start, "Nothing varies here. Write (1 | group).")
    found = [
        RandomTerm(group, varying.terms, varying.intercept, bar.correlated)
        for group in _groupings(text, response, bar.right)
    ]
    for part in found:
        if any(part.overlaps(other) for other in earlier):
            raise error_at(
                text,
                bar.start,
                f"This repeats a random effect of {shown(part.group.name)}. Give each one once: "
                "(x | g) has an intercept too, and (0 + x | g) has none.",
            )
    return found
