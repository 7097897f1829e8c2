"""Profile-likelihood intervals, solved for, and the likelihood-ratio tests that go with them."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy.linalg import null_space

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical, two_sided
from pdlogit.errors import ConvergenceError, GlmError
from pdlogit.estimators.firth import FirthObjective
from pdlogit.optimize.constrained import Constrained, Plane
from pdlogit.optimize.newton import Objective, Want, newton
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.roots import rising_root
from pdlogit.optimize.separation import Separation
from pdlogit.results.result import Result

MAX_PROFILED = 2_000


class Path:
    """The best fits as some linear forms move away from their estimates."""

    def __init__(self, objective: Objective, forms: Array, coef: Array, curvature: Any) -> None:
        self.objective, self.coef = Constrained(objective, forms), coef
        self.plane = Plane(curvature, forms)

    def at(self, values: Any, others: Iterable[Array] = (), depth: int = 0) -> tuple[float, Array]:
        """The least loss, and its slope in each form. A long way is taken in halves."""
        start = self.plane.moved(self.coef, values)
        try:
            run = newton(
                self.objective,
                chain([start], others),
                self.plane,
                tolerance=1e-6,
                final=Want.LOSS,
            )
        except ConvergenceError:
            run = None
        if run is not None and run.converged and run.curvature.curvature.is_full_rank:
            self.coef, self.plane = run.coef, run.curvature
            return run.loss - run.gradient @ run.step / 2, -run.gradient @ self.plane.slides
        if depth < 5 and np.isfinite(
            self.at((values + self.plane.forms @ self.coef) / 2, (), depth + 1)[0]
        ):
            return self.at(values, (), depth + 1)
        return np.nan, np.full(len(self.plane.forms), np.nan)


def objective_of(result: Result, problem: Problem) -> Objective:
    return FirthObjective(problem) if result.model.options.method == "firth" else problem


def forms_of(result: Result) -> Array:
    """Each reported coefficient as a form in the solver's."""
    size = len(result.estimate.coef)
    if size > MAX_PROFILED:
        raise GlmError(
            f"This refits the model for each of {size:,} coefficients, and the limit is "
            f"{MAX_PROFILED:,}. Use Wald tests and intervals."
        )
    return result.estimate.predictor.to_user(np.eye(size)).T


def firth_test(result: Result, chosen: Array) -> float:
    """For a Firth fit, the rise in penalised deviance when some coefficients are held at zero."""
    objective, coef = objective_of(result, result.problem("This test")), result.estimate.coef
    best, forms = (
        objective(coef, Want.CURVATURE),
        forms_of(result)[chosen & ~result.estimate.aliased],
    )
    return 2 * float(
        Path(objective, forms, coef, best.curvature).at(np.zeros(len(forms)))[0] - best.loss
    )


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
    objective, reach = objective_of(result, problem), critical(conf_level, uncertainty.df)
    best, found = (
        objective(estimate.coef, Want.CURVATURE),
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

    for j, form in enumerate(forms_of(result)):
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
            path = Path(
                free, form[None], estimate.coef, free(estimate.coef, Want.CURVATURE).curvature
            )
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
