"""The variances and the effects of the groups, as tables and as findings."""

from __future__ import annotations

import numpy as np

from pdlogit.arrays import Array, Table, stacked
from pdlogit.distributions import critical
from pdlogit.errors import AliasWarning, BoundaryWarning, InferenceWarning
from pdlogit.estimators.mixed.effects import Effects
from pdlogit.estimators.mixed.estimate import MixedEstimate, mixed_estimate
from pdlogit.estimators.mixed.structure import Structure
from pdlogit.families.mixable import Mixable
from pdlogit.matrix.block import Block
from pdlogit.messages import listed, shown
from pdlogit.results.result import Result

FEW_LEVELS = 5  # With fewer, a variance is barely determined, and its estimate is much too small.


def variance_components(result: Result, conf_level: float) -> Table:
    """The intervals are Wald's on the log scale. One at zero has no upper end of that kind."""
    effects = mixed_estimate(result).effects
    structure = effects.structure
    covariance = np.where(effects.is_arbitrary, np.nan, effects.covariance)
    variances = covariance.diagonal()
    spreads, slopes = np.sqrt(variances), effects.covariance_slopes.diagonal(0, 1, 2)
    first = [structure.groupings[column.place].start for column in structure.columns]
    with np.errstate(all="ignore"):
        log_errors = np.linalg.norm(slopes.T @ effects.entry_errors, axis=1) / (2 * variances)
        factor = np.exp(critical(conf_level, np.inf) * log_errors)
        correlations = covariance[first].diagonal() / (spreads * spreads[first])
    correlations = np.where(abs(correlations) > 1 - 1e-14, np.sign(correlations), correlations)
    correlations[first] = np.nan
    order = structure.in_formula_order
    return {
        "group": [structure.columns[column].group for column in order],
        "term": [structure.columns[column].term for column in order],
        "std_dev": spreads[order],
        "conf_low": np.where(spreads == 0, 0.0, spreads / factor)[order],
        "conf_high": (spreads * factor)[order],
        "correlation": correlations[order],
    }


def group_effects(effects: Effects) -> Table:
    """Term by term, in the formula's order."""
    structure, errors, tables = effects.structure, effects.std_errors(), []
    for position in structure.in_formula_order:
        column = structure.columns[position]
        span = slice(structure.starts[position], structure.starts[position + 1])
        levels = list(structure.model.variables[column.place].levels or ())
        tables.append(
            {
                "group": [column.group] * len(levels),
                "level": levels,
                "term": [column.term] * len(levels),
                "estimate": effects.values[span].copy(),
                "std_error": errors[span],
            }
        )
    return stacked(tables)


def intraclass_correlation(result: Result) -> float:
    """The effects' share of the variance on the link's scale. Slopes are averaged over the rows."""
    estimate = mixed_estimate(result)
    effects = estimate.effects

    def sums(block: Block) -> Array:
        variances = ((effects.root.T @ effects.structure.z(block.rows)) ** 2).sum(axis=0)
        return np.array([block.total(v) for v in (variances, block.y, np.ones(block.size))])

    between, outcomes, weight = result.problem("glance").total(sums)
    assert isinstance(result.family, Mixable)
    within = result.family.latent_variance(outcomes / weight)
    return float(between / (between + weight * within)) if effects.are_estimated else np.nan


def _levels(structure: Structure) -> dict[str, int]:
    columns = (structure.columns[column] for column in structure.in_formula_order)
    return {column.group: structure.levels(column.place) for column in columns}


def _method(estimate: MixedEstimate) -> str:
    if estimate.points == 1:
        return "Laplace's approximation"
    return f"adaptive quadrature with {estimate.points} points"


def notes(estimate: MixedEstimate) -> list[str]:
    groups = _levels(estimate.effects.structure)
    return [
        f"Groups: {', '.join(f'{group} ({levels:,})' for group, levels in groups.items())}.",
        f"The likelihood is by {_method(estimate)}.",
        *map(str, findings(estimate)),
    ]


def findings(estimate: MixedEstimate) -> list[Warning]:
    """The summary repeats them, for a reader who did not see the fit being made."""
    structure, found = estimate.effects.structure, list[Warning]()
    if not estimate.effects.are_estimated:  # Separation has been reported, and is all there is.
        return found
    found += [BoundaryWarning(text) for text in boundaries(estimate.effects)]
    groups = _levels(structure)
    found += [
        InferenceWarning(
            f"{shown(group)} has only {levels} levels, which say little of their variance. "
            "Consider making it a fixed term."
        )
        for group, levels in groups.items()
        if levels < FEW_LEVELS
    ]
    is_arbitrary = estimate.effects.is_arbitrary.any(axis=0)
    if estimate.is_settled and is_arbitrary.any():
        lost = {structure.columns[column].group for column in np.flatnonzero(is_arbitrary)}
        found.append(
            AliasWarning(
                f"Other variances for {listed([g for g in groups if g in lost])} fit the rows "
                "equally well, so they are NaN. That happens when two groupings split the rows "
                "alike, or a slope's variable is constant within groups. Remove a random term."
            )
        )
    if not estimate.is_settled:
        remedy = "leave quadrature out" if structure.is_one_intercept else "use fewer random terms"
        found.append(
            InferenceWarning(
                f"The effects of {listed(groups)} are so large that the outcome hardly varies "
                f"within a level. There {_method(estimate)} is not to be trusted, and a variance "
                "may be far off, or infinite. Fit one row for each level"
                + (f", or {remedy}." if estimate.points == 1 else ".")
            )
        )
    return found


def boundaries(effects: Effects) -> list[str]:
    """A sentence for each block of the covariance that is singular."""
    sentences = []
    for block in effects.structure.blocks:
        columns, rank = effects.structure.columns[block], effects.root[:, block].any(axis=0).sum()
        terms, group = listed([column.term for column in columns]), shown(columns[0].group)
        if not rank:
            sentences.append(
                f"The variance of {terms} between the levels of {group} is estimated at zero. "
                "The fit is that of the model without it."
            )
        elif rank < len(columns):
            how = "perfectly correlated" + (" in some combination" if rank > 1 else "")
            sentences.append(
                f"The effects of {terms} by {group} are estimated to be {how}. "
                "Consider fewer slopes, or || in place of |."
            )
    return sentences
