"""The groups that can share one reading of the frame, and one run of the Newton loop."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.errors import GlmError
from pdlogit.estimators.batched import Batch, Solved
from pdlogit.estimators.choice import estimator_of
from pdlogit.frame.columns import Columns, Subset
from pdlogit.frame.source import Source
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame, prepare
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.problem import Likelihood
from pdlogit.results.estimate import Estimate
from pdlogit.results.groups import split_rows
from pdlogit.results.labels import Labels
from pdlogit.results.result import Result
from pdlogit.runtime import thresholds
from pdlogit.runtime.progress import advance
from pdlogit.runtime.threads import parallel_map

#: The options that are known to mean the same for the pooled rows as for each group's own.
#: With any other, besides those of the family, each group is fitted alone.
SAFE_OPTIONS = frozenset({"by", "weights", "weight_type", "offset", "exposure", "cov", "cluster"})


def fit_together(
    recipe: Recipe, columns: Columns, codes: Array, members: list[Array]
) -> tuple[dict[int, Result], list[Warning]]:
    """The fits of the groups that prove regular, and the notices from reading all the rows."""
    if not _may_pool(recipe):
        return {}, []
    try:
        model, frame, notices = prepare(recipe, Source(columns), merge=False)
        family = model.family()
    except GlmError:  # The fault may lie with one group alone.
        return {}, []
    is_wide = len(model.column_names) > thresholds.BATCH_COLUMNS
    has_one_peak = (family.is_convex or family.is_quadratic) and not family.is_bounded
    if model.response.kind == "outcomes" or is_wide or not has_one_peak:
        return {}, []
    results = dict(_Pool(model, frame.data.parts.whole("by="), columns, codes, members).results())
    return results, notices if results else []


def _may_pool(recipe: Recipe) -> bool:
    options = recipe.options
    return (
        estimator_of(recipe).takes_batches
        and SAFE_OPTIONS.union(options.kind.options).issuperset(options.given)
        and options.weight_type != "sampling"  # Those are scaled within each group.
        and recipe.formula.intercept
        and not (recipe.learns or recipe.scope.functions)  # Either may look at other rows.
    )


class _Pool:
    """The rows of all groups, read as those of one model."""

    def __init__(
        self, model: Model, rows: Rows, columns: Columns, codes: Array, members: list[Array]
    ) -> None:
        """`codes` has the group of each row of the frame, and `members` the rows of each group."""
        self.model, self.rows, self.columns, self.members = model, rows, columns, members
        self.family, self.layout = model.family(), Layout(model.variables, model.terms, coded=False)
        self.aliased, self.labels = np.zeros(self.layout.size, bool), Labels(model, self.family)
        self.factors = [place for place, v in enumerate(model.variables) if v.levels is not None]
        #: For each group, its places among the rows in use.
        self.used = members if rows.index is None else split_rows(codes[rows.index], len(members))
        self.sizes = np.array([len(positions) for positions in self.used])
        self.incomplete = np.zeros(len(members), int)
        if rows.index is not None:
            unused = np.delete(np.arange(columns.size), rows.index)
            reading = model.recipe.read(Subset(columns, unused), "fit")
            groups = codes[unused][reading.is_incomplete & (codes[unused] >= 0)]
            self.incomplete = np.bincount(groups, minlength=len(members))

    def results(self) -> Iterator[tuple[int, Result]]:
        batches = list(_batches(self.sizes, self.layout.size))
        solutions = []
        for batch, solved in zip(batches, parallel_map(self._solve, batches)):
            if solved is not None:
                solutions.append((batch, solved))
                advance("groups", int(solved.regular.sum()))
        # Only now, as this is all Python, and would keep the threads waiting for the interpreter.
        for batch, solved in solutions:
            for at, group in enumerate(batch.tolist()):
                if solved.regular[at] and (result := self._result(group, solved, at)):
                    yield group, result

    def _solve(self, batch: Array) -> Solved | None:
        """Each group is padded with its first row, at no weight."""
        present = np.arange(self.sizes[batch[-1]]) < self.sizes[batch, None]
        positions = np.repeat([[self.used[group][0]] for group in batch], present.shape[1], axis=1)
        positions[present] = np.concatenate([self.used[group] for group in batch])
        try:
            solved = Batch(
                self.layout, self.family, self.rows.take(positions.ravel()), present
            ).solve()
        except (GlmError, np.linalg.LinAlgError):
            return None
        if self.model.response.kind != "binary" and self.rows.trials is None:
            # A group of just zeros and ones has a binary response, whatever the others have.
            solved.regular[solved.is_binary] = False
        return solved

    def _result(self, group: int, solved: Solved, at: int) -> Result | None:
        rows = self.rows.only(self.used[group])
        model, layout = self._with_own_shares(rows)
        nobs = rows.size if rows.count is None else float(rows.used(rows.count).sum())
        source = Source(Subset(self.columns, self.members[group]))
        frame = ModelFrame(source, Data.of(rows), nobs, int(self.incomplete[group]))
        basis = Basis(Design(layout, solved.centre[at]), solved.column_scale[at], self.aliased)
        history = solved.history[at]
        likelihood, deviance = Likelihood(basis, self.family), max(float(history[-1, 0]), 0)
        estimate = Estimate(likelihood, solved.coef[at], solved.reported[at], deviance, history)
        try:
            uncertainty = uncertainty_of(model, estimate, frame, Covariance(solved.factor[at]))
        except GlmError:  # Its own fit will say why.
            return None
        result = Result(model, estimate, uncertainty, nobs, frame.incomplete, frame)
        # Group by group, finding these would take half as long as the fits did.
        if model is self.model:
            result.cache(labels=self.labels)
        if model.options.cov == "model":
            result.cache(std_errors=solved.unit_errors[at] * uncertainty.dispersion**0.5)
        return result

    def _with_own_shares(self, rows: Rows) -> tuple[Model, Layout]:
        """The average over a factor's levels is by their weights in the group."""
        if not self.factors:
            return self.model, self.layout
        variables = list(self.model.variables)
        for place in self.factors:
            variable, codes = variables[place], rows.used(rows.columns[place])
            weights = np.bincount(codes, rows.total_weight(), len(variable.levels or ()))
            variables[place] = replace(variable, shares=weights / weights.sum())
        return replace(self.model, variables=tuple(variables)), self.layout.for_variables(variables)


def _batches(sizes: Array, columns: int) -> Iterator[Array]:
    """Groups of like size, so that little is padding."""
    order = np.argsort(sizes, kind="stable")
    order = order[(sizes[order] > columns) & (sizes[order] <= thresholds.BATCH_ROWS // 4)]
    start = 0
    for end, size in enumerate(sizes[order].tolist()):
        if (end + 1 - start) * size > thresholds.BATCH_ROWS:
            yield order[start:end]
            start = end
    if len(order):
        yield order[start:]
