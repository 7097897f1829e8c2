"""A fit's predictions against what was observed."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import pandas as pd

from pdlogit.evaluation import classification, cross_check, scores
from pdlogit.evaluation.goodness_of_fit import goodness_of_fit
from pdlogit.fit.base import Fitted
from pdlogit.frame.output import frame_of
from pdlogit.prediction.means import needs_labels
from pdlogit.runtime.threads import numerical
from pdlogit.validation import fraction, whole


class ScoreMethods(Fitted):
    def _scored(
        self, function: Any, data: Any, unseen: str, purpose: str, threshold: float = 0.5
    ) -> Any:
        fraction("threshold", threshold, ends=True)
        needs_labels(self._results.first, purpose, threshold)
        return self._results.on_rows(
            lambda result, given: function(scores.of_fit(result, given, unseen, purpose)),
            data,
            unseen,
        )

    @numerical
    def cross_check(self, *columns: Any, data: Any = None, unseen: str = "refuse") -> pd.DataFrame:
        """Observed beside fitted means, by level of `columns` or by quantile bin of a number.

        The columns need not be in the model: a large difference shows what it misses.

        >>> fit = students.assign(keen=students.hours > 2).glm.logit("passed ~ hours")
        >>> fit.cross_check("keen").round(3)
            keen   n  observed  fitted  difference
        0  False   8     0.125   0.129      -0.004
        1   True  12     0.750   0.747       0.003
        """
        keys = self._results.first.model.options.by  # They are in the table already.
        names = tuple(
            name for name in columns if not isinstance(name, Hashable) or name not in keys
        )
        check = partial(cross_check.cross_check, unseen=unseen, names=names)
        return frame_of(self._results.keyed(self._results.on_rows(check, data, unseen)))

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
        table = partial(
            classification.confusion,
            threshold=threshold,
            margins=margins,
            normalize=normalize,
            among=self._results.labels,
        )
        frame: pd.DataFrame = self._results.indexed(
            self._scored(table, data, unseen, "confusion", threshold)
        )
        return frame

    @numerical
    def metrics(
        self, data: Any = None, *, threshold: float = 0.5, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """One row of scores: accuracy and others at `threshold`, then AUC, log loss and the like.

        Among several outcomes, rates and areas are means over each outcome against the rest.

        >>> students.glm.logit("passed ~ hours").metrics()[["accuracy", "auc", "brier"]].round(3)
           accuracy    auc  brier
        0       0.8  0.895  0.137
        """
        table = partial(classification.metrics, threshold=threshold)
        return frame_of(
            self._results.keyed(self._scored(table, data, unseen, "metrics", threshold))
        )

    @numerical
    def roc(self, data: Any = None, *, unseen: str = "refuse") -> pd.DataFrame:
        """The ROC curve: a row for each distinct prediction, after one for an infinite threshold.

        >>> students.glm.logit("passed ~ hours").roc().head(3).round(3)
           threshold  sensitivity  specificity  precision
        0        inf          0.0          1.0        NaN
        1      0.985          0.1          1.0        1.0
        2      0.969          0.2          1.0        1.0
        """
        curve = self._results.keyed(self._scored(classification.roc, data, unseen, "roc"))
        return pd.DataFrame(curve, copy=False)

    @numerical
    def calibration(
        self, data: Any = None, *, bins: int = 10, unseen: str = "refuse"
    ) -> pd.DataFrame:
        """Observed beside predicted shares, in quantile bins, with Wilson's 95% interval.

        >>> students.glm.logit("passed ~ hours").calibration(bins=2).round(3)
           bin   n  observed  fitted  conf_low  conf_high
        0    1  10       0.2   0.179     0.057      0.510
        1    2  10       0.8   0.821     0.490      0.943
        """
        whole("bins", bins, 10_000)
        result = self._results.first
        are_counts = (
            result.model.options.weight_type != "sampling" and result.family.is_discrete_choice
        )
        table = partial(classification.calibration, bins=bins, weights_are_counts=are_counts)
        return frame_of(self._results.keyed(self._scored(table, data, unseen, "calibration")))

    @numerical
    def goodness_of_fit(self) -> pd.DataFrame:
        """The tests of fit that suit the model. A small p-value speaks against it.

        They are Hosmer-Lemeshow for a binary response, Pearson and deviance for counts and for
        successes out of trials, and Brant for an ordinal logit.

        >>> students.glm.logit("passed ~ hours").goodness_of_fit().round(3)
                      test  statistic  df  p_value
        0  Hosmer-Lemeshow      2.246   8    0.973
        """
        return frame_of(self._results.table(goodness_of_fit))
