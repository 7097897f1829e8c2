"""The values of expressions on a frame."""

from __future__ import annotations

import datetime
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.expression import (
    AS_LABELS,
    GROUPS,
    Call,
    Constant,
    Expression,
    Name,
    Node,
    walk,
)
from pdlogit.formula.functions import CONTRASTS, FUNCTIONS
from pdlogit.formula.learners import LEARNERS, Pool
from pdlogit.formula.operators import OPERATORS, numbers
from pdlogit.formula.types import COMPARISONS, Types
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, Values
from pdlogit.frame.reading import read
from pdlogit.messages import shown, suggestion
from pdlogit.runtime.parts import Parts


@dataclass(frozen=True)
class Scope:
    """All that an expression may see besides the columns."""

    constants: dict[str, Any] = field(default_factory=dict)
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)
    learned: dict[Call, Any] = field(default_factory=dict)
    types: Types = field(default_factory=Types)

    @classmethod
    def of(cls, expressions: Iterable[Expression], context: Any, columns: Collection[Any]) -> Scope:
        """Take from the user's context what the expressions name. A column hides a constant."""
        if not isinstance(context, Mapping | None):
            raise GlmError("context must be a dict of values and functions, by name.")
        scope = cls()
        for node in (node for expression in expressions for node in walk(expression.tree)):
            if isinstance(node, Name):
                if context and node.name in context and node.name not in columns:
                    scope.constants[node.name] = _constant(node.name, context[node.name])
            elif isinstance(node, Call):
                name = node.function
                if context and callable(context.get(name)):
                    scope.functions[name] = context[name]
                elif name not in FUNCTIONS and name not in LEARNERS and name not in OPERATORS:
                    raise GlmError(
                        f"{shown(name)} is not a formula function. "
                        f"{suggestion(name, [*filter(GROUPS.__ne__, FUNCTIONS), *LEARNERS])} "
                        f"A function of your own goes in context={{{shown(name)}: ...}}."
                    )
        return scope

    def columns(self, expression: Expression) -> list[Any]:
        return [name for name in expression.names if name not in self.constants]

    def learners(self, expression: Expression) -> list[Call]:
        """The calls that learn from the data, the inner ones first."""
        return [
            node
            for node in walk(expression.tree)
            if isinstance(node, Call)
            and node.function in LEARNERS
            and node.function not in self.functions
        ]

    def learn(
        self,
        expression: Expression,
        parts: Parts[Columns],
        counts: Callable[[Columns], Array | None],
    ) -> None:
        """Let each call learn from its argument, in which a row stands `counts` times."""

        def argument(node: Node, columns: Columns) -> tuple[Array, Array | None]:
            x, times = numbers(self.value(node, columns)), counts(columns)
            if x.shape != (columns.size,):
                raise GlmError("the first argument must be one column of numbers")
            usable = np.isfinite(x) if times is None else np.isfinite(x) & (times > 0)
            return x[usable], None if times is None or (times[usable] == 1).all() else times[usable]

        def learn(call: Call) -> Any:
            if not call.arguments:
                raise GlmError("the first argument must be one column of numbers")
            options, keywords = self._arguments(call._replace(arguments=call.arguments[1:]), None)
            pool = Pool(parts.map(partial(argument, call.arguments[0])))
            return _call(call.function, LEARNERS[call.function].learn, [pool, *options], keywords)

        for call in self.learners(expression):
            if call not in self.learned:
                self.learned[call] = _naming(expression, learn, call)

    def evaluate(self, expression: Expression, columns: Columns) -> Values:
        tree = expression.tree
        if isinstance(tree, Name) and tree.name not in self.constants:
            return columns[tree.name]
        value = _naming(expression, self.value, tree, columns)
        array = value.codes if isinstance(value, Factor) else value
        is_column = isinstance(array, np.ndarray) and array.shape[-1:] == (columns.size,)
        if not is_column or (isinstance(value, Factor) and array.ndim != 1):
            raise GlmError(
                f"{shown(expression.name)} does not give one value for each row. "
                "Use it inside an expression with a column."
            )
        return value

    def value(self, node: Node, columns: Columns | None) -> Any:
        if isinstance(node, Constant):
            if node.kind != "contrast":
                return node.value
            if node.value not in CONTRASTS:
                raise GlmError(f"{node.value} is no contrast. {suggestion(node.value, CONTRASTS)}")
            return CONTRASTS[node.value]()
        if isinstance(node, Name):
            if node.name in self.constants:
                return self.constants[node.name]
            if columns is None:
                raise GlmError(f"an option must be a constant, not the column {shown(node.name)}")
            return columns[node.name]
        if node in self.learned:
            learner = LEARNERS[node.function]
            if learner.apply is None:
                return self.learned[node]
            return learner.apply(
                numbers(self.value(node.arguments[0], columns)), self.learned[node]
            )
        arguments, keywords = self._arguments(node, columns)
        if node.function in self.functions:
            return _call_users(self.functions[node.function], arguments, keywords)
        first = node.arguments[0] if node.function in AS_LABELS and node.arguments else None
        if columns is not None and isinstance(first, Name) and first.name not in self.constants:
            arguments[0] = columns.labels(first.name)  # Dates stay dates, and are not days.
        if columns is not None and node.function == GROUPS:
            sides = zip(node.arguments, arguments)
            arguments = [columns.labels(n.name) if isinstance(n, Name) else v for n, v in sides]
        if node.function in COMPARISONS:
            arguments = self.types.comparable(node, arguments)
        function = OPERATORS.get(node.function) or FUNCTIONS[node.function]
        return _call(node.function, function, arguments, keywords)

    def _arguments(self, call: Call, columns: Columns | None) -> tuple[list[Any], dict[str, Any]]:
        return (
            [self.value(node, columns) for node in call.arguments],
            {name.replace(".", "_"): self.value(node, columns) for name, node in call.keywords},
        )


