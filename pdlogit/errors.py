"""The errors and warnings of pdlogit."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class GlmError(ValueError):
    """A refusal. The message names the column, term or value at fault, and the remedy."""


class ConvergenceError(GlmError):
    """The likelihood has no maximum that the solver could reach."""


class MissingExtraError(GlmError, ImportError):
    """An optional dependency is not installed."""


class MissingFileError(GlmError, FileNotFoundError):
    """A path to save to or load from does not exist."""


class NoRowsError(GlmError):
    """There is nothing to judge a fit by."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "No row has both an observed value and a prediction. Check for gaps."
        )


class GlmWarning(UserWarning):
    """The base of every warning that pdlogit gives."""


class SeparationWarning(GlmWarning):
    """Some outcomes are predicted perfectly, so some estimates are infinite."""


class AliasWarning(GlmWarning):
    """Earlier columns determine a column, so it has no estimate."""


class LabelWarning(GlmWarning):
    """Labels look like slips of the hand, or the event had to be chosen by order."""


class BoundaryWarning(GlmWarning):
    """The maximum puts fitted means on the edge of their range."""


class BiasWarning(GlmWarning):
    """Groups of a few rows each have an effect of their own, which biases the other estimates."""


class InferenceWarning(GlmWarning):
    """The estimates stand, but some errors, tests or predictions are NaN or not to be trusted."""


def warn(warning: Warning) -> None:
    """Give a warning that points at the user's line, however deep it arose."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("pdlogit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def brief(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a public call. A refusal is about the user's line, so its traceback ends here."""

    @wraps(function)
    def public(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except GlmError as error:
            raise error.with_traceback(None) from error.__cause__

    return public
