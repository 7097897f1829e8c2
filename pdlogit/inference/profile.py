"""Profile-likelihood intervals, solved for, and the likelihood-ratio tests that go with them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy.linalg import null_space

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical, two_sided
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.optimize.newton import expansion
from pdlogit.optimize.path import Path
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.roots import rising_root
from pdlogit.optimize.separation import Separation
from pdlogit.results.result import Result


def profile(result: Result, conf_level: float) -> Table:
    """`statistic` is the signed root of the likelihood-ratio statistic."""
    estimate, uncertainty = result.estimate, result.uncertainty
    if result.model.options.cov != "model":
        raise GlmError(
            "Profile intervals rest on the likelihood, which robust errors do not trust. "
            "Use conf_method='wald', or fit with cov='model'."
        )
    if estimate.on_boundary:
        raise GlmError(
            "The maximum is on the boundary, where likelihood ratios are not chi-square. "
            "Use the family's default link."
        )
    problem = result.problem("A profile interval")
    objective, reach = (
        estimator_of(result.model.recipe).objective(result),
        critical(conf_level, uncertainty.df),
    )
    best, found = (
        expansion(objective, estimate.coef),
        np.full((3, len(estimate.reported)), np.nan),
    )

    def root(path: Path, value: float, others: Iterable[Array] = ()) -> tuple[float, float]:
        loss, slope = path.at(np.array([value]), others)
        size = np.sqrt(np.maximum(2 * (loss - best.loss), 0) / uncertainty.dispersion)
        return size, slope[0] / (size * uncertainty.dispersion)

    def bound(path: Path, side: float, start: float, stride: float, inner: float) -> float:
        def excess(distance: float) -> tuple[float, float]:
            size, slope = root(path, side * distance)
            return size - reach, side * slope

        return side * rising_root(excess, side * start, stride, 1e-4 * stride, inner)

    for j, form in enumerate(estimate.reported_as_combinations()):
        value, error = estimate.reported[j], result.std_errors[j]
        if np.isfinite(error) and error > 0:
            low, high, null = (
                Path(objective, form[None], estimate.coef, best.curvature) for _ in "123"
            )
            found[0, j] = bound(low, -1, value - reach * error, error, -value)
            found[1, j] = bound(high, 1, value + reach * error, error, value)
            found[2, j] = np.sign(value) * root(null, 0.0, _cold(problem, form))[0]
        elif np.isinf(value) and result.separation is not None:
            side, (free, stride) = np.sign(value), _apart_from(result.separation, form)
            start = float(form @ estimate.coef)
            path = Path(free, form[None], estimate.coef, expansion(free, estimate.coef).curvature)
            found[:2, j] = value
            found[int(side < 0), j] = bound(path, -side, start, stride, -np.inf)
            found[2, j] = side * root(path, 0.0, _cold(free, form))[0]
        elif np.isnan(value) and not estimate.aliased[j]:  # Every value does equally well.
            found[:, j] = -np.inf, np.inf, 0
    low, high, statistic = found
    return {
        "statistic": statistic,
        "p_value": two_sided(statistic, uncertainty.df),
        "conf_low": low,
        "conf_high": high,
    }


def _cold(problem: Problem, form: Array) -> Iterable[Array]:
    return (start for start in problem.cold_starts() if form @ start == 0)


def _apart_from(separation: Separation, form: Array) -> tuple[Problem, float]:
    """The limit along the directions that leave a diverging coefficient alone, and its scale."""
    problem, pure, span = separation.problem, separation.pure, separation.span
    if pure is not None:
        pure = pure & (problem.family.moves @ form[problem.predictor.local].T == 0)
    rest = Separation(problem, pure if pure is not None and pure.any() else None)
    if separation.cone is not None:
        moved = span @ form
        space = (
            null_space(moved[None]).T @ span if abs(moved).max() > 1e-12 * abs(span).max() else span
        )
        rest = rest.within(space, separation.cone.direction)
    return rest.limited, float(np.linalg.norm(form / problem.scale))
