"""What the user must be told about a fit."""

from __future__ import annotations

import numpy as np

from pdlogit.errors import AliasWarning, BoundaryWarning, SeparationWarning
from pdlogit.messages import listed
from pdlogit.results.result import Result


def findings(result: Result) -> list[Warning]:
    """What the user must be told about a fit."""
    estimate, family = result.estimate, result.family
    found: list[Warning] = []
    if estimate.rank < len(estimate.reported):
        columns = np.array(result.model.column_names, object)[estimate.likelihood.basis.aliased]
        found.append(
            AliasWarning(
                f"Earlier columns determine {listed(columns)}, so the estimates there are NaN. "
                "The others are those of the model without them."
            )
        )
    if estimate.separated:
        names = np.array(result.labels.names, object)[
            ~np.isfinite(estimate.reported) & ~estimate.aliased
        ]
        has_firth = family.link.name in family.firth_links
        remedy = "use method='firth'" if has_firth else "pool rare levels or remove the terms"
        found.append(
            SeparationWarning(
                f"Separation: some outcomes are predicted perfectly, so there is no finite "
                f"estimate for {listed(names, 12)}. The other results are those of the limit. "
                f"For finite ones, {remedy}."
            )
        )
    if estimate.on_boundary:
        found.append(
            BoundaryWarning(
                f"The maximum puts some fitted means on the edge of their range, so Wald errors do "
                f"not apply and are NaN. The {family.links[0]} link has no such edge."
            )
        )
    return found
