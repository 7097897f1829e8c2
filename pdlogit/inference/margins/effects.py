"""Marginal effects for each source column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Array, Table
from pdlogit.distributions import wald_columns
from pdlogit.errors import GlmError
from pdlogit.formula.expression import Name
from pdlogit.formula.terms import spelt
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.reading import days
from pdlogit.frame.tally import Tally
from pdlogit.inference.margins.averages import Average, Population
from pdlogit.matrix.rows import Rows
from pdlogit.messages import shown, suggestion
from pdlogit.results.estimate import UNSEEN
from pdlogit.results.result import Result
from pdlogit.runtime.parts import Whole
from pdlogit.validation import choice


class Sources:
    """The columns that the terms are made from, and what the fitted rows hold in them."""

    def __init__(self, result: Result, population: Population) -> None:
        self.variables, self.population = result.model.variables, population
        self.uses: dict[Any, list[int]] = {}
        for place, variable in enumerate(self.variables):
            for name in result.model.recipe.scope.columns(variable.expression):
                self.uses.setdefault(name, []).append(place)
        self.levels = cache(self._levels)

    def _levels(self, name: Any) -> tuple[Any, ...] | None:
        """A factor's levels, the reference first. None for a number."""
        for place in self.uses.get(name, ()):
            if self.variables[place].is_column_of_labels:
                return self.variables[place].levels
            if isinstance(self.variables[place].expression.tree, Name):
                return None
        if not self.population.parts.reduce(
            lambda part: isinstance(part[0][name], Factor) and part[1].size
        ):
            return None
        return tuple(self._tally(name).factors[0].used())

    def _tally(self, name: Any) -> Tally:
        def count(part: tuple[Columns, Rows]) -> Tally:
            factor, rows = part[0].labels(name), part[1]
            return Tally.of(
                [Factor(rows.used(factor.codes), factor.levels)], [rows.total_weight()], rows.size
            )

        return self.population.parts.reduce(count)

    def typical(self, name: Any) -> Any:
        """The weighted mean of a number, or the commonest level."""
        if self.levels(name) is not None:
            tally = self._tally(name)
            return tally.factors[0].levels[tally.factors[0].codes[tally.sums[0].argmax()]]

        def sums(part: tuple[Columns, Rows]) -> Array:
            x, weight = _numbers(part, name), part[1].total_weight()
            weight = ~np.isnan(x) * (1.0 if weight is None else weight)
            return np.array([np.nan_to_num(x) @ weight, weight.sum()])

        return float(np.divide(*self.population.parts.reduce(sums)))

    def scales(self, name: Any) -> tuple[float, float]:
        """The range of a number, and the size of its small values."""

        def extremes(part: tuple[Columns, Rows]) -> Array:
            x = _numbers(part, name)
            small = np.fmin.reduce(abs(x[x != 0]), initial=np.inf)
            return np.array(
                [np.fmin.reduce(x, initial=np.inf), np.fmin.reduce(-x, initial=np.inf), small]
            )

        low, high, small = self.population.parts.reduce(extremes, lambda a, b: np.minimum(a, b))
        scale = float(-high - low) / 10 or 1.0
        return scale, float(np.clip(small, 1e-5 * scale, scale))

    def checked(self, name: Any, value: Any, known: list[Any]) -> Any:
        if name not in known:
            raise GlmError(
                f"at names {shown(name)}, which the model does not use. {suggestion(name, known)}"
            )
        if (levels := self.levels(name)) is not None:
            if np.ndim(value) or value not in levels:
                raise GlmError(
                    f"{shown(name)} has no level {shown(value)}. {suggestion(value, levels)}"
                )
            return levels[levels.index(value)]
        if hasattr(value, "isoformat"):
            return float(
                days(pd.Series([pd.Timestamp(value) if hasattr(value, "year") else value]))[0]
            )
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise GlmError(f"at[{shown(name)}] must be one number, not {shown(value)}.")
        return float(value)


def _numbers(part: tuple[Columns, Rows], name: Any) -> Array:
    values = part[0][name]
    return np.empty(0) if isinstance(values, Factor) else part[1].used(values).astype(np.float64)


def _population(result: Result, sources: Sources, at: Any) -> Population:
    population, model = sources.population, result.model
    known = model.recipe.columns("predict")
    if isinstance(at, Mapping):
        return population.fixing({name: sources.checked(name, at[name], known) for name in at})
    choice("at", at, ("average", "mean"))
    if at == "average":
        return population
    values = {name: sources.typical(name) for name in known}
    one = Columns(pd.DataFrame({name: [value] for name, value in values.items()}, index=[0]))
    one = one.fixed(values)
    return replace(population, parts=Whole((one, model.rows(one, "predict", "refuse"))))


