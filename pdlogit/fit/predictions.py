"""A fit's values for each row."""

from __future__ import annotations

from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdlogit.arrays import Table
from pdlogit.errors import GlmError, brief
from pdlogit.estimators.choice import estimator_of
from pdlogit.families.residuals import KINDS
from pdlogit.fit.base import Fitted
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.output import frame_of
from pdlogit.messages import listed
from pdlogit.model.model import FITTED, UNSEEN_CHOICES
from pdlogit.prediction import means
from pdlogit.results.collection import Collection
from pdlogit.runtime.threads import numerical
from pdlogit.validation import choice, fraction, whole


class PredictionMethods(Fitted):
    def _by_row(
        self,
        function: Any,
        finish: Any,
        data: Any,
        unseen: str,
        purpose: str,
        results: Collection | None = None,
    ) -> Any:
        """`results` are the fit's own, unless the call needs them in another form."""
        choice("unseen", unseen, UNSEEN_CHOICES)
        source, results = self._results.source(data, purpose), results or self._results
        names = results.first.model.recipe.columns("fit" if data is None else "predict")
        return results.by_row(function, finish, source, names, FITTED if data is None else unseen)

    @brief
    def predict(
        self,
        data: Any = None,
        *,
        type: str = "response",
        threshold: float = 0.5,
        unseen: str = "refuse",
    ) -> Any:
        """A prediction for each row of `data`, on its index, and NaN where a predictor is missing.

        `type` is "response" for the mean, "link" for the linear predictor, or "class" for a label:
        the event from `threshold` up, or the likeliest of several outcomes. The probabilities of
        several outcomes come as a column each. "rate" is the mean for one unit of exposure, and
        "terms" gives each term's part of the linear predictor. `data` may be a dict, or a list of
        them.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.predict(pd.DataFrame({"hours": [1, 4]})).round(3).tolist()
        [0.071, 0.874]
        >>> fit.predict(pd.DataFrame({"hours": [1, 4]}), type="class").tolist()
        [0, 1]
        """
        choice("type", type, ("response", "link", "class", "rate", "terms"))
        fraction("threshold", threshold, ends=True)
        if type != "class" and threshold != 0.5:
            raise GlmError("threshold applies to type='class'. Add that, or leave threshold out.")
        if type == "terms":
            from pdlogit.prediction.terms import check_terms, predict_terms

            self._results.each(check_terms)
            return self._by_row(predict_terms, _by_outcome, data, unseen, "predict")
        results = self._results.mapped(means.per_unit_of_exposure) if type == "rate" else None
        function = partial(means.predict, kind=type, threshold=threshold)
        if type == "response" and self._results.groups is not None:
            function = partial(means.of_all_outcomes, self._results.labels)
        return self._by_row(function, _series_or_frame, data, unseen, "predict", results)

    @numerical
    def predict_interval(
        self, data: Any = None, *, conf_level: float = 0.95, unseen: str = "refuse"
    ) -> Any:
        """Each row's mean, with a confidence interval for that mean (not for a new observation).

        For several outcomes the columns have two levels: the measure, then the outcome.

        >>> fit = students.glm.logit("passed ~ hours")
        >>> fit.predict_interval(pd.DataFrame({"hours": [1, 4]})).round(3)
           estimate  std_error  conf_low  conf_high
        0     0.071      0.079     0.007      0.442
        1     0.874      0.118     0.460      0.983
        """
        from pdlogit.prediction.intervals import interval

        fraction("conf_level", conf_level)
        function = partial(interval, conf_level=conf_level)
        results = self._results.mapped(
            lambda r: estimator_of(r.model.recipe).explicit(r, "predict_interval")
        )
        return self._by_row(function, _by_outcome, data, unseen, "predict_interval", results)

    @numerical
    def residuals(self, *, type: str = "deviance") -> Any:
        """A residual for each row of the fitted frame, and NaN for those that were left out.

        `type` is "deviance", "pearson", "response" or "working".

        >>> students.glm.logit("passed ~ hours").residuals(type="response").round(3).tolist()[:3]
        [-0.035, -0.05, -0.071]
        """
        from pdlogit.prediction.residuals import residuals

        choice("type", type, KINDS)
        function = partial(residuals, kind=type)
        return self._by_row(function, _series_or_frame, None, "refuse", "residuals")

    @numerical
    def augment(self, data: Any = None, *, prefix: str = "", unseen: str = "refuse") -> Any:
        """The frame plus `fitted`, `linear_predictor` and the deviance `residual` of each row.

        The fitted frame also gains `leverage`, `cooks_distance` and `std_residual`, unless the fit
        is multinomial or ordinal. `prefix` goes before each new name.

        >>> rows = students.glm.logit("passed ~ hours").augment()
        >>> rows.nlargest(1, "cooks_distance")[["hours", "passed", "fitted", "leverage"]].round(3)
           hours  passed  fitted  leverage
        6   1.75       1   0.191     0.107
        """
        from pdlogit.prediction.augment import augment

        if not isinstance(prefix, str):
            raise GlmError("prefix must be text, such as 'model_'.")
        choice("unseen", unseen, UNSEEN_CHOICES)
        source, finish = self._results.source(data, "augment"), partial(_widened, prefix)
        recipe = self._results.first.model.recipe
        observed = [name for name in recipe.columns("evaluate") if name in source.names]
        check_names(source.names, [*recipe.columns("predict"), *recipe.options.by, *observed])
        if data is None:  # An estimator may need the fitted rows for these, and rows do not travel.
            self._results.each(lambda result: estimator_of(result.model.recipe).leverage(result))
        return self._results.by_row(
            augment, finish, source, None, FITTED if data is None else unseen
        )

    @numerical
    def simulate(self, n: int = 1, *, seed: Any = None) -> pd.DataFrame:
        """`n` columns of responses, drawn from the fitted model for the fitted rows.

        >>> students.glm.logit("passed ~ hours").simulate(3, seed=1).shape
        (20, 3)
        """
        from pdlogit.prediction.simulate import simulate

        whole("n", n, 100_000)
        self._results.source(None, "simulate").parts(()).whole("simulate")
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise GlmError("seed must be a whole number of 0 or more, or a Generator.") from error
        function = partial(simulate, count=n, rng=rng)
        frame: pd.DataFrame = self._by_row(function, _frame, None, "refuse", "simulate")
        return frame


def _frame(table: Table, columns: Columns) -> pd.DataFrame:
    return frame_of(table, columns.index)


def _by_outcome(table: Table, columns: Columns) -> pd.DataFrame:
    frame = _frame(table, columns)
    if frame.columns.nlevels > 1:
        frame.columns.names = [None, "outcome"]
    return frame


def _series_or_frame(table: Table, columns: Columns) -> Any:
    if len(table) > 1:
        return _frame(table, columns)
    ((name, values),) = table.items()
    return pd.Series(values, columns.index, name=name, copy=False)


def _widened(prefix: str, table: Table, columns: Columns) -> pd.DataFrame:
    if taken := [prefix + name for name in table if prefix + name in columns]:
        raise GlmError(
            f"The frame already has {listed(taken)}. Give a prefix, such as prefix='model_'."
        )
    added = _frame({prefix + name: values for name, values in table.items()}, columns)
    widened = pd.concat([columns.frame, added], axis=1)
    widened.attrs = deepcopy(columns.frame.attrs)
    return widened
