"""Pictures of a fit. The methods only check options and delegate."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pdlogit.errors import GlmError
from pdlogit.families.family import check_ratios
from pdlogit.fit.base import Fitted
from pdlogit.fit.coefficients import CoefficientMethods
from pdlogit.fit.effects import EffectMethods
from pdlogit.fit.groups import GroupMethods
from pdlogit.fit.penalties import PenaltyMethods
from pdlogit.fit.scores import ScoreMethods
from pdlogit.frame.columns import name_list
from pdlogit.inference.glance import figures
from pdlogit.prediction.means import needs_labels
from pdlogit.report import estimates
from pdlogit.report.plots import canvas, forest, scores
from pdlogit.report.plots.caterpillar import caterpillar
from pdlogit.report.plots.classification import classification
from pdlogit.report.plots.effect import EffectPlot, effect
from pdlogit.report.plots.path import path
from pdlogit.runtime.threads import numerical
from pdlogit.validation import flag, fraction, whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Plots(Fitted):
    """Pictures of a fit. Each draws on `ax`, or on a new figure, and returns the Axes.

    Fits that share an Axes get their own colours, and `label` names one in the legend. `data`
    takes the place of the fitted rows, which a loaded fit does not have.
    """

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(name for name in dir(self) if not name.startswith('_'))}>"

    @numerical
    def effect(
        self,
        x: Hashable,
        *,
        by: Any = None,
        at: Mapping[Any, Any] | None = None,
        observed: bool = True,
        conf_level: float = 0.95,
        data: Any = None,
        unseen: str = "refuse",
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """`margins` along the column `x`, with their confidence band and the data.

        Each level of `by` gets a curve for its own rows, and so does each value that `at` lists.
        Points are means in bins, sized by their weight. They are adjusted for the other predictors
        as the curve is, so a right model passes through them. `observed=False` hides them.

        >>> ax = students.glm.logit("passed ~ hours").plot.effect("hours")
        >>> ax = students.glm.lpm("passed ~ hours").plot.effect("hours", ax=ax)
        >>> ax.get_legend_handles_labels()[1]
        ['logit: passed ~ hours', 'observed', 'lpm: passed ~ hours']
        """
        fraction("conf_level", conf_level)
        if not isinstance(at, Mapping | None):
            raise GlmError("at must be a dict of values by column, such as at={'age': 40}.")
        flag("observed", observed)
        asked = EffectPlot(x, name_list(by), at or {}, observed, conf_level)
        return effect(self._results, asked, data, unseen, label, ax)

    @numerical
    def classification(
        self,
        x: Hashable,
        *,
        threshold: float = 0.5,
        data: Any = None,
        unseen: str = "refuse",
        ax: Axes | None = None,
    ) -> Axes:
        """Each row's predicted probability against the column `x`, marked right or wrong.

        >>> ax = students.glm.logit("passed ~ hours").plot.classification("hours")
        >>> ax.get_legend_handles_labels()[1]
        ['right: 80.0%', 'wrong: 20.0%', 'threshold 0.5']
        """
        fraction("threshold", threshold, ends=True)
        needs_labels(self._results.first, "classification", threshold)
        return classification(self._results, x, data, unseen, threshold, ax)

    @numerical
    def coefficients(
        self,
        *,
        terms: str | Sequence[str] | None = None,
        exponentiate: bool = False,
        odds_ratios: bool = False,
        conf_level: float = 0.95,
        labels: Mapping[Any, Any] | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest of the coefficients, or with `exponentiate` of their ratios on a log axis.

        The rows and `labels` are those of `regression_table`. `terms` are variables, or names from
        `tidy()`: by default all but intercepts and cutpoints. Of more than 40, the most significant
        are drawn. `odds_ratios` is `exponentiate` for a logit link alone.

        >>> students.glm.logit("passed ~ hours").plot.coefficients(exponentiate=True).get_xlabel()
        'Odds ratio (95% interval)'
        """
        fraction("conf_level", conf_level)
        flag("exponentiate", exponentiate)
        flag("odds_ratios", odds_ratios)
        result = self._results.first
        if odds_ratios:
            CoefficientMethods(self._results).odds_ratios()  # Refuses the other links.
        if exponentiate:
            check_ratios(result.family)
        as_ratios = exponentiate or odds_ratios
        series = forest.chosen(estimates.of_fit(self._results, conf_level), terms, as_ratios)
        if as_ratios:
            series = [each.exponentiated() for each in series]
        return forest.forest(series, result, labels, label, ax)

    @numerical
    def marginal_effects(
        self,
        *variables: Any,
        by: Any = None,
        at: str | Mapping[Any, Any] = "average",
        scale: str = "difference",
        change: Mapping[Any, Any] | None = None,
        data: Any = None,
        conf_level: float = 0.95,
        labels: Mapping[Any, Any] | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest of `marginal_effects`, whose options it takes. Ratios get a log axis.

        >>> students.glm.logit("passed ~ hours").plot.marginal_effects().get_xlabel()
        'Marginal effect (95% interval)'
        """
        table = EffectMethods(self._results).marginal_effects(
            *variables, by=by, at=at, scale=scale, change=change, data=data, conf_level=conf_level
        )
        series = estimates.of_table(table, "marginal_effects", {})
        canvas.legible(len(series), "marginal_effects")
        return forest.forest(series, self._results.first, labels, label, ax)

    @numerical
    def roc(
        self,
        data: Any = None,
        *,
        unseen: str = "refuse",
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The ROC curve and its area. Each of several outcomes is set against the rest.

        >>> students.glm.logit("passed ~ hours").plot.roc().get_legend_handles_labels()[1]
        ['logit: passed ~ hours (AUC 0.895)']
        """
        table = ScoreMethods(self._results).roc(data, unseen=unseen)
        return scores.roc(table, self._results.first, label, ax)

    @numerical
    def calibration(
        self,
        data: Any = None,
        *,
        bins: int = 10,
        unseen: str = "refuse",
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Observed against predicted means, in quantile bins. A good fit follows the diagonal.

        >>> students.glm.logit("passed ~ hours").plot.calibration(bins=4).get_xlabel()
        'Predicted probability'
        """
        table = ScoreMethods(self._results).calibration(data, bins=bins, unseen=unseen)
        return scores.calibration(table, self._results.first, label, ax)

    @numerical
    def gains(
        self,
        data: Any = None,
        *,
        bins: int = 10,
        unseen: str = "refuse",
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The share of events found, going down the rows from the highest prediction.

        >>> students.glm.logit("passed ~ hours").plot.gains(bins=4).lines[0].get_ydata().tolist()
        [0.0, 0.5, 0.8, 1.0, 1.0]
        """
        table = ScoreMethods(self._results).gains(data, bins=bins, unseen=unseen)
        return scores.gains(table, self._results.first, label, ax)

    @numerical
    def confusion(
        self,
        data: Any = None,
        *,
        threshold: float = 0.5,
        normalize: str | None = None,
        unseen: str = "refuse",
        ax: Axes | None = None,
    ) -> Axes:
        """The confusion table as a heat map, predicted down and observed across.

        >>> ax = students.glm.logit("passed ~ hours").plot.confusion()
        >>> [text.get_text() for text in ax.texts]
        ['8', '2', '2', '8']
        """
        self._results.only("plot.confusion")
        table = ScoreMethods(self._results).confusion(
            data, threshold=threshold, normalize=normalize, unseen=unseen
        )
        return scores.confusion(table, normalize is not None, ax)

    @numerical
    def residuals(
        self,
        data: Any = None,
        *,
        bins: int | None = None,
        unseen: str = "refuse",
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Mean residuals in quantile bins of the fitted values, in the band that chance explains.

        By default there are as many bins as the square root of the rows, up to 50.

        >>> students.glm.logit("passed ~ hours").plot.residuals().get_xlabel()
        'Fitted value'
        """
        if bins is not None:
            whole("bins", bins, 10_000)
        return scores.residuals(self._results, data, unseen, bins, label, ax)

    @numerical
    def path(self, *, label: str | None = None, ax: Axes | None = None) -> Axes:
        """The cross-validated deviance along a penalty's path, with a dot at the chosen strength.

        >>> students.glm.logit("passed ~ hours", penalty="ridge", folds=5).plot.path().get_xscale()
        'log'
        """
        table = PenaltyMethods(self._results).path()
        chosen = [figures(result)["strength"] for result in self._results.fitted.values()]
        return path(table, chosen, self._results.first, label, ax)

    @numerical
    def group_effects(
        self,
        group: str | None = None,
        *,
        term: str | None = None,
        conf_level: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """A caterpillar plot: the levels of one grouping in order of their effects, with intervals.

        `group` and `term` are names from `group_effects()`, and by default the first of each.

        >>> visits = pd.DataFrame({"clinic": [*"aabbccddee"], "n": [0, 1, 4, 6, 2, 2, 9, 7, 1, 3]})
        >>> visits.glm.poisson("n ~ (1 | clinic)").plot.group_effects().get_xlabel()
        'Intercept by clinic (95% interval)'
        """
        fraction("conf_level", conf_level)
        self._results.only("plot.group_effects")
        table = GroupMethods(self._results).group_effects()
        return caterpillar(table, group, term, conf_level, ax)
