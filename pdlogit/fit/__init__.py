"""A fit, as users hold it. Its methods, a module for each topic, check options and delegate."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from pdlogit.fit.coefficients import CoefficientMethods
from pdlogit.fit.effects import EffectMethods
from pdlogit.fit.groups import GroupMethods
from pdlogit.fit.hypotheses import HypothesisMethods
from pdlogit.fit.overview import OverviewMethods
from pdlogit.fit.penalties import PenaltyMethods
from pdlogit.fit.predictions import PredictionMethods
from pdlogit.fit.scores import ScoreMethods
from pdlogit.runtime.threads import numerical

if TYPE_CHECKING:
    from pdlogit.fit.plots import Plots


@dataclass(frozen=True, eq=False, repr=False)
class Fit(
    CoefficientMethods,
    OverviewMethods,
    PredictionMethods,
    ScoreMethods,
    HypothesisMethods,
    EffectMethods,
    PenaltyMethods,
    GroupMethods,
):
    """A fitted model, or with `by=` one for each group. It never changes.

    Print it for a summary. `tidy` has the coefficients, `glance` the whole model, and `augment` the
    rows. A method that takes `data` uses the fitted rows without it. It refuses a level that the
    fit never saw, unless `unseen="missing"` treats that row as incomplete, or `unseen="average"`
    gives it the weighted mean of the levels' effects.
    """

    @property
    def plot(self) -> Plots:
        """Pictures of the fit, each returned as a matplotlib Axes. They need the `plot` extra.

        There are `effect(x)`, `classification(x)`, `coefficients`, `marginal_effects`, `roc`,
        `calibration`, `gains`, `confusion`, `residuals`, `path` and `group_effects`.

        >>> ax = students.glm.logit("passed ~ hours").plot.effect("hours")
        """
        from pdlogit.fit.plots import Plots

        return Plots(self._results)

    @numerical
    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as JSON, with no rows and no code, for `pdlogit.load` to open.

        A file at `path` is replaced whole or not at all. A formula that calls a function from
        `context` cannot be saved.

        >>> students.glm.logit("passed ~ hours").save("passing.json")
        """
        from pdlogit.storage.files import write

        write(self._results, path)
