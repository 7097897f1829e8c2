"""A fit, as users hold it. Its methods only check options and delegate."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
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
    """A fitted model, or with `by=` one for each group. It never changes.

    Print it for a summary. `tidy` has the coefficients, `glance` the whole model, and `augment` the
    rows. A method that takes `data` uses the fitted rows without it. It refuses a level that the
    fit never saw, unless `unseen="missing"` says to treat that row as incomplete.
    """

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
        """A row for each coefficient, with its standard error, test and confidence interval.

        `conf_method="profile"` takes intervals and p-values from the likelihood ratio.
        `exponentiate` puts estimates, errors and intervals on the ratio scale. `baseline` restates
        a multinomial fit against another outcome.

        >>> students.glm.logit("passed ~ hours").tidy(conf_method="profile").round(3)
                term  estimate  std_error  statistic  p_value  conf_low  conf_high
        0  Intercept    -4.078      1.761     -3.087    0.002    -8.585     -1.268
        1      hours     1.505      0.629      3.416    0.001     0.529      3.145
        """
        return frame_of(self._tidy(conf_level, exponentiate, conf_method, baseline))

    @numerical
    def odds_ratios(self, *, conf_level: float = 0.95, conf_method: str = "wald") -> pd.DataFrame:
        """The factor by which one unit of each term multiplies the odds. It needs a logit link.

        `conf_method` is "wald" or "profile", as in `tidy`.

        >>> students.glm.logit("passed ~ hours").odds_ratios().round(3)
                term  odds_ratio  conf_low  conf_high  p_value
        0  Intercept       0.017     0.001      0.535    0.021
        1      hours       4.503     1.313     15.439    0.017
        """
        if (link := self._results.first.family.link.name) != "logit":
            raise GlmError(
                f"Only a logit link gives odds ratios, and this fit's is {link}. "
                "Use tidy(exponentiate=True) or marginal_effects()."
            )
        return frame_of(coefficients.odds_ratios(self._tidy(conf_level, True, conf_method, None)))

    @property
    def coef(self) -> pd.Series:
        """The estimates by term: NaN where aliased, and infinite where separation drives them off.

        >>> students.glm.logit("passed ~ hours").coef.round(4)
        term
        Intercept   -4.0777
        hours        1.5046
        Name: estimate, dtype: float64
        """
        table = self._results.table(lambda r: r.labels | {"estimate": r.estimate.reported})
        return pd.Series(table.pop("estimate"), _index(table), name="estimate", copy=True)

    @property
    @numerical
    def vcov(self) -> pd.DataFrame:
        """The covariance of the estimates, of the kind that `cov` or `cluster` chose.

        >>> students.glm.logit("passed ~ hours").vcov.round(3)
        term       Intercept  hours
        term
        Intercept      3.101 -1.035
        hours         -1.035  0.395
        """

        def matrix(result: Result) -> pd.DataFrame:
            names = _index(result.labels)
            return pd.DataFrame(coefficients.covariance_matrix(result), names, names, copy=False)

        frame: pd.DataFrame = self._results.indexed(self._results.each(matrix))
        return frame

    # The whole model

    @numerical
    def glance(self) -> pd.DataFrame:
        """One row about the model: its size, deviances, AIC, and a test against the null model.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.glance()[["nobs", "deviance", "pseudo_r_squared", "aic", "p_value"]].round(4)
           nobs  deviance  pseudo_r_squared      aic  p_value
        0    20   16.0598            0.4208  20.0598   0.0006
        """
        tables = self._results.each(glance.glance)
        if (groups := self._results.groups) is not None:
            first = next(iter(tables.values()))
            blank = {
                name: first[name] if name in ("family", "link", "event") else [np.nan]
                for name in first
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
        """The deviance after each Newton iteration, and the share of the step that was taken.

        >>> students.glm.logit("passed ~ hours").history.tail(1).deviance.round(2).tolist()
        [16.06]
        """
        return frame_of(self._results.table(glance.history))

    @numerical
    def dropped(self) -> pd.DataFrame:
        """Which columns cost the fit its incomplete rows. `n_only` counts those lost to one alone.

        >>> gaps = students.assign(hours=students.hours.where(students.hours < 5))
        >>> gaps.glm.logit("passed ~ hours").dropped()
           column  n_missing  share  n_only
        0  passed          0    0.0       0
        1   hours          2    0.1       2
        """
        groups = self._results.groups
        return frame_of(
            glance.dropped(self._results.first)
            if groups is None
            else glance.dropped_by_group(groups)
        )

    @numerical
    def summary(self) -> str:
        """The printout that R users know, as text. The fit itself displays the same.

        >>> "Residual deviance" in students.glm.logit("passed ~ hours").summary()
        True
        """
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
        """A prediction for each row of `data`, on its index, and NaN where a predictor is missing.

        `type` is "response" for the mean, "link" for the linear predictor, or "class" for a label:
        the event from `threshold` up, or the likeliest of several outcomes. The probabilities of
        several outcomes come as a column each.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.predict(pd.DataFrame({"hours": [1, 4]})).round(3).tolist()
        [0.071, 0.874]
        >>> fit.predict(pd.DataFrame({"hours": [1, 4]}), type="class").tolist()
        [0, 1]
        """
        choice("type", type, ("response", "link", "class"))
        fraction("threshold", threshold, ends=True)
        if type != "class" and threshold != 0.5:
            raise GlmError("threshold applies to type='class'. Add that, or leave threshold out.")
        function = partial(predictions.predict, kind=type, threshold=threshold)
        if type == "response" and self._results.groups is not None:
            function = partial(predictions.of_all_outcomes, self._results.labels)
        return self._by_row(function, _series_or_frame, data, unseen, "predict")

    @numerical
    def predict_interval(
        self, data: Any = None, *, conf_level: float = 0.95, unseen: str = "refuse"
    ) -> Any:
        """Each row's mean, with a confidence interval for that mean (not for a new observation).

        For several outcomes the columns have two levels: the measure, then the outcome.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.predict_interval(pd.DataFrame({"hours": [1, 4]})).round(3)
           estimate  std_error  conf_low  conf_high
        0     0.071      0.079     0.007      0.442
        1     0.874      0.118     0.460      0.983
        """
        fraction("conf_level", conf_level)
        function = partial(predictions.interval, conf_level=conf_level)
        return self._by_row(function, _intervals, data, unseen, "predict_interval")

    @numerical
    def residuals(self, *, type: str = "deviance") -> Any:
        """A residual for each row of the fitted frame, and NaN for those that were left out.

        `type` is "deviance", "pearson", "response" or "working".

        >>> students.glm.logit("passed ~ hours").residuals(type="response").round(3).tolist()[:3]
        [-0.035, -0.05, -0.071]
        """
        choice("type", type, KINDS)
        function = partial(predictions.residuals, kind=type)
        return self._by_row(function, _series_or_frame, None, "refuse", "residuals")

    @numerical
    def augment(self, data: Any = None, *, prefix: str = "", unseen: str = "refuse") -> Any:
        """The frame plus `fitted`, `linear_predictor` and the deviance `residual` of each row.

        The fitted frame also gains `leverage`, `cooks_distance` and `std_residual`, unless the fit
        is multinomial or ordinal. `prefix` goes before each new name.

        >>> rows = students.glm.logit("passed ~ hours").augment()
        >>> rows.nlargest(1, "cooks_distance")[["hours", "passed", "fitted", "leverage"]].round(3)
           hours  passed  fitted  leverage
        6   1.75       1   0.191     0.107
        """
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
        """`n` columns of responses, drawn from the fitted model for the fitted rows.

        >>> students.glm.logit("passed ~ hours").simulate(3, seed=1).shape
        (20, 3)
        """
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
        """Observed beside fitted means, by level of `columns` or by quantile bin of a number.

        The columns need not be in the model: a large difference shows what it misses.

        >>> fit = students.assign(keen=students.hours > 2).glm.logit("passed ~ hours")
        >>> fit.cross_check("keen").round(3)
            keen   n  observed  fitted  difference
        0  False   8     0.125   0.129      -0.004
        1   True  12     0.750   0.747       0.003
        """
        keys = self._results.first.model.options.by  # They are in the table already.
        names = tuple(
            name for name in columns if not isinstance(name, Hashable) or name not in keys
        )
        check = partial(cross_check.cross_check, unseen=unseen, names=names)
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
        """Counts of predicted (down) against observed (across) labels.

        A probability of `threshold` or more predicts the event. `margins` adds totals, and
        `normalize` gives shares within "predicted", "observed" or "all".

        >>> students.glm.logit("passed ~ hours").confusion()
        observed   0  1
        predicted
        0          8  2
        1          2  8
        """
        table = partial(
            classification.confusion,
            threshold=threshold,
            margins=margins,
            normalize=normalize,
            among=self._results.labels,
        )
        frame: pd.DataFrame = self._results.indexed(
            self._scored(table, data, unseen, "confusion", threshold)
        )
        return frame

    @numerical
    def metrics(
        self, data: Any = None, *, threshold: float = 0.5, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """One row of scores: accuracy and others at `threshold`, then AUC, log loss and the like.

        Among several outcomes, rates and areas are means over each outcome against the rest.

        >>> students.glm.logit("passed ~ hours").metrics()[["accuracy", "auc", "brier"]].round(3)
           accuracy    auc  brier
        0       0.8  0.895  0.137
        """
        table = partial(classification.metrics, threshold=threshold)
        return frame_of(
            self._results.keyed(self._scored(table, data, unseen, "metrics", threshold))
        )

    @numerical
    def roc(self, data: Any = None, *, unseen: str = "refuse") -> pd.DataFrame:
        """The ROC curve: a row for each distinct prediction, after one for an infinite threshold.

        >>> students.glm.logit("passed ~ hours").roc().head(3).round(3)
           threshold  sensitivity  specificity  precision
        0        inf          0.0          1.0        NaN
        1      0.985          0.1          1.0        1.0
        2      0.969          0.2          1.0        1.0
        """
        curve = self._results.keyed(self._scored(classification.roc, data, unseen, "roc"))
        return pd.DataFrame(curve, copy=False)

    @numerical
    def calibration(
        self, data: Any = None, *, bins: int = 10, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """Observed beside predicted shares, in quantile bins, with Wilson's 95% interval.

        >>> students.glm.logit("passed ~ hours").calibration(bins=2).round(3)
           bin   n  observed  fitted  conf_low  conf_high
        0    1  10       0.2   0.179     0.057      0.510
        1    2  10       0.8   0.821     0.490      0.943
        """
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
        """A chi-square Wald test of a linear constraint, or of a list of them together.

        Name coefficients as `tidy` does, and a multinomial fit's as `outcome:term`.

        >>> students.glm.logit("passed ~ hours").wald("Intercept + 2 * hours = 0").round(3)
           estimate  std_error  statistic  df  p_value
        0    -1.068      0.738      2.097   1    0.148
        """
        return frame_of(self._results.table(lambda result: forms.wald(result, hypothesis)))

    @numerical
    def anova(self) -> pd.DataFrame:
        """A test of each term against the model of the terms before it, all on the same rows.

        It is a likelihood-ratio test, F if dispersion is estimated, or Wald with robust errors.

        >>> students.glm.logit("passed ~ hours + I(hours^2)").anova().round(3)
                 term  df  residual_deviance  statistic  p_value
        0       hours   1             16.060     11.666    0.001
        1  I(hours^2)   1             16.048      0.012    0.913
        """
        return frame_of(self._results.table(nested.anova))

    @numerical
    def drop1(self) -> pd.DataFrame:
        """A test of each term given all the others, of the same kinds as in `anova`.

        A term that is part of an interaction is not tested.

        >>> students.glm.logit("passed ~ hours + I(hours^2)").drop1().round(3)
                 term  df  residual_deviance  statistic  p_value
        0       hours   1             16.255      0.207    0.649
        1  I(hours^2)   1             16.060      0.012    0.913
        """
        return frame_of(self._results.table(nested.drop1))

    @numerical
    def marginal_effects(
        self,
        *,
        at: str | Mapping[Any, Any] = "average",
        scale: str = "difference",
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """How the mean moves with each source column, through all the terms that use it.

        A number gets its slope, and a level its difference from the reference. `at` is "average"
        (over the fitted rows), "mean" (at means and commonest levels), or a dict that fixes some
        columns and averages over the rest. `scale="ratio"` gives ratios, for factors only.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.marginal_effects()[["term", "estimate", "std_error"]].round(3)
            term  estimate  std_error
        0  hours     0.191      0.018
        """
        choice("scale", scale, ("difference", "ratio"))
        fraction("conf_level", conf_level)
        return frame_of(
            self._results.table(lambda r: effects.marginal_effects(r, at, scale, conf_level))
        )

    @numerical
    def contrasts(self, factor: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
        """The difference between each pair of a factor's levels, on the scale of the link.

        P-values have Holm's adjustment, and intervals none. In an interaction, each level is
        averaged over the fitted rows.

        >>> bands = students.assign(band=["a", "b", "c", "b"] * 5)
        >>> pairs = bands.glm.logit("passed ~ band").contrasts("band")
        >>> pairs[["contrast", "estimate", "p_value"]].round(3)
          contrast  estimate  p_value
        0    b - a    -1.253    0.547
        1    c - a     0.981    0.547
        2    c - b     2.234    0.267
        """
        fraction("conf_level", conf_level)
        return frame_of(self._results.table(lambda r: contrasts.contrasts(r, factor, conf_level)))

    @numerical
    def goodness_of_fit(self) -> pd.DataFrame:
        """The tests of fit that suit the model. A small p-value speaks against it.

        They are Hosmer-Lemeshow for a binary response, Pearson and deviance for counts and for
        successes out of trials, and Brant for an ordinal logit.

        >>> students.glm.logit("passed ~ hours").goodness_of_fit().round(3)
                      test  statistic  df  p_value
        0  Hosmer-Lemeshow      2.246   8    0.973
        """
        return frame_of(self._results.table(diagnostics.goodness_of_fit))

    @numerical
    def vif(self) -> pd.DataFrame:
        """Each term's generalised variance inflation factor: 1 if it is unrelated to the others.

        >>> students.glm.logit("passed ~ hours + I(hours^2)").vif().round(1)
                 term  df  gvif
        0       hours   1  18.5
        1  I(hours^2)   1  18.5
        """
        return frame_of(self._results.table(diagnostics.vif))

    # Elsewhere

    @property
    def plot(self) -> Plots:
        """Pictures of the fit, each returned as a matplotlib Axes. They need the `plot` extra.

        There are `effect(x)`, `classification(x)`, `coefficients()`, `roc()`, `calibration()`,
        `confusion()` and `residuals()`.

        >>> ax = students.glm.logit("passed ~ hours").plot.effect("hours")
        """
        from pdlogit.report.plots import Plots

        return Plots(self)

    @numerical
    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as JSON, with no rows and no code, for `pdlogit.load` to open.

        A file at `path` is replaced whole or not at all. A formula that calls a function from
        `context` cannot be saved.

        >>> students.glm.logit("passed ~ hours").save("passing.json")
        """
        from pdlogit.storage.files import write

        write(self._results, path)


def _index(table: Table) -> pd.Index:
    if len(table) == 1:
        return pd.Index(table["term"], name="term")
    return pd.MultiIndex.from_arrays(list(table.values()), names=list(table))


def _frame(table: Table, columns: Columns) -> pd.DataFrame:
    return frame_of(table, columns.frame.index.view())


def _intervals(table: Table, columns: Columns) -> pd.DataFrame:
    frame = _frame(table, columns)
    if frame.columns.nlevels > 1:
        frame.columns.names = [None, "outcome"]
    return frame


def _series_or_frame(table: Table, columns: Columns) -> Any:
    if len(table) > 1:
        return _frame(table, columns)
    ((name, values),) = table.items()
    return pd.Series(values, columns.frame.index.view(), name=name, copy=False)


def _widened(prefix: str, table: Table, columns: Columns) -> pd.DataFrame:
    if taken := [prefix + name for name in table if prefix + name in columns.frame]:
        raise GlmError(
            f"The frame already has {listed(taken)}. Give a prefix, such as prefix='model_'."
        )
    added = _frame({prefix + name: values for name, values in table.items()}, columns)
    return pd.concat([columns.frame, added], axis=1)
