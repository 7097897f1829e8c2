"""Averages over a population as estimands, and the tables that are made of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.inference.estimand import Estimand
from pdlogit.inference.margins.population import Population
from pdlogit.inference.margins.sums import Summation
from pdlogit.messages import shown
from pdlogit.results.averaging import Averaging, averaging_of
from pdlogit.results.result import Result

MAX_CELLS = 50_000_000  # Of a Jacobian, which then takes 400 MB.
MAX_ROWS = 1_000_000  # Of a table.


def averaging_for(result: Result, purpose: str) -> Averaging:
    averaging, estimator = averaging_of(result.estimate), estimator_of(result.model.recipe)
    if not (estimator.is_row_wise or averaging.random or averaging.absorbed):
        raise GlmError(
            f"{estimator.title} gives no row a mean of its own, so {purpose} has nothing to "
            "average. Use contrasts() or tidy()."
        )
    return averaging


def check_size(rows: int, parameters: int) -> None:
    if rows > MAX_ROWS or rows * parameters > MAX_CELLS:
        limit = min(MAX_ROWS, MAX_CELLS // parameters)
        raise GlmError(
            f"This needs {rows:,} averages, and with {parameters:,} parameters the limit is "
            f"{limit:,}. Name fewer variables, or give fewer values in at= or by=."
        )


@dataclass(frozen=True, eq=False)
class Averages:
    """Turns means of `Summation`'s entries into estimates with errors."""

    result: Result
    summation: Summation

    @classmethod
    def of(cls, averaging: Averaging, population: Population) -> Averages:
        inputs = population.inputs
        return cls(inputs.result, Summation(inputs.model, averaging, len(population.weights)))

    def check_size(self, quantities: int) -> None:
        summation = self.summation
        check_size(quantities * summation.outcomes * summation.groups, summation.parameters)

    def estimand(self, means: Array) -> Estimand:
        """Outcomes vary slowest, then groups, then the quantities."""
        means = self._in_order(means[:, : self.summation.outcomes])
        return Estimand(means[:, 0], means[:, self.summation.jacobian])

    def linear(self, means: Array) -> Array:
        """For each entry of the estimand, the Jacobian of the same in eta."""
        mix = np.repeat(means[:, -1:], self.summation.outcomes, axis=1)
        return self._in_order(mix)[:, self.summation.jacobian]

    def _in_order(self, means: Array) -> Array:
        return means.transpose(1, 2, 0, 3).reshape(-1, means.shape[-1])

    def std_errors(self, estimand: Estimand) -> Array:
        result, is_finite = self.result, np.isfinite(estimand.value)
        jacobian = np.where(is_finite[:, None], estimand.jacobian, 0)
        errors = result.uncertainty.std_errors(
            partial(self.summation.averaging.variances, result, jacobian)
        )
        # Rows at their limits have no gradient, which is not the same as being known exactly.
        is_at_limit = ~jacobian.any(axis=1)
        return np.where(is_finite & ~is_at_limit, errors, np.nan)

    def outcome_keys(self) -> Table:
        response = self.result.model.response
        return {"outcome": response.labels} if response.kind == "outcomes" else {}


def keyed(keys: Sequence[Table], values: Table) -> Table:
    """A row for each combination of the rows of the `keys`, of which the last varies fastest."""
    keys = [key for key in keys if key]
    sizes = [len(next(iter(key.values()))) for key in keys]
    table: Table = {}
    for position, key in enumerate(keys):
        before, after = prod(sizes[:position]), prod(sizes[position + 1 :])
        for name, column in key.items():
            if name in table or name in values:
                raise GlmError(
                    f"The table would have two columns named {shown(name)}. Use it once among the "
                    "variables, by= and at=, or rename it."
                )
            table[name] = [label for label in column for _ in range(after)] * before
    return table | values
