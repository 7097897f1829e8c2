"""The accessor's calls that score any model's predictions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from pdlogit.accessor.base import Accessor
from pdlogit.errors import brief
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import source_of

if TYPE_CHECKING:
    from pdlogit.evaluation.scores import Scored

R = TypeVar("R")


class ScoreMethods(Accessor):
    def _judged(
        self,
        score: Callable[[Scored, float], R],
        purpose: str,
        observed: Any,
        predicted: Any,
        threshold: float,
        event: Any,
        weights: Any,
    ) -> R:
        from pdlogit.evaluation.any_model import of_columns, threshold_for
        from pdlogit.evaluation.classification import checked_threshold

        source, threshold = source_of(self._frame), checked_threshold(threshold)
        with np.errstate(all="ignore"):
            scored = of_columns(source, observed, predicted, event, weights)
            if scored.has_probabilities:
                threshold = threshold_for(source.dtype(predicted), threshold)
            answer = score(scored, threshold)
        scored.coverage.warn(purpose)
        return answer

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

        table = partial(confusion, margins=margins, normalize=normalize)
        return self._judged(table, "confusion", observed, predicted, threshold, event, weights)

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

        The scores that need probabilities, such as `auc`, are NaN for predicted labels. `n` rows
        were scored, and `n_dropped` had a gap.

        >>> scores = students.assign(guess=students.hours / 6).glm.metrics("passed", "guess")
        >>> scores[["accuracy", "sensitivity", "specificity", "auc"]]
           accuracy  sensitivity  specificity    auc
        0      0.75          0.7          0.8  0.895
        """
        from pdlogit.evaluation.classification import metrics

        row = self._judged(metrics, "metrics", observed, predicted, threshold, event, weights)
        return frame_of(row)
