"""One model for each group. Small, regular ones are solved together, and the rest one by one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance.kinds import uncertainty_of
from pdlogit.errors import GlmError, GlmWarning
from pdlogit.estimators.batched import Batch, Solved
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.single import fit_one
from pdlogit.frame.columns import Columns, Subset
from pdlogit.frame.crosstab import read_weights
from pdlogit.frame.labels import near_duplicates
from pdlogit.frame.source import Source
from pdlogit.frame.tally import combinations
from pdlogit.matrix.basis import Basis
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.messages import counted, listed
from pdlogit.model.prepare import ModelFrame, prepare
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.problem import Likelihood
from pdlogit.results.estimate import Estimate
from pdlogit.results.groups import Groups, split_rows
from pdlogit.results.result import Result
from pdlogit.runtime import thresholds
from pdlogit.runtime.progress import Progress, advance
from pdlogit.runtime.threads import parallel_map

MAX_GROUPS = 200_000


def fit_groups(recipe: Recipe, source: Source, progress: bool) -> tuple[Groups, list[Warning]]:
    names = recipe.options.by
    columns = source.parts([*recipe.columns("fit"), *names]).whole("by=")
    codes, keys = combinations([columns.labels(name) for name in names], columns.size)
    if not 0 < (count := len(keys[0].codes)) <= MAX_GROUPS:
        raise GlmError(
            f"{listed(names)} makes {counted(count, 'group')}, and by= takes 1 to {MAX_GROUPS:,}. "
            "Group by a column that is filled, and is not an id."
        )
    members = split_rows(codes, count)
    outcomes: list[Any] = [None] * count
    groups = Groups(recipe, keys, outcomes, int(np.count_nonzero(codes < 0)), source)
    notices: dict[type, list[tuple[int | None, Warning]]] = {}
    with Progress(progress, "groups", count):
        for group, result, found in _together(recipe, columns, codes, members):
            outcomes[group] = result
            for notice in found:
                notices.setdefault(type(notice), [(None, notice)])
        for group in range(count):
            if outcomes[group] is None:
                try:
                    outcomes[group], found = fit_one(
                        recipe, Source(Subset(columns, members[group]))
                    )
                except GlmError as error:
                    outcomes[group], found, failure = str(error), [GlmWarning(str(error))], error
                for notice in found:
                    notices.setdefault(type(notice), []).append((group, notice))
                advance("groups")
    if len(notices.get(GlmWarning, ())) == count:
        raise type(failure)(f"No group could be fitted. In {groups.describe(count - 1)}: {failure}")
    twins = [
        notice for name, key in zip(names, keys) for notice in near_duplicates(name, key.levels)
    ]
    return groups, twins + [_one_warning(groups, found) for found in notices.values()]


def _one_warning(groups: Groups, found: list[tuple[int | None, Warning]]) -> Warning:
    group, first = found[0]
    if group is None:
        return first
    what = "No fit for" if type(first) is GlmWarning else "In"
    return type(first)(f"{what} {groups.describe(group, len(found))} (see glance()): {first}")


def _together(
    recipe: Recipe, columns: Columns, codes: Array, members: list[Array]
) -> Iterator[tuple[int, Result, list[Warning]]]:
    """The fits of those groups that can share one model and one run of the Newton loop."""
    options = recipe.options
    if recipe.learns or recipe.scope.functions or not recipe.formula.intercept:
        return
    if not estimator_of(recipe).takes_batches or options.weight_type == "sampling":
        return
    try:
        model, pooled, notices = prepare(recipe, Source(columns), merge=False)
        family: Any = model.family()
    except GlmError:  # The fault may lie with one group alone.
        return
    is_plain = model.response.kind != "outcomes"
    if not is_plain or family.is_bounded or len(model.column_names) > thresholds.BATCH_COLUMNS:
        return
    layout, rows = Layout(model.variables, model.terms, coded=False), pooled.data.parts.whole("by=")
    used = members if rows.index is None else split_rows(codes[rows.index], len(members))
    sizes = np.array([len(positions) for positions in used])
    complete = sizes.tolist()
    if rows.index is not None:  # Rows of zero weight are not used, but neither are they incomplete.
        skipped = np.ones(columns.size, bool)
        skipped[rows.index] = False
        if options.weights is not None:
            skipped &= read_weights(columns, options.weights) != 0
        if rows.trials is not None:
            skipped &= rows.trials != 0
        complete = [len(positions) - int(skipped[positions].sum()) for positions in members]

    def solve(batch: Array) -> Solved | None:
        present = np.arange(sizes[batch[-1]]) < sizes[batch, None]
        positions = np.repeat([[used[group][0]] for group in batch], present.shape[1], axis=1)
        positions[present] = np.concatenate([used[group] for group in batch])
        try:
            return Batch(layout, family, rows.take(positions.ravel()), present).solve()
        except (GlmError, np.linalg.LinAlgError):
            return None

    batches, aliased = list(_batches(sizes, layout.size)), np.zeros(layout.size, bool)
    for batch, solved in zip(batches, parallel_map(solve, batches)):
        if solved is None:
            continue
        reported = solved.coef.copy()
        reported[:, 0] -= (solved.coef * solved.centre).sum(axis=1)
        centres, deviances = solved.centre[:, layout.dense_columns], solved.deviances.tolist()
        # A group of just zeros and ones has a binary response, whatever the others have.
        is_own_kind = solved.is_binary & (model.response.kind != "binary" and rows.trials is None)
        for at in np.flatnonzero(solved.regular & ~is_own_kind).tolist():
            group = int(batch[at])
            own = rows.only(used[group])
            nobs = own.size if rows.count is None else float(rows.count[own.index].sum())
            source = Source(Subset(columns, members[group]))
            frame = ModelFrame(
                source, Data.of(own), nobs, int(len(members[group]) - complete[group])
            )
            basis = Basis(Design(layout, centres[at]), solved.column_scale[at], aliased)
            history = list(zip(deviances[at], solved.shares))
            estimate = Estimate(
                Likelihood(basis, family),
                solved.coef[at],
                reported[at],
                max(deviances[at][-1], 0),
                history,
            )
            try:
                uncertainty = uncertainty_of(model, estimate, frame, Covariance(solved.factor[at]))
            except GlmError:
                continue
            yield (
                group,
                Result(model, estimate, uncertainty, nobs, frame.incomplete, frame),
                notices,
            )
        advance("groups", int(solved.regular.sum()))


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
