"""The parts of a summary, apart from how they are shown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Table
from pdlogit.formula.terms import spelt
from pdlogit.report import numbers

MAX_ROWS = 60  # Of a table that lists groups. `tidy` and `glance` have them all.


class Grid(NamedTuple):
    """A table of text. The first `labels` columns are names, and the others numbers.

    A row that is shorter than the header ends in a remark, which spans the rest.
    """

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    note: str = ""

    @classmethod
    def of(cls, title: str, table: Table) -> Grid:
        """Of any table whose labels come first. A column that is all NaN is left out."""
        columns = {name: np.asarray(values)[:MAX_ROWS] for name, values in table.items()}
        labels = {n: list(map(spelt, c)) for n, c in columns.items() if c.dtype.kind != "f"}
        figures = {
            name: ["" if cell == "NaN" else cell for cell in numbers.in_one_format(values)]
            for name, values in columns.items()
            if name not in labels and not np.isnan(values).all()
        }
        cells = labels | figures
        more = len(next(iter(table.values()))) - MAX_ROWS
        rows = [list(row) for row in zip(*cells.values())]
        note = f"... and {more:,} more" if more > 0 else ""
        return cls(title, list(cells), rows, len(labels), note)

    def is_left(self, place: int) -> bool:
        return place < self.labels or not self.header[place]


#: The heading comes first. A list is a paragraph of lines.
Section = Grid | list[str]
