"""The accessor's calls that score any model's predictions."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pdlogit.accessor.base import Accessor
from pdlogit.errors import brief
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import source_of
from pdlogit.validation import fraction


class ScoreMethods(Accessor):
    def _scored(
        self, observed: Any, predicted: Any, threshold: float, event: Any, weights: Any
    ) -> Any:
        from pdlogit.evaluation.scores import of_columns

        fraction("threshold", threshold, ends=True)
        return of_columns(source_of(self._frame), observed, predicted, event, weights)

    @brief
    def confusion(
        self,
        observed: Any,
        predicted: Any,
        *,
        threshold: float = 0.5,
        event: Any = None,
        weights: Any = None,
        margins: bool = False,
        normalize: str | None = None,
    ) -> pd.DataFrame:
        """Counts of any model's predictions (down) against what was observed (across).

        `predicted` names a column of labels, or of probabilities of the `event`, which are cut at
        `threshold`. `normalize` gives shares within "predicted", "observed" or "all".

        >>> students.assign(guess=students.hours / 6).glm.confusion("passed", "guess")
        observed   0  1
        predicted
        0          8  3
        1          2  7
        """
        from pdlogit.evaluation.classification import confusion

        with np.errstate(all="ignore"):
            scored = self._scored(observed, predicted, threshold, event, weights)
            frame: pd.DataFrame = confusion(scored, threshold, margins, normalize)
        return frame

    @brief
    def metrics(
        self,
        observed: Any,
        predicted: Any,
        *,
        threshold: float = 0.5,
        event: Any = None,
        weights: Any = None,
    ) -> pd.DataFrame:
        """One row of scores for any model's predictions, given as for `confusion`.

        The scores that need probabilities, such as `auc`, are NaN for predicted labels.

        >>> scores = students.assign(guess=students.hours / 6).glm.metrics("passed", "guess")
        >>> scores[["accuracy", "sensitivity", "specificity", "auc"]]
           accuracy  sensitivity  specificity    auc
        0      0.75          0.7          0.8  0.895
        """
        from pdlogit.evaluation.classification import metrics

        with np.errstate(all="ignore"):
            return frame_of(
                metrics(self._scored(observed, predicted, threshold, event, weights), threshold)
            )
