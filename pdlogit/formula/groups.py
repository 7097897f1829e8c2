"""The parts of a formula that name groups of rows: `| a + b`, and `(1 + x | g)`."""

from __future__ import annotations

from dataclasses import dataclass

from pdlogit.formula.expression import GROUPS, Call, Expression, Node


@dataclass(frozen=True)
class RandomTerm:
    """Coefficients that vary by group, as `(1 + x | g)` asks."""

    group: Expression
    terms: tuple[tuple[Expression, ...], ...]
    intercept: bool
    correlated: bool  # False after `||`.

    def overlaps(self, other: RandomTerm) -> bool:
        """Whether both let one coefficient vary by one grouping, so that neither has a variance."""
        if _variables(self.group) != _variables(other.group):
            return False
        shared = set(map(frozenset, self.terms)) & set(map(frozenset, other.terms))
        return bool(shared) or (self.intercept and other.intercept)


def _variables(group: Expression) -> set[Node]:
    assert isinstance(group.tree, Call)
    return set(group.tree.arguments)


def grouping(term: tuple[Expression, ...]) -> Expression:
    """The factor whose levels are the combinations of a term's variables, numbers or not."""
    name = ":".join(variable.name for variable in term)
    return Expression(Call(GROUPS, tuple(variable.tree for variable in term)), name)
