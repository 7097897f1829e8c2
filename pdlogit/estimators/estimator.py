"""What the rest of the package may ask of a way of estimating."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pdlogit.arrays import Array, Table
from pdlogit.errors import GlmError, InferenceWarning
from pdlogit.estimators.findings import findings
from pdlogit.families.family import Family
from pdlogit.formula.terms import Term
from pdlogit.matrix.arrow import Cholesky
from pdlogit.matrix.block import Block
from pdlogit.matrix.data import Data
from pdlogit.matrix.rows import Rows
from pdlogit.model.model import Model
from pdlogit.model.prepare import ModelFrame
from pdlogit.model.recipe import Recipe
from pdlogit.optimize.newton import Objective
from pdlogit.results.likelihood import log_likelihood
from pdlogit.results.result import Result

#: What `prepare` and `by=` do for every estimator.
ALWAYS = frozenset({"by", "missing"})
WEIGHTS = frozenset({"weights", "weight_type"})
OFFSETS = frozenset({"offset", "exposure"})
COVARIANCE = frozenset({"cov", "cluster", "strata", "fpc", "subset"})
#: Options that only tune an estimator, and what chooses that one.
_NEEDS = {
    **dict.fromkeys(("l1_ratio=", "strength=", "folds=", "unpenalized="), "penalty="),
    "quadrature=": "a random effect, as in (1 | g)",
}


class Restricted(NamedTuple):
    """A fit with only some of the terms, on the same rows."""

    deviance: float
    rank: int
    #: Twice the loss, up to a constant. Its differences are the likelihood-ratio statistics.
    criterion: float


class Estimator(ABC):
    """Turns a model and its rows into a result. Whatever it does not declare is refused."""

    title: ClassVar[str]  # In refusals, as in "Firth's method does not take ...".
    #: The options that it honours, besides ALWAYS and the family's own.
    options: ClassVar[frozenset[str]] = frozenset()
    takes_absorbed: ClassVar[bool] = False
    takes_random: ClassVar[bool] = False
    takes_partitions: ClassVar[bool] = False  # Of a Dask frame.
    takes_batches: ClassVar[bool] = False  # Whether `batched` gives the same estimates.
    #: Whether identical rows may be merged. If not, rows line up with those of the frame.
    collapses_rows: ClassVar[bool] = False
    #: Whether each row's mean follows from that row's own linear predictors, and its
    #: log-likelihood from that mean. Leverages and tests of fit need it.
    is_row_wise: ClassVar[bool] = False
    #: Whether two of its fits maximise one criterion, so that its change is a test statistic.
    fits_compare: ClassVar[bool] = True
    #: Why it has no standard errors and no tests, and what to do. Empty if it has them.
    lacks_inference: ClassVar[str] = ""
    #: Whether a factor's first level, and one outcome, go without a coefficient.
    has_references: ClassVar[bool] = True
    #: What to do about terms that leave rows without a prediction.
    remedy_for_undetermined: ClassVar[str] = "Remove such terms"

    def check(self, recipe: Recipe) -> None:
        """Refuse what it cannot honour, before any row is read."""
        options, formula = recipe.options, recipe.formula
        known = ALWAYS | self.options | set(options.kind.options)
        strays = [f"{name}=" for name in options.given if name not in known]
        if options.cluster and "cov=" in strays:  # `cluster` has set it.
            strays.remove("cov=")
        if formula.absorbed and not self.takes_absorbed:
            strays.append("absorbed effects")
        if formula.random and not self.takes_random:
            strays.append("random effects")
        if strays:
            needs = [_NEEDS[stray] for stray in strays if stray in _NEEDS]
            remedy = f"Leave that out, or fit with {needs[0]}" if needs else "Leave that out"
            raise GlmError(f"{self.title} does not take {' or '.join(strays)}. {remedy}.")

    @abstractmethod
    def fit(self, model: Model, frame: ModelFrame, family: Family) -> Result:
        """The result may hold the model with its terms coded in another way."""

    def findings(self, result: Result) -> list[Warning]:
        """What the user must be told."""
        return [*findings(result), *map(InferenceWarning, result.cautions)]

    # Comparing models

    def refit(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Result:
        """The same rows, coding and options, with some of the terms."""
        model = replace(result.model, terms=terms)
        return self.fit(model, result.model_frame(purpose), result.family)

    def restricted(self, result: Result, terms: tuple[Term, ...], purpose: str) -> Restricted:
        """What a test needs of `refit`, which may be quicker to find."""
        smaller = self.refit(result, terms, purpose)
        return Restricted(smaller.estimate.deviance, smaller.estimate.rank, self.criterion(smaller))

    def null(self, result: Result) -> Restricted:
        """The model without its slopes."""
        constant = tuple(term for term in result.model.terms if not term.variables)
        return self.restricted(result, constant, "The null deviance")

    def criterion(self, result: Result) -> float:
        """As in `Restricted`. Deviances compare only while the family's parameters are fixed."""
        if result.family.parameters and result.model.options.weight_type != "sampling":
            return -2 * self.log_likelihood(result)
        return result.estimate.deviance

    def likelihood_ratio(self, result: Result, chosen: Array, smaller: Restricted) -> float:
        """The statistic for the `chosen` coefficients, which the `smaller` model lacks."""
        return smaller.criterion - self.criterion(result)

    def log_likelihood(self, result: Result) -> float:
        return log_likelihood(result)

    def further_parameters(self, result: Result) -> int:
        """Besides the rank, for AIC and for the degrees of freedom of `lr_test`."""
        return result.family.further_parameters

    def boundary_parameters(self, result: Result) -> int:
        """How many of those a smaller model would put on the edge of their range, as variances."""
        return int(result.family.estimates_theta)

    def objective(self, result: Result) -> Objective:
        """The loss in the coefficients, for profile intervals."""
        remedy = self.lacks_inference or "Use conf_method='wald'."
        raise GlmError(f"{self.title} has no profile intervals. {remedy}")

    def explicit(self, result: Result, purpose: str) -> Result:
        """The same fit, with all that its means depend on among its coefficients."""
        return result

    def leverage(self, result: Result) -> Callable[[Block, Array], Array]:
        """From a block of fitted rows and their eta to their leverages: NaN if it has none."""
        if not self.is_row_wise:
            return lambda block, eta: np.full(block.size, np.nan)
        return partial(result.estimate.leverage, inverse=result.uncertainty.inverse)

    def spans(self, result: Result, rows: Rows, target: Array) -> bool:
        """Whether some coefficients would give its fitted `rows` these linear predictors."""
        # By least squares: the target is spanned if its regression on X leaves only rounding.
        data, basis = Data.of(rows.with_columns([target])), result.estimate.likelihood.basis
        design = basis.design
        gram, crossed = data.total(
            design, lambda b: (b.gram(None), b.transpose_matvec(b.rows.columns[-1]))
        )
        coef = Cholesky(design.assemble(gram), basis.pinned).solve(crossed)
        left = data.total(design, lambda b: ((b.rows.columns[-1] - b.matvec(coef)) ** 2).sum())
        return bool(left <= 1e-12 * (target @ target))

    def comparable(self, small: Result, large: Result) -> Result:
        """The smaller fit, with its likelihood found in the way that the larger one's was."""
        return small

    # Describing and saving a result

    def figures(self, result: Result) -> dict[str, Any]:
        """Columns of `glance` that it adds, or gives another value."""
        return {}

    def notes(self, result: Result) -> list[str]:
        """Lines of the summary. They must not need the rows, which a loaded fit lacks."""
        return []

    def tables(self, result: Result) -> dict[str, Table]:
        """Tables of its own for the summary, by title. They too must not need the rows."""
        return {}

    def group_effects(self, result: Result) -> Table:
        raise GlmError(
            "The fit has no absorbed or random effects. Use tidy(), or write them in the formula, "
            "as in 'y ~ x | g' or 'y ~ x + (1 | g)'."
        )

    def record(self, result: Result) -> dict[str, Any]:
        """What to save besides the fields of `Estimate`: values and arrays, by fixed names."""
        return {}

    def restored(self, result: Result, record: dict[str, Any]) -> Result:
        """A loaded result, with what `record` saved put back."""
        return result
