"""`df.glm`. The numerics are imported at first use, so that `import pdlogit` costs nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from pdlogit.errors import GlmError, choice, fraction, suggestion
from pdlogit.frame import crosstab, verbs
from pdlogit.frame.output import frame_of
from pdlogit.frame.source import source_of

if TYPE_CHECKING:
    from pdlogit.fit import Fit


class FitOptions(TypedDict, total=False):
    link: str | None
    weights: Any
    weight_type: str
    offset: Any
    exposure: Any
    cov: str | None
    cluster: Any
    by: Any
    event: Any
    baseline: Any
    method: str
    context: Mapping[str, Any] | None
    progress: bool


class GlmAccessor:
    """Generalized linear models, and the tables that go with them."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    # Fitting

    def _fit(
        self, formula: str, family: str, link: str | None, options: FitOptions, binary: bool = False
    ) -> Fit:
        from pdlogit.api import fit

        if unknown := [name for name in options if name not in FitOptions.__annotations__]:
            hint = suggestion(unknown[0], FitOptions.__annotations__)
            raise TypeError(f"There is no option {unknown[0]!r}. {hint}")
        if link is not None:
            if options.get("link") not in (None, link):
                raise GlmError(
                    f"This call's link is {link}. For another, use df.glm.fit(link=...)."
                )
            options["link"] = link
        return fit(source_of(self._frame), formula, family, binary, **options)

    def fit(self, formula: str, family: str = "binomial", **options: Unpack[FitOptions]) -> Fit:
        """Fit a generalized linear model."""
        return self._fit(formula, family, None, options)

    def logit(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Logistic regression."""
        return self._fit(formula, "binomial", "logit", options)

    def probit(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Probit regression."""
        return self._fit(formula, "binomial", "probit", options)

    def lpm(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """A linear probability model."""
        return self._fit(formula, "gaussian", "identity", options, binary=True)

    def poisson(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Poisson regression."""
        return self._fit(formula, "poisson", None, options)

    def multinomial(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """Baseline-category logits."""
        return self._fit(formula, "multinomial", None, options)

    def ordinal(self, formula: str, **options: Unpack[FitOptions]) -> Fit:
        """A cumulative-link model."""
        return self._fit(formula, "ordinal", None, options)

    # Preparing a frame

    def complete_cases(self, columns: Any = None) -> Any:
        """The rows with nothing missing."""
        return verbs.complete_cases(source_of(self._frame), columns)

    def missing(self, columns: Any = None) -> pd.DataFrame:
        """What each column lacks."""
        return frame_of(verbs.missing(source_of(self._frame), columns))

    def as_factors(self, columns: Any = None, *, ref: Mapping[Any, Any] | None = None) -> Any:
        """Text columns as categories."""
        return verbs.as_factors(source_of(self._frame), columns, ref)

    def structure(self) -> pd.DataFrame:
        """R's `str()` as a table."""
        return frame_of(verbs.structure(source_of(self._frame)))

    # Tables

    def table(
        self, rows: Any, columns: Any = None, *, weights: Any = None, margins: bool = False
    ) -> Any:
        """Counts."""
        return crosstab.table(source_of(self._frame), rows, columns, weights, margins, None)

    def prop_table(
        self,
        rows: Any,
        columns: Any = None,
        *,
        within: str = "row",
        weights: Any = None,
        margins: bool = False,
    ) -> Any:
        """Shares."""
        choice("within", within, crosstab.WITHIN)
        with np.errstate(all="ignore"):
            return crosstab.table(source_of(self._frame), rows, columns, weights, margins, within)

    def _scored(
        self, observed: Any, predicted: Any, threshold: float, event: Any, weights: Any
    ) -> Any:
        from pdlogit.tables.scores import of_columns

        fraction("threshold", threshold, ends=True)
        return of_columns(source_of(self._frame), observed, predicted, event, weights)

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
        """The confusion table of any model's predictions."""
        from pdlogit.tables.classification import confusion

        with np.errstate(all="ignore"):
            scored = self._scored(observed, predicted, threshold, event, weights)
            frame: pd.DataFrame = confusion(scored, threshold, margins, normalize)
        return frame

    def metrics(
        self,
        observed: Any,
        predicted: Any,
        *,
        threshold: float = 0.5,
        event: Any = None,
        weights: Any = None,
    ) -> pd.DataFrame:
        """One row of scores for any model's predictions."""
        from pdlogit.tables.classification import metrics

        with np.errstate(all="ignore"):
            return frame_of(
                metrics(self._scored(observed, predicted, threshold, event, weights), threshold)
            )
