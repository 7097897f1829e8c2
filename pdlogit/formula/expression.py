"""One variable of a formula, such as `x` or `log(dose.mg + 1)`, as a tree of allowed steps.

Operators bind as they do in R. Nothing is ever compiled or run.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pdlogit.errors import GlmError
from pdlogit.formula.tokens import QUOTED, Token, Tokens
from pdlogit.messages import shown

MAX_DEPTH = 200  # Trees are walked by recursion, within Python's limit of 1,000 calls.
GROUPS = "(groups)"  # The function behind a grouping. No formula can spell it.
AS_LABELS = ("C", "factor", "as.factor", "relevel")

#: How tightly each operator holds its operands, as in R's ?Syntax. Python's own % and // bind
#: as they do in Python.
_COMPARISON, _POWER = 4, 9
_BINARY = {
    "|": 1,
    "&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON),
    **dict.fromkeys(("+", "-"), 5),
    **dict.fromkeys(("*", "/", "%", "//"), 6),
    **dict.fromkeys(("%%", "%/%", "%in%"), 7),
    **dict.fromkeys(("^", "**"), _POWER),
}
_UNARY = {"!": 3, "+": 8, "-": 8}

#: Python's and NumPy's names for what R has. A tree holds R's.
_SYNONYMS = {
    **{"**": "^", "%": "%%", "//": "%/%"},
    **{"np.where": "ifelse", "np.minimum": "pmin", "np.maximum": "pmax", "np.clip": "clip"},
    **{"np.floor": "floor", "np.ceil": "ceiling", "np.round": "round"},
}
_CONSTANTS = {
    **dict.fromkeys(("TRUE", "True"), True),
    **dict.fromkeys(("FALSE", "False"), False),
    **dict.fromkeys(("Inf", "np.inf"), float("inf")),
}
_SPACING = re.compile(rf"({QUOTED.pattern})|\s*+(,)\s*|\s+", re.DOTALL)


class Name(NamedTuple):
    name: Hashable


class Constant(NamedTuple):
    value: Any
    kind: str  # Keeps 1 apart from TRUE, and a string apart from a name.


class Call(NamedTuple):
    function: str  # A function's name, or an operator.
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


Node = Name | Constant | Call


def walk(node: Node) -> Iterator[Node]:
    """Every node, the inner ones first."""
    if isinstance(node, Call):
        for child in (*node.arguments, *(value for _, value in node.keywords)):
            yield from walk(child)
    yield node


@dataclass(frozen=True)
class Expression:
    """Two spellings of one tree are one variable."""

    tree: Node
    name: str = field(compare=False)

    def __hash__(self) -> int:
        return hash(self.tree)

    @classmethod
    def of_column(cls, column: Hashable) -> Expression:
        return cls(Name(column), str(column))

    @cached_property
    def names(self) -> tuple[Any, ...]:
        """The bare names: columns, unless the context has them."""
        if isinstance(self.tree, Name):
            return (self.tree.name,)
        found = (node.name for node in walk(self.tree) if isinstance(node, Name))
        return tuple(dict.fromkeys(found))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The inner ones first."""
        return tuple(node for node in walk(self.tree) if isinstance(node, Call))

    @cached_property
    def function(self) -> str | None:
        """The function applied last, if it is one with a name."""
        if isinstance(self.tree, Call) and self.tree.function not in (*_BINARY, *_UNARY):
            return self.tree.function
        return None


