"""Logistic and other generalized linear models for pandas. Importing this registers `df.glm`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

import pandas as pd
from wrapt import register_post_import_hook

from pdlogit import datasets
from pdlogit.accessor import GlmAccessor
from pdlogit.errors import (
    AliasWarning,
    BiasWarning,
    BoundaryWarning,
    ConvergenceError,
    GlmError,
    GlmWarning,
    InferenceWarning,
    LabelWarning,
    SeparationWarning,
)

if TYPE_CHECKING:
    from pdlogit.api import compare, load, lr_test
    from pdlogit.fit import Fit
    from pdlogit.fit.tables import regression_table

__all__ = [
    "AliasWarning",
    "BiasWarning",
    "BoundaryWarning",
    "ConvergenceError",
    "Fit",
    "GlmAccessor",
    "GlmError",
    "GlmWarning",
    "InferenceWarning",
    "LabelWarning",
    "SeparationWarning",
    "compare",
    "datasets",
    "load",
    "lr_test",
    "regression_table",
]

pd.api.extensions.register_dataframe_accessor("glm")(GlmAccessor)
register_post_import_hook(lambda _: import_module("pdlogit.distributed"), "dask.dataframe")


def __getattr__(name: str) -> Any:
    """These need SciPy and formulaic, which take longer to import than pandas itself."""
    if name in __all__:
        return getattr(import_module("pdlogit.api"), name)
    raise AttributeError(f"module 'pdlogit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
