"""What all of a fit's groups of methods share."""

from __future__ import annotations

from dataclasses import dataclass

from pdlogit.results.collection import Collection


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    _results: Collection
