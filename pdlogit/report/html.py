"""A summary as HTML for notebooks.

Colours are inherited or translucent grey, so any theme suits. Styles are inline, as notebooks
that are not trusted lose their style sheets.
"""

from __future__ import annotations

from html import escape

from pdlogit.report.grid import Grid, Section

_RULE = "1px solid rgba(128,128,128,.5)"
_FIGURE_SPACE = "&#8199;"
_FAINT = "opacity:.75"
_CELL = "padding:.2em .7em;border:0;color:inherit;background:none;vertical-align:top"
_NAME = "text-align:left;font-weight:normal;white-space:pre"
_NUMBER = "text-align:right;white-space:nowrap"


def as_html(sections: list[Section]) -> str:
    (title, *heading), *rest = sections
    body = [
        _tag("div", "font-size:1.15em;font-weight:bold", _text(str(title))),
        _lines([str(line) for line in heading]),
        *(
            _tag("div", "margin-top:1em", _table(s) if isinstance(s, Grid) else _lines(s))
            for s in rest
        ),
    ]
    style = "line-height:1.45;font-variant-numeric:tabular-nums;overflow-wrap:break-word"
    # The classes turn MathJax 2 and 3 away.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(body)}</div>'


def _text(text: str) -> str:
    """Some notebooks typeset whatever the class says, but no formula spans elements."""
    return escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _cell(text: str) -> str:
    """The padding that lines up decimal points must be as wide as digits."""
    kept = text.rstrip(" ")
    return _text(kept) + _FIGURE_SPACE * (len(text) - len(kept)) if kept else ""


def _tag(name: str, style: str, inner: str) -> str:
    return f'<{name} style="{style}">{inner}</{name}>'


def _lines(lines: list[str]) -> str:
    def line(text: str) -> str:
        name, colon, value = text.strip().partition(": ")
        return _tag("span", _FAINT, _text(name + colon)) + _text(value) if colon else _text(text)

    return "".join(f"<div>{line(text)}</div>" for text in lines)


def _table(grid: Grid) -> str:
    width = len(grid.header)
    styles = [f"{_CELL};{_NAME if grid.is_left(place) else _NUMBER}" for place in range(width)]

    def row(cells: list[str], tag: str, style: str, shade: float = 0) -> str:
        inner = [_tag(tag, base + style, _cell(cell)) for base, cell in zip(styles, cells)]
        if len(cells) < width:
            remark = f'colspan="{width - len(cells) + 1}" style="{_CELL};text-align:left;{_FAINT}"'
            inner[-1] = f"<td {remark}>{_text(cells[-1])}</td>"
        return _tag("tr", f"background:rgba(128,128,128,{shade})", "".join(inner))

    head = row(grid.header, "th", f";font-weight:bold;border-bottom:{_RULE}")
    body = "".join(row(cells, "td", "", 0.1 * (k % 2)) for k, cells in enumerate(grid.rows))
    table = _tag(
        "table",
        "margin:.2em 0;width:auto;table-layout:auto;color:inherit;font-size:inherit;"
        f"border-collapse:collapse;border:0;border-top:{_RULE};border-bottom:{_RULE}",
        f"<thead>{head}</thead><tbody>{body}</tbody>",
    )
    return (
        _tag("div", "font-weight:bold", _text(grid.title))
        + _tag("div", "overflow-x:auto", table)
        + _tag("div", f"font-size:.85em;white-space:pre-wrap;{_FAINT}", _text(grid.note))
    )
