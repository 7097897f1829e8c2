"""Values for each row of a frame. Rows that cannot have one get NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pdlogit.design.block import Block
from pdlogit.design.data import each_block
from pdlogit.design.rows import Rows
from pdlogit.errors import GlmError
from pdlogit.families.family import Family
from pdlogit.fitting import residuals as kinds
from pdlogit.fitting.result import Result, Table
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Array, is_missing
from pdlogit.model.recipe import Purpose
from pdlogit.solver.estimate import UNSEEN, Estimate
from pdlogit.tables.distributions import critical

#: A fitted share of exactly a half must not fall below the threshold by rounding.
ROUNDING = 1e-12


def rows_of(result: Result, columns: Columns, purpose: Purpose, unseen: str | None) -> Rows:
    """`unseen` is None for the fitted frame, whose rows may be at hand."""
    sample = result.sample
    if unseen is None and sample is not None and sample.data.parts.in_memory:
        rows = sample.data.parts.whole("")
        if rows.size == columns.size and rows.index is None:
            return rows
    rows = result.model.rows(columns, purpose, unseen)
    if unseen is None and purpose == "judge" and result.model.options.cluster:
        lost = np.logical_or.reduce(
            [is_missing(columns.labels(c)) for c in result.model.options.cluster]
        )
        rows = rows.only(np.flatnonzero(~rows.used(lost)))
    return rows


def by_row(
    result: Result, rows: Rows, size: int | None, function: Callable[[Block], Any], width: int = 0
) -> Array:
    """The values of the rows in use, in their places among `size` rows if that is given."""
    predictor = result.estimate.predictor
    blocks = each_block(rows, predictor.design, function, (1 + width) * predictor.width)
    values = np.concatenate([np.asarray(part, np.float64) for part in blocks], axis=-1)
    if rows.index is None or size is None:
        return values
    placed = np.full((*values.shape[:-1], size), np.nan)
    placed[..., rows.index] = values
    return placed


def linear_predictor(estimate: Estimate, block: Block) -> Array:
    if estimate.predictor.width == 1 and estimate.family.name != "ordinal":
        return estimate.eta(block)
    predictor, limit = estimate.predictor, estimate.likelihood.limit
    eta = predictor.linear(block, estimate.coef)
    eta = eta if block.rows.offset is None else eta + block.rows.offset
    if limit is not None:
        eta = np.where(abs(predictor.linear(block, limit.probe)) > UNSEEN, np.nan, eta)
        eta = Family.limit(
            estimate.family, eta, predictor.linear(block, limit.direction), limit.tolerance
        )
    return np.where(np.isnan(estimate.eta(block)).any(axis=0), np.nan, eta)


def classes(mean: Array, threshold: float) -> Array:
    """The code of each row's predicted label: NaN where there is no prediction."""
    if mean.ndim == 1:
        return np.where(np.isnan(mean), np.nan, mean >= threshold - ROUNDING)
    likeliest = (mean >= mean.max(axis=0) - ROUNDING).argmax(axis=0)
    return np.where(np.isnan(mean[0]), np.nan, likeliest)


def as_labels(result: Result, codes: Array) -> Array:
    labels = pd.Index(list(result.model.response.labels), tupleize_cols=False).to_numpy()
    if not (gaps := np.isnan(codes)).any():
        return np.asarray(labels[codes.astype(np.intp)])
    padded: Array = np.append(labels if labels.dtype.kind == "f" else labels.astype(object), np.nan)
    return padded[np.where(gaps, -1, codes).astype(np.intp)]


def needs_labels(result: Result, purpose: str, threshold: float = 0.5) -> None:
    response = result.model.response
    if response.kind == "number":
        raise GlmError(
            f"{purpose} needs a binary response or several outcomes, and this {result.family.name} "
            f"fit takes {response.name!r} as a number. Use predict() or cross_check()."
        )
    if response.kind == "outcomes" and threshold != 0.5:
        raise GlmError("Among several outcomes the likeliest is predicted. Leave threshold out.")


def _named(result: Result, values: Array, name: str) -> Table:
    return {name: values} if values.ndim == 1 else dict(zip(result.model.response.labels, values))


def predict(
    result: Result, columns: Columns, unseen: str | None, kind: str, threshold: float
) -> Table:
    estimate, rows = result.estimate, rows_of(result, columns, "predict", unseen)
    if kind == "link":
        eta = by_row(result, rows, columns.size, lambda block: linear_predictor(estimate, block))
        return _named(result, eta, "linear_predictor")
    mean = by_row(
        result, rows, columns.size, lambda block: estimate.family.mean(estimate.eta(block))
    )
    if kind == "response":
        return _named(result, mean, "fitted")
    needs_labels(result, "type='class'", threshold)
    return {"predicted": as_labels(result, classes(mean, threshold))}


def of_all_outcomes(
    labels: tuple[Any, ...], result: Result, columns: Columns, unseen: str | None
) -> Table:
    """Probabilities for one of several groups: 0 for an outcome that only others have."""
    table = predict(result, columns, unseen, "response", 0.5)
    if result.model.response.kind != "outcomes":
        return table
    never = 0 * next(iter(table.values()))
    return {label: table.get(label, never) for label in labels}


