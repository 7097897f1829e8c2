"""Each term's part of a row's linear predictor, as R's `predict(type="terms")` gives it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.matrix.block import Block
from pdlogit.prediction.rows import by_row, rows_of
from pdlogit.results.result import Result, remembered


@remembered
def term_means(result: Result) -> Array:
    """Over the fitted rows: terms by outputs. Without an intercept nothing is centred, as in R."""
    data, estimate = result.model_frame("type='terms'").data, result.estimate

    def sums(block: Block) -> tuple[Array, float]:
        count = np.ones(block.size) if block.rows.count is None else block.rows.count
        return block.transpose_matvec(count), float(count.sum())

    totals, rows = data.total(estimate.predictor.design, sums)
    mean_row = totals / rows * result.model.recipe.formula.intercept
    return np.array([coef @ mean_row for coef in _by_term(result)])


def _by_term(result: Result) -> Iterator[Array]:
    """For each term but the intercept, the coefficients with all others at 0: outputs by p."""
    predictor = result.estimate.predictor
    design, outputs = predictor.design, predictor.outputs
    coef = design.to_user(result.estimate.coef[: outputs * design.size].reshape(outputs, -1))
    for term, span in zip(design.layout.terms, design.layout.spans):
        if term.variables:
            own = np.zeros(coef.shape)
            own[:, span.start : span.stop] = coef[:, span.start : span.stop]
            yield design.from_user(own)


def predict_terms(result: Result, columns: Columns, unseen: str) -> Table:
    """The last column, `baseline`, has all the rest: the mean, any offset and any group effects."""
    estimate, model = result.estimate, result.model
    rows, means = rows_of(result, columns, "predict", unseen), term_means(result)
    outcomes = result.family.compared_outcomes(model.response.labels)
    codes = [model.response.labels.index(outcome) for outcome in outcomes] or [0]

    def parts(block: Block) -> Array:
        whole = np.atleast_2d(estimate.linear_predictor(block))[codes]
        terms = [block.matvec(coef) - mean[:, None] for coef, mean in zip(_by_term(result), means)]
        return np.where(np.isnan(whole), np.nan, [*terms, whole - sum(terms)])

    names = [term.name(model.variables) for term in model.terms if term.variables]
    if "baseline" in names:
        raise GlmError("A term is named 'baseline', as the last column is. Rename its column.")
    values = by_row(result, rows, columns.size, parts, len(names))
    named = zip([*names, "baseline"], values)
    if not outcomes:
        return {name: by_output[0] for name, by_output in named}
    return {(name, o): part for name, by_output in named for o, part in zip(outcomes, by_output)}


def check_terms(result: Result) -> None:
    """Refuse a fit that has no parts, and find their means while the fitted rows are at hand."""
    if result.estimate.separated:
        raise GlmError(
            "Under separation some terms are infinite, and so have no parts to add up. "
            "Fit with penalty='ridge' or method='firth'."
        )
    term_means(result)
