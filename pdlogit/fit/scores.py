"""A fit's predictions against what was observed. A script that scores nothing imports no scores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from pdlogit.arrays import Table
from pdlogit.errors import GlmError, warn
from pdlogit.fit.base import Fitted
from pdlogit.frame.columns import name_list
from pdlogit.frame.output import frame_of
from pdlogit.messages import shown
from pdlogit.prediction.means import needs_labels
from pdlogit.runtime.threads import numerical
from pdlogit.validation import whole

if TYPE_CHECKING:
    from pdlogit.evaluation.scores import Scored

R = TypeVar("R")


class ScoreMethods(Fitted):
    """Each score warns of the rows of `data` that it could not use."""

    def _of_labels(
        self,
        function: Callable[[Scored], R],
        data: Any,
        unseen: str,
        purpose: str,
        threshold: float = 0.5,
    ) -> dict[int, R]:
        from pdlogit.evaluation.scores import each_scored

        needs_labels(self._results.first, purpose, threshold)
        return each_scored(self._results, lambda _, scored: function(scored), data, unseen, purpose)

    def _frame(self, tables: dict[int, Table]) -> pd.DataFrame:
        return frame_of(self._results.keyed(tables))

    def _other_than_keys(self, names: Iterable[Any]) -> tuple[Any, ...]:
        """The fit's own `by` columns are in every table already."""
        keys = self._results.first.model.options.by
        return tuple(name for name in names if not isinstance(name, Hashable) or name not in keys)

    @numerical
    def cross_check(self, *columns: Any, data: Any = None, unseen: str = "refuse") -> pd.DataFrame:
        """Observed beside fitted means, by level of `columns` or by quantile bin of a number.

        The columns need not be in the model: a large difference shows what it misses. A fit with
        an exposure is checked per unit of it.

        >>> fit = students.assign(keen=students.hours > 2).glm.logit("passed ~ hours")
        >>> fit.cross_check("keen").round(3)
            keen   n  observed  fitted  difference
        0  False   8     0.125   0.129      -0.004
        1   True  12     0.750   0.747       0.003
        """
        from pdlogit.evaluation.cross_check import cross_check
        from pdlogit.evaluation.scores import judged

        check = partial(cross_check, names=self._other_than_keys(columns))
        return self._frame(judged(self._results, check, data, unseen, "cross_check"))

    @numerical
    def confusion(
        self,
        data: Any = None,
        *,
        threshold: float = 0.5,
        margins: bool = False,
        normalize: str | None = None,
        unseen: str = "refuse",
    ) -> pd.DataFrame:
        """Counts of predicted (down) against observed (across) labels.

        A probability of `threshold` or more predicts the event. `margins` adds totals, and
        `normalize` gives shares within "predicted", "observed" or "all".

        >>> students.glm.logit("passed ~ hours").confusion()
        observed   0  1
        predicted
        0          8  2
        1          2  8
        """
        from pdlogit.evaluation import classification

        threshold = classification.checked_threshold(threshold)
        table = partial(
            classification.confusion,
            threshold=threshold,
            margins=margins,
            normalize=normalize,
            among=self._results.labels,
        )
        frame: pd.DataFrame = self._results.indexed(
            self._of_labels(table, data, unseen, "confusion", threshold)
        )
        return frame

    @numerical
    def metrics(
        self, data: Any = None, *, threshold: float = 0.5, by: Any = None, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """One row of scores, or one for each group of the columns `by`.

        For events and outcomes: accuracy and others at `threshold`, then AUC, log loss and the
        like. Among several outcomes, rates and areas are means over each against the rest. For
        counts and amounts: the mean deviance, RMSE, MAE, Gini, and the two totals. `n` rows were
        scored, and `n_dropped` could not be.

        >>> students.glm.logit("passed ~ hours").metrics()[["accuracy", "auc", "brier"]].round(3)
           accuracy    auc  brier
        0       0.8  0.895  0.137
        """
        from pdlogit.evaluation import classification
        from pdlogit.evaluation.metrics import metrics, metrics_by
        from pdlogit.evaluation.scores import each_scored, judged

        threshold, results = classification.checked_threshold(threshold), self._results
        if threshold != 0.5:
            needs_labels(results.first, "A threshold", threshold)
        if names := self._other_than_keys(name_list(by)):
            split = partial(metrics_by, names=names, threshold=threshold)
            return self._frame(judged(results, split, data, unseen, "metrics"))
        table = partial(metrics, threshold=threshold)
        return self._frame(each_scored(results, table, data, unseen, "metrics"))

    @numerical
    def cross_validate(self, *, folds: Any = 10) -> pd.DataFrame:
        """The `metrics` of each fold, from the model as fitted to all the other rows.

        `folds` is a number, or a column of labels. Drawn folds are the same on every run, are
        stratified by a discrete response, and keep a cluster together. Each fit learns afresh its
        fills, knots, levels and penalty, and gives the average effect to a level that it lacks.

        >>> scores = students.glm.logit("passed ~ hours").cross_validate(folds=2)
        >>> scores[["fold", "auc", "log_loss", "n"]].round(3)
           fold   auc  log_loss   n
        0     1  0.88     0.449  10
        1     2  0.88     0.384  10
        """
        from pdlogit.evaluation.cross_validation import cross_validate

        return self._frame(cross_validate(self._results, 10 if folds is None else folds))

    @numerical
    def roc(self, data: Any = None, *, unseen: str = "refuse") -> pd.DataFrame:
        """The ROC curve: a row for each distinct prediction, after one for an infinite threshold.

        >>> students.glm.logit("passed ~ hours").roc().head(3).round(3)
           threshold  sensitivity  specificity  precision
        0        inf          0.0          1.0        NaN
        1      0.985          0.1          1.0        1.0
        2      0.969          0.2          1.0        1.0
        """
        from pdlogit.evaluation import classification

        curve = self._results.keyed(self._of_labels(classification.roc, data, unseen, "roc"))
        return pd.DataFrame(curve, copy=False)

    @numerical
    def thresholds(
        self, data: Any = None, *, cost_fp: float = 1, cost_fn: float = 1, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """The rows of `roc`, with the counts at each threshold and the total cost of its errors.

        `cost_fp` is that of a false alarm, and `cost_fn` that of a missed event.

        >>> table = students.glm.logit("passed ~ hours").thresholds(cost_fn=5)
        >>> table.nsmallest(1, "cost")[["threshold", "tp", "fp", "fn", "tn", "cost"]].round(3)
            threshold  tp  fp  fn  tn  cost
        14      0.191  10   5   0   5   5.0
        """
        from pdlogit.evaluation import classification

        for option, cost in (("cost_fp", cost_fp), ("cost_fn", cost_fn)):
            if not (isinstance(cost, Real) and 0 <= float(cost) < np.inf):
                raise GlmError(f"{option}={shown(cost)} will not do: give a number, 0 or more.")
        table = partial(classification.thresholds, cost_fp=cost_fp, cost_fn=cost_fn)
        curve = self._results.keyed(self._of_labels(table, data, unseen, "thresholds"))
        return pd.DataFrame(curve, copy=False)

    @numerical
    def gains(self, data: Any = None, *, bins: int = 10, unseen: str = "refuse") -> pd.DataFrame:
        """Quantile bins from the highest predictions down, and how much of the response each finds.

        `lift` is a bin's observed mean over that of all rows. `captured` is the share of all
        events, or of the total amount, in this bin and those above it.

        >>> students.glm.logit("passed ~ hours").gains(bins=4).round(2)
           bin  n  observed  fitted  lift  captured
        0    1  5       1.0    0.95   2.0       0.5
        1    2  5       0.6    0.69   1.2       0.8
        2    3  5       0.4    0.28   0.8       1.0
        3    4  5       0.0    0.08   0.0       1.0
        """
        from pdlogit.evaluation.bins import MAX_BINS, gains
        from pdlogit.evaluation.scores import each_scored

        whole("bins", bins, MAX_BINS)
        return self._frame(
            each_scored(self._results, lambda _, scored: gains(scored, bins), data, unseen, "gains")
        )

    @numerical
    def calibration(
        self, data: Any = None, *, bins: int = 10, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """Observed beside fitted means, in quantile bins, with a 95% interval for the observed.

        For a share it is Wilson's. A fit with an exposure is binned and shown per unit of it.

        >>> students.glm.logit("passed ~ hours").calibration(bins=2).round(3)
           bin   n  observed  fitted  conf_low  conf_high
        0    1  10       0.2   0.179     0.057      0.510
        1    2  10       0.8   0.821     0.490      0.943
        """
        from pdlogit.evaluation.bins import MAX_BINS, calibration
        from pdlogit.evaluation.scores import each_scored

        whole("bins", bins, MAX_BINS)
        table = partial(calibration, bins=bins)
        return self._frame(each_scored(self._results, table, data, unseen, "calibration"))

    @numerical
    def goodness_of_fit(self) -> pd.DataFrame:
        """The tests of fit that suit the model. A small p-value speaks against it.

        They are Hosmer-Lemeshow for a binary response, Pearson and deviance for counts and for
        successes out of trials, and Brant for an ordinal logit: of all slopes, then of each term.
        One that is not valid for these rows has no p-value, and a warning says why.

        >>> students.glm.logit("passed ~ hours").goodness_of_fit().round(3)
                      test  statistic  df  p_value
        0  Hosmer-Lemeshow      2.246   8    0.973
        """
        from pdlogit.evaluation import goodness_of_fit

        found = self._results.each(goodness_of_fit.goodness_of_fit)
        for notice in goodness_of_fit.notices([v for group in found.values() for v in group]):
            warn(notice)
        return self._frame({key: goodness_of_fit.table(group) for key, group in found.items()})
