"""The effects in a saved fit. Fields are named one by one, as in the rest of the format."""

from __future__ import annotations

from typing import Any

from pdlogit.estimators.absorbed.estimate import AbsorbedEffects, AbsorbedEstimate, for_new_rows
from pdlogit.estimators.absorbed.limits import Peeled
from pdlogit.model.model import Model
from pdlogit.results.estimate import Estimate

_EFFECTS = (
    "values",
    "reported",
    "rank",
    "is_rank_exact",
    "alias_probe",
    "limit_probe",
    "directions",
    "n_separated",
)
_PEELED = ("levels", "signs", "rising", "falling")


def record(effects: AbsorbedEffects) -> dict[str, Any]:
    peeled = {name: getattr(effects.peeled, name) for name in _PEELED}
    return {name: getattr(effects, name) for name in _EFFECTS} | {"peeled": peeled}


def restored(model: Model, slopes: Estimate, saved: dict[str, Any]) -> AbsorbedEstimate:
    peeled = Peeled(**{name: saved["peeled"][name] for name in _PEELED})
    effects = AbsorbedEffects(peeled=peeled, **{name: saved[name] for name in _EFFECTS})
    return slopes.extended(
        AbsorbedEstimate, groupings=for_new_rows(model, effects), effects=effects
    )
