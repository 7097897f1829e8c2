"""The derivative of an expression in one column, by the chain rule (forward mode)."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.formula.evaluate import Scope
from pdlogit.formula.expression import Call, Name, Node, walk
from pdlogit.formula.learners import LEARNERS
from pdlogit.formula.operators import numbers
from pdlogit.frame.columns import Columns

_ORDERINGS = ("<", "<=", ">", ">=")
_LOGIC = ("&", "|", "!")
#: Steps of a numerical derivative, as shares of a row's value and as they stand.
_STEPS = (1e-3, 1e-6, 1e-9)


def _times(factor: Any, slope: Any) -> Any:
    """Where an argument stands still, even an infinite factor adds nothing."""
    return np.where(slope == 0, 0, factor * slope)


def _sum(x: list[Any], dx: list[Any]) -> Any:
    return sum(dx)


def _difference(x: list[Any], dx: list[Any]) -> Any:
    return dx[0] - dx[1] if len(dx) == 2 else -dx[0]


def _power(x: list[Any], dx: list[Any]) -> Any:
    by_base = _times(x[0] ** (x[1] - 1), x[1] * dx[0])
    return by_base + _times(np.log(x[0]), x[0] ** x[1] * dx[1])


def _log(x: list[Any], dx: list[Any]) -> Any:
    if len(x) == 1:
        return dx[0] / x[0]
    return (dx[0] / x[0] - np.log(x[0]) / np.log(x[1]) * dx[1] / x[1]) / np.log(x[1])


def _cbind(x: list[Any], dx: list[Any]) -> Any:
    size = max(value.shape[-1:] for value in x)
    return np.vstack([np.broadcast_to(d, v.shape or size) for v, d in zip(x, dx)])


def _of_one(derivative: Callable[[Array], Any]) -> Callable[[list[Any], list[Any]], Any]:
    return lambda x, dx: _times(derivative(x[0]), dx[0])


#: From the values of a function's arguments and their slopes, to its own slope.
_RULES: dict[str, Callable[[list[Any], list[Any]], Any]] = {
    **dict.fromkeys(("+", "I", "offset", "as.numeric"), _sum),
    "-": _difference,
    "*": lambda x, dx: dx[0] * x[1] + x[0] * dx[1],
    "/": lambda x, dx: (dx[0] - x[0] / x[1] * dx[1]) / x[1],
    "^": _power,
    "log": _log,
    "log2": _of_one(lambda x: 1 / (x * np.log(2))),
    "log10": _of_one(lambda x: 1 / (x * np.log(10))),
    "log1p": _of_one(lambda x: 1 / (1 + x)),
    "exp": _of_one(np.exp),
    "sqrt": _of_one(lambda x: 0.5 / np.sqrt(x)),
    "abs": _of_one(np.sign),
    "cbind": _cbind,
    "fill": lambda x, dx: np.where(np.isnan(x[0]), 0, dx[0]),
    "ifelse": lambda x, dx: np.where(x[0] != 0, dx[1], dx[2]),
}
#: Each gives one of its arguments, and so has that one's slope.
_SELECTIONS = ("pmin", "pmax", "clip")
#: The order of arguments that may be given by name.
_KEYWORDS = ("x", "test", "yes", "no", "base", "lower", "upper")


@dataclass(frozen=True)
class Derivative:
    """Of any node, in the column `name`, at some rows."""

    scope: Scope
    columns: Columns
    name: Hashable

    def of(self, node: Node) -> Any:
        """A number, or an array that broadcasts to the node's values. Steps count as flat."""
        if not moves(self.scope, node, self.name):
            return 0.0
        if not isinstance(node, Call):
            return 1.0
        function, arguments = node.function.removeprefix("np."), _arguments(node)
        if node.function in self.scope.functions:
            return self._numerical(node)
        if function in _SELECTIONS:
            # At a kink, where arguments tie, the slope is the mean of those on either side.
            ties = [self._value(argument) == self._value(node) for argument in arguments]
            slopes = (_times(self.of(argument), tie) for argument, tie in zip(arguments, ties))
            return sum(slopes) / np.maximum(sum(ties), 1)
        if function in LEARNERS and (slope := LEARNERS[function].slope) is not None:
            x = arguments[0]
            return slope(self._value(x), self.scope.learned[node]) * self.of(x)
        if function in _RULES:
            return _RULES[function](
                list(map(self._value, arguments)), list(map(self.of, arguments))
            )
        return 0.0

    def jumps(self, tree: Node) -> bool:
        """Whether a number changes by steps as the column moves."""
        return any(self._jumps_at(tree, call) for call in rough_calls(self.scope, tree, self.name))

    def is_moved(self, tree: Node, change: float) -> bool:
        """Whether adding to the column changes a number in any row."""
        moved = self._value(tree, self._value(Name(self.name)) + change)
        return bool((moved != self._value(tree)).any())

    def _jumps_at(self, tree: Node, call: Call) -> bool:
        if call.function in self.scope.functions:
            # Nothing is known of it but its values: it jumps at some row, or is flat at every one.
            is_flat = not self._numerical(call).any() and np.ptp(self._value(call)) > 0
            return is_flat or self._jumps_across(call, self._value(Name(self.name)))
        if call.function not in _ORDERINGS or Name(self.name) not in call.arguments:
            return True
        # A hinge, such as (x - 2) * (x > 2), has a test in it but no step.
        other = 1 - call.arguments.index(Name(self.name))
        if moves(self.scope, call.arguments[other], self.name):
            return True
        sides = [self.scope.value(side, self.columns) for side in call.arguments]
        return self._jumps_across(tree, numbers(self.scope.types.comparable(call, sides)[other]))

    def _jumps_across(self, node: Node, x: Array) -> bool:
        """Whether a move in the last digits of x changes a node by a notable share of its range."""
        # A smooth node would need a slope of 1e8 in these units to move so far on so little.
        nudge = np.broadcast_to(1e-13 * abs(x) + 1e-300, self.columns.size)
        change = abs(self._value(node, x + nudge) - self._value(node, x - nudge))
        return bool((change > 1e-5 * self._spread(node)).any())

    def _spread(self, node: Node) -> float:
        return float(np.ptp(self._value(node))) or float(abs(self._value(node)).max())

    def _value(self, node: Node, x: Array | None = None) -> Array:
        columns = self.columns if x is None else self.columns.changed({self.name: x})
        return numbers(self.scope.value(node, columns))

    def _numerical(self, call: Call) -> Array:
        """For a user's function: Richardson's rule, with the step that errs least in each row."""
        x, rounding = self._value(Name(self.name)), 1e-15 * abs(self._value(call))

        def central(step: Array) -> Array:
            up, down = x + step, x - step
            return np.asarray((self._value(call, up) - self._value(call, down)) / (up - down))

        best, least = np.full(rounding.shape, np.nan), np.full(rounding.shape, np.inf)
        for step in (share * size for share in _STEPS for size in (abs(x), np.ones(len(x)))):
            long, short = central(step), central(step / 2)
            error = abs(long - short) + rounding / step
            best = np.where(error < least, (4 * short - long) / 3, best)
            least = np.fmin(error, least)
        return best


def moves(scope: Scope, node: Node, name: Hashable) -> bool:
    """Whether a change in a column's values can change a node. It leaves the gaps as they are."""
    if not isinstance(node, Call) or node.function in scope.functions:
        return Name(name) in walk(node)
    is_statistic = node.function in LEARNERS and LEARNERS[node.function].apply is None
    if is_statistic or node.function == "is_na":
        return False
    return any(moves(scope, argument, name) for argument in _arguments(node))


def rough_calls(scope: Scope, node: Node, name: Hashable) -> list[Call]:
    """The calls that a column moves, and that are not known to be continuous."""
    if not isinstance(node, Call) or not moves(scope, node, name):
        return []
    if node.function in scope.functions:
        return [node]
    function = node.function.removeprefix("np.")
    has_slope = function in LEARNERS and LEARNERS[function].slope is not None
    own = [] if has_slope or function in (*_RULES, *_SELECTIONS, *_LOGIC) else [node]
    return own + [call for child in _arguments(node) for call in rough_calls(scope, child, name)]


def _arguments(call: Call) -> list[Node]:
    """Those that may hold numbers by row, in the function's order."""
    named = dict(call.keywords)
    return [*call.arguments, *(named[keyword] for keyword in _KEYWORDS if keyword in named)]
