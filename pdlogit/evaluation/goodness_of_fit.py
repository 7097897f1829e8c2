"""Tests of goodness of fit."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table
from pdlogit.distributions import chi_square_tail
from pdlogit.errors import GlmError
from pdlogit.evaluation import scores
from pdlogit.evaluation.classification import binned
from pdlogit.families import Binomial
from pdlogit.families.residuals import pearson_sum
from pdlogit.inference.wald import MAX_JOINT, joint_statistic
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.optimize.maximise import maximise
from pdlogit.optimize.problem import Likelihood, Problem
from pdlogit.results.result import Result


def goodness_of_fit(result: Result) -> Table:
    family, estimate, options = result.family, result.estimate, result.model.options
    tests: dict[str, tuple[float, float]] = {}
    if options.weight_type == "sampling" or options.cov == "cluster":
        raise GlmError("These tests need independent rows of equal standing. Use calibration().")
    if family.name in ("poisson", "negative_binomial") or (
        family.name == "binomial" and family.proportions
    ):
        problem = result.problem("goodness_of_fit")
        pearson = problem.total(
            lambda block: pearson_sum(estimate.family, block, estimate.fitted_eta(block))
        )
        tests = {
            "Pearson": (pearson, result.df_residual),
            "deviance": (estimate.deviance, result.df_residual),
        }
    elif family.name == "binomial":
        tests = {"Hosmer-Lemeshow": _hosmer_lemeshow(result)}
    elif (family.name, family.link.name) == ("ordinal", "logit"):
        tests = {"Brant": _brant(result)}
    if not tests:
        raise GlmError(
            f"No test of fit is valid for the {family.name} family with the {family.link.name} "
            "link. Use cross_check(), or look at the residuals."
        )
    return {
        "test": list(tests),
        "statistic": [statistic for statistic, _ in tests.values()],
        "df": [int(df) for _, df in tests.values()],
        "p_value": [chi_square_tail(*test) for test in tests.values()],
    }


def _hosmer_lemeshow(result: Result) -> tuple[float, float]:
    scored = scores.of_fit(result, None, "refuse", "goodness_of_fit")
    total, events, expected, _ = binned(scored.parts, 10, scored.slack)
    terms = (events - expected) ** 2 / (expected * (1 - expected / total))
    return float(terms[events != expected].sum()), max(len(total) - 2, 0)


def _brant(result: Result) -> tuple[float, float]:
    """Whether separate logits, one at each cutpoint, share their slopes."""
    basis, data = result.estimate.likelihood.basis, result.model_frame("goodness_of_fit").data
    design, cuts = basis.design, result.family.outcomes - 1
    slopes = np.flatnonzero(~basis.aliased)[1:]
    if not 0 < (df := (cuts - 1) * len(slopes)) <= MAX_JOINT:
        return np.nan, df
    logit, runs = Likelihood(basis, Binomial(result.family.link)), []
    for cut in range(cuts):

        def above(rows: Rows, cut: int = cut) -> Rows:
            return replace(rows, y=np.greater(rows.y, cut).view(np.int8), cache=None)  # type: ignore[arg-type]

        found = maximise(Problem(logit, Data(data.parts.map(above), data.size)))
        if found.problem.likelihood is not logit:  # Separated.
            return np.nan, df
        runs.append(found.run)
    picks = design.to_user(np.eye(design.size))[:, slopes]
    pulled = [run.curvature.solve(picks) for run in runs]
    blocks: list[list[Any]] = [[picks.T @ pull] * cuts for pull in pulled]
    for low, high in combinations(range(cuts), 2):

        def shared(block: Block, a: Array = runs[low].coef, b: Array = runs[high].coef) -> Array:
            return block.weighted(
                special.expit(-logit.eta(block, a)) * special.expit(logit.eta(block, b))
            )

        blocks[low][high] = pulled[low].T @ data.gram(design, shared).matvec(pulled[high])
        blocks[high][low] = blocks[low][high].T
    steps = np.kron(np.diff(np.eye(cuts), axis=0), np.eye(len(slopes)))
    values = steps @ np.concatenate([run.coef @ picks for run in runs])
    return joint_statistic(values, Covariance(steps, np.block(blocks))), df
