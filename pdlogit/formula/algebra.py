"""What + - : * / ^ and the dot mean between terms."""

from __future__ import annotations

import re
from functools import reduce
from typing import Any

from formulaic.parser.types import Token

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression
from pdlogit.messages import shown

MAX_NESTING = 50
MAX_TERMS = 10_000

Terms = dict[frozenset[Expression], None]  # An ordered set. The empty term is the intercept.
INTERCEPT: frozenset[Expression] = frozenset()


def error_at(text: str, at: int, message: str) -> GlmError:
    """An error that points at a place in the formula."""
    start = max(0, at - 50)
    excerpt = re.sub(r"\s", " ", text[start : at + 30])
    return GlmError(f"{message}\n\n    {excerpt}\n    {' ' * (at - start)}^")


def start_of(token: Token) -> int:
    return token.source_start or 0


def expression_at(text: str, start: int, end: int, aliases: dict[str, Any]) -> Expression:
    try:
        return Expression.parse(text[start:end], aliases)
    except GlmError as error:
        raise error_at(text, start, str(error)) from None


class Expansion:
    """R's algebra of terms, on formulaic's tree."""

    def __init__(self, text: str, dot: list[Any], aliases: dict[str, Any]) -> None:
        self.text, self.dot, self.aliases = text, dot, aliases
        self.order: dict[Expression, int] = {}
        self.depth = self.work = 0

    def sum(self, node: Any, terms: Terms) -> Terms:
        """Add a node's terms to `terms`. Long chains lean left, so they are walked in a loop."""
        summands = []
        while not isinstance(node, Token) and node.operator.symbol in "+-":
            summands.append((node.operator.symbol, node.args[-1]))
            node = node.args[0] if len(node.args) == 2 else None
            if node is None:
                break
        for sign, summand in reversed(summands if node is None else [*summands, ("+", node)]):
            if isinstance(summand, Token) and summand.token == "0":
                sign, found = "+-"[sign == "+"], {INTERCEPT: None}
            elif sign == "+" and not isinstance(summand, Token) and summand.operator.symbol in "+-":
                # Brackets keep a minus to themselves, unless it is about the intercept.
                found = self.sum(
                    summand, {INTERCEPT: terms.pop(INTERCEPT)} if INTERCEPT in terms else {}
                )
            else:
                found = self.terms(summand)
            if sign == "+":
                terms.update(found)
                self.check(len(terms), summand)
            else:
                for term in found:
                    terms.pop(term, None)
        return terms

    def terms(self, node: Any) -> Terms:
        if isinstance(node, Token):
            return self.leaf(node)
        self.depth += 1
        if self.depth > 2 * MAX_NESTING:
            self.check(MAX_TERMS + 1, node)
        symbol = node.operator.symbol
        if symbol in "+-":
            found = self.sum(node, {})
        elif symbol in ("^", "**"):
            found = self.power(node)
        else:
            left, right = map(self.terms, node.args)
            if symbol == "/":
                found = left | self.cross(
                    {reduce(frozenset.union, left, INTERCEPT): None}, right, node
                )
            else:
                crossed = self.cross(left, right, node)
                found = crossed if symbol == ":" else left | right | crossed
        self.depth -= 1
        self.check(len(found), node)
        return found

    def leaf(self, token: Token) -> Terms:
        if token.token == "1":
            return {INTERCEPT: None}
        if token.token == ".":
            variables = [Expression.of_column(column) for column in self.dot]
        else:
            variables = [
                expression_at(self.text, start_of(token), (token.source_end or 0) + 1, self.aliases)
            ]
            if not variables[0].names:
                raise error_at(
                    self.text,
                    start_of(token),
                    f"{shown(variables[0].name)} names no column. Put arithmetic inside I(...), "
                    "and a column's name inside backticks if it is unusual.",
                )
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        self.check(len(variables), token, work=len(variables))
        return {frozenset([variable]): None for variable in variables}

    def power(self, node: Any) -> Terms:
        base, exponent = self.terms(node.args[0]), node.args[1]
        if isinstance(node.args[0], Token) and node.args[0].token != ".":
            term = self.source(node)[1]
            raise error_at(
                self.text,
                self.source(node)[0],
                f"In a formula ^ crosses terms, so {term} is no power. Write I({term}).",
            )
        if not (isinstance(exponent, Token) and re.fullmatch(r"[1-9][0-9]{0,5}", exponent.token)):
            at = self.source(exponent)[0]
            raise error_at(self.text, at, "After ^ comes a whole number, as in (a + b + c)^2.")
        found = base
        for _ in range(min(int(exponent.token), len(base)) - 1):
            found = self.cross(base, found, node)
        return found

    def cross(self, left: Terms, right: Terms, node: Any) -> Terms:
        found: Terms = {}
        for term in left:
            found.update(dict.fromkeys(term | other for other in right))
            self.check(len(found), node, work=len(right))
        return found

    def check(self, count: int, node: Any, work: int = 0) -> None:
        """Refuse too many terms, and also too much work on terms that come to few."""
        self.work += work
        if count > MAX_TERMS or self.work > 30 * MAX_TERMS:
            at, term = self.source(node)
            raise error_at(
                self.text,
                at,
                f"With {shown(term)} the formula passes the limit of {MAX_TERMS:,} terms. "
                "Cross fewer columns, or keep to pairs, as in (a + b + c)^2.",
            )

    def source(self, node: Any) -> tuple[int, str]:
        """Where a node starts in the formula, and its text."""
        first = last = node
        while not isinstance(first, Token):
            first = first.args[0]
        while not isinstance(last, Token):
            last = last.args[-1]
        text = self.text[start_of(first) : (last.source_end or 0) + 1]
        return start_of(first), "(" * (text.count(")") - text.count("(")) + text