class ExpressionReader:
    """Precedence climbing. `aliases` has the columns whose names are no text, by their spelling."""

    def __init__(self, tokens: Tokens, aliases: dict[str, Any]) -> None:
        self.tokens, self.aliases = tokens, aliases

    def variable(self) -> Expression:
        """A name or a call, which is all that may stand between a formula's own operators."""
        start = self.tokens.next.start
        return self._named(self._operand(0), start)

    def expression(self) -> Expression:
        start = self.tokens.next.start
        return self._named(self._operation(0, 0), start)

    def _named(self, tree: Node, start: int) -> Expression:
        """As typed, but for the spaces around commas."""
        if isinstance(tree, Name):
            return Expression.of_column(tree.name)
        if _height(tree) > MAX_DEPTH:
            raise self._too_deep()
        typed = self.tokens.text[start : self.tokens.end]
        return Expression(tree, _SPACING.sub(lambda m: m[1] or (", " if m[2] else " "), typed))

    def _operation(self, least: int, depth: int) -> Node:
        """Operands, joined by the operators that bind more tightly than `least`."""
        tokens, left = self.tokens, self._operand(depth)
        while (power := _BINARY.get(tokens.next.text, 0)) > least:
            symbol = tokens.take().text
            right = self._operation(power - (power == _POWER), depth + 1)  # ^ leans right.
            if symbol in "&|" and isinstance(left, Call) and left.function == symbol:
                left = Call(symbol, (*left.arguments, right))
            else:
                left = Call(_SYNONYMS.get(symbol, symbol), (left, right))
            if power == _COMPARISON == _BINARY.get(tokens.next.text):
                left = Call("&", (left, self._chained(right, depth)))
        return left

    def _chained(self, middle: Node, depth: int) -> Call:
        """The second half of Python's `0 < x < 1`."""
        token = self.tokens.take()
        last = self._operation(_COMPARISON, depth + 1)
        if _height(middle) > MAX_DEPTH:
            raise self._too_deep()
        # The middle stands twice in the tree, so nested chains would double it at each level.
        is_nested = any(isinstance(step, Call) and step.function == "&" for step in walk(middle))
        if is_nested or _BINARY.get(self.tokens.next.text) == _COMPARISON:
            raise self.tokens.error("These comparisons cannot be chained. Join them with &.", token)
        return Call(token.text, (middle, last))

    def _operand(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self._too_deep()
        tokens = self.tokens
        token = tokens.take()
        if token.kind == "name" and tokens.takes("("):
            return self._call(token, depth)
        if token.kind in ("name", "number", "quoted"):
            return self._leaf(token)
        if token.text in _UNARY:
            return Call(token.text, (self._operation(_UNARY[token.text], depth + 1),))
        if token.text == "[":
            return self._call(token._replace(text="c"), depth)
        if token.text != "(":
            raise self._unreadable(token)
        inner = self._operation(0, depth + 1)
        if not tokens.takes(")"):
            raise self._unreadable(tokens.next)
        return inner

    def _leaf(self, token: Token) -> Name | Constant:
        text = token.text
        if text[0] == "`":
            return self._column(text[1:-1])
        if token.kind == "name" and text not in _CONSTANTS:
            return Constant(text, "contrast") if text.startswith("contr.") else Name(text)
        value: str | float
        if token.kind == "quoted":
            value = re.sub(r"""\\(['"\\])""", r"\1", text[1:-1])
        else:
            value = _CONSTANTS[text] if text in _CONSTANTS else float(text.rstrip("L"))
        return Constant(value, type(value).__name__)

    def _column(self, text: str) -> Name:
        return Name(self.aliases.get(text, text))

    def _call(self, function: Token, depth: int) -> Node:
        """The arguments, up to the closing bracket."""
        tokens = self.tokens
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while not tokens.takes(")", "]"):
            if tokens.next.kind == "name" and tokens.after_next.text == "=":
                keyword, _ = tokens.take(), tokens.take()
                if keyword.text in keywords:
                    raise tokens.error(f"{keyword.text} is given twice. Give it once.", keyword)
                keywords[keyword.text] = self._operation(0, depth + 1)
            else:
                arguments.append(self._operation(0, depth + 1))
            if not tokens.takes(",") and tokens.next.text not in (")", "]"):
                raise self._unreadable(tokens.next)
        if function.text != "Q":
            name = _SYNONYMS.get(function.text, function.text)
            return Call(name, tuple(arguments), tuple(keywords.items()))
        match arguments:  # patsy's backticks.
            case [Constant(str(text), "str")] if not keywords:
                return self._column(text)
        raise tokens.error("Q takes a column's name in quotes, as in Q('net pay').", function)

    def _unreadable(self, token: Token) -> GlmError:
        if token.text == ":":
            return self.tokens.error("A formula has no ranges. List them, as in c(1, 2, 3).", token)
        return self.tokens.error(
            f"{shown(token.text)} cannot be read here. Use columns, numbers, quoted text, "
            "arithmetic, comparisons and functions, with backticks around unusual names.",
            token,
        )

    def _too_deep(self) -> GlmError:
        return self.tokens.error(
            f"This chains over {MAX_DEPTH} operations. Compute the column with assign()."
        )


def _height(tree: Node) -> int:
    """Level by level, as a tree that is too high for recursion is what this has to find."""
    height, level = 0, [tree]
    while calls := [node for node in level if isinstance(node, Call)]:
        height += 1
        level = [n for call in calls for n in (*call.arguments, *dict(call.keywords).values())]
    return height
