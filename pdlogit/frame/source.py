"""A user's frame, of whichever library, as parts to sum over and as rows to transform."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import singledispatch
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.frame import records
from pdlogit.frame.columns import Columns, check_names
from pdlogit.frame.times import TimeType
from pdlogit.runtime.parts import Parts, Whole


class Source:
    """Rows in memory. `pdlogit.distributed` has the same for Dask."""

    in_memory = True

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    @property
    def frame(self) -> Any:
        return self.columns.frame

    @property
    def names(self) -> Collection[Any]:
        return self.columns.names

    def time_type(self, name: Hashable) -> TimeType | None:
        return self.columns.time_type(name)

    def dtype(self, name: Hashable) -> Any:
        check_names(self.names, [name])
        return self.columns.series(name).dtype

    def parts(self, names: Iterable[Any], read: bool = True) -> Parts[Columns]:
        """Parts that have at least these columns, which are about to be `read`."""
        check_names(self.names, names := list(names))
        if read:
            self.columns.load(names)
        return Whole(self.columns)

    def preload(self, names: list[Any]) -> None:
        """Check the names, and read the columns together if they are at hand."""
        if self.in_memory:
            self.parts(names)
        else:
            check_names(self.names, names)

    def transform(self, function: Callable[[Columns], Any], names: Iterable[Any] | None) -> Any:
        """The Series or frame that `function` makes from these columns, or from all of them."""
        return function(self.parts(names or ()).whole(""))

    def snapshot(self) -> Source:
        """A copy that later edits to the frame do not reach."""
        is_safe = not pd.__version__.startswith("2.") or pd.get_option("mode.copy_on_write") is True
        return Source(Columns(self.frame.copy(deep=not is_safe)))


@singledispatch
def source_of(data: Any) -> Source:
    kind = type(data)
    library = kind.__module__.partition(".")[0]
    name = kind.__name__ if library == "builtins" else f"{library}.{kind.__name__}"
    converters = [call for call in ("to_pandas", "toPandas", "to_frame") if hasattr(kind, call)]
    remedy = f"Convert it with .{converters[0]}()" if converters else "Give its columns their names"
    raise GlmError(
        f"data must be a pandas or Dask DataFrame, a dict, a list of dicts or a Series, not a "
        f"{name}. {remedy}."
    )


source_of.register(pd.DataFrame, lambda data: Source(Columns(data)))
source_of.register(pd.Series, lambda data: Source(records.of_series(data)))
source_of.register(Mapping, lambda data: Source(records.of_dict(data)))
source_of.register(list | tuple, lambda data: Source(records.of_dicts(data)))
