"""The values of expressions on a frame."""

from __future__ import annotations

import datetime
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.formula.contrasts import CONTRASTS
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
from pdlogit.formula.functions import FUNCTIONS
from pdlogit.formula.learners import LEARNERS
from pdlogit.formula.operators import OPERATORS, numbers
from pdlogit.formula.pool import Pool, Sample
from pdlogit.formula.types import COMPARISONS, Types
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor, Values
from pdlogit.frame.reading import as_factor, read
from pdlogit.frame.tally import grouped
from pdlogit.messages import shown, suggestion
from pdlogit.runtime.parts import Parts

_BUILT_IN = {*FUNCTIONS, *LEARNERS, *OPERATORS, GROUPS}
#: What other packages call a function that formulas have.
_KNOWN_AS = {
    **{"ln": "log", "ceil": "ceiling", "standardize": "scale", "std": "sd", "s": "ns", "cr": "ns"},
    **{"rcs": "ns", "where": "ifelse", "if_else": "ifelse", "minimum": "pmin", "maximum": "pmax"},
    **{"fillna": "fill", "coalesce": "fill", "isna": "is_na", "isnull": "is_na", "ntile": "qcut"},
    **{"ordered": "factor", "fct_lump": "lump", "Sum": "contr.sum", "Poly": "contr.poly"},
    **{"Helmert": "contr.helmert", "Diff": "contr.diff"},
}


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
        if context is not None and not isinstance(context, Mapping):
            raise GlmError("context must be a dict of values and functions, by name.")
        scope = cls()
        for expression in expressions:
            for name in expression.names:
                if context and name in context and name not in columns:
                    scope.constants[name] = _constant(name, context[name])
            for call in expression.calls:
                name = call.function
                if context and callable(context.get(name)):
                    scope.functions[name] = context[name]
                elif name not in _BUILT_IN:
                    raise _no_function(name, columns)
        return scope

    def columns(self, expression: Expression) -> list[Any]:
        if not self.constants:
            return list(expression.names)
        return [name for name in expression.names if name not in self.constants]

    def fillable(self, expression: Expression) -> list[Any]:
        """The columns that it does not take as labels, and whose gaps it does not see to itself."""
        return [name for name in _fillable(expression) if name not in self.constants]

    def learners(self, expression: Expression) -> list[Call]:
        """The calls that learn from the data, the inner ones first."""
        own = self.functions
        return [c for c in expression.calls if c.function in LEARNERS and c.function not in own]

    def learn(
        self,
        expression: Expression,
        parts: Parts[Columns],
        counts: Callable[[Columns], Array | None],
    ) -> None:
        """Let each call learn from its argument, in which a row stands `counts` times."""

        def sample(call: Call, columns: Columns) -> Sample:
            return Sample(self._data(call, columns), counts(columns))

        def learn(call: Call) -> Any:
            learner = LEARNERS[call.function]
            rest = () if learner.takes_several else call.arguments[1:]
            options, keywords = self._arguments(call._replace(arguments=rest), None)
            pool = Pool(parts.map(partial(sample, call)))
            if not call.arguments:
                raise GlmError("the first argument must be one column")
            return _call(call.function, learner.learn, [pool, *options], keywords)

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
        if node.function in self.functions:
            return _call_users(self.functions[node.function], *self._arguments(node, columns))
        if node.function in LEARNERS:
            apply, learned = LEARNERS[node.function].apply, self.learned[node]
            return learned if apply is None else apply(*self._data(node, columns), learned)
        if node.function == GROUPS:
            return grouped([self._labels(side, columns) for side in node.arguments])
        arguments, keywords = self._arguments(node, columns)
        if node.function in AS_LABELS and node.arguments and isinstance(node.arguments[0], Name):
            arguments[0] = self._labels(node.arguments[0], columns)
        if node.function in COMPARISONS:
            arguments = self.types.comparable(node, arguments)
        function = OPERATORS.get(node.function) or FUNCTIONS[node.function]
        return _call(node.function, function, arguments, keywords)

    def _labels(self, node: Node, columns: Columns | None) -> Factor:
        if columns is not None and isinstance(node, Name) and node.name not in self.constants:
            return columns.labels(node.name)  # Dates stay dates, and are not days.
        return as_factor(_one_column(self.value(node, columns)))

    def _data(self, call: Call, columns: Columns | None) -> list[Any]:
        """What a learner learns from, or is applied to."""
        learner = LEARNERS[call.function]
        nodes = call.arguments if learner.takes_several else call.arguments[:1]
        if learner.reads == "labels":
            return [self._labels(node, columns) for node in nodes]
        values = [_one_column(self.value(node, columns)) for node in nodes]
        return values if learner.reads == "values" else list(map(numbers, values))

    def _arguments(self, call: Call, columns: Columns | None) -> tuple[list[Any], dict[str, Any]]:
        return (
            [self.value(node, columns) for node in call.arguments],
            {name.replace(".", "_"): self.value(node, columns) for name, node in call.keywords},
        )


@lru_cache(maxsize=1024)  # Each row that is scored alone asks again.
def _fillable(expression: Expression) -> tuple[Any, ...]:
    spared: set[Any] = set()
    for call in expression.calls:
        learner, nodes = LEARNERS.get(call.function), call.arguments
        if call.function in ("is_na", "fill") and nodes:
            spared.update(node.name for node in walk(nodes[0]) if isinstance(node, Name))
        elif call.function in (*AS_LABELS, GROUPS) or (learner and learner.reads == "labels"):
            spared.update(node.name for node in nodes if isinstance(node, Name))
    return tuple(name for name in expression.names if name not in spared)


def _one_column(value: Any) -> Any:
    array = value.codes if isinstance(value, Factor) else value
    if not isinstance(array, np.ndarray) or array.ndim != 1:
        raise GlmError("one column is needed")
    return value


#: What R's survival package writes in a formula.
_OPTIONS = {"strata": "For matched sets, pass conditional_on=", "cluster": "Pass cluster="}


def _no_function(name: str, columns: Collection[Any]) -> GlmError:
    from difflib import get_close_matches

    if name in _OPTIONS:
        return GlmError(f"{shown(name)} is not a formula function. Take it out. {_OPTIONS[name]}.")
    known = [*FUNCTIONS, *LEARNERS]
    bare = name.rpartition(".")[2] if name.startswith(("np.", "pd.", "math.")) else name
    # A loose match would offer another function altogether, as sd for sin.
    near = [_KNOWN_AS[bare]] if bare in _KNOWN_AS else get_close_matches(bare[:50], known, 1, 0.78)
    hint = f"Did you mean {shown(near[0])}? " if near else ""
    if name in columns:
        hint = "It is a column: is an operator missing before the bracket? "
    return GlmError(
        f"{shown(name)} is not a formula function. {hint}Compute the column with assign(), or "
        f"pass a function of your own in context={{{shown(name)}: ...}}."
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
