"""Which estimator a recipe asks for. A new one is a subclass of `Estimator`, and a branch here."""

from __future__ import annotations

from pdlogit.estimators.estimator import Estimator
from pdlogit.estimators.firth import Firth
from pdlogit.estimators.maximum_likelihood import MaximumLikelihood
from pdlogit.estimators.theta import WithTheta
from pdlogit.model.recipe import Recipe


def estimator_of(recipe: Recipe) -> Estimator:
    """The first that fits refuses what is asked of the others. An ordinary fit imports none."""
    formula, options = recipe.formula, recipe.options
    if formula.random:
        from pdlogit.estimators.mixed import Mixed

        return Mixed()
    if options.conditional_on is not None:
        from pdlogit.estimators.conditional import Conditional

        return Conditional()
    if formula.absorbed:
        from pdlogit.estimators.absorbed import Absorbed

        return Absorbed()
    if options.is_penalised:
        from pdlogit.estimators.penalised import Penalised

        return Penalised()
    if options.method == "firth":
        return Firth()
    return WithTheta() if options.kind.estimates_theta else MaximumLikelihood()
