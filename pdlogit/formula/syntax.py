"""A formula as it is written: sums and products of variables, and bars before groups.

formulaic's parser takes as long to import as SciPy, which every script would pay, and does not
know of bars inside brackets.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from pdlogit.errors import GlmError
from pdlogit.formula.expression import Call, Expression, ExpressionReader
from pdlogit.formula.tokens import Tokens, error_at
from pdlogit.messages import shown

#: The operators that bind more tightly than + and -, the loosest first.
_PRODUCTS = {"*": 1, "/": 1, ":": 2, "^": 3, "**": 3}


class Leaf(NamedTuple):
    text: str
    expression: Expression
    start: int
    end: int


class Sum(NamedTuple):
    summands: list[tuple[str, Syntax]]  # Each with its sign.
    start: int
    end: int


class Product(NamedTuple):
    operands: list[Syntax]
    symbols: list[str]  # Between the operands. All bind equally.
    start: int
    end: int


class Bar(NamedTuple):
    """`(left | right)`."""

    left: Sum
    right: Sum
    correlated: bool  # False after `||`.
    start: int
    end: int


Syntax = Leaf | Sum | Product | Bar


class Sides(NamedTuple):
    response: Expression
    terms: Sum
    absorbed: Sum | None


class FormulaReader:
    def __init__(self, text: str, aliases: dict[str, Any]) -> None:
        self.tokens = Tokens(text)
        self.expressions = ExpressionReader(self.tokens, aliases)

    def sides(self) -> Sides:
        tokens, response = self.tokens, self._response()
        terms, absorbed = self._sum(), None
        if tokens.takes("|"):
            sign, last = terms.summands[-1]
            if len(terms.summands) > 1 and sign == "+" and getattr(last, "text", "") == "1":
                message = "Random effects need brackets, as in (1 | g). To absorb g, drop the 1."
                raise error_at(tokens.text, last.start, message)
            absorbed = self._sum()
        if tokens.next.kind != "end":
            raise self._no_operator()
        return Sides(response, terms, absorbed)

    def _response(self) -> Expression:
        tokens = self.tokens
        tildes = [token for token in tokens.all if token.text == "~"]
        if not tildes or tokens.next.text == "~":
            raise tokens.error("A formula needs a response, then ~, as in 'y ~ x'.")
        if len(tildes) > 1:
            raise tokens.error("A formula has one ~ only.", tildes[1])
        first, response = tokens.next, self.expressions.expression()
        tree = response.tree
        is_sum = isinstance(tree, Call) and tree.function in ("+", "-") and tree.arguments[1:]
        if is_sum and first.text != "(":
            message = f"A model has one response. For arithmetic, write I({response.name})."
            raise tokens.error(message, first)
        if not tokens.takes("~"):
            raise self._no_operator()
        if tokens.next.kind == "end":
            raise tokens.error("Nothing follows ~. For an intercept alone, write '~ 1'.", tildes[0])
        return response

    def _sum(self) -> Sum:
        tokens, start = self.tokens, self.tokens.next.start
        summands: list[tuple[str, Syntax]] = []
        while not summands or tokens.next.text in ("+", "-"):
            minuses = 0
            while tokens.next.text in ("+", "-"):
                minuses += tokens.take().text == "-"
            summands.append(("+-"[minuses % 2], self._product(0)))
        return Sum(summands, start, tokens.end)

    def _product(self, least: int) -> Syntax:
        """Operands, joined by the operators that bind more tightly than `least`."""
        tokens, start, node = self.tokens, self.tokens.next.start, self._operand()
        while (power := _PRODUCTS.get(tokens.next.text, 0)) > least:
            operands, symbols = [node], []
            while _PRODUCTS.get(tokens.next.text) == power:
                symbols.append(tokens.take().text.replace("**", "^"))
                operands.append(self._product(power))
            node = Product(operands, symbols, start, tokens.end)
        return node

    def _operand(self) -> Syntax:
        tokens, first = self.tokens, self.tokens.next
        if first.kind not in ("symbol", "end"):
            variable = self.expressions.variable()
            return Leaf(tokens.text[first.start : tokens.end], variable, first.start, tokens.end)
        if not tokens.takes("(", "["):
            raise self._no_term()
        inner = self._sum()
        bar = tokens.take().text if tokens.next.text in ("|", "||") else None
        groups = self._sum() if bar else None
        if not tokens.takes(")", "]"):
            raise self._no_operator()
        if groups is not None:
            return Bar(inner, groups, bar == "|", first.start, tokens.end)
        (sign, alone), *others = inner.summands
        return inner if others or sign == "-" else alone

    def _no_term(self) -> GlmError:
        tokens = self.tokens
        if tokens.next.kind == "end":
            return tokens.error("The formula ends with an operator. Remove it.", tokens.all[-2])
        if tokens.next.text in ("+", "-"):
            return tokens.error("This sign has no use here. Remove it.")
        if tokens.next.text in (*_PRODUCTS, ")", "]", "|", "||"):
            return tokens.error("A term is missing here. Add one, or 1 for an intercept.")
        return self._no_operator()

    def _no_operator(self) -> GlmError:
        token = self.tokens.next
        if token.kind != "symbol" or token.text in ("(", "["):
            return self.tokens.error(
                "An operator is missing here. Add one, or put a name with spaces inside backticks."
            )
        if token.text in ("|", "||"):
            return self.tokens.error(
                f"This {token.text} is out of place. Absorb groups with y ~ x | a + b, and add "
                "random effects with y ~ x + (1 | a) + (1 + x || b)."
            )
        return self.tokens.error(
            f"{shown(token.text)} is not a formula operator. Join terms with + - : * / ^, put "
            "arithmetic and comparisons inside I(...), and odd names inside backticks."
        )