def interval(result: Result, columns: Columns, unseen: str | None, conf_level: float) -> Table:
    """For several outcomes, each probability's interval is built on its log odds."""
    estimate, family, covariance = result.estimate, result.family, result.errors.covariance
    reach = critical(conf_level, result.errors.df)
    several = result.model.response.kind == "outcomes"

    def bounds(block: Block) -> Array:
        eta = estimate.eta(block)
        mean, slopes = family.mean(eta), family.mean_slopes(eta)
        spread = np.sqrt(
            np.maximum(
                covariance.of_rows(estimate.predictor, block, slopes if several else None), 0
            )
        )
        if several:
            error = np.where(
                np.isinf(eta).any(axis=0) & ((mean == 0) | (mean == 1)), np.nan, spread
            )
            centre, step = special.logit(mean), reach * error / (mean * (1 - mean))
            return np.stack(
                [mean, error, special.expit(centre - step), special.expit(centre + step)]
            )
        spread = np.where(np.isfinite(eta), spread, np.nan)
        low, high = family.eta_range
        ends = np.stack([eta - reach * spread, eta + reach * spread])
        if family.is_bounded:
            ends = np.where((low <= eta) & (eta <= high), np.clip(ends, low, high), ends)
        ends = family.mean(ends)
        return np.stack([mean, abs(slopes[0]) * spread, np.minimum(*ends), np.maximum(*ends)])

    rows = rows_of(result, columns, "predict", unseen)
    values = by_row(result, rows, columns.size, bounds, 2 * covariance.factor.shape[1])
    names = ("estimate", "std_error", "conf_low", "conf_high")
    if not several:
        return dict(zip(names, values))
    labels = result.model.response.labels
    return {
        (name, label): values[j, k]
        for j, name in enumerate(names)
        for k, label in enumerate(labels)
    }


def residuals(result: Result, columns: Columns, unseen: str | None, kind: str) -> Table:
    if kind == "working" and result.model.response.kind == "outcomes":
        raise GlmError("Working residuals need one linear predictor. Use type='response'.")
    estimate, rows = result.estimate, rows_of(result, columns, "judge", unseen)

    def compute(block: Block) -> Array:
        return kinds.residuals(estimate.family, block, estimate.eta(block), kind)

    return _named(result, by_row(result, rows, columns.size, compute), "residual")


def augment(result: Result, columns: Columns, unseen: str | None) -> Table:
    estimate, family = result.estimate, result.family
    mean, link = (predict(result, columns, unseen, kind, 0.5) for kind in ("response", "link"))
    table = mean | link
    if several := result.model.response.kind == "outcomes":
        table = {"fitted": as_labels(result, classes(np.array([*mean.values()]), 0.5))}
        table |= {f"fitted_{label}": values for label, values in mean.items()}
        table |= (
            link
            if family.name == "ordinal"
            else {f"linear_predictor_{k}": v for k, v in link.items()}
        )
    if not all(name in columns.frame for name in result.model.recipe.response_columns):
        return table | {"residual": np.full(columns.size, np.nan)}
    if several or unseen is not None:
        return table | residuals(result, columns, unseen and "missing", "deviance")
    inverse, dispersion = result.errors.inverse, result.errors.dispersion

    def influence(block: Block) -> Array:
        eta, weight = estimate.eta(block), 1.0 if block.rows.weight is None else block.rows.weight
        leverage = (
            weight * family.information(block.y, eta) * inverse.of_rows(estimate.predictor, block)
        )
        leverage = np.where(np.isinf(eta), np.nan, leverage)
        room = np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
        deviance, pearson = (
            kinds.residuals(family, block, eta, kind) for kind in ("deviance", "pearson")
        )
        cook = (pearson / room) ** 2 * leverage / (dispersion * estimate.rank)
        return np.stack([deviance, leverage, cook, deviance / np.sqrt(dispersion * room)])

    rows = rows_of(result, columns, "judge", None)
    values = by_row(result, rows, columns.size, influence, inverse.factor.shape[1])
    return table | dict(zip(("residual", "leverage", "cooks_distance", "std_residual"), values))


def simulate(
    result: Result, columns: Columns, unseen: None, count: int, rng: np.random.Generator
) -> Table:
    family, estimate, response = result.family, result.estimate, result.model.response
    if not family.has_likelihood:
        raise GlmError(
            f"The {family.name} family has no distribution to draw from. "
            "Fit the binomial, poisson or negative_binomial family."
        )
    rows = rows_of(result, columns, "judge", unseen)

    def spread(block: Block) -> Array:
        weight: Any = block.rows.weight if block.rows.trials is None else block.rows.trials
        is_real = weight is not None and (
            result.model.options.weight_type != "sampling" or response.kind == "shares"
        )
        weight = weight if is_real else np.ones(block.size)
        scale = result.model.weight_unit if is_real and block.rows.trials is None else 1
        return np.vstack([weight * scale, family.mean(estimate.eta(block))])

    weight, *means = by_row(result, rows, columns.size, spread)
    known = np.flatnonzero(~np.isnan(means[0]) & (weight > 0))
    mean = np.array(means)[:, known] if response.kind == "outcomes" else means[0][known]
    mean = np.clip(mean, *getattr(family, "mean_range", (0, 1)))
    scale = weight[known] if rows.trials is not None else 1  # Successes, as the response has them.
    table = {}
    for draw in range(count):
        values = family.draw(rng, mean, weight[known], result.errors.dispersion)
        values = values if rows.trials is None else np.rint(values * scale)
        if len(known) < columns.size:
            values, found = np.full(columns.size, np.nan), values
            values[known] = found
        has_labels = response.kind in ("binary", "outcomes") and family.is_discrete_choice
        table[f"sim_{draw + 1}"] = as_labels(result, values) if has_labels else values
    return table
