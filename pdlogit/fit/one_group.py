"""One group of a fit with `by=`, cut loose from the others."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from pdlogit.errors import GlmError
from pdlogit.frame.source import source_of
from pdlogit.messages import listed, shown, suggestion
from pdlogit.model.model import FITTED
from pdlogit.results.collection import Collection
from pdlogit.results.groups import Groups
from pdlogit.results.result import Result


def one_group(results: Collection, key: Any) -> Result:
    if (groups := results.groups) is None:
        raise GlmError("This fit has no groups. Fit with by= to get a model for each.")
    group = _position(groups, key)
    if not isinstance(result := groups.outcomes[group], Result):
        raise GlmError(f"There is no fit for {groups.describe(group)}: {result}")
    recipe, frame = result.model.recipe, result.frame
    model = replace(result.model, recipe=replace(recipe, options=replace(recipe.options, by=())))
    if frame is not None and groups.source is not None:
        # Within the whole fit, a group's rows are a view that has no index of its own.
        columns = groups.source.parts(()).whole("by=")
        rows = columns.frame.iloc[groups.members(columns, FITTED)[group]]
        frame = replace(frame, source=source_of(rows))
    return replace(result, model=model, frame=frame, memory=dict(result.memory))


def _position(groups: Groups, key: Any) -> int:
    keys = [groups.key(group) for group in range(len(groups.outcomes))]
    places: dict[Any, int] = {known: group for group, known in enumerate(keys)}
    if len(groups.names) == 1:
        places |= {known[0]: group for group, known in enumerate(keys)}
    if isinstance(key, list):
        key = tuple(key)
    parts = key if isinstance(key, tuple) else [key]
    if not all(isinstance(part, Hashable) for part in parts) or key not in places:
        hint = suggestion(key, (known if len(known) > 1 else known[0] for known in keys))
        raise GlmError(f"There is no group {shown(key)} of {listed(groups.names)}. {hint}")
    return places[key]
