"""What a summary says, apart from how it is shown."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.formula.terms import spelt
from pdlogit.inference.glance import figures
from pdlogit.inference.wald import MAX_JOINT
from pdlogit.messages import counted, shown
from pdlogit.prediction.residuals import outside_unit_range, residual_quantiles
from pdlogit.report import numbers
from pdlogit.report.coefficient_grid import coefficient_grid
from pdlogit.report.footer import baseline_outcome
from pdlogit.report.grid import MAX_ROWS, Grid, Section
from pdlogit.report.numbers import number
from pdlogit.results.collection import Collection
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result

_MAX_FORMULA = 400  # Characters.
_MAX_REFERENCES = 12  # Reference levels named on the one line.


def sections(results: Collection) -> list[Section]:
    result = results.first
    if (groups := results.groups) is not None:
        return [
            _heading(result),
            coefficient_grid(results),
            _groups(groups),
            _of_groups(results, groups),
        ]
    tables = estimator_of(result.model.recipe).tables(result)
    return [
        _heading(result),
        *_residuals(result),
        *([coefficient_grid(results)] if len(result.estimate.reported) else []),
        *(Grid.of(title, table) for title, table in tables.items()),
        list(_statistics(result)),
        list(_notes(result)),
    ]


def _heading(result: Result) -> list[str]:
    model, family, options = result.model, result.family, result.model.options
    name, link = family.name.replace("_", " "), f"{family.link.name} link"
    if model.response.is_binary and family.is_quadratic:
        lines = [f"Linear probability model ({name}, {link})"]
    else:
        lines = [f"{name.capitalize()} model ({link})"]
    if (method := estimator_of(model.recipe).title) != MaximumLikelihood.title:
        lines.append(method)
    text = " ".join(model.recipe.text.split())
    if len(text) > _MAX_FORMULA:
        text = text[:_MAX_FORMULA] + "..."
    lines.append(f"Formula: {text}")
    if model.response.kind == "binary":
        lines.append(f"Event: {model.response.name} = {shown(model.response.event)}")
    if options.weights is not None:
        lines.append(f"Weights: {options.weights} ({options.weight_type})")
    named = {"Offset": options.offset, "Exposure": options.exposure}
    return lines + [f"{kind}: {column}" for kind, column in named.items() if column is not None]


def _residuals(result: Result) -> list[Grid]:
    if not (five := residual_quantiles(result)):
        return []
    title = "Residuals" if result.family.is_least_squares else "Deviance residuals"
    cells = numbers.in_one_format(np.round(five, numbers.MAX_DECIMALS))
    return [Grid(title, ["Min", "1Q", "Median", "3Q", "Max"], [cells], 0)]


def _statistics(result: Result) -> Iterator[str]:
    row, family = figures(result), result.family

    def figure(name: str, why_missing: str) -> str:
        if np.isnan(value := row[name]):
            return f"NaN ({why_missing})"
        return numbers.fixed(value, 4) if name.endswith("r_squared") else number(value)

    for title, deviance, df in (
        ("Null deviance", "null_deviance", "df_null"),
        ("Residual deviance", "deviance", "df_residual"),
    ):
        yield f"{title:>17}: {number(row[deviance], 6)} on {row[df]:,.0f} degrees of freedom"
    exact, saturated = "the null model fits exactly", "no degrees of freedom are left"
    if family.is_least_squares:
        formula = result.model.recipe.formula
        kind = "R-squared" if formula.intercept or formula.absorbed else "R-squared (uncentred)"
        adjusted = figure("adj_r_squared", exact if row["df_residual"] else saturated)
        yield f"Residual standard error: {figure('sigma', saturated)}"
        yield f"{kind}: {figure('r_squared', exact)}, adjusted: {adjusted}"
    else:
        if family.estimates_dispersion:
            yield f"Dispersion: {figure('dispersion', saturated)}"
        yield from (f"{name.capitalize()}: {number(v)}" for name, v in family.parameters.items())
        yield f"Pseudo R-squared: {figure('pseudo_r_squared', exact)}"
    if not estimator_of(result.model.recipe).lacks_inference:
        if row["df"] > 0:
            yield _overall_test(result)
        yield f"AIC: {_why_no_aic(result) if np.isnan(row['aic']) else number(row['aic'], 6)}"
    if row["iterations"]:
        yield f"Newton iterations: {row['iterations']}"


def _overall_test(result: Result) -> str:
    row, spare = figures(result), result.uncertainty.df
    is_f = np.isfinite(spare)
    if result.model.options.cov != "model":
        name = "Wald F" if is_f else "Wald"
    else:
        name = "F" if is_f else "Likelihood-ratio"
    if np.isnan(row["statistic"]):
        return f"{name} statistic: NaN ({_why_no_test(result)})"
    freedom = f"{row['df']:,.0f} and {spare:,.0f}" if is_f else f"{row['df']:,.0f}"
    statistic, p_value = number(row["statistic"]), numbers.p_value(row["p_value"])
    return f"{name} statistic: {statistic} on {freedom} DF, p-value: {p_value}"


def _why_no_test(result: Result) -> str:
    row, clusters = figures(result), result.uncertainty.clusters
    reasons = {
        "no degrees of freedom are left": row["df_residual"] <= 0,
        "the null model fits exactly": row["null_deviance"] == 0,
        "separation makes some estimates infinite": row["separated"],
        "the maximum is on the boundary": row["boundary"],
        f"a joint test takes at most {MAX_JOINT:,} coefficients": row["df"] > MAX_JOINT,
        "there are too few clusters to test so many coefficients": clusters is not None
        and row["df"] > result.uncertainty.df,
    }
    return next((why for why in reasons if reasons[why]), "the slopes' covariance is singular")


def _why_no_aic(result: Result) -> str:
    if not result.family.has_likelihood:
        return f"none (the {result.family.name} family has no likelihood)"
    if result.model.options.weight_type == "sampling":
        return "none (sampling weights give no likelihood)"
    return "NaN (the likelihood is not defined at this fit)"


def _notes(result: Result) -> Iterator[str]:
    estimate, estimator = result.estimate, estimator_of(result.model.recipe)
    dropped = f", {result.incomplete:,} dropped as incomplete" if result.incomplete else ""
    yield f"Rows: {result.nobs:,.0f} used{dropped}"
    yield from _coding(result)
    yield from estimator.notes(result)
    has_errors = not estimator.lacks_inference
    if not has_errors:
        yield estimator.lacks_inference
    elif result.model.options.cov != "model":
        yield f"Errors: {result.uncertainty.description}"
    if (outside := outside_unit_range(result)) is not None:
        yield f"Fitted values outside 0 to 1: {outside:,} ({outside / result.nobs:.1%})"
    if aliased := int(estimate.aliased.sum()):
        yield f"Aliased: {counted(aliased, 'coefficient')}, determined by earlier columns"
    if estimate.separated:
        yield "Separation: some outcomes are predicted perfectly, so some estimates are not finite"
    if estimate.on_boundary:
        yield "The maximum is on the boundary, so Wald errors do not apply and are NaN"
    elif result.df_residual <= 0 and has_errors and np.isnan(result.std_errors).all():
        yield "There are as many coefficients as rows, so nothing is left to estimate errors from"
    yield from result.cautions


def _coding(result: Result) -> Iterator[str]:
    """What the coefficients are set against."""
    model = result.model
    reduced = dict.fromkeys(
        v for term in model.terms for v, cut in zip(term.variables, term.reduced) if cut
    )
    references = [
        f"{variable.name} = {shown(variable.levels[0])}"
        for variable in (model.variables[v] for v in reduced)
        if variable.levels and variable.contrast is None
    ]
    if references:
        more = ", ..." if len(references) > _MAX_REFERENCES else ""
        yield f"Reference levels: {', '.join(references[:_MAX_REFERENCES])}{more}"
    if (baseline := baseline_outcome(result)) is not None:
        yield f"Baseline outcome: {shown(baseline)}"


def _groups(groups: Groups) -> Grid:
    outcomes = groups.outcomes[:MAX_ROWS]
    glances = [figures(outcome) for outcome in outcomes if isinstance(outcome, Result)]
    cells = zip(
        [f"{row['nobs']:,}" for row in glances],
        numbers.in_one_format(np.array([row["deviance"] for row in glances])),
        [numbers.fixed(row["pseudo_r_squared"], 4) for row in glances],
        [_state(row) for row in glances],
    )
    rows = [
        [
            *map(spelt, groups.key(group)),
            *(next(cells) if isinstance(outcome, Result) else ["no fit: see glance()"]),
        ]
        for group, outcome in enumerate(outcomes)
    ]
    header = [*map(str, groups.names), "Rows", "Deviance", "Pseudo R-squared", ""]
    more = len(groups.outcomes) - MAX_ROWS
    note = f"... and {more:,} more: see glance()" if more > 0 else ""
    return Grid("Groups", header, rows, len(groups.names), note)


def _state(row: dict[str, Any]) -> str:
    if row["separated"]:
        return "separated"
    return "boundary" if row["boundary"] else ""


def _of_groups(results: Collection, groups: Groups) -> list[str]:
    """The notes that hold for every group."""
    fitted, options = results.fitted.values(), groups.recipe.options
    count = counted(len(groups.outcomes), "group")
    notes = [f"{len(fitted):,} of {count} fitted. group(key) has the whole summary of one."]
    if incomplete := sum(result.incomplete for result in fitted):
        notes.append(f"Rows dropped as incomplete: {incomplete:,}")
    if groups.keyless:
        notes.append(f"Rows dropped for a missing key: {groups.keyless:,}")
    codings = {tuple(_coding(result)) for result in {r.model: r for r in fitted}.values()}
    notes += codings.pop() if len(codings) == 1 else ["The groups differ in their reference levels"]
    if reason := estimator_of(groups.recipe).lacks_inference:
        notes.append(reason)
    elif options.cov != "model":
        kinds = {result.uncertainty.description for result in fitted}
        notes.append(f"Errors: {kinds.pop() if len(kinds) == 1 else 'clustered within each group'}")
        doubted = [group for group, result in results.fitted.items() if result.cautions]
        if doubted:
            where = groups.describe(doubted[0], len(doubted))
            notes += [f"In {where}: {text}" for text in results.fitted[doubted[0]].cautions]
    return notes
