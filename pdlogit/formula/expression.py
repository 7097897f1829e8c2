"""One variable of a formula, such as `x` or `log(dose.mg + 1)`, as a tree of allowed steps.

Python's parser reads the text once R's spellings are swapped for its own. Only the node types
named here are kept, and nothing is ever compiled or run.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from pdlogit.errors import GlmError
from pdlogit.messages import shown

MAX_DEPTH = 200
GROUPS = "(groups)"  # The function behind a grouping. No formula can spell it.
AS_LABELS = ("C", "factor", "relevel")

QUOTED = re.compile(r"""`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"(?P<quoted>{QUOTED.pattern})"
    rf"|(?P<number>(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]+)?L?(?!{_LETTER}))"
    rf"|(?P<name>{_LETTER}+)|(?P<symbol>%in%|%/%|%%|\*\*|//|[=!<>]=|\S)",
    re.DOTALL,
)
# The words bind as loosely in Python as & | ! do in R.
_R_SYMBOLS = {"^": "**", "&": "and", "|": "or", "!": "not", "%in%": "in", "%%": "%", "%/%": "//"}
_CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "Inf": float("inf")}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"},
    **{ast.Mod: "%%", ast.FloorDiv: "%/%", ast.UAdd: "+", ast.USub: "-"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.In: "%in%", ast.And: "&", ast.Or: "|", ast.Not: "!"},
}


class Name(NamedTuple):
    name: Any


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

    @classmethod
    def of_column(cls, column: Any) -> Expression:
        return cls(Name(column), str(column))

    @classmethod
    def parse(cls, text: str, aliases: dict[str, Any]) -> Expression:
        reader = _Reader(text.strip(), aliases)
        tree = reader.tree()
        return cls(tree, str(tree.name) if isinstance(tree, Name) else reader.tidy_text())

    @cached_property
    def names(self) -> tuple[Any, ...]:
        """The bare names: columns, unless the context has them."""
        found = (node.name for node in walk(self.tree) if isinstance(node, Name))
        return tuple(dict.fromkeys(found))

    @property
    def function(self) -> str | None:
        """The function applied last, if it is one with a name."""
        named = isinstance(self.tree, Call) and self.tree.function not in _OPERATORS.values()
        return self.tree[0] if named else None


class _Reader:
    def __init__(self, text: str, aliases: dict[str, Any]) -> None:
        self.text, self.aliases = text, aliases
        self.leaves: list[Name | Constant] = []

    def tidy_text(self) -> str:
        """As typed, but for the spaces around commas."""
        spacing = re.compile(rf"({QUOTED.pattern})|\s*+(,)\s*|\s+", re.DOTALL)
        return spacing.sub(lambda found: found[1] or (", " if found[2] else " "), self.text)

    def tree(self) -> Node:
        python = " ".join(self.translate(token) for token in _TOKEN.finditer(self.text))
        try:
            return self.convert(ast.parse(python, mode="eval").body, 0)
        except (RecursionError, MemoryError):
            raise self.too_deep() from None
        except SyntaxError:
            raise self.unreadable() from None

    def unreadable(self) -> GlmError:
        return GlmError(
            f"{shown(self.text)} cannot be read. Use columns, numbers, quoted text, arithmetic, "
            "comparisons and functions, with backticks around unusual names."
        )

    def too_deep(self) -> GlmError:
        return GlmError(
            f"{shown(self.text)} chains over {MAX_DEPTH} operations. Compute it with assign()."
        )

    def translate(self, token: re.Match[str]) -> str:
        text = token[0]
        if token.lastgroup == "symbol":
            if not (text in _R_SYMBOLS or text[0] in "+-*/%<>=!(),[]"):
                raise self.unreadable()
            return _R_SYMBOLS.get(text, text)
        value: Any
        if text[0] == "`":
            self.leaves.append(Name(self.aliases.get(text[1:-1], text[1:-1])))
        elif token.lastgroup == "name" and text not in _CONSTANTS and text[:6] != "contr.":
            self.leaves.append(Name(text))
        elif token.lastgroup == "name" and text not in _CONSTANTS:
            self.leaves.append(Constant(text, "contrast"))
        else:
            if token.lastgroup == "quoted":
                value = re.sub(r"""\\(['"\\])""", r"\1", text[1:-1])
            else:
                value = _CONSTANTS[text] if text in _CONSTANTS else float(text.rstrip("L"))
            self.leaves.append(Constant(value, type(value).__name__))
        return f"_{len(self.leaves) - 1}"

    def word(self, placeholder: str) -> str:
        return str(self.leaves[int(placeholder[1:])][0])

    def convert(self, node: ast.AST, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self.too_deep()

        def apply(operator: ast.AST, operands: tuple[Node, ...]) -> Call:
            if type(operator) not in _OPERATORS:
                raise self.unreadable()
            return Call(_OPERATORS[type(operator)], operands)

        def each(nodes: Any) -> tuple[Node, ...]:
            return tuple([self.convert(child, depth + 1) for child in nodes])

        match node:
            case ast.Name(placeholder):
                return self.leaves[int(placeholder[1:])]
            case ast.BinOp(left, operator, right):
                return apply(operator, each([left, right]))
            case ast.UnaryOp(sign, operand):
                return apply(sign, each([operand]))
            case ast.BoolOp(connective, operands):
                return apply(connective, each(operands))
            case ast.Compare(left, operators, others) if len(others) <= 2:
                sides = each([left, *others])
                if len(others) == 2 and any(
                    isinstance(step, Call) and step.function == "&" for step in walk(sides[1])
                ):
                    raise self.unreadable()  # Nested chains would double the work at each level.
                tests = tuple(map(apply, operators, pairwise(sides)))
                return tests[0] if len(tests) == 1 else Call("&", tests)
            case ast.List(items):
                return Call("c", each(items))
            case ast.Call(ast.Name(function), arguments, keywords) if all(k.arg for k in keywords):
                names = [self.word(keyword.arg or "") for keyword in keywords]
                values = each(keyword.value for keyword in keywords)
                return Call(self.word(function), each(arguments), tuple(zip(names, values)))
        raise self.unreadable()
