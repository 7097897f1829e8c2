"""Profile-likelihood intervals, solved for, and the likelihood-ratio tests that go with them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.distributions import critical, two_sided
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.matrix.design import dense
from pdlogit.optimize.newton import Want, expansion
from pdlogit.optimize.path import Path, where_it_reaches
from pdlogit.optimize.problem import Problem
from pdlogit.optimize.roots import rising_root
from pdlogit.optimize.separation import Separation
from pdlogit.results.result import Result

_CLOSE = 1e-4  # Of a standard error. The last step of the search is taken too, which squares it.
_NO_RISE = 1e-10  # Of the rise at a bound. It makes a statistic of about 1e-5.
_UNMOVED = 1e-12  # Of a direction's largest entry. A smaller move of a coefficient is rounding.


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
    profiler = _Profiler(result, critical(conf_level, uncertainty.df))
    rows = [profiler.row(j, form) for j, form in enumerate(estimate.reported_as_combinations())]
    low, high, statistic = np.array(rows, np.float64).reshape(-1, 3).T
    return {
        "statistic": statistic,
        "p_value": two_sided(statistic, uncertainty.df),
        "conf_low": low,
        "conf_high": high,
    }


class _Row(NamedTuple):
    low: float
    high: float
    statistic: float


class _Profiler:
    """Solves sqrt(2 (least loss at a value - least of all) / dispersion) = `critical`."""

    def __init__(self, result: Result, critical: float) -> None:
        self.result = result
        self.critical = critical
        self.problem = result.problem("A profile interval")
        self.coef, self.dispersion = result.estimate.coef, result.uncertainty.dispersion
        self.objective = estimator_of(result.model.recipe).objective(result)
        self.best = expansion(self.objective, self.coef)

    def row(self, j: int, form: Array) -> _Row:
        """For the reported coefficient j, which is this form in the solver's."""
        result = self.result
        value, error = result.estimate.reported[j], result.std_errors[j]
        if np.isfinite(error) and error > 0:
            return self._finite(form, value, error)
        if np.isinf(value) and result.separation is not None:
            return self._infinite(form, np.sign(value), result.separation)
        if np.isnan(value) and not result.estimate.aliased[j]:  # Every value does equally well.
            return _Row(-np.inf, np.inf, 0)
        return _Row(np.nan, np.nan, np.nan)

    def _finite(self, form: Array, value: float, error: float) -> _Row:
        path = partial(Path, self.objective, form[None], self.coef, self.best, self.dispersion)
        return _Row(
            self._bound(path(), -1, value - self.critical * error, error, inner=-value),
            self._bound(path(), 1, value + self.critical * error, error, inner=value),
            np.sign(value) * self._root(path(), 0.0, _cold(self.problem, form))[0],
        )

    def _infinite(self, form: Array, side: float, separation: Separation) -> _Row:
        """Come back from infinity to where the separated rows begin to count, and go on."""
        problem, limit = _apart_from(separation, form), separation.limited.likelihood.limit
        assert limit is not None
        stride = float(np.linalg.norm(form / problem.scale))
        inwards = -side * limit.direction / (form @ limit.direction)

        def rise(distance: float) -> float:
            loss = problem(self.coef + distance * inwards, Want.LOSS).loss
            return np.inf if loss is None else loss - self.best.loss

        height = self.dispersion * self.critical**2 / 2
        coef = self.coef + where_it_reaches(rise, height, 0.0, stride) * inwards
        bound = statistic = np.nan
        if np.isfinite(coef).all():
            path = Path(problem, form[None], coef, expansion(problem, coef), self.dispersion)
            bound = self._bound(path, -side, form @ coef, stride, inner=-np.inf)
            # So far out, zero may fit as well as infinity does, and leave no curvature to go by.
            is_as_good = rise(side * (form @ self.coef)) < _NO_RISE * height
            statistic = 0 if is_as_good else side * self._root(path, 0.0, _cold(problem, form))[0]
        return _Row(bound, np.inf, statistic) if side > 0 else _Row(-np.inf, bound, statistic)

    def _root(self, path: Path, value: float, others: Iterable[Array] = ()) -> tuple[float, float]:
        """The root of the likelihood-ratio statistic, and its slope in the value."""
        loss, slopes = path.at(np.array([value]), others)
        size = np.sqrt(np.maximum(2 * (loss - self.best.loss), 0) / self.dispersion)
        return size, slopes[0] / (size * self.dispersion)

    def _bound(self, path: Path, side: float, start: float, stride: float, inner: float) -> float:
        def excess(distance: float) -> tuple[float, float]:
            size, slope = self._root(path, side * distance)
            return size - self.critical, side * slope

        return side * rising_root(excess, side * start, stride, _CLOSE * stride, inner)


def _cold(problem: Problem, form: Array) -> Iterable[Array]:
    return (start for start in problem.cold_starts() if form @ start == 0)


def _apart_from(separation: Separation, form: Array) -> Problem:
    """The limit along the directions that leave a diverging coefficient alone."""
    problem, pure, span = separation.problem, separation.pure, dense(separation.span)
    if pure is not None:
        pure = pure & (problem.family.moves @ form[problem.predictor.levels].T == 0)
    rest = Separation(problem, pure if pure is not None and pure.any() else None)
    if separation.cone is not None:
        moved = span @ form
        if abs(moved[most := abs(moved).argmax()]) > _UNMOVED * abs(span).max():
            span = np.delete(span - np.outer(moved / moved[most], span[most]), most, axis=0)
        rest = rest.within(span, separation.cone.direction)
    return rest.limited
