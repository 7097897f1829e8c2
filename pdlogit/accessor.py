"""`df.glm`. The numerics are imported at first use, so that `import pdlogit` costs nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import source_of
from pdlogit.messages import suggestion
from pdlogit.validation import choice, fraction

if TYPE_CHECKING:
    from pdlogit.fit import Fit


class FitOptions(TypedDict, total=False):
    link: str | None
    weights: Any
    weight_type: str
    offset: Any
    exposure: Any
    cov: str | None
    cluster: Any
    by: Any
    event: Any
    baseline: Any
    method: str
    context: Mapping[str, Any] | None
    progress: bool


class GlmAccessor:
    """Generalized linear models, and the tables that go with them. No call changes the frame.

    Fit with `logit`, `probit`, `lpm`, `poisson`, `multinomial`, `ordinal` or `fit`. Prepare with
    `structure`, `missing`, `complete_cases` and `as_factors`. Count with `table` and `prop_table`.
    Score any model's predictions with `confusion` and `metrics`.
    """

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    # Fitting

    def _fit(
        self, formula: str, family: str, link: str | None, options: FitOptions, binary: bool = False
    ) -> Fit:
        from pdlogit.api import fit

        if unknown := [name for name in options if name not in FitOptions.__annotations__]:
            hint = suggestion(unknown[0], FitOptions.__annotations__)
            raise TypeError(f"There is no option {unknown[0]!r}. {hint}")
        if link is not None:
            if options.get("link") not in (None, link):
                raise GlmError(
                    f"This call's link is {link}. For another, use df.glm.fit(link=...)."
                )
            options["link"] = link
        return fit(source_of(self._frame), formula, family, binary, **options)

    def fit(self, formula: str, family: str = "binomial", **options: Unpack[FitOptions]) -> Fit:
        """Fit a generalized linear model from an R formula, leaving out incomplete rows.

        Families and their links, the default first:
            binomial, quasibinomial                   logit, probit, cloglog, log, identity
            gaussian                                  identity, log, logit
            poisson, quasipoisson, negative_binomial  log, identity, sqrt
            gamma                                     inverse, log, identity
            multinomial                               logit
            ordinal                                   logit, probit, cloglog

        Options:
            link         one of the family's
            weights      a column
            weight_type  "precision" (R's; the default), "frequency" or "sampling"
            offset       a column that is added to the linear predictor
            exposure     a column whose log is added, for log and cloglog links
            cov          "model" (the default), or "HC0" to "HC3" for robust errors
            cluster      one or two columns, for clustered errors
            by           columns: one model is fitted to each group
            event        the value of a binary response whose probability is modelled
            baseline     the outcome that a multinomial fit compares the others with
            method       "mle" (the default), or "firth" for logit and log-Poisson fits
            context      a dict of values and functions for the formula to use
            progress     False hides the bar that appears after two seconds

        >>> students.glm.fit("hours ~ passed", "gamma", link="log").coef.round(3)
        term
        Intercept    0.574
        passed       0.761
        Name: estimate, dtype: float64
        """
        return self._fit(formula, family, None, options)

    def logit(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Logistic regression from an R formula, such as "y ~ log(x) + group * dose".

        The response is 0/1, -1/+1, boolean, two labels, `cbind(successes, failures)`, or a
        proportion with its trials as `weights`. Incomplete rows are left out. Under separation
        the estimates that diverge are infinite, and a warning names them.

        Options:
            event        the value of the response whose probability is modelled
            weights      a column
            weight_type  "precision" (R's; the default), "frequency" or "sampling"
            offset       a column that is added to the log odds
            cov          "model" (the default), or "HC0" to "HC3" for robust errors
            cluster      one or two columns, for clustered errors
            by           columns: one model is fitted to each group
            method       "mle" (the default), or "firth", which stays finite under separation
            context      a dict of values and functions for the formula to use
            progress     False hides the bar that appears after two seconds

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.tidy().round(3)
                term  estimate  std_error  statistic  p_value  conf_low  conf_high
        0  Intercept    -4.078      1.761     -2.316    0.021    -7.529     -0.626
        1      hours     1.505      0.629      2.393    0.017     0.272      2.737
        """
        return self._fit(formula, "binomial", "logit", options)

    def probit(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Probit regression. Responses and options are those of `logit`, without Firth's method.

        >>> students.glm.probit("passed ~ hours").coef.round(3)
        term
        Intercept   -2.473
        hours        0.913
        Name: estimate, dtype: float64
        """
        return self._fit(formula, "binomial", "probit", options)

    def lpm(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """A linear probability model: least squares on a binary response, coded 0 and 1.

        Coefficients are changes in probability, and fitted values may leave 0 to 1. Options are
        those of `logit`, without Firth's method. `cov="HC1"` allows for the unequal variances.

        >>> students.glm.lpm("passed ~ hours", cov="HC1").coef.round(3)
        term
        Intercept   -0.154
        hours        0.235
        Name: estimate, dtype: float64
        """
        return self._fit(formula, "gaussian", "identity", options, binary=True)

    def poisson(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Poisson regression of counts, with a log link unless `link` names another.

        `exposure` names a column of time or size at risk, which makes it a model of rates. `fit`
        lists the other options, and has the families for overdispersed counts.

        >>> df = pd.DataFrame({"n": [2, 4, 9, 15], "years": [1, 2, 1, 2], "old": [0, 0, 1, 1]})
        >>> np.exp(df.glm.poisson("n ~ old", exposure="years").coef).round(3)
        term
        Intercept    2.0
        old          4.0
        Name: estimate, dtype: float64
        """
        return self._fit(formula, "poisson", None, options)

    def multinomial(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Regression of unordered outcomes: the log odds of each one against a baseline.

        `baseline` names that outcome, which is otherwise the first level. `fit` lists the other
        options. An offset is refused.

        >>> trips = students.assign(mode=["bus", "car", "bus", "walk", "car"] * 4)
        >>> trips.glm.multinomial("mode ~ hours", baseline="car").coef.round(3)
        outcome  term
        bus      Intercept    0.526
                 hours       -0.192
        walk     Intercept   -0.778
                 hours        0.029
        Name: estimate, dtype: float64
        """
        return self._fit(formula, "multinomial", None, options)

    def ordinal(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Regression of ordered outcomes: link(P(y <= k)) = cutpoint k - slopes * x.

        A positive slope favours higher outcomes. The response is a number or a `category`, whose
        order is used. `link` is "logit" (the default), "probit" or "cloglog". `fit` lists the
        other options.

        >>> marks = students.assign(mark=[1, 1, 2, 1, 2, 1, 3, 2, 2, 3] + [2, 3] * 5)
        >>> marks.glm.ordinal("mark ~ hours").coef.round(3)
        term
        hours    0.948
        1|2      0.801
        2|3      3.588
        Name: estimate, dtype: float64
        """
        return self._fit(formula, "ordinal", None, options)

    # Preparing a frame

    def complete_cases(self, columns: Any = None) -> Any:
        """The rows that have a value in each of `columns`, by default all. Blank text is no value.

        >>> pd.DataFrame({"x": [1, None, 3], "g": ["a", "b", " "]}).glm.complete_cases()
             x  g
        0  1.0  a
        """
        from pdlogit.frame import verbs

        return verbs.complete_cases(source_of(self._frame), columns)

    def missing(self, columns: Any = None) -> pd.DataFrame:
        """The gaps in each column. `n_only` counts the rows where no other column has one.

        >>> pd.DataFrame({"x": [1, None, None, 4], "g": ["a", "b", None, "a"]}).glm.missing()
          column  n_missing  share  n_only
        0      x          2   0.50       1
        1      g          1   0.25       0
        """
        from pdlogit.frame import verbs

        return frame_of(verbs.missing(source_of(self._frame), columns))

    def as_factors(self, columns: Any = None, *, ref: Mapping[Any, Any] | None = None) -> Any:
        """The frame with `columns` as categories: by default all text that does not spell numbers.

        `ref` maps a column to the level that goes first, and so becomes a model's reference.

        >>> cars = pd.DataFrame({"fuel": ["petrol", "diesel", "gas"]})
        >>> cars.glm.as_factors(ref={"fuel": "petrol"}).fuel.cat.categories.tolist()
        ['petrol', 'diesel', 'gas']
        """
        from pdlogit.frame import verbs

        return verbs.as_factors(source_of(self._frame), columns, ref)

    def structure(self) -> pd.DataFrame:
        """A row for each column, with its type, gaps, levels and first values, like R's `str()`.

        >>> students.glm.structure()
           column    dtype  n_missing  n_levels                    preview
        0   hours  float64          0      <NA>  0.5, 0.75, 1.0, 1.25, 1.5
        1  passed    int64          0      <NA>              0, 0, 0, 0, 0
        """
        from pdlogit.frame import verbs

        return frame_of(verbs.structure(source_of(self._frame)))

    # Tables

    def table(
        self, rows: Any, columns: Any = None, *, weights: Any = None, margins: bool = False
    ) -> Any:
        """Counts by the levels of one column, or of two. Rows with a gap in either are left out.

        `weights` names a column to add up in place of counting. `margins` adds totals.

        >>> students.assign(keen=students.hours > 2).glm.table("keen", "passed", margins=True)
        passed   0   1  Sum
        keen
        False    7   1    8
        True     3   9   12
        Sum     10  10   20
        """
        from pdlogit.frame import crosstab

        return crosstab.table(source_of(self._frame), rows, columns, weights, margins, None)

    def prop_table(
        self,
        rows: Any,
        columns: Any = None,
        *,
        within: str = "row",
        weights: Any = None,
        margins: bool = False,
    ) -> Any:
        """`table` as shares, which add to 1 `within` each "row", each "column" or "all".

        >>> students.assign(keen=students.hours > 2).glm.prop_table("keen", "passed")
        passed      0      1
        keen
        False   0.875  0.125
        True    0.250  0.750
        """
        from pdlogit.frame import crosstab

        choice("within", within, crosstab.WITHIN)
        with np.errstate(all="ignore"):
            return crosstab.table(source_of(self._frame), rows, columns, weights, margins, within)

    def _scored(
        self, observed: Any, predicted: Any, threshold: float, event: Any, weights: Any
    ) -> Any:
        from pdlogit.evaluation.scores import of_columns

        fraction("threshold", threshold, ends=True)
        return of_columns(source_of(self._frame), observed, predicted, event, weights)

    def confusion(
        self,
        observed: Any,
        predicted: Any,
        *,
        threshold: float = 0.5,
        event: Any = None,
        weights: Any = None,
        margins: bool = False,
        normalize: str | None = None,
    ) -> pd.DataFrame:
        """Counts of any model's predictions (down) against what was observed (across).

        `predicted` names a column of labels, or of probabilities of the `event`, which are cut at
        `threshold`. `normalize` gives shares within "predicted", "observed" or "all".

        >>> students.assign(guess=students.hours / 6).glm.confusion("passed", "guess")
        observed   0  1
        predicted
        0          8  3
        1          2  7
        """
        from pdlogit.evaluation.classification import confusion

        with np.errstate(all="ignore"):
            scored = self._scored(observed, predicted, threshold, event, weights)
            frame: pd.DataFrame = confusion(scored, threshold, margins, normalize)
        return frame

    def metrics(
        self,
        observed: Any,
        predicted: Any,
        *,
        threshold: float = 0.5,
        event: Any = None,
        weights: Any = None,
    ) -> pd.DataFrame:
        """One row of scores for any model's predictions, given as for `confusion`.

        The scores that need probabilities, such as `auc`, are NaN for predicted labels.

        >>> scores = students.assign(guess=students.hours / 6).glm.metrics("passed", "guess")
        >>> scores[["accuracy", "sensitivity", "specificity", "auc"]]
           accuracy  sensitivity  specificity    auc
        0      0.75          0.7          0.8  0.895
        """
        from pdlogit.evaluation.classification import metrics

        with np.errstate(all="ignore"):
            return frame_of(
                metrics(self._scored(observed, predicted, threshold, event, weights), threshold)
            )
