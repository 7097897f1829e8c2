"""The margins of the rows, as linear forms in the coefficients.

A few telling rows stand for all. Each pass over the data adds those that the present answer
wrongs, so a search is exact although it never holds the rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pdlogit.arrays import Array, Matrix
from pdlogit.matrix.block import Block
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.problem import Likelihood, Problem

OPEN = 0.5  # A direction of separation leaves each margin at 0, or opens it by 1 or more.
_TWINS = 8  # Among so many times the margins that are wanted, enough are likely to differ.


def margins_in_play(likelihood: Likelihood, block: Block, settled: Array | None) -> Array:
    """The margins that the rows have, but for those that the direction `settled` opens."""
    family = likelihood.family
    in_play = family.has_margin(block.y)
    if settled is not None:
        in_play &= family.margins(block.y, likelihood.predictor.eta(block, settled)) < OPEN
    return in_play


def enough_margins(directions: int) -> int:
    """To take in one pass. No more margins than directions bind, so this leaves few passes."""
    return max(200, 20 * directions)


@dataclass(eq=False)
class Margins:
    """One margin of each of some rows."""

    rows: Rows
    kinds: Array  # Which of the family's margins.
    heights: Array  # The least that a trial direction left it at.
    marks: Array  # Its value along a random direction, which only its twins share.

    def along(self, likelihood: Likelihood, directions: Array) -> Array:
        """Margins by directions."""
        block = Block(likelihood.predictor.design, self.rows)
        every = likelihood.family.margins(block.y, likelihood.predictor.eta(block, directions))
        return np.asarray(every[:, self.kinds, np.arange(block.size)].T)

    def matrix(self, likelihood: Likelihood) -> Any:
        """Margins by coefficients, sparse."""
        predictor, size = likelihood.predictor, self.rows.size
        block = Block(predictor.design, self.rows)
        shape = predictor.eta(block, np.zeros(len(likelihood.pinned))).shape
        units = np.eye(predictor.width).repeat(size, axis=1).reshape(predictor.width, *shape)
        slopes = likelihood.family.margins(block.y, units)[:, self.kinds, np.arange(size)]
        of_columns, further = predictor.split(slopes.reshape(shape))
        x = block.sparse()
        parts = [x.multiply(slope[:, None]) for slope in of_columns]
        return sparse.hstack([*parts, sparse.csr_array(further.T)], "csr")


def lowest_margins(
    problem: Problem,
    in_play: Callable[[Block], Array],
    probe: Array,
    directions: Array,
    below: float,
    most: int,
) -> Margins:
    """One pass, for the margins that any of the directions leaves lowest, and `below` a height.

    `probe` is a random direction of length 1 in the space that is searched. A margin that it does
    not move is tied there, and tells nothing.
    """
    family, predictor = problem.family, problem.predictor
    tied, trials = problem.likelihood.basis.resolution, np.vstack([probe, directions])
    lengths = np.linalg.norm(directions * problem.scale, axis=1, keepdims=True)

    def lowest(heights: Array, marks: Array) -> Array:
        near = np.arange(len(heights))
        if len(near) > _TWINS * most:
            near = np.argpartition(heights, _TWINS * most)[: _TWINS * most]
        near = near[np.unique(marks[near], return_index=True)[1]]
        return near[np.argsort(heights[near])[:most]]

    def of_block(block: Block) -> Margins:
        margins = family.margins(block.y, predictor.eta(block, trials))
        heights = margins[1] if len(margins) == 2 else margins[1:].min(axis=0)
        at = np.flatnonzero((heights < below) & in_play(block))
        found = margins.reshape(len(margins), -1).take(at, axis=1)
        moves = (abs(found[0]) > tied) | (abs(found[1:]) > tied * lengths).any(axis=0)
        at, marks = at[moves], found[0, moves]
        chosen = lowest(heights.take(at), marks)
        kinds, rows = np.divmod(at[chosen], max(block.size, 1))
        return Margins(block.rows.take(rows), kinds, heights.take(at[chosen]), marks[chosen])

    def combine(a: Margins, b: Margins) -> Margins:
        heights, marks = np.append(a.heights, b.heights), np.append(a.marks, b.marks)
        chosen = lowest(heights, marks)
        rows, kinds = a.rows.joined(b.rows).take(chosen), np.append(a.kinds, b.kinds)[chosen]
        return Margins(rows, kinds, heights[chosen], marks[chosen])

    return problem.total(of_block, len(trials) * predictor.width, combine)


def sparse_directions(directions: Matrix, problem: Problem) -> Any:
    return without_rounding(directions, problem.likelihood.basis.resolution, problem.scale)


def without_rounding(rows: Matrix, resolution: float, scale: Array | None = None) -> Any:
    """Sparse, without the entries that are only rounding beside the largest in their row."""
    entries = sparse.coo_array(rows)
    sizes = abs(entries.data) if scale is None else abs(entries.data) * scale[entries.col]
    largest = np.zeros(entries.shape[0])
    np.maximum.at(largest, entries.row, sizes)
    kept = sizes > resolution / 100 * largest[entries.row]
    places = entries.row[kept], entries.col[kept]
    return sparse.csr_array((entries.data[kept], places), entries.shape)


def exact_product(left: Any, right: Any, tied: float) -> Any:
    """Of sparse matrices. A sum that cancels to under `tied` of its terms is an exact zero."""
    product = left @ right
    product = sparse.csr_array(product.multiply(abs(product) > tied * (abs(left) @ abs(right))))
    product.eliminate_zeros()
    return product


def sparse_margins(forms: Any, directions: Any, tied: float, least: float) -> Any:
    """Margins by directions, for directions that move a typical row by about 1.

    What rounding leaves of a margin would pass for a narrow gap, so `least` or less becomes zero.
    """
    margins = exact_product(forms, directions.T, tied)
    margins.data[abs(margins.data) <= least] = 0
    margins.eliminate_zeros()
    return margins
