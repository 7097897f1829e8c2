"""What + - : * / ^ and the dot mean between terms."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Expression
from pdlogit.formula.syntax import Bar, Leaf, Product, Sum, Syntax
from pdlogit.formula.tokens import error_at
from pdlogit.messages import shown

MAX_TERMS = 10_000

Terms = dict[frozenset[Expression], None]  # An ordered set. The empty term is the intercept.
INTERCEPT: frozenset[Expression] = frozenset()


class TermAlgebra:
    """R's algebra of terms. `dot` is None where a dot has no meaning."""

    def __init__(self, text: str, dot: list[Any] | None) -> None:
        self.text, self.dot = text, dot
        self.order: dict[Expression, int] = {}
        self.written: set[Expression] = set()  # As opposed to those that only a dot brought.
        self.intercept = True  # As in R, the last 0 or 1 settles it, inside whatever brackets.
        self.is_adding = True  # False under an odd number of minuses.
        self.work = 0

    def sum(self, summands: Iterable[tuple[str, Syntax]]) -> Terms:
        """Terms are added and taken away from left to right."""
        terms: Terms = {}
        outside = self.is_adding
        for sign, summand in summands:
            self.is_adding = outside == (sign == "+")
            if isinstance(summand, Leaf) and summand.text == "0":
                self.intercept = not self.is_adding
                continue
            found = self.terms(summand)
            if sign == "+":
                terms.update(found)
                self.check(len(terms), summand)
                continue
            for term in found:
                if term not in terms and any(v.function == "offset" for v in term):
                    raise self.error(
                        summand, "An offset cannot be subtracted. Write + offset(-x) for that."
                    )
                terms.pop(term, None)
        self.is_adding = outside
        return terms

    def terms(self, node: Syntax) -> Terms:
        if isinstance(node, Leaf):
            return self.leaf(node)
        if isinstance(node, Sum):
            return self.sum(node.summands)
        if isinstance(node, Bar):
            raise self.error(
                node, "Random effects stand alone, and are added with +, as in x + (1 | g)."
            )
        if node.symbols[0] == "^":
            return self.power(node)
        found = self.terms(node.operands[0])
        for symbol, operand in zip(node.symbols, node.operands[1:]):
            right = self.terms(operand)
            if symbol == "/":
                found |= self.cross({reduce(frozenset.union, found, INTERCEPT): None}, right, node)
            else:
                crossed = self.cross(found, right, node)
                found = crossed if symbol == ":" else found | right | crossed
            self.check(len(found), node, work=len(found))
        return found

    def leaf(self, leaf: Leaf) -> Terms:
        if leaf.text == "1":
            self.intercept = self.is_adding
            return {INTERCEPT: None}
        if leaf.text == ".":
            if self.dot is None:
                raise self.error(leaf, "A dot has no meaning here. Name the columns.")
            variables = [Expression.of_column(column) for column in self.dot]
        elif leaf.expression.names:
            variables = [leaf.expression]
            self.written.update(variables)
        else:
            raise self.error(
                leaf,
                f"{shown(leaf.expression.name)} names no column. Put arithmetic inside I(...), "
                "and a column's name inside backticks if it is unusual.",
            )
        for variable in variables:
            self.order.setdefault(variable, len(self.order))
        self.check(len(variables), leaf, work=len(variables))
        return {frozenset([variable]): None for variable in variables}

    def power(self, node: Product) -> Terms:
        base, exponent = node.operands[:2]
        if isinstance(base, Leaf) and base.text != ".":
            term, remedy = self.source(node), f"Write I({self.source(node)})"
            if isinstance(exponent, Leaf) and exponent.expression.names:
                remedy += f", or {base.text}:{exponent.text} for their combinations"
            raise self.error(
                node, f"In a formula ^ crosses terms, so {term} is no power. {remedy}."
            )
        digits = exponent.text if isinstance(exponent, Leaf) and len(node.operands) == 2 else ""
        if not (digits.isdecimal() and len(digits) < 7 and int(digits)):
            raise self.error(exponent, "After ^ comes a whole number, as in (a + b + c)^2.")
        found = terms = self.terms(base)
        for _ in range(min(int(digits), len(terms)) - 1):
            found = self.cross(terms, found, node)
        return found

    def cross(self, left: Terms, right: Terms, node: Syntax) -> Terms:
        found: Terms = {}
        for term in left:
            found.update(dict.fromkeys(term | other for other in right))
            self.check(len(found), node, work=len(right))
        return found

    def check(self, count: int, node: Syntax, work: int = 0) -> None:
        """Refuse too many terms, and also too much work on terms that come to few."""
        self.work += work
        if count > MAX_TERMS or self.work > 40 * MAX_TERMS:
            raise self.error(
                node,
                f"With {shown(self.source(node))} the formula passes the limit of {MAX_TERMS:,} "
                "terms. Cross fewer columns, or keep to pairs, as in (a + b + c)^2.",
            )

    def source(self, node: Syntax) -> str:
        return self.text[node.start : node.end]

    def error(self, node: Syntax, message: str) -> GlmError:
        return error_at(self.text, node.start, message)
