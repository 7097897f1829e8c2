"""What a penalised fit has besides."""

from __future__ import annotations

import pandas as pd

from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of


class PenaltyMethods(Fitted):
    def path(self) -> pd.DataFrame:
        """The strengths that cross-validation tried, from the greatest down.

        `n_nonzero` counts the penalised coefficients that are not zero, and deviances are per unit
        of weight. A fit with a given strength has that one row, without cross-validation.

        >>> students.glm.logit("passed ~ hours", penalty="lasso").path().head(3).round(3)
           strength  n_nonzero  deviance  cv_deviance  cv_std_error
        0     0.345          0     1.386        1.372         0.006
        1     0.314          1     1.305        1.311         0.006
        2     0.286          1     1.237        1.246         0.006
        """
        from pdlogit.estimators.penalised.estimate import penalised

        return frame_of(self._results.table(lambda result: penalised(result).path.table))
