"""A formula's text as a response and a list of terms.

formulaic finds the tokens and builds the tree. Its own entry point would run the code inside
calls, and expand `a*b*c*...` without bound, so `algebra` expands the tree, under limits.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.algos import tokenize, tokens_to_ast
from formulaic.parser.types import Token

from pdlogit.errors import GlmError
from pdlogit.formula.algebra import (
    INTERCEPT,
    MAX_NESTING,
    Expansion,
    Terms,
    error_at,
    expression_at,
    start_of,
)
from pdlogit.formula.expression import QUOTED, Expression
from pdlogit.formula.groups import RandomTerm, cut_at_bars, grouping
from pdlogit.messages import shown

MAX_LENGTH = 200_000

_QUOTED_OR_OPEN = re.compile(rf"""{QUOTED.pattern}|(?P<open>[`"'].*)""", re.DOTALL)
_OPERATOR = re.compile(r"\*\*|[+-](?:\s*[+-])*|\S")


@dataclass(frozen=True)
class Formula:
    response: Expression
    #: In R's order: by degree, each with its variables in order of first appearance.
    terms: tuple[tuple[Expression, ...], ...]
    offsets: tuple[Expression, ...]
    intercept: bool
    absorbed: tuple[Expression, ...] = ()  # The factors after `|`.
    random: tuple[RandomTerm, ...] = ()

    @property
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
    return _parse(text, tuple(free_columns) if "." in text or "`" in text else ())


@lru_cache(maxsize=256)
def _parse(text: str, free_columns: tuple[Any, ...]) -> Formula:
    whole, (text, bars, after_bar) = text, cut_at_bars(text)
    tokens = list(_tokens(text))
    tildes = [at for at, token in enumerate(tokens) if token.token == "~"]
    if not tildes or tildes[0] == 0:
        raise error_at(text, 0, "A formula needs a response, then ~, as in 'y ~ x'.")
    if len(tildes) > 1:
        raise error_at(text, start_of(tokens[tildes[1]]), "A formula has one ~ only.")
    tilde = start_of(tokens[tildes[0]])
    if tilde == start_of(tokens[-1]):
        raise error_at(text, tilde, "Nothing follows ~. For an intercept alone, write '~ 1'.")
    # Backticks reach a column whose name is no text, such as 0.
    aliases = {str(name): name for name in free_columns if not isinstance(name, str)}
    aliases = {text: name for text, name in aliases.items() if text not in free_columns}
    response = expression_at(text, 0, tilde, aliases)
    if response.function is None and re.match(r"[^`(]*[-+]", text[:tilde].lstrip("- ")):
        raise error_at(
            text, 0, f"A model has one response. For arithmetic, write I({response.name})."
        )
    calls = (text[start_of(t) : t.source_end + 1] for t in tokens if t.token.startswith("offset("))

    def part(span: slice) -> Formula:
        padded = " " * span.start + whole[span]
        if not (tokens := list(_tokens(padded))):
            raise error_at(whole, span.start, "A term is missing here. Add one.")
        expansion = Expansion(whole, [], aliases)
        terms = expansion.sum(_tree(whole, tokens), {INTERCEPT: None})
        if (found := _arrange(response, terms, expansion.order)).offsets:
            raise error_at(whole, span.start, "An offset goes with the other terms. Move it.")
        return found

    def groups(span: slice) -> tuple[Expression, ...]:
        if not (terms := part(span).terms):
            raise error_at(whole, span.start, "After | comes a column of groups. Name one.")
        return tuple(map(grouping, terms))

    absorbed, random = () if after_bar is None else groups(after_bar), []
    for bar in bars:
        if not (varying := part(bar.left)).terms and not varying.intercept:
            raise error_at(whole, bar.left.start, "Nothing varies here. Write (1 | group).")
        random += [
            RandomTerm(group, varying.terms, varying.intercept, bar.correlated)
            for group in groups(bar.right)
        ]
    taken = {
        *response.names,
        *(name for group in (*absorbed, *(r.group for r in random)) for name in group.names),
        *(name for call in calls for name in expression_at(call, 0, len(call), aliases).names),
    }
    dot = [column for column in free_columns if column not in taken]
    expansion = Expansion(text, dot, aliases)
    terms = expansion.sum(_tree(text, tokens[tildes[0] + 1 :]), {INTERCEPT: None})
    fixed = _arrange(response, terms, expansion.order)
    return replace(fixed, absorbed=absorbed, random=tuple(random))


def _arrange(response: Expression, terms: Terms, order: dict[Expression, int]) -> Formula:
    offsets, predictors = [], []
    for term in sorted(terms, key=len):
        variables = tuple(sorted(term, key=order.__getitem__))
        if response in term:
            raise GlmError(f"The response {shown(response.name)} is also a predictor. Remove it.")
        if any(variable.function == "offset" for variable in variables):
            if len(variables) > 1:
                name = ":".join(variable.name for variable in variables)
                raise GlmError(f"An offset cannot interact, as in {shown(name)}. Add it with +.")
            offsets.append(variables[0])
        elif variables:
            predictors.append(variables)
    return Formula(response, tuple(predictors), tuple(offsets), INTERCEPT in terms)


def _tokens(text: str) -> Iterator[Token]:
    # What is quoted may hold any character, so the tokenizer sees blanks of the same length.
    masked = _QUOTED_OR_OPEN.sub(lambda found: found["open"] or "_" * len(found[0]), text)
    masked = re.sub(r"(?<=\w)(\s++)\(", r"(\1", masked)  # R allows `log (x)`.
    masked = re.sub(r"[^\x00-\x7f\s]", "_", masked)
    opened = []
    for mark in re.finditer(r"""[()\[\]`'"{}\\%]""", masked):
        if mark[0] in "([":
            opened.append(mark.start())
        elif mark[0] in ")]" and opened and masked[opened[-1]] + mark[0] in ("()", "[]"):
            opened.pop()
        elif mark[0] != "%" or not opened:
            hint = "Put it inside I(...)." if mark[0] in "%{}" else "Pair it, or remove it."
            raise error_at(text, mark.start(), f"This {mark[0]} is out of place. {hint}")
        if len(opened) > MAX_NESTING:
            raise error_at(
                text, mark.start(), f"Brackets may nest {MAX_NESTING} deep. Remove some."
            )
    if opened:
        raise error_at(text, opened[-1], "This bracket is never closed. Close it, or remove it.")
    for token in tokenize(masked.replace("%", "+")):
        if token.kind is not Token.Kind.OPERATOR:
            yield token
            continue
        for symbol in _OPERATOR.finditer(masked, start_of(token), (token.source_end or 0) + 1):
            name, at = symbol[0], symbol.start()
            if name[0] in "+-":
                name = "+-"[name.count("-") % 2]
            elif name not in ("~", ":", "*", "/", "^", "**"):
                raise error_at(
                    text,
                    at,
                    f"{shown(name)} is not a formula operator. Join terms with + - : * / ^, put "
                    "arithmetic and comparisons inside I(...), and odd names inside backticks.",
                )
            yield Token(name, kind="operator", source=masked, source_start=at, source_end=at)


def _tree(text: str, tokens: list[Token]) -> Any:
    expects_term = True
    for token in tokens:
        opens = token.kind is not Token.Kind.OPERATOR and token.token not in (")", "]")
        if opens and not expects_term:
            hint = "Add one, or put a name with spaces inside backticks."
            raise error_at(text, start_of(token), f"An operator is missing here. {hint}")
        if not opens and expects_term and token.token not in ("+", "-"):
            raise error_at(text, start_of(token), "A term is missing here. Add one.")
        expects_term = token.kind is Token.Kind.OPERATOR or token.token in ("(", "[")
    if expects_term:
        raise error_at(text, start_of(tokens[-1]), "The formula ends with an operator. Remove it.")
    try:
        return tokens_to_ast(tokens, DefaultOperatorResolver())
    except FormulaicError as error:  # What is left is a sign after an operator, as in `a:-b`.
        sign = re.search(r"(?<=[:*/^])\s*[+-]", text)
        raise error_at(text, sign.end() - 1 if sign else 0, "This sign has no use here.") from error
