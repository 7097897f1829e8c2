"""One model for each group. Small, regular ones are solved together, and the rest one by one."""

from __future__ import annotations

from pdlogit.errors import GlmError, GlmWarning
from pdlogit.estimators.choice import estimator_of
from pdlogit.estimators.single import fit_one
from pdlogit.estimators.together import fit_together
from pdlogit.frame.columns import Subset
from pdlogit.frame.labels import near_duplicates
from pdlogit.frame.source import Source
from pdlogit.frame.tally import combinations
from pdlogit.messages import counted, listed
from pdlogit.model.recipe import Recipe
from pdlogit.results.groups import Groups, split_rows
from pdlogit.results.result import Result
from pdlogit.runtime.progress import Progress, advance

MAX_GROUPS = 200_000


def fit_groups(recipe: Recipe, source: Source, progress: bool) -> tuple[Groups, list[Warning]]:
    names, estimator = recipe.options.by, estimator_of(recipe)
    columns = source.parts([*recipe.columns("fit"), *names]).whole("by=")
    codes, keys = combinations([columns.labels(name) for name in names], columns.size)
    if not 0 < (count := len(keys[0].codes)) <= MAX_GROUPS:
        raise GlmError(
            f"{listed(names)} makes {counted(count, 'group')}, and by= takes 1 to {MAX_GROUPS:,}. "
            "Group by a column that is filled, and is not an id."
        )
    members = split_rows(codes, count)
    outcomes: list[Result | str] = []
    groups = Groups(recipe, keys, outcomes, int((codes < 0).sum()), source)
    notices: dict[type, dict[int, Warning]] = {}  # The first of each kind in each group.
    failures: list[GlmError] = []
    with Progress(progress, "groups", count):
        together, shared = fit_together(recipe, columns, codes, members)
        for group in range(count):
            outcome: Result | str
            if group in together:
                outcome, found = together[group], estimator.findings(together[group])
            else:
                try:
                    outcome, found = fit_one(recipe, Source(Subset(columns, members[group])))
                except GlmError as error:
                    outcome, found, failures = str(error), [GlmWarning(str(error))], [error]
                advance("groups")
            outcomes.append(outcome)
            for notice in found:
                notices.setdefault(type(notice), {}).setdefault(group, notice)
    if all(isinstance(outcome, str) for outcome in outcomes):
        last = failures[-1]
        raise type(last)(f"No group could be fitted. In {groups.describe(count - 1)}: {last}")
    for notice in shared:  # It speaks for all groups.
        notices.pop(type(notice), None)
    twins = [twin for name, key in zip(names, keys) for twin in near_duplicates(name, key.levels)]
    return groups, twins + shared + [_one_warning(groups, found) for found in notices.values()]


def _one_warning(groups: Groups, found: dict[int, Warning]) -> Warning:
    group, first = next(iter(found.items()))
    what = "No fit for" if type(first) is GlmWarning else "In"
    return type(first)(f"{what} {groups.describe(group, len(found))} (see glance()): {first}")
