"""Design-based errors for a stratified sample of units, by Taylor linearisation (Binder, 1983).

With n units drawn from N in a stratum, and z the total score of a unit, the meat is the sum over
the strata of c (sum of z z' - T T' / n), where T is the sum of z and c = (1 - n / N) n / (n - 1).
A unit with no fitted row has z = 0 and still counts in n.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pdlogit.arrays import Array
from pdlogit.covariance import support
from pdlogit.covariance.kind import CovarianceKind
from pdlogit.covariance.sandwich import few_clusters, sandwich, unsupported
from pdlogit.covariance.scores import Scores
from pdlogit.covariance.units import Reweighting, Units, fitted_rows
from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns
from pdlogit.frame.factor import Factor
from pdlogit.frame.labels import check_spellings
from pdlogit.frame.tally import Tally
from pdlogit.matrix.data import Data
from pdlogit.messages import counted, listed, shown
from pdlogit.model.model import FITTED, Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.results.uncertainty import Uncertainty


class Survey(CovarianceKind):
    def uncertainty(
        self, model: Model, frame: ModelFrame, scores: Scores, plain: Uncertainty
    ) -> Uncertainty:
        options, strata = model.options, _strata(model, frame)
        sizes, names = strata.sizes, () if options.strata is None else (options.strata,)
        factors = np.where(sizes > 1, (1 - sizes / strata.populations) * sizes / (sizes - 1), 0)

        def by_stratum(values: Array) -> Reweighting:
            return partial(_by_stratum, options.strata, strata.labels, np.sqrt(values))

        if options.cluster:
            units = Units(model, frame, names + options.cluster)
            meat, marked = units.meat(scores, by_stratum(factors))[1], units.marked
        else:
            frames = frame.source.parts(model.recipe.columns("fit"))
            rows = frames.map(partial(fitted_rows, model, by_stratum(factors)))
            meat = scores.meat(Data(rows, frame.data.size), 0.0)
            marked = partial(support.marked_rows, frame.data)
        covariance = sandwich(scores.inverse, meat)
        if names:  # Otherwise T is the whole score, which is zero.
            between = Units(model, frame, names).meat(scores, by_stratum(factors / sizes))[1]
            covariance = covariance.plus(sandwich(scores.inverse, between).negated())
        count, used = int(sizes[strata.is_used].sum()), int(strata.is_used.sum())
        design = f"{counted(count, 'unit')} in {used:,} strat{'um' if used == 1 else 'a'}"
        if options.fpc is not None:
            design += ", with fpc"
        return replace(
            plain,
            covariance=covariance,
            df=count - used,
            clusters=count if options.cluster else None,
            description=f"survey design of {design}",
            doubts=few_clusters(min(count - used + 1, strata.fitted_units), "independent unit"),
            unsupported=unsupported(scores, meat, plain.dispersion, marked),
        )


class _Strata(NamedTuple):
    column: Hashable
    labels: tuple[Any, ...]
    sizes: Array  # Units in the sample, whether or not they have fitted rows.
    populations: Array
    is_used: Array  # Whether it has a fitted row. The others add nothing, not even df.
    fitted_units: int  # In all strata. A subset may lie in a few units of a large design.

    def refuse(self, bad: Array, cause: str, remedy: str) -> None:
        if not (bad := bad & self.is_used).any():
            return
        names = listed([self.labels[code] for code in np.flatnonzero(bad)])
        where = "The sample" if self.column is None else f"In {shown(self.column)}, stratum {names}"
        raise GlmError(f"{where} {cause}. {remedy}.")


def _stratum(name: Hashable, columns: Columns) -> Factor:
    return (
        Factor(np.zeros(columns.size, np.int8), ("all",)) if name is None else columns.labels(name)
    )


def _by_stratum(name: Hashable, labels: tuple[Any, ...], values: Array, columns: Columns) -> Array:
    return _stratum(name, columns).recoded(labels).lookup(values, 0.0)


def _census(model: Model, columns: Columns) -> tuple[Tally, Tally | None]:
    """Rows and fitted rows by stratum and cluster, and the populations that each stratum states."""
    options = model.options
    stratum, rows = _stratum(options.strata, columns), model.rows(columns, "fit", FITTED)
    fitted = np.zeros(columns.size)
    fitted[slice(None) if rows.index is None else rows.index] = 1
    units = Tally.of([stratum, *map(columns.labels, options.cluster)], [None, fitted], columns.size)
    if options.fpc is None:
        return units, None
    return units, Tally.of([stratum, columns.labels(options.fpc)], [None], columns.size)


def _strata(model: Model, frame: ModelFrame) -> _Strata:
    options = model.options
    units, stated = frame.source.parts(model.recipe.columns("fit")).reduce(partial(_census, model))
    for column, factor in zip((options.strata, *options.cluster), units.factors):
        check_spellings(column, factor.levels)
    stratum = units.factors[0].recoded(units.factors[0].used())
    rows, fitted = units.sums
    sizes = np.bincount(stratum.codes, None if options.cluster else rows).astype(float)
    strata = _Strata(
        options.strata,
        stratum.levels,
        sizes,
        populations=np.full(len(sizes), np.inf),
        is_used=np.bincount(stratum.codes, fitted) > 0,
        fitted_units=int((fitted > 0 if options.cluster else fitted).sum()),
    )
    if stated is not None:
        strata = strata._replace(populations=_populations(strata, stated, shown(options.fpc)))
    strata.refuse(
        (sizes == 1) & (strata.populations != 1),
        "has a single sampling unit, which shows no variance",
        "Merge it with a similar stratum, or give it an fpc of 1 if it was sure to be drawn",
    )
    return strata


def _populations(strata: _Strata, stated: Tally, name: str) -> Array:
    """Each stratum's one value of the fpc."""
    codes, fpc = stated.factors[0].recoded(strata.labels).codes, stated.factors[1]
    remedy = "Give each row the number of units in its stratum's population"
    if not all(isinstance(level, Real) for level in fpc.levels):
        raise GlmError(f"The fpc {name} is not a number. {remedy}.")
    codes, values = codes[codes >= 0], fpc.as_numbers()[codes >= 0]
    populations = strata.populations.copy()
    populations[codes] = values
    distinct = np.bincount(codes, minlength=len(populations))
    strata.refuse(distinct != 1, f"has not one value of {name}", remedy)
    strata.refuse(populations < strata.sizes, f"has more units than {name} says there are", remedy)
    return populations
