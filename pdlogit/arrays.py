"""The plain containers that every layer passes around."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

Array: TypeAlias = np.ndarray[Any, Any]
Matrix: TypeAlias = "Array | sparse.sparray"

#: Columns by name. Tables become DataFrames only at the very end, once for all groups.
Table: TypeAlias = dict[Any, Any]


def stacked(tables: list[Table]) -> Table:
    """One table below another. A column that some lack is missing there."""
    if len(tables) == 1:
        return tables[0]
    sizes, joined = [len(next(iter(table.values()))) for table in tables], {}
    for name in dict.fromkeys(chain.from_iterable(tables)):
        parts = [
            table[name] if name in table else [np.nan] * size for table, size in zip(tables, sizes)
        ]
        are_arrays = all(isinstance(part, np.ndarray) for part in parts)
        joined[name] = np.concatenate(parts) if are_arrays else list(chain.from_iterable(parts))
    return joined
