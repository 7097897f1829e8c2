"""Tests of goodness of fit. One that is not valid for the rows has no p-value, and says why."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from pdlogit.arrays import Array, Table
from pdlogit.distributions import chi_square_tail
from pdlogit.errors import GlmError, InferenceWarning
from pdlogit.estimators.choice import estimator_of
from pdlogit.evaluation.bins import binned
from pdlogit.evaluation.scores import Scoring
from pdlogit.families import Binomial
from pdlogit.families.family import TestOfFit
from pdlogit.families.residuals import pearson_sum
from pdlogit.inference.wald import MAX_JOINT, joint_statistic
from pdlogit.matrix.block import Block
from pdlogit.matrix.covariance import Covariance
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.messages import listed
from pdlogit.model.validity import is_fractional
from pdlogit.optimize.maximise import maximise
from pdlogit.optimize.problem import Likelihood, Problem
from pdlogit.results.result import Result

_PURPOSE = "goodness_of_fit"
_BINS = 10
_SPARSE = "the expected counts are too small or too skewed for the chi-square distribution"


class Verdict(NamedTuple):
    test: str
    statistic: float
    df: float
    fault: str = ""  # Why it has no p-value.


def goodness_of_fit(result: Result) -> list[Verdict]:
    family, options = result.family, result.model.options
    estimator = estimator_of(result.model.recipe)
    if not estimator.is_row_wise or estimator.lacks_inference:
        raise GlmError(
            f"{estimator.title} has no valid test of fit. Use calibration() or cross_validate()."
        )
    if options.weight_type == "sampling" or options.cluster or options.strata is not None:
        raise GlmError("These tests need independent rows of equal standing. Use calibration().")
    if not family.tests_of_fit:
        raise GlmError(
            f"No test of fit is valid for the {family.name} family with the {family.link.name} "
            "link. Use cross_check(), or look at the residuals."
        )
    return [verdict for test in family.tests_of_fit for verdict in _TESTS[test](result)]


def table(verdicts: list[Verdict]) -> Table:
    return {
        "test": [v.test for v in verdicts],
        "statistic": [v.statistic for v in verdicts],
        "df": [int(v.df) for v in verdicts],
        "p_value": [np.nan if v.fault else chi_square_tail(v.statistic, v.df) for v in verdicts],
    }


def notices(verdicts: list[Verdict]) -> list[Warning]:
    """One for each reason."""
    tests: dict[str, dict[str, None]] = {}
    for verdict in verdicts:
        tests.setdefault(verdict.fault, {})[verdict.test] = None
    return [
        InferenceWarning(f"No p-value for {listed(names, 3)}: {fault}. Use calibration() instead.")
        for fault, names in tests.items()
        if fault
    ]


def _fault(
    result: Result, excess: Callable[[Array, float], Array], cap: float, limit: float
) -> str:
    """Why a sum over the rows is not chi-square, if their `excess` adds up to over `limit`.

    From V'²/V and V'', `excess` gives a row's part at a weight of 1. No row counts for more than
    `cap`, as one alone cannot spoil a test.
    """
    family, estimate = result.exponential, result.estimate
    # These variances are quadratic.
    bend = family.variance(np.ones(())).derivative - family.variance(np.zeros(())).derivative

    def totals(block: Block) -> Array:
        rows = block.rows
        weight = 1.0 if rows.weight is None else rows.weight
        variance, slope = family.variance(family.mean(estimate.fitted_eta(block)))
        parts = np.minimum(excess(slope**2 / variance, bend) / weight, cap)
        total = parts.sum() if rows.count is None else parts @ rows.count
        return np.array([total, is_fractional(block.y * weight).sum()])

    total, fractional = result.problem(_PURPOSE).total(totals)
    if result.df_residual <= 0:
        return "the model leaves no degrees of freedom"
    if fractional:
        return "the response is not a count"
    return "" if total <= limit else _SPARSE


def _pearson(result: Result) -> list[Verdict]:
    """Each row adds its excess kurtosis, V'²/V + V'', to the statistic's variance of 2 df.

    Half as much again is allowed, at which a test at 5% rejects 9% of true models.
    """
    estimate, df = result.estimate, result.df_residual
    statistic = result.problem(_PURPOSE).total(
        lambda block: pearson_sum(estimate.family, block, estimate.fitted_eta(block))
    )
    fault = _fault(result, lambda skew, bend: skew + bend, np.sqrt(2 * max(df, 0)), df)
    return [Verdict("Pearson", statistic, df, fault)]


def _deviance(result: Result) -> list[Verdict]:
    """Each row adds Bartlett's term, (2 V'²/V - 3 V'') / 12, to the statistic's mean of df.

    Half a standard deviation is allowed, at which a test at 5% rejects 13% of true models. So the
    more rows there are, the larger their counts must be.
    """
    df = result.df_residual
    limit = np.sqrt(2 * max(df, 0)) / 2
    fault = _fault(result, lambda skew, bend: (2 * skew - 3 * bend) / 12, 1.0, limit)
    return [Verdict("deviance", result.estimate.deviance, df, fault)]


def _hosmer_lemeshow(result: Result) -> list[Verdict]:
    """Weights on a binary response are whole, and count as repeated rows."""
    scored = Scoring(result, None, "refuse", _PURPOSE).scored()
    parts = scored.parts.map(lambda scores: scores._replace(repeats=scores.w))
    total, events, expected, _ = binned(parts, _BINS, scored.slack)
    terms = (events - expected) ** 2 / (expected * (1 - expected / total))
    statistic, df, fault = float(terms[events != expected].sum()), max(len(total) - 2, 0), ""
    if not df or statistic < 1e-9:
        fault = "the predictions take too few values to test"
    elif min(events.sum(), (total - events).sum()) < len(total):
        fault = "the rarer outcome has fewer rows than there are bins"
    return [Verdict("Hosmer-Lemeshow", statistic, df, fault)]


def _brant(result: Result) -> list[Verdict]:
    """Whether separate logits, one at each cutpoint, share their slopes: all, then each term's."""
    model, cuts = result.model, result.categorical.outcomes - 1
    slopes = np.flatnonzero(~result.estimate.likelihood.basis.aliased)[1:]
    if not 0 < (df := (cuts - 1) * len(slopes)) <= MAX_JOINT:
        fault = "there are too many slopes" if df else "it needs three outcomes and a slope"
        return [Verdict("Brant", np.nan, df, fault)]
    owners = result.labels.terms[slopes - 1]
    tested = {"Brant": np.ones(len(slopes), bool)} | {
        f"equal slopes: {model.terms[place].name(model.variables)}": owners == place
        for place in np.unique(owners).tolist()
    }
    logits, verdicts = _separate_logits(result, slopes), []
    for test, is_chosen in tested.items():
        df = (cuts - 1) * int(np.count_nonzero(is_chosen))
        if logits is None:
            verdicts.append(Verdict(test, np.nan, df, "the logit at one cutpoint is separated"))
            continue
        chosen = np.flatnonzero(np.tile(is_chosen, cuts))
        steps = np.kron(np.diff(np.eye(cuts), axis=0), np.eye(len(chosen) // cuts))
        covariance = Covariance(steps, logits.covariance[np.ix_(chosen, chosen)])
        statistic = joint_statistic(steps @ logits.slopes[chosen], covariance)
        fault = "the slopes' covariance is singular" if np.isnan(statistic) else ""
        verdicts.append(Verdict(test, statistic, df, fault))
    return verdicts


class _Logits(NamedTuple):
    slopes: Array  # One cutpoint's after another's.
    covariance: Array


def _separate_logits(result: Result, slopes: Array) -> _Logits | None:
    """None if one is separated. Between cutpoints a < b, the covariance is Ha⁻¹ X'WX Hb⁻¹, where H
    is a logit's information and W = (1 - μa) μb (Brant, 1990).
    """
    basis, data = result.estimate.likelihood.basis, result.model_frame(_PURPOSE).data
    design, cuts = basis.design, result.categorical.outcomes - 1
    logit, runs = Likelihood(basis, Binomial(result.family.link)), []
    for cut in range(cuts):

        def above(rows: Rows, cut: int = cut) -> Rows:
            assert rows.y is not None
            return replace(rows, y=(rows.y > cut).view(np.int8), cache=None)

        found = maximise(Problem(logit, Data(data.parts.map(above), data.size)))
        if found.problem.likelihood is not logit:
            return None
        runs.append(found.run)
    picks = design.to_user(np.eye(design.size))[:, slopes]
    pulled = [run.curvature.solve(picks) for run in runs]
    blocks = [[picks.T @ pull] * cuts for pull in pulled]
    for low, high in combinations(range(cuts), 2):

        def shared(block: Block, a: Array = runs[low].coef, b: Array = runs[high].coef) -> Array:
            return block.weighted(
                special.expit(-logit.eta(block, a)) * special.expit(logit.eta(block, b))
            )

        blocks[low][high] = pulled[low].T @ data.gram(design, shared).matvec(pulled[high])
        blocks[high][low] = blocks[low][high].T
    return _Logits(np.concatenate([run.coef @ picks for run in runs]), np.block(blocks))


_TESTS: dict[TestOfFit, Callable[[Result], list[Verdict]]] = {
    "Pearson": _pearson,
    "deviance": _deviance,
    "Hosmer-Lemeshow": _hosmer_lemeshow,
    "Brant": _brant,
}