def _effects(
    result: Result, sources: Sources, population: Population, ratio: bool
) -> Iterator[tuple[Any, str, Array, Array]]:
    """Term, contrast, and by outcome the effect and its gradient. A ratio comes as its log."""
    model, estimate = result.model, result.estimate
    terms, size = result.labels.terms, len(estimate.coef)
    unit_slopes = cache(lambda: population.unit_slopes(_unit(result)))

    def against_first(term: Any, levels: Any, averages: Iterator[Average]) -> Any:
        first = next(averages)
        for level, other in zip(levels[1:], averages):
            value, gradient = other.value - first.value, other.gradient - first.gradient
            if ratio:
                value = np.log(other.value / first.value)
                gradient = (
                    other.gradient / other.value[:, None] - first.gradient / first.value[:, None]
                )
            if (abs(other.drift - first.drift) > UNSEEN).any():
                gradient = gradient * np.nan
            yield (
                term,
                f"{spelt(level)} {'/' if ratio else '-'} {spelt(levels[0])}",
                value,
                gradient,
            )

    stepped, offset_columns = (
        set(),
        {name for offset in model.recipe.offsets for name in offset.names},
    )
    for name, places in sources.uses.items():
        if (levels := sources.levels(name)) is not None:
            is_sole = len(places) == 1 and model.variables[places[0]].is_column_of_labels
            is_sole &= name not in offset_columns
            cases = (
                population.at_level(places[0], code)
                if is_sole
                else population.fixing({name: level})
                for code, level in enumerate(levels)
            )
            yield from against_first(name, levels, (case.prediction() for case in cases))
            continue
        smooth = [place for place in places if model.variables[place].levels is None]
        within = [t for t, term in enumerate(model.terms) if set(term.variables) & set(smooth)]
        chosen = np.flatnonzero(np.isin(terms, within))
        if smooth and not ratio:
            is_plain = [model.terms[t].variables for t in within] == [(places[0],)]
            is_plain &= isinstance(model.variables[smooth[0]].expression.tree, Name)
            if is_plain and name not in offset_columns:
                value, gradient = np.zeros(1), np.zeros(size)
                for j, slope in zip(chosen.tolist(), unit_slopes()):
                    value = value + estimate.reported[j] * slope.value
                    gradient = gradient + estimate.reported[j] * slope.gradient
                    gradient += np.outer(
                        slope.value, estimate.jacobian_of_reported(np.eye(1, len(terms), j))
                    )
            else:
                value, gradient, _ = population.slope(name, *sources.scales(name))
            unknown = estimate.reported[chosen][~estimate.aliased[chosen]]
            if not np.isfinite(unknown).all() or _is_aliased(result, gradient):
                value = value * np.nan
            yield name, "dY/dX", value, gradient
        for place in places:
            if (steps := model.variables[place].levels) is not None and place not in stepped:
                stepped.add(place)
                alone = len(places) == len(model.variables[place].expression.names) == 1
                averages = (
                    population.at_level(place, code).prediction() for code in range(len(steps))
                )
                yield from against_first(
                    name if alone else model.variables[place].name, steps, averages
                )


def _unit(result: Result) -> float:
    return 1.0 if result.family.link.limits else result.family.unit(result.problem("").moments) / 10


def _is_aliased(result: Result, gradient: Array) -> bool:
    """Whether a quantity changes along a direction that the data cannot see."""
    if (probe := result.estimate.alias_probe) is None:
        return False
    scale = abs(gradient) @ (
        1
        / result.estimate.predictor.per_coefficient(
            result.estimate.likelihood.basis.column_scale, 1.0
        )
    )
    return bool((abs(gradient @ probe) > 1e-5 * scale).any())


def marginal_effects(result: Result, at: Any, scale: str, conf_level: float) -> Table:
    sources = Sources(result, Population.of(result, "marginal_effects"))
    population = _population(result, sources, at)
    effects = list(_effects(result, sources, population, scale == "ratio"))
    if not effects:
        what = "factor, and scale='ratio' compares levels" if scale == "ratio" else "predictor"
        raise GlmError(f"The model has no {what}. Use tidy().")
    terms, contrasts, values, gradients = zip(*effects)
    value, gradient = (
        np.stack(values, 1),
        np.stack(gradients, 1).reshape(-1, len(result.estimate.coef)),
    )
    variances = result.uncertainty.covariance.mapped(lambda matrix: gradient @ matrix).variances()
    error = np.where(np.isfinite(value.ravel()), np.sqrt(variances), np.nan)
    error[(error == 0) & result.estimate.separated] = np.nan
    columns = wald_columns(value.ravel(), error, result.uncertainty.df, conf_level)
    if scale == "ratio":
        columns |= {name: np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high")}
        columns["std_error"] = columns["estimate"] * error
    table: Table = {"term": list(terms) * len(value), "contrast": list(contrasts) * len(value)}
    if result.model.response.kind == "outcomes":
        table = {
            "outcome": [label for label in result.model.response.labels for _ in terms]
        } | table
    return table | columns
