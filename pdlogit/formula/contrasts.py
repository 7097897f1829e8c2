"""Codings of a factor other than by its first level. formulaic has them, and is slow to import."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import GlmError


@dataclass(frozen=True)
class Treatment:
    """Each level against the reference, which is the default coding."""

    reference: Hashable = None


@dataclass(frozen=True)
class ContrastCoding:
    contrasts: Any  # One of formulaic's.

    def labels(self, levels: list[Any]) -> tuple[str, ...]:
        """What follows the variable's name in each column's."""
        form = self.contrasts.get_factor_format(levels)
        fields = self.contrasts.get_coding_column_names(levels)
        return tuple(form.format(name="", field=field) for field in fields)

    def matrix(self, levels: list[Any]) -> Array:
        """Columns by levels."""
        if not hasattr(self.contrasts, "scores"):
            return np.array(self.contrasts.get_coding_matrix(levels), float).T.copy()
        scores = np.array(self.contrasts.scores or range(len(levels)), float)
        if len(set(scores[np.isfinite(scores)])) != len(levels) or len(scores) != len(levels):
            raise GlmError(f"Give {len(levels)} distinct scores, one for each level.")
        return orthonormal_polynomials(scores)[1:]


def orthonormal_polynomials(x: Array) -> Array:
    """Degrees 0 to n - 1 by n points, by Arnoldi's method.

    Each degree is x times the last, less its part in all lower ones. The three-term recurrence
    takes out only two, and has lost every digit by degree 60. Twice is enough (Kahan and Parlett).
    """
    x, basis = x - x.mean(), np.full((len(x), len(x)), len(x) ** -0.5)
    for degree in range(1, len(x)):
        lower, column = basis[:degree], x * basis[degree - 1]
        for _ in range(2):
            column -= (lower @ column) @ lower
        basis[degree] = column / np.linalg.norm(column)
    return basis


def _coding(name: str, *arguments: Any, **options: Any) -> ContrastCoding:
    from formulaic.transforms.contrasts import ContrastsRegistry

    return ContrastCoding(getattr(ContrastsRegistry, name)(*arguments, **options))


CONTRASTS: dict[str, Callable[..., Treatment | ContrastCoding]] = {
    "contr.treatment": lambda base=None: Treatment(base),
    **{
        f"contr.{name}": partial(_coding, name)
        for name in ("sum", "helmert", "poly", "SAS", "diff")
    },
}
