"""The effects and variances of groups of rows, absorbed or random."""

from __future__ import annotations

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.estimators.choice import estimator_of
from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.runtime.threads import numerical
from pdlogit.validation import fraction


class GroupMethods(Fitted):
    @numerical
    def group_effects(self) -> pd.DataFrame:
        """A row for each level of a grouping, and each term that varies by it.

        A random effect is its conditional mode, with its standard deviation given the data and
        the estimates, as lme4's `ranef` has them. Absorbed effects have NaN errors.

        >>> visits = pd.DataFrame({"clinic": [*"aabbccddee"], "n": [0, 1, 4, 6, 2, 2, 9, 7, 1, 3]})
        >>> visits.glm.poisson("n ~ (1 | clinic)").group_effects().round(2)
            group level       term  estimate  std_error
        0  clinic     a  Intercept     -0.79       0.48
        1  clinic     b  Intercept      0.51       0.30
        2  clinic     c  Intercept     -0.22       0.40
        3  clinic     d  Intercept      0.96       0.25
        4  clinic     e  Intercept     -0.22       0.40
        """
        estimator = estimator_of(self._results.first.model.recipe)
        return frame_of(self._results.table(estimator.group_effects))

    @numerical
    def variance_components(self, *, conf_level: float = 0.95) -> pd.DataFrame:
        """The standard deviation of each random effect, in the order of the formula.

        `correlation` is with the first term of the same group. The interval is Wald's on the log
        scale. A standard deviation that is estimated at zero has no upper end.

        >>> visits = pd.DataFrame({"clinic": [*"aabbccddee"], "n": [0, 1, 4, 6, 2, 2, 9, 7, 1, 3]})
        >>> visits.glm.poisson("n ~ (1 | clinic)").variance_components().round(2)
            group       term  std_dev  conf_low  conf_high  correlation
        0  clinic  Intercept     0.73      0.29       1.82          NaN
        """
        fraction("conf_level", conf_level)
        if not self._results.first.model.recipe.formula.random:
            raise GlmError(
                "The fit has no random effects, and so no variance components. Write them in the "
                "formula, as in 'y ~ x + (1 | g)'."
            )
        from pdlogit.estimators.mixed.reports import variance_components  # Few fits need it.

        return frame_of(self._results.table(lambda r: variance_components(r, conf_level)))
