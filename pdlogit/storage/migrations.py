"""From each released format to the next. They work on records alone, and never change."""

from __future__ import annotations

from collections.abc import Callable

from pdlogit.messages import counted, listed
from pdlogit.storage.model import Record


def _from_1(fit: Record) -> Record:
    count, options = len(fit["expressions"]), fit["options"]
    migrated = fit | {
        "terms": [[place + 1 for place in term] for term in fit["terms"]],
        "offsets": list(range(count - fit["offsets"], count)),
        "absorbed": [],
        "random": [],
    }
    if "result" in fit:
        return migrated | {"result": _result_from_1(fit["result"], options)}
    groups = [g if isinstance(g, str) else _result_from_1(g, options) for g in fit["groups"]]
    return migrated | {"groups": groups}


def _result_from_1(result: Record, options: Record) -> Record:
    estimate, errors, limit = result["estimate"], result["errors"], result["estimate"]["limit"]
    description = "" if options["cov"] == "model" else f"robust ({options['cov']})"
    if errors["clusters"]:
        description = (
            f"clustered by {listed(options['cluster'])} ({counted(errors['clusters'], 'cluster')})"
        )
    return {
        "model": result["model"] | {"medians": [], "flagged": ()},
        "family": {
            "parameters": {} if estimate["theta"] is None else {"theta": estimate["theta"]},
            "symmetric": False,
        },
        "basis": _picked(estimate, "centre aliased alias_probe")
        | {"residual_columns": estimate["layers"], "scale": estimate["spread"]},
        "limit": limit and _picked(limit, "direction tolerance probe") | {"pinned": limit["held"]},
        "estimate": _picked(estimate, "coef reported deviance history separated edge_unit"),
        "uncertainty": _picked(errors, "dispersion df clusters")
        | {"description": description, "covariance": _picked(errors, "factor core local")},
        "figures": _picked(result, "glance dropped residual_quantiles outside_unit_range"),
        "details": {},
    } | _picked(result, "nobs incomplete")


def _picked(record: Record, names: str) -> Record:
    return {name: record[name] for name in names.split()}


#: By the version that each one reads.
MIGRATIONS: dict[int, Callable[[Record], Record]] = {1: _from_1}
