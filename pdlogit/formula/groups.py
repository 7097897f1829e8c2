"""The parts of a formula that name groups of rows: `| a + b`, and `(1 + x | g)`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from pdlogit.formula.algebra import error_at
from pdlogit.formula.expression import GROUPS, QUOTED, Call, Expression


@dataclass(frozen=True)
class RandomTerm:
    """Coefficients that vary by group, as `(1 + x | g)` asks."""

    group: Expression
    terms: tuple[tuple[Expression, ...], ...]
    intercept: bool
    correlated: bool  # False after `||`.


class Bar(NamedTuple):
    """Where `(left | right)` stands in a formula."""

    left: slice
    right: slice
    correlated: bool


class Cut(NamedTuple):
    """A formula's text in parts. What is cut out of `fixed` is blank, so that places stay."""

    fixed: str
    bars: list[Bar]
    absorbed: slice | None


def cut_at_bars(text: str) -> Cut:
    """A bar inside a call, as in `I(a | b)`, is R's "or", and stays."""
    masked = QUOTED.sub(lambda found: "_" * len(found[0]), text)
    bars: list[Bar] = []
    fixed, depth, opened, bar = list(text), 0, 0, None
    for mark in re.finditer(r"\|\|?|[()\[\]]", masked):
        at = mark.start()
        if mark[0] in "([":
            depth, opened = depth + 1, opened if depth else at
        elif mark[0] in ")]":
            depth -= 1
            if not depth and bar:
                if not re.compile(r"\s*(?:[-+|]|$)").match(masked, at + 1):
                    raise error_at(text, at, "Random effects are added with +, and cross nothing.")
                sides = slice(opened + 1, bar.start()), slice(bar.end(), at)
                bars.append(Bar(*sides, correlated=bar[0] == "|"))
                start = len(masked[:opened].rstrip()) - 1
                start += masked[start] == "~"
                fixed[start : at + 1], bar = " " * (at + 1 - start), None
        elif not depth and mark[0] == "|" and "~" in masked[:at]:
            return Cut(_with_a_term("".join(fixed[:at]), bars), bars, slice(at + 1, len(text)))
        elif depth == 1 and not bar and masked[:opened].rstrip()[-1:] in ("+", "~"):
            bar = mark
    return Cut(_with_a_term("".join(fixed), bars), bars, None)


def _with_a_term(fixed: str, bars: list[Bar]) -> str:
    """`y ~ (1 | g)` has an intercept."""
    return fixed + "1" if bars and fixed.rstrip().endswith("~") else fixed


def grouping(term: tuple[Expression, ...]) -> Expression:
    """The factor whose levels are the combinations of a term's variables, numbers or not."""
    name = ":".join(variable.name for variable in term)
    return Expression(Call(GROUPS, tuple(variable.tree for variable in term)), name)
