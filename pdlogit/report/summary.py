"""What a summary says, apart from how it is shown."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pdlogit.inference import coefficients
from pdlogit.inference.glance import figures
from pdlogit.messages import counted, listed, shown
from pdlogit.prediction.residuals import outside_unit_range, residual_quantiles
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result

MAX_ROWS = 60  # Of a table in a summary. `tidy` and `glance` have them all.
STARS = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"


class Grid(NamedTuple):
    """A table of text. The first `labels` columns are names, and the others numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    note: str = ""


#: The heading comes first. A list is a paragraph of lines.
Section = Grid | list[str]


def number(value: float, digits: int = 4) -> str:
    if not np.isfinite(value):
        return "NaN" if np.isnan(value) else str(float(value))
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _column(values: Any, digits: int = 4) -> list[str]:
    """With one count of decimals, so that the points line up."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    decimals = max(digits - 1 - int(np.floor(np.log10(sizes.min()))), 0) if len(sizes) else 0
    if decimals > 9 or sizes.max(initial=0) >= 1e9:
        return [f"{v:.{digits - 1}e}" if np.isfinite(v) else number(v) for v in values]
    return [f"{v:.{decimals}f}" if np.isfinite(v) else number(v) for v in values]


def _p(value: float) -> str:
    return "<2e-16" if value < 2e-16 else number(value, 3)


def _stars(value: float) -> str:
    return next(
        (
            mark
            for mark, level in (("***", 0.001), ("**", 0.01), ("*", 0.05), (".", 0.1))
            if value < level
        ),
        "",
    )


def _heading(result: Result) -> list[str]:
    model, family, options = result.model, result.family, result.model.options
    is_lpm = model.response.is_binary and family.is_quadratic
    title = (
        "Linear probability model"
        if is_lpm
        else f"{family.name.replace('_', ' ').capitalize()} model"
    )
    lines = [
        f"{title} ({family.name}, {family.link.name} link)"
        if is_lpm
        else f"{title} ({family.link.name} link)"
    ]
    lines[0] += ", with Firth's penalty" * (options.method == "firth")
    text = " ".join(model.recipe.text.split())
    lines.append(f"Formula: {text if len(text) <= 400 else text[:397] + '...'}")
    if model.response.kind == "binary":
        lines.append(f"Event: {model.response.name} = {shown(model.response.event)}")
    if options.weights is not None:
        lines.append(f"Weights: {options.weights} ({options.weight_type})")
    lines += [
        f"{kind}: {name}"
        for kind, name in (("Offset", options.offset), ("Exposure", options.exposure))
        if name is not None
    ]
    return lines


def _coefficients(result: Result) -> Grid:
    table = coefficients.tidy(coefficients.estimates(result, 0.95, "wald", None), 0.95, False)
    size, table = len(table["term"]), {name: values[:MAX_ROWS] for name, values in table.items()}
    letter, keys = "z" if result.uncertainty.df == np.inf else "t", list(result.labels.keys)
    cells = [
        *([str(label) for label in table[key]] for key in keys),
        _column(table["estimate"], 5),
        _column(table["std_error"]),
        [f"{value:.3f}" if abs(value) < 1e6 else number(value) for value in table["statistic"]],
        [_p(value) for value in table["p_value"]],
        [_stars(value) for value in table["p_value"]],
    ]
    header = [
        *[""] * len(keys),
        "Estimate",
        "Std. Error",
        f"{letter} value",
        f"Pr(>|{letter}|)",
        "",
    ]
    more = f"... and {size - MAX_ROWS:,} more: see tidy()\n" * (size > MAX_ROWS)
    return Grid("Coefficients", header, [list(row) for row in zip(*cells)], len(keys), more + STARS)


def _statistics(result: Result) -> list[str]:
    row, family = figures(result), result.family
    robust = result.model.options.cov != "model"
    test = "Wald" if robust else "F" if family.estimates_dispersion else "Likelihood-ratio"
    freedom = f"{row['df']:,} and {row['df_residual']:,}" if test == "F" else f"{row['df']:,}"
    lines = [
        f"{title:>17}: {number(row[deviance], 6)} on {row[df]:,} degrees of freedom"
        for title, deviance, df in (
            ("Null deviance", "null_deviance", "df_null"),
            ("Residual deviance", "deviance", "df_residual"),
        )
    ]
    if family.name == "gaussian":
        kind = "R-squared" if result.model.recipe.formula.intercept else "R-squared (uncentred)"
        lines.append(f"Residual standard error: {number(row['sigma'])}")
        lines.append(
            f"{kind}: {number(row['r_squared'])}, adjusted: {number(row['adj_r_squared'])}"
        )
    else:
        lines += [f"Dispersion: {number(row['dispersion'])}"] * family.estimates_dispersion
        lines += [f"Theta: {number(row['theta'])}"] if "theta" in row else []
        lines.append(f"Pseudo R-squared: {number(row['pseudo_r_squared'])}")
    if row["df"] > 0:
        statistic, p_value = number(row["statistic"]), _p(row["p_value"])
        lines.append(f"{test} statistic: {statistic} on {freedom} DF, p-value: {p_value}")
    if not np.isnan(row["aic"]):
        lines.append(f"AIC: {number(row['aic'], 6)}")
    return [*lines, f"Newton iterations: {row['iterations']}"]


def _notes(result: Result) -> list[str]:
    model, estimate = result.model, result.estimate
    dropped = f", {result.incomplete:,} dropped as incomplete" * bool(result.incomplete)
    lines = [f"Rows: {result.nobs:,.0f} used{dropped}"]
    reduced = dict.fromkeys(
        v for term in model.terms for v, cut in zip(term.variables, term.reduced) if cut
    )
    references = [
        f"{variable.name} = {shown(variable.levels[0])}"
        for variable in (model.variables[v] for v in reduced)
        if variable.levels and variable.contrast is None
    ]
    if references:
        lines.append(
            "Reference levels: " + ", ".join(references[:12]) + ", ..." * (len(references) > 12)
        )
    if result.family.name == "multinomial":
        lines.append(f"Baseline outcome: {shown(model.response.labels[result.family.baseline])}")
    if result.uncertainty.clusters:
        clusters = counted(result.uncertainty.clusters, "cluster")
        lines.append(f"Errors: clustered by {listed(model.options.cluster)} ({clusters})")
    elif model.options.cov != "model":
        lines.append(f"Errors: robust ({model.options.cov})")
    if (outside := outside_unit_range(result)) is not None:
        lines.append(f"Fitted values outside 0 to 1: {outside:,} ({outside / result.nobs:.1%})")
    if aliased := int(estimate.aliased.sum()):
        lines.append(f"Aliased: {counted(aliased, 'coefficient')}, determined by earlier columns")
    if estimate.separated:
        lines.append(
            "Separation: some outcomes are predicted perfectly, so some estimates are not finite"
        )
    if estimate.on_boundary:
        lines.append("The maximum is on the boundary, so Wald errors do not apply")
    return lines


def sections(collection: Collection) -> list[Section]:
    if (groups := collection.groups) is None:
        result = collection.first
        found: list[Section] = [_heading(result)]
        if five := residual_quantiles(result):
            title = "Residuals" if result.family.name == "gaussian" else "Deviance residuals"
            found.append(
                Grid(
                    title,
                    ["Min", "1Q", "Median", "3Q", "Max"],
                    [[number(round(v, 12)) for v in five]],
                    0,
                )
            )
        return [*found, _coefficients(result), _statistics(result), _notes(result)]
    rows = []
    for group, outcome in enumerate(groups.outcomes[:MAX_ROWS]):
        cells = ["", "", "", "no fit: see glance()"]
        if isinstance(outcome, Result):
            row = figures(outcome)
            remark = "separated" if row["separated"] else "boundary" * row["boundary"]
            cells = [
                f"{row['nobs']:,}",
                number(row["deviance"], 6),
                number(row["pseudo_r_squared"]),
                remark,
            ]
        rows.append([*map(str, groups.key(group)), *cells])
    count = len(groups.outcomes)
    header = [*map(str, groups.names), "Rows", "Deviance", "Pseudo R-squared", ""]
    more = f"... and {count - MAX_ROWS:,} more: see glance()" * (count > MAX_ROWS)
    notes = [
        f"{len(collection.fitted):,} of {counted(count, 'group')} fitted. See tidy() for more."
    ]
    notes += [f"Rows dropped for a missing key: {groups.keyless:,}"] * bool(groups.keyless)
    return [
        _heading(collection.first),
        Grid("Groups", header, rows, len(groups.names), more),
        notes,
    ]
