"""A summary as plain text."""

from __future__ import annotations

from itertools import starmap, zip_longest

from pdlogit.report.grid import Grid, Section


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
    remarks = [[row.pop()] if len(row) < len(grid.header) else [] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]

    def padded(place: int, cell: str) -> str:
        return cell.ljust(widths[place]) if grid.is_left(place) else cell.rjust(widths[place])

    lines = (
        "  ".join([*starmap(padded, enumerate(row)), *remark]).rstrip()
        for row, remark in zip(rows, remarks)
    )
    return [f"{grid.title}:", *lines, *grid.note.splitlines()]
