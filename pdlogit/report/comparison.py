"""The estimates of several fits, side by side."""

from __future__ import annotations

import re
from itertools import product
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError


def side_by_side(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        raise GlmError("Name the fits to compare, as in compare(lpm=a, logit=b).")
    for name, table in tables.items():
        if not {"term", "estimate", "std_error"} <= set(table.columns):
            raise GlmError(
                f"{name} needs term, estimate and std_error. Give a fit or its marginal_effects()."
            )
    terms = {term for table in tables.values() for term in table.term}
    tables = {name: _keyed(name, table, terms) for name, table in tables.items()}
    keys = list(dict.fromkeys(key for table in tables.values() for key in table.columns[:-2]))
    keys.sort(key=lambda key: (key == "term", key == "outcome"))
    rows: dict[tuple[Any, ...], dict[str, float]] = {}
    for name, table in tables.items():
        labels = table.reindex(columns=keys).astype(object).where(lambda frame: frame.notna(), None)
        for label, estimate, error in zip(
            labels.itertuples(index=False, name=None), table.estimate, table.std_error
        ):
            rows.setdefault(label, {}).update(
                {f"{name}_estimate": estimate, f"{name}_std_error": error}
            )
    columns = [f"{name}_{column}" for name in tables for column in ("estimate", "std_error")]
    return pd.DataFrame(list(rows), columns=keys).join(
        pd.DataFrame(list(rows.values()), columns=columns)
    )


def _as_coefficient(term: Any, contrast: str, known: set[Any]) -> Any:
    """A level's marginal effect goes on the row of its coefficient, if another table has one."""
    levels = [contrast[: sign.start()] for sign in re.finditer(" [-/] ", contrast)]
    for level, name in product(levels, (term, f"C({term})", f"factor({term})")):
        if f"{name}[T.{level}]" in known:
            return f"{name}[T.{level}]"
    return f"{term}[{contrast}]" if levels else term


def _keyed(name: str, table: pd.DataFrame, known: set[Any]) -> pd.DataFrame:
    """The key columns, the estimate and its error."""
    if "contrast" in table:
        table = table.assign(
            term=[_as_coefficient(*row, known) for row in zip(table.term, table.contrast)]
        )
    keys = list(table.columns[: list(table.columns).index("term") + 1])
    if table.duplicated(keys).any():
        raise GlmError(f"{name} has several rows for one term. Keep one row for each.")
    return table[[*keys, "estimate", "std_error"]]
