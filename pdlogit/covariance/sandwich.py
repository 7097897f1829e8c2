"""Robust and clustered covariances: the inverse information on each side of the scores' spread."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pdlogit.arrays import Array
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.frame.tally import combinations
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance, by_level
from pdlogit.matrix.data import each_block
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.optimize.problem import Problem
from pdlogit.results.estimate import Estimate
from pdlogit.runtime import thresholds
from pdlogit.runtime.parts import add

MAX_TWO_WAY = 6_000  # Coefficients. Setting negative eigenvalues to zero needs the whole matrix.


def _score(estimate: Estimate, block: Block) -> tuple[Array, Array]:
    eta = estimate.likelihood.finite_eta(block, estimate.coef)
    return eta, estimate.family.evaluate(block.y, eta, False)[1]


def _sandwich(inverse: Covariance, inner: Array, pulled: Any, root: Any) -> Covariance:
    """(F F' + E) M (F F' + E), given F' M F, M F, and a root of M's block for the large factor."""
    if inverse.local is None:
        return Covariance(inverse.factor, inner)
    diagonal = inverse.local @ inverse.local.T
    same = np.eye(len(inner))
    core = np.block([[inner, same], [same, 0 * same]])
    return Covariance(np.hstack([inverse.factor, diagonal @ pulled]), core, diagonal @ root)


def robust(estimate: Estimate, frame: ModelFrame, inverse: Covariance, kind: str) -> Covariance:
    predictor, family = estimate.predictor, estimate.family
    power = {"HC2": 0.5, "HC3": 1.0}.get(kind)

    def squares(block: Block) -> Array:
        eta, score = _score(estimate, block)
        weight = 1.0 if block.rows.weight is None else block.rows.weight
        score = score * weight
        if power:
            room = 1 - weight * family.information(block.y, eta) * inverse.of_rows(predictor, block)
            score = np.where(room > 1e-10, score / room**power, 0)  # A row that fits itself adds 0.
        return predictor.outer(score) * (1 if block.rows.count is None else block.rows.count)

    meat = Problem(estimate.likelihood, frame.data).gram(
        squares, inverse.factor.shape[1] * bool(power)
    )
    pulled, root = meat.matvec(inverse.factor), None
    if meat.blocks is not None:
        values, vectors = np.linalg.eigh(meat.blocks)
        root = by_level(vectors * np.sqrt(np.maximum(values, 0))[:, None], meat.local, meat.size)
    covariance = _sandwich(inverse, inverse.factor.T @ pulled, pulled, root)
    spare = frame.nobs - estimate.rank
    return (
        covariance.scaled(frame.nobs / spare if spare > 0 else np.nan)
        if kind == "HC1"
        else covariance
    )


def clustered(
    model: Model, estimate: Estimate, frame: ModelFrame, inverse: Covariance
) -> tuple[Covariance, int]:
    """The covariance, and the smaller count of clusters."""
    names = model.options.cluster
    if len(names) == 1:
        return _one_way(model, estimate, frame, inverse, names)
    if len(estimate.coef) > MAX_TWO_WAY:
        raise GlmError(
            f"Two-way clusters allow {MAX_TWO_WAY:,} coefficients, and the model has "
            f"{len(estimate.coef):,}. Cluster by one column."
        )
    ways = [_one_way(model, estimate, frame, inverse, way) for way in (names[:1], names[1:], names)]
    predictor, count = estimate.predictor, min(ways[0][1], ways[1][1])
    matrix = ways[0][0].matrix() + ways[1][0].matrix() - ways[2][0].matrix()
    # Eigenvalues depend on the basis, and R's are those of the reported coefficients.
    finite = np.isfinite(estimate.reported)
    reported = predictor.to_user(predictor.to_user(matrix).T)[np.ix_(finite, finite)]
    values, vectors = np.linalg.eigh(reported)
    lift = np.zeros((int((values < 0).sum()), len(finite)))
    lift[:, finite] = (vectors[:, values < 0] * np.sqrt(-values[values < 0])).T
    lift = predictor.from_user(lift)
    scale = np.sqrt(abs(matrix.diagonal())) + 1e-150
    if np.linalg.eigvalsh(matrix / scale / scale[:, None]).min(initial=0) < -1e-10:
        matrix += lift.T @ lift
    return Covariance(np.eye(len(matrix)), matrix), count


def _one_way(
    model: Model, estimate: Estimate, frame: ModelFrame, inverse: Covariance, names: tuple[Any, ...]
) -> tuple[Covariance, int]:
    parts = frame.source.parts(model.recipe.columns("fit"))
    buckets, factor = parts.buckets, inverse.factor

    def split(columns: Columns) -> Iterator[tuple[Array, Array, Any]]:
        """Each bucket's clusters, with their scores summed over the rows of this part."""
        rows = model.rows(columns, "fit", None)
        codes = combinations([columns.labels(name) for name in names], columns.size)[0]
        codes = rows.used(codes)
        if buckets is None:
            keys, bucket = (
                codes,
                codes // max(thresholds.CLUSTER_CELLS // len(estimate.predictor.design.rest), 64),
            )
        else:  # Codes differ between parts, so hashes of the labels stand for the clusters.
            keys = pd.util.hash_pandas_object(columns.frame[list(names)], index=False).to_numpy()
            keys = rows.used(keys)
            bucket = (keys % np.uint64(buckets)).astype(np.intp)
        count = buckets or int(bucket.max()) + 1
        order = np.argsort(bucket.astype(np.min_scalar_type(count)), kind="stable")
        for members in np.split(order, np.cumsum(np.bincount(bucket, minlength=count))[:-1]):
            groups, distinct = pd.factorize(keys[members])
            some = rows if len(members) == rows.size else rows.only(members)
            yield distinct, *_cluster_scores(estimate, some, groups, len(distinct), factor)

    def finish(_: int, pieces: list[tuple[Array, Array, Any]]) -> tuple[Any, ...]:
        groups, distinct = pd.factorize(np.concatenate([piece[0] for piece in pieces]))
        rows = np.arange(len(groups))
        merge = sparse.csr_array(
            (np.ones(len(groups)), (groups, rows)), (len(distinct), len(groups))
        )
        scores = merge @ np.vstack([piece[1] for piece in pieces])
        if inverse.local is None:
            return len(distinct), scores.T @ scores, None, []
        local = (merge @ sparse.vstack([piece[2] for piece in pieces])).T
        return len(distinct), scores.T @ scores, local @ scores, [local]

    count, inner, pulled, roots = parts.exchange(
        split, finish, lambda a, b: (*add(a[:3], b[:3]), a[3] + b[3])
    )
    if count < 2:
        raise GlmError(
            f"{shown(names[0])} makes one cluster, and errors need several. Use another."
        )
    root = sparse.csr_array(sparse.hstack(roots)) if roots else None
    return _sandwich(inverse, inner, pulled, root).scaled(count / (count - 1)), count


def _cluster_scores(
    estimate: Estimate, rows: Rows, groups: Array, count: int, factor: Array
) -> tuple[Array, Any]:
    """By cluster: the summed score times `factor`, and its sparse part in the large factor."""
    predictor, design = estimate.predictor, estimate.predictor.design
    labelled = rows.with_columns([groups])

    def sums(block: Block) -> tuple[Any, ...]:
        own, further = predictor.split(block.weighted(_score(estimate, block)[1]))
        cluster = block.rows.columns[-1]
        cutpoints = [np.bincount(cluster, score, count) for score in further]
        return [block.by_group(cluster, count, score) for score in own], cutpoints

    by_output, cutpoints = reduce(add, each_block(labelled, design, sums, predictor.width))
    scores: Any = sum(
        rest @ factor[k * design.size + design.rest] for k, (rest, _) in enumerate(by_output)
    )
    if cutpoints:
        scores += np.transpose(cutpoints) @ factor[design.size :]
    if not len(design.local):
        return scores, None
    entries = sparse.hstack([local for _, local in by_output], "coo")
    columns = predictor.local.T.ravel()[entries.col]
    local = sparse.csr_array((entries.data, (entries.row, columns)), (count, len(factor)))
    return scores + local @ factor, local
