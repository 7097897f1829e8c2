"""From rows in sets to the maximum of their conditional likelihood, or to its limit."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.conditional.likelihood import ConditionalLikelihood, Differenced
from pdlogit.estimators.conditional.separation import Separated, find_separation, plain_layout
from pdlogit.estimators.conditional.sets import STACK_CELLS, Stack, differences, stacks
from pdlogit.matrix.arrow import Arrow, Cholesky
from pdlogit.matrix.basis import Basis, find_basis
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.design import Design
from pdlogit.matrix.layout import Layout
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.newton import Run
from pdlogit.runtime.threads import parallel_map

MAX_CELLS = 250_000_000  # Rows times coefficients. The matrix is spelt out, and takes 2 GB.
_PATIENCE = 3  # Steps that hardly shrink, before separation is looked for.


class SolvedSets(NamedTuple):
    basis: Basis
    likelihood: ConditionalLikelihood  # Of the rows that any limit leaves open.
    run: Run[Cholesky]
    separated: Separated | None


def fit_sets(layout: Layout, rows: Rows, codes: Array) -> SolvedSets:
    if rows.size * layout.size > MAX_CELLS:
        raise GlmError(
            f"A conditional logit allows {MAX_CELLS:,} rows times coefficients, and this has "
            f"{rows.size:,} times {layout.size:,}. Pool rare levels, or sample the sets."
        )
    x, y, offset = model_matrix(layout, rows), rows.used(rows.y) > 0, rows.used(rows.offset)
    if not (found := stacks(codes, y, layout.size)):
        raise GlmError(
            "No set has both outcomes, so there is nothing to compare. Check that conditional_on "
            "names the sets, and not the rows."
        )
    parts = _differenced(x, offset, found)
    basis = _basis_within_sets(layout, parts)
    if basis.design.layers:  # Nearly collinear columns have been given stand-ins.
        x = basis.design.to_user(np.eye(basis.design.size)) @ x
        parts = _differenced(x, offset, found)
    likelihood = ConditionalLikelihood(parts, basis.column_scale, basis.pinned)
    if _is_maximum(run := likelihood.maximised(_PATIENCE)):
        return SolvedSets(basis, likelihood, run, None)
    used, free = np.concatenate([stack.rows.ravel() for stack in found]), ~basis.pinned
    sets = np.unique(codes[used], return_inverse=True)[1]
    if separated := find_separation(x[np.ix_(free, used)], y[used], sets, run.coef[free]):
        tied = used[separated.is_tied]
        found = [s._replace(rows=tied[s.rows]) for s in stacks(codes[tied], y[tied], len(x))]
        likelihood = _at_the_limit(_differenced(x, offset, found), basis)
    if not _is_maximum(run := likelihood.maximised()):
        raise ConvergenceError("The conditional logit did not converge. Use fewer terms.")
    return SolvedSets(basis, likelihood, run, separated)


def _is_maximum(run: Run[Cholesky]) -> bool:
    return run.converged and run.curvature.is_full_rank


def model_matrix(layout: Layout, rows: Rows) -> Array:
    """p by rows, in the formula's order."""
    matrix = Block(Design(layout), rows.part(0, rows.size)).dense.matrix
    order = layout.dense_columns
    return matrix if (np.diff(order) > 0).all() else matrix[np.argsort(order)]


def _differenced(x: Array, offset: Array | None, found: list[Stack]) -> list[Differenced]:
    def one(stack: Stack) -> Differenced:
        return Differenced(
            stack, differences(x, stack), None if offset is None else differences(offset, stack)
        )

    return list(parallel_map(one, found, x.size > STACK_CELLS))


def _within_sets(parts: list[Differenced], width: int) -> Data:
    flat = [part.x[:, 1:].reshape(width, -1) for part in parts]
    matrix = np.hstack([np.empty((width, 0)), *flat])
    return Data.of(Rows([matrix], matrix.shape[1]))


def _basis_within_sets(layout: Layout, parts: list[Differenced]) -> Basis:
    """A column is aliased if the others determine its differences, as when it has none."""
    if not layout.size:
        return Basis(Design(layout), np.empty(0), np.empty(0, bool))
    # Columns that are independent in some sets are independent in all.
    for some in [parts[:: len(parts) // 2], parts] if len(parts) > 3 else [parts]:
        basis = find_basis(plain_layout(layout.size), _within_sets(some, layout.size))
        if basis.probe is None and not basis.design.layers:
            break
    return replace(basis, design=Design(layout, None, basis.design.layers))


def _at_the_limit(parts: list[Differenced], basis: Basis) -> ConditionalLikelihood:
    """With enough coefficients pinned to fix what the tied rows leave free."""
    size = len(basis.pinned)
    x = _within_sets(parts, size).parts.whole("").columns[0]
    pinned = basis.pinned.copy()
    pinned[Cholesky(Arrow(x @ x.T, np.arange(size)), pinned, 1e-10).dependent] = True
    return ConditionalLikelihood(parts, basis.column_scale, pinned)
