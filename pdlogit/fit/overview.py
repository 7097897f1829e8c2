"""A fit as a whole: what it is of, its figures, its groups and its summary."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pdlogit.errors import brief
from pdlogit.families.family import check_ratios
from pdlogit.fit.base import Fitted
from pdlogit.fit.one_group import one_group
from pdlogit.frame.output import frame_of
from pdlogit.inference import glance
from pdlogit.results.collection import Collection
from pdlogit.results.result import Result
from pdlogit.runtime.threads import numerical
from pdlogit.validation import flag, fraction


class OverviewMethods(Fitted):
    @property
    def formula(self) -> str:
        """The formula, as it was given.

        >>> students.glm.logit("passed ~ log(hours)").formula
        'passed ~ log(hours)'
        """
        return self._results.first.model.recipe.text

    @property
    def columns(self) -> list[Any]:
        """The columns that new rows need for `predict`.

        >>> students.glm.logit("passed ~ log(hours)").columns
        ['hours']
        """
        recipe = self._results.first.model.recipe
        return list(dict.fromkeys([*recipe.columns("predict"), *recipe.options.by]))

    @brief
    def group(self, key: Any) -> Self:
        """The fit of one group of `by=`, as if its rows had been fitted alone.

        With several `by` columns, `key` is a tuple of their values.

        >>> fits = students.assign(room=["a", "b"] * 10).glm.lpm("passed ~ hours", by="room")
        >>> fits.group("b").coef.round(3).tolist()
        [-0.461, 0.26]
        """
        return replace(self, _results=Collection(one_group(self._results, key)))

    @numerical
    def pool(self, *, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Rubin's rules over the groups of `by=`, each of which is one imputation of the data.

        `df` is Barnard and Rubin's, and `fmi` is the fraction of missing information.

        >>> copies = [students.assign(copy=k) for k in range(3)]
        >>> for copy, guess in zip(copies, [1, 2, 4]):
        ...     copy.loc[6, "hours"] = guess
        >>> pooled = pd.concat(copies).glm.logit("passed ~ hours", by="copy").pool()
        >>> pooled[["term", "estimate", "std_error", "df", "fmi"]].round(2)
                term  estimate  std_error    df   fmi
        0  Intercept     -4.54       2.51  6.63  0.48
        1      hours      1.63       0.84  7.62  0.43
        """
        from pdlogit.inference import pooling
        from pdlogit.report import metadata

        fraction("conf_level", conf_level)
        flag("exponentiate", exponentiate)
        first = self._results.first
        if exponentiate:
            check_ratios(first.family)
        table = frame_of(pooling.pool(self._results, conf_level, exponentiate))
        return metadata.of_coefficients(table, [first], conf_level, exponentiate)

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
        from pdlogit.report import summary, text

        return text.as_text(summary.sections(self._results))

    def __repr__(self) -> str:
        return str(self.summary())

    @numerical
    def _repr_html_(self) -> str:
        from pdlogit.report import html, summary

        return html.as_html(summary.sections(self._results))

    # The plug-in attributes of maketables

    @property
    def _alone(self) -> Result:
        return self._results.only("A column of maketables")

    @property
    @numerical
    def __maketables_coef_table__(self) -> pd.DataFrame:
        from pdlogit.report import plugin

        return plugin.coefficient_table(self._alone)

    @numerical
    def __maketables_stat__(self, key: str) -> Any:
        from pdlogit.report import plugin

        return plugin.statistic(self._alone, key)

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        from pdlogit.report import plugin

        return plugin.default_statistics(self._results.first)

    @property
    def __maketables_depvar__(self) -> str:
        return self._results.first.model.response.name

    @property
    def __maketables_fixef_string__(self) -> str | None:
        from pdlogit.report import plugin

        return plugin.absorbed(self._results.first)

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        from pdlogit.report import plugin

        return plugin.covariance(self._results.first)
