"""A whole fit as a record of the present format."""

from __future__ import annotations

from pdlogit.frame.factor import Factor
from pdlogit.inference.glance import dropped_by_group
from pdlogit.results.collection import Collection
from pdlogit.results.groups import Groups
from pdlogit.storage.model import Record, read_recipe, write_recipe
from pdlogit.storage.result import read_result, write_result


def to_record(collection: Collection) -> Record:
    record = write_recipe(collection.first.model.recipe)
    if (groups := collection.groups) is None:
        return record | {"result": write_result(collection.first)}
    return record | {
        "keys": [[key.codes, key.levels] for key in groups.keys],
        "groups": [o if isinstance(o, str) else write_result(o) for o in groups.outcomes],
        "keyless": groups.keyless,
        "dropped": [[name, list(values)] for name, values in dropped_by_group(groups).items()],
    }


def from_record(record: Record) -> Collection:
    recipe = read_recipe(record)
    if not recipe.options.by:
        return Collection(read_result(record["result"], recipe))
    outcomes = [o if isinstance(o, str) else read_result(o, recipe) for o in record["groups"]]
    keys = [Factor(*key) for key in record["keys"]]
    memory = {dropped_by_group.__name__: dict(record["dropped"])}
    return Collection(groups=Groups(recipe, keys, outcomes, record["keyless"], memory=memory))
