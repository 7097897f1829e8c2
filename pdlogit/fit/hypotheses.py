"""A fit's tests of hypotheses."""

from __future__ import annotations

import pandas as pd

from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.inference import nested, wald
from pdlogit.inference.vif import vif
from pdlogit.runtime.threads import numerical
from pdlogit.validation import flag, fraction


class HypothesisMethods(Fitted):
    @numerical
    def wald(
        self, hypothesis: str | list[str], *, exponentiate: bool = False, conf_level: float = 0.95
    ) -> pd.DataFrame:
        """A Wald test of a linear constraint, or of several together, as in "a = b = 0".

        Name coefficients as `tidy` does, and a multinomial fit's as `outcome:term`. The statistic
        is F where `tidy` uses t, and otherwise chi-square. One constraint also gets the estimate
        of its left side, with an interval, which `exponentiate` turns into a ratio.

        >>> students.glm.logit("passed ~ hours").wald("Intercept + 2 * hours = 0").round(3)
           estimate  std_error  statistic  df  p_value  conf_low  conf_high
        0    -1.068      0.738      2.097   1    0.148    -2.514      0.378
        """
        flag("exponentiate", exponentiate)
        fraction("conf_level", conf_level)
        return frame_of(
            self._results.table(lambda r: wald.wald(r, hypothesis, exponentiate, conf_level))
        )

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
    def vif(self) -> pd.DataFrame:
        """Each term's generalised variance inflation factor: 1 if it is unrelated to the others.

        >>> students.glm.logit("passed ~ hours + I(hours^2)").vif().round(1)
                 term  df  gvif
        0       hours   1  18.5
        1  I(hours^2)   1  18.5
        """
        return frame_of(self._results.table(vif))
