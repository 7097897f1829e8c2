"""A fit's tables by coefficient."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pdlogit.arrays import Table
from pdlogit.errors import GlmError
from pdlogit.families.family import check_ratios
from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.inference import coefficients
from pdlogit.results.result import Result
from pdlogit.runtime.threads import numerical
from pdlogit.validation import choice, flag, fraction


class CoefficientMethods(Fitted):
    def _tidy(self, level: float, exponentiate: bool, method: str, baseline: Any) -> Table:
        fraction("conf_level", level)
        choice("conf_method", method, ("wald", "profile"))
        flag("exponentiate", exponentiate)
        if exponentiate:
            coefficients.check_has_references(self._results.first)
            check_ratios(self._results.first.family)

        def estimates(result: Result) -> Table:
            table = coefficients.estimates(result, level, method, baseline)
            if not exponentiate or not result.family.has_cutpoints:
                return table
            slopes = int((~result.labels.is_cutpoint).sum())  # Cutpoints are no ratios.
            return {name: values[:slopes] for name, values in table.items()}

        table = self._results.table(estimates)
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
        `exponentiate` puts estimates, errors and intervals on the ratio scale, and leaves out
        cutpoints. `baseline` restates a multinomial fit against another outcome.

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
        if not (link := self._results.first.family.link).is_log_odds:
            raise GlmError(
                f"Only a logit link gives odds ratios, and this fit's is {link.name}. "
                "Use tidy(exponentiate=True) under a log link, or marginal_effects()."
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
        table = self._results.table(lambda r: r.labels.keys | {"estimate": r.estimate.reported})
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
            names = _index(result.labels.keys)
            return pd.DataFrame(coefficients.covariance_matrix(result), names, names, copy=False)

        frame: pd.DataFrame = self._results.indexed(self._results.each(matrix))
        return frame


def _index(table: Table) -> pd.Index:
    if len(table) == 1:
        return pd.Index(table["term"], name="term")
    return pd.MultiIndex.from_arrays(list(table.values()), names=list(table))
