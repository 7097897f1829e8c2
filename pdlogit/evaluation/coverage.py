"""How many rows a score could not use, and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import InferenceWarning, warn
from pdlogit.frame.columns import Columns
from pdlogit.frame.crosstab import as_counts
from pdlogit.messages import counted, shown


@dataclass(frozen=True)
class Coverage:
    rows: int = 0  # That were offered.
    lost: int = 0  # Of those, rows that should have counted.
    #: How often each column is missing in the lost rows. Under None, how often none is.
    causes: Counter[Any] = field(default_factory=Counter)
    incomplete: int = 0  # Rows that the fit itself dropped. Its summary has told of those.

    @classmethod
    def of(cls, columns: Columns, is_lost: Array, names: Iterable[Any]) -> Coverage:
        if not (lost := int(np.count_nonzero(is_lost))):
            return cls(columns.size)
        gaps = {name: columns.gaps(name)[is_lost] for name in names}
        gaps[None] = ~np.logical_or.reduce([np.zeros(lost, bool), *gaps.values()])
        causes = Counter({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
        return cls(columns.size, lost, +causes)

    def __add__(self, other: Coverage) -> Coverage:
        return Coverage(
            self.rows + other.rows,
            self.lost + other.lost,
            self.causes + other.causes,
            self.incomplete + other.incomplete,
        )

    def among(self, rows: int) -> Coverage:
        """For so many rows, of which the others belong to no group."""
        strays = rows - self.rows
        return self + Coverage(strays, strays, Counter({_NO_GROUP: strays}))

    def table(self, weight: float) -> Table:
        """`n` is the total weight of the scored rows, as in every table of scores."""
        return {
            "n": whole_if_near(np.array([weight])),
            "n_dropped": np.array([self.lost + self.incomplete]),
        }

    def warn(self, purpose: str, unfilled: Collection[Any] = (), unseen: str = "refuse") -> None:
        """`unfilled` are the columns whose gaps missing="fill" would mend."""
        if not self.lost:
            return
        causes = [
            f"{_CAUSES.get(name) or f'{shown(name)} is missing'} in {count:,}"
            for name, count in self.causes.most_common(4)
        ]
        advice = [_FOR_GAPS] if any(name in unfilled for name in self.causes) else []
        if None in self.causes:
            advice.append(_FOR_NEW_LEVELS if unseen == "missing" else _FOR_OTHERS)
        warn(
            InferenceWarning(
                f"{purpose} left out {self.lost:,} of {counted(self.rows, 'row')}: "
                f"{'; '.join(causes)}. {' '.join(['The rest may not be typical.', *advice])}"
            )
        )


def whole_if_near(counts: Array) -> Array:
    """A share times its trials is a count, but for rounding."""
    nearest = np.rint(counts)
    return as_counts(nearest) if (abs(counts - nearest) <= 1e-12 * nearest).all() else counts


_FOR_GAPS = "Fill the gaps, as a fit with missing='fill' does, or drop those rows first."
_FOR_NEW_LEVELS = "If new levels are why, pass unseen='average'."
_FOR_OTHERS = "Look for separation, aliasing, or an outcome or value that the fit never saw."
_NO_GROUP = object()
_CAUSES = {
    None: "the fit has no prediction",
    _NO_GROUP: "the group has no fit or no score",
}
