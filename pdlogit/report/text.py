"""A summary as plain text."""

from __future__ import annotations

from pdlogit.report.summary import Grid, Section


class Summary(str):
    """Text that shows itself without quotes."""

    def __repr__(self) -> str:
        return str(self)


def as_text(sections: list[Section]) -> Summary:
    return Summary(
        "\n\n".join("\n".join(_lines(s) if isinstance(s, Grid) else s) for s in sections)
    )


def _lines(grid: Grid) -> list[str]:
    rows = [[" ".join(cell.splitlines()) for cell in row] for row in (grid.header, *grid.rows)]
    widths = [max(map(len, column)) for column in zip(*rows)]
    is_left = [place < grid.labels or not name for place, name in enumerate(grid.header)]
    lines = [
        "  ".join(
            c.ljust(w) if left else c.rjust(w) for c, w, left in zip(row, widths, is_left)
        ).rstrip()
        for row in rows
    ]
    return [f"{grid.title}:", *lines, *grid.note.splitlines()]
