"""The estimates of several fits, side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pdlogit.errors import GlmError
from pdlogit.inference.margins import SLOPE
from pdlogit.report.metadata import Metadata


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


def _as_coefficients(effects: pd.DataFrame, known: set[Any]) -> Iterator[Any]:
    """A level's marginal effect goes on the row of its coefficient, if another table has one."""
    levels = Metadata.of(effects).contrasts()
    for term, contrast in zip(effects.term, effects.contrast):
        row = levels.get((str(term), contrast))
        if contrast == SLOPE or (row is not None and not row.references):
            yield term
            continue
        names = []
        if row is not None:
            (factor,), (level,) = row.variables, row.levels
            names = [f"{name}[T.{level}]" for name in (factor, f"C({term})", f"factor({term})")]
        yield next((name for name in names if name in known), f"{term}[{contrast}]")


def _keyed(name: str, table: pd.DataFrame, known: set[Any]) -> pd.DataFrame:
    """The key columns, the estimate and its error."""
    if "contrast" in table:
        table = table.assign(term=list(_as_coefficients(table, known)))
    keys = list(table.columns[: list(table.columns).index("term") + 1])
    if table.duplicated(keys).any():
        raise GlmError(f"{name} has several rows for one term. Keep one row for each.")
    return table[[*keys, "estimate", "std_error"]]