def _naming(expression: Expression, function: Callable[..., Any], *arguments: Any) -> Any:
    """Name the variable in any refusal that comes from inside it."""
    try:
        return function(*arguments)
    except GlmError as error:
        message = re.sub(r"(?<![.?])$", ".", str(error))
        raise GlmError(f"In {expression.name[:200]}: {message}") from error.__cause__


def _call(name: str, function: Callable[..., Any], arguments: list[Any], keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except GlmError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        takes = ", ".join(inspect.signature(function).parameters).replace("pool", "x")
        raise GlmError(f"the arguments do not suit {name}, which takes ({takes})") from error


def _constant(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple | set | range | np.ndarray | pd.Series | pd.Index):
        return [_constant(name, item) for item in value]
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds() / 86400
    value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value
    value = value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "isoformat"):  # A formula reads dates from text.
        return value.isoformat()
    if not isinstance(value, str | int | float):
        raise GlmError(f"context[{shown(name)}] must be a number, text, a date or a list of them.")
    return value if isinstance(value, str | bool) else float(value)


def _call_users(function: Callable[..., Any], arguments: list[Any], keywords: Any) -> Any:
    """A user's function gets a copy of each column, as a Series."""

    def given(value: Any) -> Any:
        if isinstance(value, Factor) and not value.is_logical:
            return pd.Series(value.lookup(np.fromiter(value.levels, object), None))
        if isinstance(value, Factor | np.ndarray):
            array = numbers(value)
            return pd.Series(array, copy=True) if array.ndim == 1 else array.T.copy()
        return int(value) if isinstance(value, float) and value.is_integer() else value

    try:
        result = function(*map(given, arguments), **{k: given(v) for k, v in keywords.items()})
        if np.ndim(result) == 1:
            return read(pd.Series(result))
        return np.asarray(result, dtype=np.float64).T
    except Exception as error:
        raise GlmError(f"your function failed with {error!r}. Try it on the column") from error
