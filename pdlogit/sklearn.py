"""Formula models as scikit-learn estimators. Only this module imports scikit-learn."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from pdlogit import api
from pdlogit.arrays import Array
from pdlogit.errors import GlmError, MissingExtraError, brief
from pdlogit.evaluation.every_row import predict_every_row
from pdlogit.families import FAMILIES
from pdlogit.fit import Fit
from pdlogit.frame.source import source_of
from pdlogit.messages import counted, listed, shown
from pdlogit.validation import choice

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtraError(
        "pdlogit.sklearn needs scikit-learn 1.6 or later. Install 'pdlogit[sklearn]'."
    ) from error

__all__ = ["GlmClassifier", "GlmRegressor"]


class _Glm(BaseEstimator):
    fit_: Fit

    def __init__(
        self,
        formula: str = ".",
        *,
        family: str | None = None,
        link: str | None = None,
        baseline: Any = None,
        power: float | None = None,
        weights: Any = None,
        weight_type: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        missing: str = "drop",
        by: Any = None,
        cov: str | None = None,
        cluster: Any = None,
        method: str = "mle",
        penalty: str | None = None,
        l1_ratio: float | None = None,
        strength: float | str | None = None,
        folds: Any = None,
        unpenalized: Any = None,
        conditional_on: Any = None,
        quadrature: int | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.family, self.link = formula, family, link
        self.baseline, self.power = baseline, power
        self.weights, self.weight_type = weights, weight_type
        self.offset, self.exposure, self.missing, self.by = offset, exposure, missing, by
        self.cov, self.cluster, self.method = cov, cluster, method
        self.penalty, self.l1_ratio, self.strength = penalty, l1_ratio, strength
        self.folds, self.unpenalized = folds, unpenalized
        self.conditional_on, self.quadrature, self.context = conditional_on, quadrature, context

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "fill"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _frame(self, X: Any, is_training: bool) -> pd.DataFrame:
        """A frame keeps its columns' types. Columns without names are x0, x1 and so on."""
        if is_training:
            self.__dict__.pop("fit_", None)  # It would not go with the new columns.
        rows = X if isinstance(X, pd.DataFrame) else self._array(X, 2 if is_training else 1)
        validate_data(
            self, X if hasattr(X, "columns") else rows, reset=is_training, skip_check_array=True
        )
        names = list(getattr(self, "feature_names_in_", (f"x{k}" for k in range(rows.shape[1]))))
        if isinstance(rows, pd.DataFrame):
            return rows.set_axis(names, axis=1)
        return pd.DataFrame(rows, columns=names, copy=False)

    def _array(self, X: Any, least: int) -> Array:
        """Gaps are judged later, as the formula may fill them or leave their columns out."""
        check = partial(
            check_array, ensure_all_finite=False, ensure_min_samples=least, estimator=self
        )
        array: Array = check(X, dtype=None)
        if array.dtype == object and not any(isinstance(cell, str) for cell in array.flat):
            return np.asarray(check(array))
        return array

    def _target(self, y: Any, dtype: str | None) -> Array:
        if y is None:
            raise GlmError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        return np.asarray(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"))

    def _fit(
        self, frame: pd.DataFrame, y: Any, name: Any, weights: Array | None, family: str, **own: Any
    ) -> Self:
        """`name` is what the response was called. `own` are options that follow from it."""
        if not isinstance(self.formula, str) or "~" in self.formula:
            raise GlmError(
                f"formula={shown(self.formula)} will not do: give only the right-hand side, "
                "such as 'x + g'. The response is y."
            )
        check_consistent_length(frame, y)
        options = {k: value for k, value in self.get_params(False).items() if value is not None}
        response = _unused(name if isinstance(name, str) and name.isidentifier() else "y", frame)
        columns = {response: y}
        if weights is not None:
            if self.weights is not None:
                raise GlmError("weights and sample_weight both weigh the rows. Give only one.")
            options["weights"] = _unused("sample_weight", [*frame, response])
            columns[options["weights"]] = weights
            if _are_no_counts(weights, family):
                options.setdefault("weight_type", "sampling")
        options |= {"formula": f"`{response}` ~ {self.formula}", "family": family, **own}
        frame = pd.concat([frame, pd.DataFrame(columns, frame.index)], axis=1)
        fit = api.fit(source_of(frame), progress=False, **options)
        if dropped := sum(result.incomplete for result in fit._results.fitted.values()):
            gaps = fit.dropped().query("n_missing > 0").column.unique().tolist()
            raise GlmError(
                f"X contains NaN in {counted(dropped, 'row')} ({listed(gaps)}). "
                "Use missing='fill', or drop those rows."
            )
        self.fit_ = fit
        return self

    def _means(self, X: Any) -> dict[Any, Array]:
        check_is_fitted(self)
        return predict_every_row(self.fit_._results, self._frame(X, is_training=False))


def _unused(name: str, taken: Collection[Any]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise GlmError(f"sample_weight has the shape {weights.shape}. Give one for each row.")
    if not weights.any() or np.isnan(weights).any():
        raise GlmError("sample_weight has gaps, or is all zero. Give each row a weight.")
    return np.broadcast_to(weights, rows).copy()


def _are_no_counts(values: Array, family: str) -> bool:
    """A family whose variance is fixed takes its response and R's weights for counts."""
    return not FAMILIES[family].estimates_dispersion and bool((values % 1).any())


def _families(*kinds: str) -> list[str]:
    return [name for name, family in FAMILIES.items() if family.response in kinds]


class GlmClassifier(ClassifierMixin, _Glm):
    """A classifier from the right-hand side of a formula, and the options of `df.glm.fit`.

    The family is binomial for two classes and multinomial for more, unless it is given. `fit_` is
    the `Fit`. A level that it never saw gets the average effect. Gaps are refused, unless
    `missing="fill"`.

    >>> from pdlogit.sklearn import GlmClassifier
    >>> model = GlmClassifier("hours").fit(students[["hours"]], students.passed)
    >>> model.predict_proba(pd.DataFrame({"hours": [4]})).round(3).tolist()
    [[0.126, 0.874]]
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.family not in _families("binary")
        return tags

    @brief
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, labels = self._frame(X, is_training=True), self._target(y, None)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        classes, weights = self.classes_.tolist(), _weights(sample_weight, len(labels))
        weighed = labels if weights is None else labels[weights != 0]
        if (weighed == weighed[0]).all():
            raise GlmError(f"y has one class, {shown(weighed[0])}. A classifier needs two or more.")
        family = self.family or ("binomial" if len(classes) == 2 else "multinomial")
        choice("For a classifier, family", family, _families("binary", "outcomes", "ordered"))
        is_binary = FAMILIES[family].response == "binary"
        if is_binary and len(classes) > 2:
            raise GlmError(
                f"Only binary classification is supported by the {family} family, and y has "
                f"{len(classes)} classes. Leave family out."
            )
        is_category = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
        response = pd.Categorical(y) if is_category else labels  # It may declare an order.
        event = {"event": classes[1]} if is_binary else {}
        return self._fit(frame, response, getattr(y, "name", None), weights, family, **event)

    @brief
    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        means = self._means(X)
        never = np.zeros(len(next(iter(means.values()))))  # A class whose rows had no weight.
        return np.column_stack([means.get(label, never) for label in self.classes_.tolist()])

    @brief
    def predict(self, X: Any) -> Array:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class GlmRegressor(RegressorMixin, _Glm):
    """A regressor from the right-hand side of a formula, and the options of `df.glm.fit`.

    The family is gaussian, unless it is given. `fit_` is the `Fit`. A level that it never saw gets
    the average effect. Gaps are refused, unless `missing="fill"`.

    >>> from pdlogit.sklearn import GlmRegressor
    >>> model = GlmRegressor(family="gamma", link="log").fit(students[["passed"]], students.hours)
    >>> model.predict(pd.DataFrame({"passed": [0, 1]})).round(3).tolist()
    [1.775, 3.8]
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        family = FAMILIES.get(self.family or "gaussian")
        tags.target_tags.positive_only = family is not None and family.mean_range[0] == 0
        return tags

    @brief
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame, family = self._frame(X, is_training=True), self.family or "gaussian"
        choice("For a regressor, family", family, _families("number", "binary"))
        amounts = self._target(y, "numeric").astype(np.float64)
        weights = _weights(sample_weight, len(amounts))
        has_plain_errors = self.cov is None and self.cluster is None and self.penalty is None
        is_robust = has_plain_errors and _are_no_counts(amounts, family)
        errors = {"cov": "HC1"} if is_robust else {}
        return self._fit(frame, amounts, getattr(y, "name", None), weights, family, **errors)

    @brief
    def predict(self, X: Any) -> Array:
        """The mean."""
        return self._means(X)[1]
