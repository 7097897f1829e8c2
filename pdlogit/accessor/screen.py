"""The accessor's call that fits a model to each term."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pdlogit.accessor.base import Accessor
from pdlogit.accessor.fitting import call_options
from pdlogit.errors import brief
from pdlogit.frame.source import source_of


class ScreenMethods(Accessor):
    @brief
    def screen(
        self,
        formula: str,
        family: str = "binomial",
        *,
        conf_level: float = 0.95,
        exponentiate: bool = False,
        **others: Any,
    ) -> pd.DataFrame:
        """Crude estimates: one model for each term, on the rows that are complete for that term.

        The other options are those of `fit`. Every model keeps the formula's offsets and groups,
        and an interaction keeps the terms inside it. Intercepts are not listed.

        >>> both = students.assign(evening=[0, 1] * 10).glm.screen("passed ~ hours + evening")
        >>> both[["term", "estimate", "p_value", "nobs"]].round(3)
              term  estimate  p_value  nobs
        0    hours     1.505    0.017    20
        1  evening    -1.695    0.082    20
        """
        arguments = locals().copy()
        from pdlogit.fit.tables import screen

        return screen(source_of(self._frame), **call_options(arguments, {}))
