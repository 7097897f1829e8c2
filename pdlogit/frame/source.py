"""A user's frame, of whichever library, as parts to sum over and as rows to transform."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.frame.columns import Columns, check_names
from pdlogit.runtime.parts import Parts, Whole


class Source:
    """A pandas frame. `pdlogit.distributed` has the same for Dask."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    @property
    def frame(self) -> Any:
        return self.columns.frame

    @property
    def names(self) -> pd.Index:
        names: pd.Index = self.frame.columns
        return names

    def dtype(self, name: Any) -> Any:
        check_names(self.names, [name])
        return self.columns.series(name).dtype

    def parts(self, names: Iterable[Any], read: bool = True) -> Parts[Columns]:
        """Parts that have at least these columns, which are about to be `read`."""
        check_names(self.names, names := list(names))
        if read:
            self.columns.load(names)
        return Whole(self.columns)

    def transform(self, function: Callable[[Columns], Any], names: Iterable[Any] | None) -> Any:
        """The Series or frame that `function` makes from these columns, or from all of them."""
        return function(self.parts(names or ()).whole(""))

    def snapshot(self) -> Source:
        """A copy that later edits to the frame do not reach."""
        is_safe = not pd.__version__.startswith("2.") or pd.get_option("mode.copy_on_write") is True
        return Source(Columns(self.frame.copy(deep=not is_safe)))


@singledispatch
def source_of(data: Any) -> Source:
    raise GlmError(f"data must be a DataFrame, not a {type(data).__name__}. Wrap it in one.")


@source_of.register
def _(data: pd.DataFrame) -> Source:
    return Source(Columns(data))
