"""The summary's table of coefficients. Every term has a line, and a large one has only one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import wald_columns
from pdlogit.estimators.choice import estimator_of
from pdlogit.formula.terms import spelt
from pdlogit.messages import counted
from pdlogit.report import numbers
from pdlogit.report.estimates import group_key
from pdlogit.report.grid import MAX_ROWS, Grid
from pdlogit.report.rows import constants, lacks_references
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result

MAX_LISTED = 20  # Coefficients of one term, or zeros of a penalised fit. More are folded.
MAX_LINES = 500  # Of a summary. More are for tidy(), and not for reading.
STARS = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class _Line(NamedTuple):
    keys: list[str]  # Its group and outcome.
    name: str
    remark: str = ""  # In place of the figures.
    estimate: float = np.nan
    std_error: float = np.nan
    df: float = np.inf
    has_ratio: bool = True


def coefficient_grid(results: Collection) -> Grid:
    first, lines, notes = results.first, list[_Line](), []
    for shown, (group, result) in enumerate(results.fitted.items()):
        if len(lines) >= MAX_ROWS:
            notes.append(
                f"... and {counted(len(results.fitted) - shown, 'more group')}: see tidy()"
            )
            break
        lines += _lines(result, list(map(spelt, group_key(results, group).values())))
    if len(lines) > MAX_LINES:
        notes.insert(0, f"... and {len(lines) - MAX_LINES:,} more lines: see tidy()")
        del lines[MAX_LINES:]

    has_tests = not estimator_of(first.model.recipe).lacks_inference
    columns = _figures([line for line in lines if not line.remark], first, has_tests)
    figures, rows, before = zip(*columns.values()), [], None
    for line in lines:
        keys = [""] * len(line.keys) if line.keys == before else line.keys
        rows.append([*keys, line.name, *([line.remark] if line.remark else next(figures))])
        before = line.keys
    names = [*map(str, first.model.options.by), *list(first.labels.keys)[:-1], ""]
    if has_tests:
        notes.append(STARS)
    return Grid("Coefficients", [*names, *columns], rows, len(names), "\n".join(notes))


def _lines(result: Result, group: list[str]) -> Iterator[_Line]:
    labels, model, values = result.labels, result.model, result.estimate.reported
    keys, is_slope, is_constant = labels.keys, labels.is_slope, constants(result)
    is_zero = (values == 0) & np.isnan(result.std_errors) & is_slope
    is_zero &= np.count_nonzero(is_zero) > MAX_LISTED
    outcomes = keys.get("outcome", [None] * len(values))
    for (outcome, term), run in groupby(
        range(len(values)), lambda k: (outcomes[k], labels.terms[k])
    ):
        places, lead = list(run), [*group, spelt(outcome)] if "outcome" in keys else group
        places = [k for k in places if not is_zero[k]]
        if len(places) > MAX_LISTED:
            name = model.terms[term].name(model.variables) if is_slope[places[0]] else "Cutpoints"
            yield _Line(lead, name, _folded(values[places]))
            continue
        for k in places:
            figures = values[k], result.std_errors[k], result.uncertainty.df, not is_constant[k]
            yield _Line(lead, keys["term"][k], _why_not_finite(result, k), *figures)
    if is_zero.any():
        remark = f"{counted(is_zero.sum(), 'coefficient')} of exactly 0: see tidy()"
        yield _Line([*group, ""] if "outcome" in keys else group, "(the rest)", remark)


def _folded(values: Array) -> str:
    finite, text = values[np.isfinite(values)], counted(len(values), "coefficient")
    if len(finite):
        text += " from " + " to ".join(numbers.in_one_format(np.quantile(finite, [0, 1])))
    if lost := len(values) - len(finite):
        text += f", {lost:,} not finite"
    return f"{text}: see tidy()"


def _why_not_finite(result: Result, place: int) -> str:
    if np.isfinite(value := result.estimate.reported[place]):
        return ""
    if result.estimate.aliased[place]:
        return "NaN (aliased: earlier columns determine it)"
    cause = "left free by separation" if np.isnan(value) else "separation"
    return f"{numbers.number(value)} ({cause})"


def _figures(lines: list[_Line], result: Result, has_tests: bool) -> dict[str, list[str]]:
    """Columns of text, by their headings."""
    estimates, errors, df = (
        np.array([getattr(line, name) for line in lines], float)
        for name in ("estimate", "std_error", "df")
    )
    table = wald_columns(estimates, errors, df, 0.95)
    estimate, error = numbers.with_errors(estimates, errors)
    columns = {"Estimate": estimate}
    if has_tests:
        letter = "z" if result.uncertainty.df == np.inf else "t"
        columns |= {
            "Std. Error": error,
            f"{letter} value": [_statistic(value) for value in table["statistic"]],
            f"Pr(>|{letter}|)": [numbers.p_value(p) for p in table["p_value"]],
            "": [numbers.stars(p) or ("." if p < 0.1 else "") for p in table["p_value"]],
        }
    name = result.family.ratio_name
    if name and any(line.has_ratio for line in lines) and not lacks_references(result):
        ratios, intervals = zip(*_ratios(lines, table))
        columns[name] = numbers.aligned(ratios)
        columns |= {"95% interval": list(intervals)} if has_tests else {}
    return columns


def _statistic(value: float) -> str:
    """That of an exact fit is one rounding error over another."""
    if 1e6 < abs(value) < np.inf:
        return ">1000000" if value > 0 else "<-1000000"
    return numbers.fixed(value, 3)


def _ratios(lines: list[_Line], table: Table) -> Iterator[tuple[str, str]]:
    """The exponential of an intercept or a cutpoint is no ratio."""
    # Clipped, so that only separation shows as 0 or infinity.
    ends = [np.exp(table[name].clip(-700, 700)) for name in ("estimate", "conf_low", "conf_high")]
    for line, value, low, high in zip(lines, *(end.tolist() for end in ends)):
        near, far = (1, value) if np.isnan(low) else (low, high)
        decimals = numbers.decimals_to_part(near, far, 2) + 1
        interval = f"{numbers.ratio(low, decimals)} to {numbers.ratio(high, decimals)}"
        if line.has_ratio:
            yield numbers.ratio(value, decimals), "" if np.isnan(low) else interval
        else:
            yield "", ""
