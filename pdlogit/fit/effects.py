"""A fit's effects on the scale of the response, and contrasts between levels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.inference.margins import contrasts, effects
from pdlogit.runtime.threads import numerical
from pdlogit.validation import choice, fraction


class EffectMethods(Fitted):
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
