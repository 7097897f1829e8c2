"""A fit's adjusted predictions and effects, and contrasts between levels."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import pandas as pd

from pdlogit.arrays import Table
from pdlogit.fit.base import Fitted
from pdlogit.frame.columns import name_list
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import Source
from pdlogit.results.result import Result
from pdlogit.runtime.threads import numerical
from pdlogit.validation import choice, flag, fraction


class EffectMethods(Fitted):
    def _averaged(self, table: Callable[[Result, Source | None], Table], data: Any) -> pd.DataFrame:
        return frame_of(self._results.keyed(self._results.on_rows(table, data, "refuse")))

    @numerical
    def margins(
        self,
        *variables: Hashable,
        by: Any = None,
        at: str | Mapping[Any, Any] | None = None,
        data: Any = None,
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """The mean prediction with every row set to each combination of the variables' levels.

        A number with over two values takes its minimum, quartiles and maximum, unless `at` gives
        values. `by` splits the rows that are averaged, which are the fitted ones or `data`.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.margins(at={"hours": [1, 4]}).round(3)
           hours  estimate  std_error  conf_low  conf_high
        0      1     0.071      0.079     0.007      0.442
        1      4     0.874      0.118     0.460      0.983
        """
        from pdlogit.inference.margins import predictions
        from pdlogit.report import metadata

        fraction("conf_level", conf_level)

        def table(result: Result, source: Source | None) -> Table:
            return predictions.margins(result, variables, name_list(by), at, source, conf_level)

        return metadata.of_margins(self._averaged(table, data), self._results, conf_level)

    @numerical
    def marginal_effects(
        self,
        *variables: Hashable,
        by: Any = None,
        at: str | Mapping[Any, Any] = "average",
        scale: str = "difference",
        change: Mapping[Any, Any] | None = None,
        data: Any = None,
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """How the mean moves with the named columns, or with each, through all of their terms.

        A number gets its slope, or the effect of a `change` such as {"age": 10}. A level, or the
        higher of just two values, is compared with the reference: as a "difference", a "ratio" or
        an "odds_ratio". `at` is "average" (over the rows), "mean" (at means and commonest levels),
        or a dict that fixes some columns. `by` splits the rows that are averaged.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.marginal_effects()[["term", "estimate", "std_error"]].round(3)
            term  estimate  std_error
        0  hours     0.191      0.018
        """
        from pdlogit.inference.margins import effects
        from pdlogit.report import metadata

        choice("scale", scale, effects.SCALES)
        fraction("conf_level", conf_level)

        def table(result: Result, source: Source | None) -> Table:
            return effects.marginal_effects(
                result, variables, name_list(by), at, scale, change, source, conf_level
            )

        return metadata.of_effects(self._averaged(table, data), self._results, scale, conf_level)

    @numerical
    def contrasts(
        self,
        factor: Hashable,
        *,
        by: Any = None,
        exponentiate: bool = False,
        conf_level: float = 0.95,
    ) -> pd.DataFrame:
        """The difference between each pair of a factor's levels, on the scale of the link.

        `by` names factors of the model, and gives the pairs within each of their levels. Whatever
        else the factor interacts with is averaged over the fitted rows. P-values have Holm's
        adjustment, and intervals none. `exponentiate` gives ratios, such as odds ratios.

        >>> bands = students.assign(band=["a", "b", "c", "b"] * 5)
        >>> pairs = bands.glm.logit("passed ~ band").contrasts("band")
        >>> pairs[["contrast", "estimate", "p_value"]].round(3)
          contrast  estimate  p_value
        0    b - a    -1.253    0.547
        1    c - a     0.981    0.547
        2    c - b     2.234    0.267
        """
        from pdlogit.inference.margins import contrasts
        from pdlogit.report import metadata

        flag("exponentiate", exponentiate)
        fraction("conf_level", conf_level)
        table = self._results.table(
            lambda r: contrasts.contrasts(r, factor, name_list(by), exponentiate, conf_level)
        )
        return metadata.of_contrasts(frame_of(table), self._results, exponentiate, conf_level)
