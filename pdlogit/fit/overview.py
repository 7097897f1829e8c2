"""A fit as a whole: its figures, its history and its summary."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.inference import glance
from pdlogit.report import summary, text
from pdlogit.runtime.threads import numerical


class OverviewMethods(Fitted):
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
