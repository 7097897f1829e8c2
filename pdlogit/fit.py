"""A fit, as users hold it. Its methods only check options and delegate."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError, choice, fraction, listed, whole
from pdlogit.fitting.collection import Collection
from pdlogit.fitting.residuals import KINDS
from pdlogit.fitting.result import Result, Table
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.output import frame_of
from pdlogit.inference import contrasts, diagnostics, effects, forms, nested
from pdlogit.report import summary, text
from pdlogit.runtime.threads import numerical
from pdlogit.tables import classification, coefficients, cross_check, glance, predictions, scores

if TYPE_CHECKING:
    from pdlogit.report.plots import Plots


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model, or with `by=` one for each group. It never changes."""

    _results: Collection

    # Coefficients

    def _tidy(self, level: float, exponentiate: bool, method: str, baseline: Any) -> Table:
        fraction("conf_level", level)
        choice("conf_method", method, ("wald", "profile"))
        table = self._results.table(lambda r: coefficients.estimates(r, level, method, baseline))
        return coefficients.tidy(table, level, exponentiate)

    @numerical
    def tidy(
        self,
        *,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        conf_method: str = "wald",
        baseline: Any = None,
    ) -> pd.DataFrame:
        """A row for each coefficient."""
        return frame_of(self._tidy(conf_level, exponentiate, conf_method, baseline))

    @numerical
    def odds_ratios(self, *, conf_level: float = 0.95, conf_method: str = "wald") -> pd.DataFrame:
        """The coefficients of a logit as odds ratios."""
        if (link := self._results.first.family.link.name) != "logit":
            raise GlmError(
                f"Only a logit link gives odds ratios, and this fit's is {link}. "
                "Use tidy(exponentiate=True) or marginal_effects()."
            )
        return frame_of(coefficients.odds_ratios(self._tidy(conf_level, True, conf_method, None)))

    @property
    def coef(self) -> pd.Series:
        """The estimates, by term."""
        table = self._results.table(lambda r: r.labels | {"estimate": r.estimate.reported})
        return pd.Series(table.pop("estimate"), _index(table), name="estimate", copy=True)

    @property
    @numerical
    def vcov(self) -> pd.DataFrame:
        """The covariance of the estimates, of the kind that was chosen."""

        def matrix(result: Result) -> pd.DataFrame:
            names = _index(result.labels)
            return pd.DataFrame(coefficients.covariance_matrix(result), names, names, copy=False)

        frame: pd.DataFrame = self._results.indexed(self._results.each(matrix))
        return frame

    # The whole model

    @numerical
    def glance(self) -> pd.DataFrame:
        """One row about the model."""
        tables = self._results.each(glance.glance)
        if (groups := self._results.groups) is not None:
            first = next(iter(tables.values()))
            blank = {
                name: first[name] if name in ("family", "link") else [np.nan] for name in first
            }
            blank |= {"separated": [False], "boundary": [False]}
            tables = {
                group: tables.get(group, blank)
                | {"problem": [None if group in tables else outcome]}
                for group, outcome in enumerate(groups.outcomes)
            }
        return frame_of(self._results.keyed(tables))

    @property
    def history(self) -> pd.DataFrame:
        """The deviance after each Newton iteration, and the share of the step that was taken."""
        return frame_of(self._results.table(glance.history))

    @numerical
    def dropped(self) -> pd.DataFrame:
        """Which columns cost the fit its incomplete rows."""
        groups = self._results.groups
        return frame_of(
            glance.dropped(self._results.first)
            if groups is None
            else glance.dropped_by_group(groups)
        )

    @numerical
    def summary(self) -> str:
        """The printout that R users know."""
        return text.as_text(summary.sections(self._results))

    def __repr__(self) -> str:
        return str(self.summary())

    @numerical
    def _repr_html_(self) -> str:
        from pdlogit.report.html import as_html

        return as_html(summary.sections(self._results))

    # Rows

    def _by_row(self, function: Any, finish: Any, data: Any, unseen: str, purpose: str) -> Any:
        source, recipe = self._results.source(data, purpose), self._results.first.model.recipe
        choice("unseen", unseen, ("refuse", "missing"))
        names = recipe.columns("fit" if data is None else "predict")
        return self._results.by_row(
            function, finish, source, names, None if data is None else unseen
        )

    @numerical
    def predict(
        self,
        data: Any = None,
        *,
        type: str = "response",
        threshold: float = 0.5,
        unseen: str = "refuse",
    ) -> Any:
        """A prediction for each row."""
        choice("type", type, ("response", "link", "class"))
        fraction("threshold", threshold, ends=True)
        if type != "class" and threshold != 0.5:
            raise GlmError("threshold applies to type='class'. Add that, or leave threshold out.")
        function = partial(predictions.predict, kind=type, threshold=threshold)
        return self._by_row(function, _series_or_frame, data, unseen, "predict")

    @numerical
    def predict_interval(
        self, data: Any = None, *, conf_level: float = 0.95, unseen: str = "refuse"
    ) -> Any:
        """Each row's mean, with a confidence interval."""
        fraction("conf_level", conf_level)
        function = partial(predictions.interval, conf_level=conf_level)
        return self._by_row(function, _intervals, data, unseen, "predict_interval")

    @numerical
    def residuals(self, *, type: str = "deviance") -> Any:
        """A residual for each row of the fitted frame."""
        choice("type", type, KINDS)
        function = partial(predictions.residuals, kind=type)
        return self._by_row(function, _series_or_frame, None, "refuse", "residuals")

    @numerical
    def augment(self, data: Any = None, *, prefix: str = "", unseen: str = "refuse") -> Any:
        """The frame, with what the fit says of each row."""
        if not isinstance(prefix, str):
            raise GlmError("prefix must be text, such as 'model_'.")
        choice("unseen", unseen, ("refuse", "missing"))
        source, finish = self._results.source(data, "augment"), partial(_widened, prefix)
        recipe = self._results.first.model.recipe
        judged = [name for name in recipe.columns("judge") if name in source.names]
        check_names(source.names, [*recipe.columns("predict"), *recipe.options.by, *judged])
        return self._results.by_row(
            predictions.augment, finish, source, None, None if data is None else unseen
        )

    @numerical
    def simulate(self, n: int = 1, *, seed: Any = None) -> pd.DataFrame:
        """Responses drawn from the fitted model."""
        whole("n", n, 100_000)
        self._results.source(None, "simulate").parts(()).whole("simulate")
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise GlmError("seed must be a whole number of 0 or more, or a Generator.") from error
        function = partial(predictions.simulate, count=n, rng=rng)
        frame: pd.DataFrame = self._by_row(function, _frame, None, "refuse", "simulate")
        return frame

    # Predictions against observations

    def _scored(
        self, function: Any, data: Any, unseen: str, purpose: str, threshold: float = 0.5
    ) -> Any:
        fraction("threshold", threshold, ends=True)
        predictions.needs_labels(self._results.first, purpose, threshold)
        return self._results.judging(
            lambda result, given: function(scores.of_fit(result, given, unseen, purpose)),
            data,
            unseen,
        )

    @numerical
    def cross_check(self, *columns: Any, data: Any = None, unseen: str = "refuse") -> pd.DataFrame:
        """Observed beside fitted means, by level or by quantile bin."""
        check = partial(cross_check.cross_check, unseen=unseen, names=columns)
        return frame_of(self._results.keyed(self._results.judging(check, data, unseen)))

    @numerical
    def confusion(
        self,
        data: Any = None,
        *,
        threshold: float = 0.5,
        margins: bool = False,
        normalize: str | None = None,
        unseen: str = "refuse",
    ) -> pd.DataFrame:
        """Counts of predicted (down) against observed (across) labels."""
        table = partial(
            classification.confusion, threshold=threshold, margins=margins, normalize=normalize
        )
        frame: pd.DataFrame = self._results.indexed(
            self._scored(table, data, unseen, "confusion", threshold)
        )
        return frame

    @numerical
    def metrics(
        self, data: Any = None, *, threshold: float = 0.5, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """One row of scores."""
        table = partial(classification.metrics, threshold=threshold)
        return frame_of(
            self._results.keyed(self._scored(table, data, unseen, "metrics", threshold))
        )

    @numerical
    def roc(self, data: Any = None, *, unseen: str = "refuse") -> pd.DataFrame:
        """The ROC curve."""
        curve = self._results.keyed(self._scored(classification.roc, data, unseen, "roc"))
        return pd.DataFrame(curve, copy=False)

    @numerical
    def calibration(
        self, data: Any = None, *, bins: int = 10, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """Observed beside predicted shares, in quantile bins of the predictions."""
        whole("bins", bins, 10_000)
        result = self._results.first
        are_counts = (
            result.model.options.weight_type != "sampling" and result.family.is_discrete_choice
        )
        table = partial(classification.calibration, bins=bins, weights_are_counts=are_counts)
        return frame_of(self._results.keyed(self._scored(table, data, unseen, "calibration")))

    # Inference

    @numerical
    def wald(self, hypothesis: str | list[str]) -> pd.DataFrame:
        """A Wald test of linear constraints."""
        return frame_of(self._results.table(lambda result: forms.wald(result, hypothesis)))

    @numerical
    def anova(self) -> pd.DataFrame:
        """A test of each term as it is added."""
        return frame_of(self._results.table(nested.anova))

    @numerical
    def drop1(self) -> pd.DataFrame:
        """A test of each term, given all the others."""
        return frame_of(self._results.table(nested.drop1))

    @numerical
    def marginal_effects(
        self,
        *,
        at: str | Mapping[Any, Any] = "average",
        scale: str = "difference",
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """How the mean moves with each source column."""
        choice("scale", scale, ("difference", "ratio"))
        fraction("conf_level", conf_level)
        return frame_of(
            self._results.table(lambda r: effects.marginal_effects(r, at, scale, conf_level))
        )

    @numerical
    def contrasts(self, factor: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
        """Every pair of a factor's levels."""
        fraction("conf_level", conf_level)
        return frame_of(self._results.table(lambda r: contrasts.contrasts(r, factor, conf_level)))

    @numerical
    def goodness_of_fit(self) -> pd.DataFrame:
        """The tests of fit that are valid for the model."""
        return frame_of(self._results.table(diagnostics.goodness_of_fit))

    @numerical
    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors."""
        return frame_of(self._results.table(diagnostics.vif))

    # Elsewhere

    @property
    def plot(self) -> Plots:
        """Pictures of the fit."""
        from pdlogit.report.plots import Plots

        return Plots(self)

    @numerical
    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as JSON, with no rows and no code."""
        from pdlogit.storage.files import write

        write(self._results, path)


def _index(table: Table) -> pd.Index:
    if len(table) == 1:
        return pd.Index(table["term"], name="term")
    return pd.MultiIndex.from_arrays(list(table.values()), names=list(table))


def _frame(table: Table, columns: Columns) -> pd.DataFrame:
    return pd.DataFrame(table, columns.frame.index, copy=False)


def _intervals(table: Table, columns: Columns) -> pd.DataFrame:
    frame = _frame(table, columns)
    if frame.columns.nlevels > 1:
        frame.columns.names = [None, "outcome"]
    return frame


def _series_or_frame(table: Table, columns: Columns) -> Any:
    if len(table) > 1:
        return _frame(table, columns)
    ((name, values),) = table.items()
    return pd.Series(values, columns.frame.index, name=name, copy=False)


def _widened(prefix: str, table: Table, columns: Columns) -> pd.DataFrame:
    if taken := [prefix + name for name in table if prefix + name in columns.frame]:
        raise GlmError(
            f"The frame already has {listed(taken)}. Give a prefix, such as prefix='model_'."
        )
    return columns.frame.assign(**{prefix + name: values for name, values in table.items()})
