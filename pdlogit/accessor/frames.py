"""The accessor's calls that prepare, describe and tabulate a frame."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdlogit.accessor.base import Accessor
from pdlogit.errors import brief
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import source_of
from pdlogit.validation import choice


class FrameMethods(Accessor):
    @brief
    def complete_cases(self, columns: Any = None) -> Any:
        """The rows that have a value in each of `columns`, by default all. Blank text is no value.

        >>> pd.DataFrame({"x": [1, None, 3], "g": ["a", "b", " "]}).glm.complete_cases()
             x  g
        0  1.0  a
        """
        from pdlogit.frame import verbs

        return verbs.complete_cases(source_of(self._frame), columns)

    @brief
    def missing(self, columns: Any = None) -> pd.DataFrame:
        """The gaps in each column. `n_only` counts the rows where no other column has one.

        >>> pd.DataFrame({"x": [1, None, None, 4], "g": ["a", "b", None, "a"]}).glm.missing()
          column  n_missing  share  n_only
        0      x          2   0.50       1
        1      g          1   0.25       0
        """
        from pdlogit.frame import verbs

        return frame_of(verbs.missing(source_of(self._frame), columns))

    @brief
    def as_factors(
        self, columns: Any = None, *, ref: Mapping[Any, Any] | Literal["commonest"] | None = None
    ) -> Any:
        """The frame with `columns` as categories: by default all text that does not spell numbers.

        `ref` maps a column to the level that goes first, and so becomes a model's reference.
        `ref="commonest"` puts each column's commonest level first, unless it is ordered.

        >>> cars = pd.DataFrame({"fuel": ["petrol", "diesel", "gas"]})
        >>> cars.glm.as_factors(ref={"fuel": "petrol"}).fuel.cat.categories.tolist()
        ['petrol', 'diesel', 'gas']
        """
        from pdlogit.frame import verbs

        return verbs.as_factors(source_of(self._frame), columns, ref)

    @brief
    def structure(self) -> pd.DataFrame:
        """A row for each column, with its type, gaps, levels and first values, like R's `str()`.

        >>> students.glm.structure()
           column    dtype  n_missing  n_levels                    preview
        0   hours  float64          0      <NA>  0.5, 0.75, 1.0, 1.25, 1.5
        1  passed    int64          0      <NA>              0, 0, 0, 0, 0
        """
        from pdlogit.frame import verbs

        return frame_of(verbs.structure(source_of(self._frame)))

    @brief
    def table(
        self,
        rows: Hashable,
        columns: Any = None,
        *,
        weights: Hashable = None,
        margins: bool = False,
        dropna: bool = True,
    ) -> Any:
        """Counts by the levels of `rows`, a column or a list of them, and of one more across.

        `weights` names a column to add up in place of counting. `margins` adds totals. Rows with a
        gap are left out, unless `dropna=False` counts gaps as a last level.

        >>> students.assign(keen=students.hours > 2).glm.table("keen", "passed", margins=True)
        passed   0   1  Sum
        keen
        False    7   1    8
        True     3   9   12
        Sum     10  10   20
        """
        from pdlogit.frame import crosstab

        return crosstab.table(
            source_of(self._frame), rows, columns, weights=weights, margins=margins, dropna=dropna
        )

    @brief
    def prop_table(
        self,
        rows: Hashable,
        columns: Any = None,
        *,
        within: str = "row",
        weights: Hashable = None,
        margins: bool = False,
        dropna: bool = True,
    ) -> Any:
        """`table` as shares, which add to 1 `within` each "row", each "column" or "all".

        >>> students.assign(keen=students.hours > 2).glm.prop_table("keen", "passed")
        passed      0      1
        keen
        False   0.875  0.125
        True    0.250  0.750
        """
        from pdlogit.frame import crosstab

        choice("within", within, crosstab.WITHIN)
        with np.errstate(all="ignore"):
            return crosstab.table(
                source_of(self._frame),
                rows,
                columns,
                weights=weights,
                margins=margins,
                dropna=dropna,
                within=within,
            )
